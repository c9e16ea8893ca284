#include "daemon/store/file.h"

#include "daemon/fail.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "ckdprog\n"
#define FORMAT 1
#define MAX_MANIFEST_BYTES (8u << 20)
#define PIECE_BYTES (UINT64_C(256) << 10)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file is little-endian");

typedef struct header {
    char magic[8];
    uint32_t format, manifest_bytes;
    uint64_t manifest_offset, manifest_checksum;
} header;

static ck_status read_at(int fd, uint64_t offset, void *to, uint64_t bytes, ck_error *err)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)to + done, bytes - done, (off_t)(offset + done)));
        if (got < 0)
            return fail_errno(err, "cannot read its file");
        if (got == 0)
            return ck_fail(err, CK_ERR_INVALID, "its file ends early, at byte %" PRIu64,
                           offset + done);
        done += (uint64_t)got;
    }
    return CK_OK;
}

static ck_status write_at(int fd, uint64_t offset, const void *from, uint64_t bytes, ck_error *err)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t put = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)from + done, bytes - done, (off_t)(offset + done)));
        if (put < 0)
            return fail_errno(err, "cannot write it");
        done += (uint64_t)put;
    }
    return CK_OK;
}

typedef struct place {
    int fd;
    uint64_t offset;
} place;

static ck_status copy(place from, place to, uint64_t bytes, uint64_t *checksum, ck_error *err)
{
    XXH3_state_t *state = XXH3_createState();
    char *piece = malloc(PIECE_BYTES);
    ck_status status =
        state && piece && XXH3_64bits_reset(state) == XXH_OK ? CK_OK : fail_no_host_memory(err);
    for (uint64_t at = 0; status == CK_OK && at < bytes; at += PIECE_BYTES) {
        const uint64_t length = MIN(PIECE_BYTES, bytes - at);
        status = read_at(from.fd, from.offset + at, piece, length, err);
        if (status != CK_OK)
            break;
        XXH3_64bits_update(state, piece, length);
        status = write_at(to.fd, to.offset + at, piece, length, err);
    }
    if (status == CK_OK)
        *checksum = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    free(piece);
    return status;
}

/* It saturates, since the sizes may come from a file. */
static uint64_t manifest_offset(const Wire__Manifest *manifest)
{
    uint64_t offset = sizeof(header);
    for (size_t i = 0; i < manifest->n_buffer_bytes; i++)
        if (__builtin_add_overflow(offset, manifest->buffer_bytes[i], &offset))
            return UINT64_MAX;
    return offset;
}

uint64_t store_file_bytes(const Wire__Manifest *manifest)
{
    return manifest_offset(manifest) + wire__manifest__get_packed_size(manifest);
}

ck_status store_file_write(int file, Wire__Manifest *manifest, const int *sources, ck_error *err)
{
    header start = {.format = FORMAT, .manifest_offset = sizeof start};
    memcpy(start.magic, MAGIC, sizeof start.magic);
    for (size_t i = 0; i < manifest->n_buffer_bytes; i++) {
        CK_TRY(copy((place){sources[i], 0}, (place){file, start.manifest_offset},
                    manifest->buffer_bytes[i], &manifest->buffer_checksums[i], err));
        start.manifest_offset += manifest->buffer_bytes[i];
    }
    uint8_t *packed = malloc(wire__manifest__get_packed_size(manifest));
    if (!packed)
        return fail_no_host_memory(err);
    start.manifest_bytes = (uint32_t)wire__manifest__pack(manifest, packed);
    start.manifest_checksum = XXH3_64bits(packed, start.manifest_bytes);
    const ck_status status =
        write_at(file, start.manifest_offset, packed, start.manifest_bytes, err);
    free(packed);
    CK_TRY(status);
    CK_TRY(write_at(file, 0, &start, sizeof start, err));
    return fsync(file) == 0 ? CK_OK : fail_errno(err, "cannot write it");
}

static ck_status read_header(int file, header *out, ck_error *err)
{
    CK_TRY(read_at(file, 0, out, sizeof *out, err));
    if (memcmp(out->magic, MAGIC, sizeof out->magic) != 0)
        return ck_fail(err, CK_ERR_INVALID, "its file does not start as a program's does");
    if (out->format != FORMAT)
        return ck_fail(err, CK_ERR_UNSUPPORTED,
                       "its file has format %u, and ckd " CKD_VERSION " reads format %d",
                       out->format, FORMAT);
    if (out->manifest_bytes > MAX_MANIFEST_BYTES || out->manifest_offset > INT64_MAX / 2)
        return ck_fail(err, CK_ERR_INVALID, "its file's header is corrupt");
    return CK_OK;
}

ck_status store_file_read_manifest(int file, Wire__Manifest **out, ck_error *err)
{
    header start;
    CK_TRY(read_header(file, &start, err));
    uint8_t *packed = malloc(start.manifest_bytes + 1);
    if (!packed)
        return fail_no_host_memory(err);
    const ck_status status =
        read_at(file, start.manifest_offset, packed, start.manifest_bytes, err);
    Wire__Manifest *found =
        status == CK_OK && XXH3_64bits(packed, start.manifest_bytes) == start.manifest_checksum
            ? wire__manifest__unpack(NULL, start.manifest_bytes, packed)
            : NULL;
    free(packed);
    CK_TRY(status);
    if (!found || found->n_buffer_bytes != found->n_buffer_checksums ||
        manifest_offset(found) != start.manifest_offset) {
        wire__manifest__free_unpacked(found, NULL);
        return ck_fail(err, CK_ERR_INVALID, "its description fails its checksum");
    }
    *out = found;
    return CK_OK;
}

ck_status store_file_read_buffer(int file, const Wire__Manifest *manifest, size_t index,
                                 uint64_t *position, int *out, ck_error *err)
{
    const int fd = memfd_create("ckd-constant", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return fail_errno(err, "cannot create a memfd");
    uint64_t checksum = 0;
    ck_status status = copy((place){file, sizeof(header) + *position}, (place){fd, 0},
                            manifest->buffer_bytes[index], &checksum, err);
    if (status == CK_OK && checksum != manifest->buffer_checksums[index])
        status = ck_fail(err, CK_ERR_INVALID, "its constant buffer %zu fails its checksum", index);
    *position += manifest->buffer_bytes[index];
    if (status == CK_OK)
        *out = fd;
    else
        close(fd);
    return status;
}

uint64_t store_file_hash(const Wire__Manifest *manifest)
{
    const uint64_t seed = XXH3_64bits(manifest->description.data, manifest->description.len);
    return XXH3_64bits_withSeed(manifest->buffer_checksums,
                                manifest->n_buffer_checksums * sizeof(uint64_t), seed);
}
