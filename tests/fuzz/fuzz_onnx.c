/* ONNX files, from their bytes to a program in a daemon. onnx_seeds.py writes most seeds. */
#include "client/onnx/onnx.pb-c.h"
#include "tests/fuzz/inner_daemon.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/target.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

const ProtobufCMessageDescriptor *const target_input = &onnx__model_proto__descriptor;

void target_seed(void (*keep)(const ProtobufCMessage *input))
{
    uint8_t bytes[4096];
    FILE *file = fopen(NETWORK_ONNX, "rbe");
    REQUIRE(file);
    Onnx__ModelProto *model =
        onnx__model_proto__unpack(NULL, fread(bytes, 1, sizeof bytes, file), bytes);
    fclose(file);
    keep(&model->base);
    onnx__model_proto__free_unpacked(model, NULL);
}

static ck_client *client;

static void disconnect(void)
{
    ck_disconnect(client);
}

/* Gives its path, until the next call. */
static const char *write_file(const char *name, const void *data, size_t bytes)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", inner_daemon_folder(), name);
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write(fd, data, bytes) == (ssize_t)bytes && ftruncate(fd, (off_t)bytes) == 0);
    close(fd);
    return path;
}

void target_try(const uint8_t *input, size_t bytes)
{
    if (!client) {
        ck_connect_options where = ck_connect_defaults();
        where.socket = inner_daemon_socket();
        where.reconnect_ms = 0;
        REQUIRE(ck_connect(&where, &client, NULL) == CK_OK);
        atexit(disconnect);
        write_file("weights", (char[4096]){0}, 4096);
    }
    ck_onnx_options options = ck_onnx_defaults();
    options.float_type = bytes % 4 ? 0 : CK_F16;
    ck_program made;
    ck_error err = {0};
    const char *path = write_file("model.onnx", input, bytes);
    if (succeeded(ck_program_load_onnx(client, path, &options, &made, NULL, &err), &err))
        REQUIRE(ck_program_free(client, made, NULL) == CK_OK);
    REQUIRE(err.status != CK_ERR_DISCONNECTED && err.status != CK_ERR_PROTOCOL);
}
