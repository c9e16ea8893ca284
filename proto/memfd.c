#include "proto/memfd.h"

#include "proto/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
#define CONSTANT_NAME "ckd-constant"

static bool write_all(int fd, uint64_t offset, const char *data, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t more =
            TEMP_FAILURE_RETRY(pwrite(fd, data + done, bytes - done, (off_t)(offset + done)));
        if (more < 0)
            return false;
        done += (uint64_t)more;
    }
    return true;
}

static ck_status create(const char *name, const void *data, uint64_t bytes, int *out, ck_error *err)
{
    const int seals = (data ? F_SEAL_WRITE : 0) | FIXED_SIZE;
    const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 &&
        (data ? write_all(fd, 0, data, bytes)
              : TEMP_FAILURE_RETRY(ftruncate(fd, (off_t)bytes)) == 0) &&
        fcntl(fd, F_ADD_SEALS, seals) == 0) {
        *out = fd;
        return CK_OK;
    }
    const ck_status status = error_of_system("create a memfd", err);
    error_prefix(err, "%s of %" PRIu64 " bytes", name, bytes);
    if (fd >= 0)
        close(fd);
    *out = -1;
    return status;
}

ck_status memfd_make(const char *name, uint64_t bytes, int *out, ck_error *err)
{
    return create(name, NULL, bytes, out, err);
}

ck_status memfd_make_constant(const void *data, uint64_t bytes, int *out, ck_error *err)
{
    return create(CONSTANT_NAME, data, bytes, out, err);
}

ck_status memfd_start_constant(int *out, ck_error *err)
{
    *out = memfd_create(CONSTANT_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return *out >= 0 ? CK_OK : error_of_system("create a memfd", err);
}

ck_status memfd_write(int fd, uint64_t offset, const void *data, uint64_t bytes, ck_error *err)
{
    return write_all(fd, offset, data, bytes) ? CK_OK : error_of_system("write the memfd", err);
}

ck_status memfd_seal_constant(int fd, uint64_t bytes, ck_error *err)
{
    if (TEMP_FAILURE_RETRY(ftruncate(fd, (off_t)bytes)) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | FIXED_SIZE) != 0)
        return error_of_system("seal the memfd", err);
    return CK_OK;
}

static ck_status check_size(int fd, uint64_t bytes, ck_error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return error_of_system("examine the memfd", err);
    if ((uint64_t)file.st_size < bytes)
        return ck_fail(err, CK_ERR_RANGE, "the memfd holds %" PRIu64 " bytes, not %" PRIu64,
                       (uint64_t)file.st_size, bytes);
    return CK_OK;
}

bool memfd_has_seals(int fd)
{
    return fcntl(fd, F_GET_SEALS) >= 0;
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

    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return error_of_system("examine the memfd", err);
    /* Touching a hole in one raises SIGBUS once huge pages run out. */
    if ((uint32_t)system.f_type == HUGETLBFS_MAGIC)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "the memfd uses MFD_HUGETLB");
    return check_size(fd, bytes, err);
}

static ck_status accept_mapping(void *host, uint64_t bytes, void **out, ck_error *err)
{
    if (host != MAP_FAILED) {
        *out = host;
        return CK_OK;
    }
    const ck_status status = error_of_system("map the memfd for writing", err);
    error_prefix(err, "%" PRIu64 " bytes", bytes);
    return status;
}

ck_status memfd_map(int fd, uint64_t bytes, void **out, ck_error *err)
{
    CK_TRY(check_size(fd, bytes, err));
    return accept_mapping(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), bytes, out,
                          err);
}

ck_status memfd_map_again(void *mapped, uint64_t bytes, void **out, ck_error *err)
{
    return accept_mapping(mremap(mapped, 0, bytes, MREMAP_MAYMOVE), bytes, out, err);
}

ck_status memfd_read(int fd, uint64_t offset, void *to, uint64_t bytes, ck_error *err)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)to + done, bytes - done, (off_t)(offset + done)));
        if (got < 0)
            return error_of_system("read the memfd", err);
        if (got == 0)
            return ck_fail(err, CK_ERR_RANGE, "the memfd ends at byte %" PRIu64, offset + done);
        done += (uint64_t)got;
    }
    return CK_OK;
}
