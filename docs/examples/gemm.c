/* One GEMM through a running ckd:  cc gemm.c -lckclient */
#include <ckclient.h>
#include <err.h>
#include <stdio.h>

int main(void)
{
    const float left[2][3] = {{1, 2, 3}, {4, 5, 6}}, right[3][2] = {{1, 0}, {0, 1}, {1, 1}};
    ck_client *ck;
    ck_tensor a, b, d;
    ck_error error;
    if (ck_connect(NULL, &ck, &error) ||
        ck_tensor_create(ck, CK_SHARED, CK_F32, 2, (int64_t[]){2, 3}, &a, &error) ||
        ck_tensor_create_constant(ck, right, CK_F32, 2, (int64_t[]){3, 2}, &b, &error) ||
        ck_tensor_create(ck, CK_SHARED, CK_F32, 2, (int64_t[]){2, 2}, &d, &error))
        errx(1, "%s", error.message);

    memcpy(ck_tensor_data(ck, &a), left, sizeof left);
    const ck_gemm_desc product = ck_gemm_of(&a, &b, &d);
    if (ck_gemm(ck, &product, &error))
        errx(1, "%s", error.message);

    const float *result = ck_tensor_data(ck, &d);
    printf("%g %g\n%g %g\n", result[0], result[1], result[2], result[3]);
    ck_disconnect(ck);
    return 0;
}
