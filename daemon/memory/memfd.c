#include "daemon/memory/memfd.h"

#include "daemon/fail.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

ck_status memfd_make(const char *name, uint64_t bytes, int *out, ck_error *err)
{
    const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
        *out = fd;
        return CK_OK;
    }
    const ck_status status = fail_errno(err, "the daemon cannot create the memfd %s", name);
    if (fd >= 0)
        close(fd);
    return status;
}

ck_status memfd_check(int fd, int seals, uint64_t bytes, ck_error *err)
{
    static const struct {
        int flag;
        const char *name;
    } known[] = {{F_SEAL_SHRINK, "F_SEAL_SHRINK"},
                 {F_SEAL_GROW, "F_SEAL_GROW"},
                 {F_SEAL_WRITE, "F_SEAL_WRITE"}};

    /* The seals come first: asking for them never waits on a file system, as stat can. */
    const int present = fcntl(fd, F_GET_SEALS);
    if (present < 0)
        return ck_fail(err, CK_ERR_INVALID, "the descriptor is not a memfd");
    for (size_t i = 0; i < CK_COUNTOF(known); i++)
        if (seals & ~present & known[i].flag)
            return ck_fail(err, CK_ERR_INVALID, "the memfd lacks %s", known[i].name);

    struct stat file;
    struct statfs system;
    if (fstat(fd, &file) != 0 || fstatfs(fd, &system) != 0)
        return fail_errno(err, "cannot examine the memfd");
    /* Touching a hole in one raises SIGBUS once huge pages run out. */
    if ((uint32_t)system.f_type == HUGETLBFS_MAGIC)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "the memfd uses MFD_HUGETLB");
    if ((uint64_t)file.st_size < bytes)
        return ck_fail(err, CK_ERR_RANGE, "the memfd holds %" PRIu64 " bytes, not %" PRIu64,
                       (uint64_t)file.st_size, bytes);
    return CK_OK;
}

ck_status memfd_map(int fd, uint64_t bytes, void **out, ck_error *err)
{
    void *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (host == MAP_FAILED)
        return fail_errno(err, "cannot map %" PRIu64 " bytes of the memfd for writing", bytes);
    *out = host;
    return CK_OK;
}

ck_status memfd_map_again(void *mapped, uint64_t bytes, void **out, ck_error *err)
{
    void *host = mremap(mapped, 0, bytes, MREMAP_MAYMOVE);
    if (host == MAP_FAILED)
        return fail_errno(err, "cannot map %" PRIu64 " shared bytes again", bytes);
    *out = host;
    return CK_OK;
}

ck_status memfd_read(int fd, uint64_t offset, void *to, uint64_t bytes, ck_error *err)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)to + done, bytes - done, (off_t)(offset + done)));
        if (got < 0)
            return fail_errno(err, "cannot read the memfd");
        if (got == 0)
            return ck_fail(err, CK_ERR_RANGE, "the memfd ends at byte %" PRIu64, offset + done);
        done += (uint64_t)got;
    }
    return CK_OK;
}
