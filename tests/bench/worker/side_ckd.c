/* ckd's side, through libckclient. */
#include "tests/bench/worker/side.h"

#include <poll.h>
#include <stdio.h>

enum { TUNING_ROUNDS = 3, RUNS_PER_ROUND = 4 };

static const problem *job;
static ck_client *client;
static ck_tensor a, b, d, a_scale, b_scale;
static ck_gemm_desc product;
static ck_ticket tickets[MAX_LAUNCHES];
static size_t ticket_count;

ck_status side_start(ck_error *err)
{
    ck_connect_options options = ck_connect_defaults();
    options.device = 0; /* the peers' */
    options.reconnect_ms = 0;
    return ck_connect(&options, &client, err);
}

ck_status side_allocate(size_t bytes, uint64_t *buffer, ck_error *err)
{
    return ck_buffer_create(client, CK_DEVICE, bytes, buffer, err);
}

ck_status side_free(uint64_t buffer, ck_error *err)
{
    return ck_buffer_free(client, buffer, err);
}

ck_status side_write(place to, const void *from, size_t bytes, ck_error *err)
{
    return ck_buffer_write(client, to.buffer, to.offset, from, bytes, err);
}

ck_status side_read(void *to, place from, size_t bytes, ck_error *err)
{
    return ck_buffer_read(client, from.buffer, from.offset, to, bytes, err);
}

static ck_status share(ck_type type, int64_t rows, int64_t columns, place *at, void **data,
                       ck_error *err)
{
    ck_tensor tensor;
    CK_TRY(ck_tensor_create(client, CK_SHARED, type, 2, (int64_t[]){rows, columns}, &tensor, err));
    *at = (place){tensor.buffer, tensor.offset};
    *data = ck_tensor_data(client, &tensor);
    return CK_OK;
}

ck_status side_connect_host(const problem *given, const void *host_b, void **host_a, void **host_d,
                            placement *at, ck_error *err)
{
    const size_t b_bytes = matrix_bytes(given->type, given->k, given->n);
    CK_TRY(share(given->type, given->m, given->k, &at->a, host_a, err));
    CK_TRY(share(given->type, given->m, given->n, &at->d, host_d, err));
    if (given->residency == WEIGHT_ON_DEVICE)
        return ck_buffer_create_constant(client, host_b, b_bytes, &at->b.buffer, err);
    void *shared_b = NULL;
    CK_TRY(share(given->type, given->k, given->n, &at->b, &shared_b, err));
    memcpy(shared_b, host_b, b_bytes);
    return CK_OK;
}

static ck_tensor matrix(place at, ck_type type, int64_t rows, int64_t columns)
{
    return ck_tensor_view(at.buffer, at.offset, type, 2, (int64_t[]){rows, columns});
}

ck_status side_open(const problem *given, const placement *example, ck_error *err)
{
    (void)err;
    job = given;
    a = matrix(example->a, job->type, job->m, job->k);
    d = matrix(example->d, d_type_of(job), job->m, job->n);
    if (job->b_transposed) {
        const ck_tensor stored = matrix(example->b, b_type_of(job), job->n, job->k);
        b = ck_tensor_transposed(&stored);
    } else {
        b = matrix(example->b, b_type_of(job), job->k, job->n);
    }
    product = ck_gemm_of(&a, &b, &d);
    product.precision = job->precision;
    if (job->scaling == PER_TENSOR) {
        a_scale = matrix(example->a_scale, CK_F32, 1, 1);
        b_scale = matrix(example->b_scale, CK_F32, 1, 1);
        product.a_scale = &a_scale;
        product.b_scale = &b_scale;
    } else if (job->scaling == PER_GROUP) {
        b_scale = matrix(example->b_scale, CK_F16, job->k / GROUP_LENGTH, job->n);
        product.b_scale = &b_scale;
    }
    return CK_OK;
}

/* An operand moves only within its buffer. */
ck_status side_submit(const placement *at, ck_error *err)
{
    if (ticket_count == MAX_LAUNCHES)
        CK_TRY(side_wait(err));
    a.offset = at->a.offset;
    b.offset = at->b.offset;
    d.offset = at->d.offset;
    b_scale.offset = at->b_scale.offset;
    CK_TRY(ck_gemm_submit(client, &product, &tickets[ticket_count], err));
    ticket_count++;
    return CK_OK;
}

/* It goes on past a failure, which would otherwise pass to the next problem's runs. */
ck_status side_wait(ck_error *err)
{
    ck_status status = CK_OK;
    while (ticket_count > 0) { /* the last first, so as to sleep only once */
        const ck_status outcome = ck_wait(client, tickets[--ticket_count], CK_FOREVER, err);
        status = outcome == CK_OK ? status : outcome;
    }
    return status;
}

static ck_status await_compiler(ck_error *err)
{
    for (;;) {
        ck_info *info = NULL;
        CK_TRY(ck_info_get(client, &info, err));
        const bool compiling = info->devices[info->device]->compiling > 0;
        ck_info_free(info);
        if (!compiling)
            return CK_OK;
        poll(NULL, 0, 10);
    }
}

ck_status side_tune(trial *run, double seconds, ck_error *err)
{
    (void)seconds;
    for (int round = 0; round < TUNING_ROUNDS; round++) {
        float microseconds = 0;
        CK_TRY(run(RUNS_PER_ROUND, &microseconds, err));
        CK_TRY(await_compiler(err));
    }
    return CK_OK;
}

ck_status side_describe(side_status *out, ck_error *err)
{
    ck_info *info = NULL;
    CK_TRY(ck_info_get(client, &info, err));
    const ck_device_info *device = info->devices[info->device];
    snprintf(out->kernel, sizeof out->kernel, "%s", info->last_kernel);
    snprintf(out->device, sizeof out->device, "%s", device->name);
    snprintf(out->backend, sizeof out->backend, "%s", device->backend);
    snprintf(out->target, sizeof out->target, "%s", device->target);
    snprintf(out->driver, sizeof out->driver, "%s", device->driver);
    snprintf(out->warning, sizeof out->warning, "%s", device->warning);
    out->runs = device->runs;
    out->batches = device->batches;
    out->memory_free = device->memory_free;
    out->pool_used = device->pool_used;
    ck_info_free(info);
    return CK_OK;
}

void side_close(void)
{
    ck_disconnect(client);
}
