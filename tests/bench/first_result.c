/* A whole short-lived client. It writes the clock's reading at its result to standard output. */
#include "client/check/check.h"
#include "proto/clock.h"

#include <err.h>
#include <unistd.h>

enum { SIDE = 64, TIMEOUT_S = 20 };

int main(void)
{
    alarm(TIMEOUT_S);
    ck_error error;
    ck_client *client = NULL;
    ck_connect_options options = ck_connect_defaults();
    options.device = 0;
    if (ck_connect(&options, &client, &error) != CK_OK)
        errx(1, "%s", error.message);

    ck_tensor tensors[3];
    check_matrix matrices[3];
    for (size_t i = 0; i < 3; i++) {
        if (ck_tensor_create(client, CK_SHARED, CK_F16, 2, (int64_t[]){SIDE, SIDE}, &tensors[i],
                             &error) != CK_OK)
            errx(1, "%s", error.message);
        void *data = ck_tensor_data(client, &tensors[i]);
        matrices[i] = check_matrix_of(&tensors[i], data);
        if (i < 2)
            check_fill(data, CK_F16, SIDE * SIDE, i);
    }
    const ck_gemm_desc desc = ck_gemm_of(&tensors[0], &tensors[1], &tensors[2]);
    if (ck_gemm(client, &desc, &error) != CK_OK)
        errx(1, "%s", error.message);
    const uint64_t finished = clock_ns();

    const check_gemm gemm = {
        SIDE, SIDE, SIDE, .a = matrices[0], .b = matrices[1], .d = matrices[2], .alpha = 1};
    if (!check_gemm_result(&gemm, NULL, &error))
        errx(1, "%s", error.message);
    ck_disconnect(client);
    return write(STDOUT_FILENO, &finished, sizeof finished) == sizeof finished ? 0 : 1;
}
