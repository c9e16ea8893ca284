#include "client/lib/memfd.h"

#include "client/lib/client.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_all(int fd, const char *data, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t more = TEMP_FAILURE_RETRY(write(fd, data + done, bytes - done));
        if (more < 0)
            return false;
        done += (uint64_t)more;
    }
    return true;
}

static ck_status create(const char *name, const void *data, uint64_t bytes, int seals, int *fd,
                        ck_error *err)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return client_system_failure("create a memory file", err);
    if ((data ? write_all(*fd, data, bytes)
              : TEMP_FAILURE_RETRY(ftruncate(*fd, (off_t)bytes)) == 0) &&
        fcntl(*fd, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return CK_OK;
    const ck_status status = client_system_failure("fill and seal a memory file", err);
    error_prefix(err, "%" PRIu64 " bytes", bytes);
    close(*fd);
    *fd = -1;
    return status;
}

ck_status memfd_create_shared(uint64_t bytes, int *fd, ck_error *err)
{
    return create("ckd-shared", NULL, bytes, 0, fd, err);
}

ck_status memfd_create_constant(const void *data, uint64_t bytes, int *fd, ck_error *err)
{
    return create("ckd-constant", data, bytes, F_SEAL_WRITE, fd, err);
}

ck_status memfd_map(int fd, uint64_t bytes, void **out, ck_error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return client_system_failure("examine a memory file", err);
    if ((uint64_t)file.st_size < bytes)
        return ck_fail(err, CK_ERR_PROTOCOL, "a memory file has %jd bytes, and needs %" PRIu64,
                       (intmax_t)file.st_size, bytes);
    *out = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return *out == MAP_FAILED ? client_system_failure("map shared memory", err) : CK_OK;
}

ck_status memfd_read(int fd, uint64_t offset, void *data, uint64_t bytes, ck_error *err)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t more = TEMP_FAILURE_RETRY(
            pread(fd, (char *)data + done, bytes - done, (off_t)(offset + done)));
        if (more <= 0)
            return client_system_failure("read a constant", err);
        done += (uint64_t)more;
    }
    return CK_OK;
}
