// The header as strict C++, and the static library beside a user's own use of its internal names.
#include <ckclient.h>

#include "tests/support/daemon.h"

#include <cstdio>

extern "C" int error_set, ring_push;
int error_set, ring_push;

static bool square(ck_client *client, ck_error *err)
{
    const int64_t shape[] = {1, 1};
    ck_tensor x;
    if (ck_tensor_create(client, CK_SHARED, CK_F32, 2, shape, &x, err) != CK_OK)
        return false;
    float *value = static_cast<float *>(ck_tensor_data(client, &x));
    *value = 7;
    const ck_gemm_desc desc = ck_gemm_of(&x, &x, &x);
    return ck_gemm(client, &desc, err) == CK_OK && *value == 49;
}

int main()
{
    test_daemon server;
    const char *const args[] = {"--backend", "cpu", nullptr};
    const bool started = test_daemon_start(&server, args, nullptr);
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.socket;
    ck_client *client = nullptr;
    ck_error err = {CK_OK, "no daemon, or a wrong result"};
    const bool right =
        started && ck_connect(&options, &client, &err) == CK_OK && square(client, &err);
    if (!right)
        std::fprintf(stderr, "%s\n", err.message);
    ck_disconnect(client);
    test_daemon_cleanup(&server);
    return right ? 0 : 1;
}
