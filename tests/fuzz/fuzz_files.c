/* The readers of published programs' files and of .npy files. */
#include "client/cli/npy.h"
#include "daemon/store/file.h"
#include "proto/ir/tensor.h"
#include "tests/fuzz/inputs.pb-c.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/target.h"
#include "tests/support/samples.h"

#include <sys/param.h>
#include <unistd.h>

#define MOST_BUFFERS 4
#define MOST_BUFFER_BYTES 4096

const ProtobufCMessageDescriptor *const target_input = &fuzz__files__descriptor;

void target_seed(void (*keep)(const ProtobufCMessage *input))
{
    static const char array[] = "\x93NUMPY\1\0\x38\0{'descr': '<u1', 'fortran_order': True, "
                                "'shape': (2, 3)}abcdef";
    Wire__Manifest manifest = WIRE__MANIFEST__INIT;
    manifest.n_buffer_bytes = manifest.n_buffer_checksums = 2;
    manifest.buffer_bytes = (uint64_t[]){16, 100};
    manifest.buffer_checksums = (uint64_t[2]){0};
    Fuzz__Files files = FUZZ__FILES__INIT;
    files.manifest = &manifest;
    files.damage = (ProtobufCBinaryData){32, (uint8_t[32]){0}};
    files.npy = (ProtobufCBinaryData){sizeof array, (uint8_t *)array};
    keep(&files.base);
}

static void try_npy(ProtobufCBinaryData contents)
{
    const int file = sample_memfd(0, 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    REQUIRE(write(file, contents.data, contents.len) == (ssize_t)contents.len);
    npy_array array;
    ck_error err;
    uint64_t extent;
    if (succeeded(npy_read(path, &array, &err), &err))
        REQUIRE(tensor_check(&array.view, "", contents.len, &extent, NULL) == CK_OK);
    free(array.data);
    close(file);
}

static void read_program(int file, const Wire__Manifest *written)
{
    Wire__Manifest *found;
    ck_error err;
    if (!succeeded(store_file_read_manifest(file, &found, &err), &err))
        return;
    REQUIRE(store_file_hash(found) == store_file_hash(written));
    uint64_t position = 0;
    for (size_t i = 0; i < found->n_buffer_bytes; i++) {
        int fd;
        if (succeeded(store_file_read_buffer(file, found, i, &position, &fd, &err), &err))
            close(fd);
    }
    wire__manifest__free_unpacked(found, NULL);
}

static void try_program(Wire__Manifest *manifest, ProtobufCBinaryData damage)
{
    if (manifest->n_buffer_bytes > MIN(manifest->n_buffer_checksums, MOST_BUFFERS))
        return;
    const int file = sample_memfd(0, 0), zeros = sample_memfd(MOST_BUFFER_BYTES, 0);
    const int sources[MOST_BUFFERS] = {zeros, zeros, zeros, zeros};
    if (store_file_write(file, manifest, sources, NULL) == CK_OK) {
        uint8_t start[256];
        const size_t bytes = (size_t)pread(file, start, MIN(damage.len, sizeof start), 0);
        for (size_t i = 0; i < bytes; i++)
            start[i] ^= damage.data[i];
        REQUIRE(pwrite(file, start, bytes, 0) == (ssize_t)bytes);
        read_program(file, manifest);
    }
    close(file);
    close(zeros);
}

void target_try(const uint8_t *input, size_t bytes)
{
    Fuzz__Files *files = fuzz__files__unpack(NULL, bytes, input);
    if (files && files->npy.len)
        try_npy(files->npy);
    if (files && files->manifest)
        try_program(files->manifest, files->damage);
    fuzz__files__free_unpacked(files, NULL);
}
