/* ckd's side, through libckclient. */
#include "tests/bench/worker/side.h"

#include <poll.h>
#include <stdio.h>

enum { TUNING_ROUNDS = 3, RUNS_PER_ROUND = 4, MAX_UNWAITED = 64 };

static const problem *job;
static ck_client *client;
static struct {
    ck_tensor a, b, d;
} tensors[MAX_SETS];
static ck_ticket tickets[MAX_UNWAITED];
static size_t ticket_count;

static ck_status create(ck_memory memory, int64_t rows, int64_t columns, const void *data,
                        ck_tensor *out, ck_error *err)
{
    CK_TRY(ck_tensor_create(client, memory, job->type, 2, (int64_t[]){rows, columns}, out, err));
    if (!data)
        return CK_OK;
    return ck_buffer_write(client, out->buffer, 0, data, matrix_bytes(job, rows, columns), err);
}

ck_status side_open(const problem *given, const operands *sets, operands *host, ck_error *err)
{
    job = given;
    ck_connect_options options = ck_connect_defaults();
    options.device = 0; /* the peers' */
    CK_TRY(ck_connect(&options, &client, err));

    const ck_memory memory = job->residency == ALL_ON_DEVICE ? CK_DEVICE : CK_SHARED;
    const int64_t stored[] = {job->b_transposed ? job->n : job->k,
                              job->b_transposed ? job->k : job->n};
    for (uint32_t i = 0; i < job->sets; i++) {
        ck_tensor *b = &tensors[i].b;
        CK_TRY(create(memory, job->m, job->k, sets[i].a, &tensors[i].a, err));
        CK_TRY(create(memory, job->m, job->n, NULL, &tensors[i].d, err));
        if (job->residency == WEIGHT_ON_DEVICE)
            CK_TRY(ck_tensor_create_constant(client, sets[i].b, job->type, 2, stored, b, err));
        else
            CK_TRY(create(memory, stored[0], stored[1], sets[i].b, b, err));
        if (job->b_transposed)
            *b = ck_tensor_transposed(b);
    }
    host->a = ck_tensor_data(client, &tensors[0].a);
    host->d = ck_tensor_data(client, &tensors[0].d);
    return CK_OK;
}

ck_status side_submit(uint32_t set, ck_error *err)
{
    if (ticket_count == MAX_UNWAITED)
        CK_TRY(side_wait(err));
    const ck_gemm_desc desc = ck_gemm_of(&tensors[set].a, &tensors[set].b, &tensors[set].d);
    return ck_gemm_submit(client, &desc, &tickets[ticket_count++], err);
}

ck_status side_wait(ck_error *err)
{
    for (; ticket_count > 0; ticket_count--) /* the last first, so as to sleep only once */
        CK_TRY(ck_wait(client, tickets[ticket_count - 1], CK_FOREVER, err));
    return CK_OK;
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

ck_status side_tune(ck_error *err)
{
    for (int round = 0; round < TUNING_ROUNDS; round++) {
        for (int i = 0; i < RUNS_PER_ROUND; i++) {
            CK_TRY(side_submit(0, err));
            CK_TRY(side_wait(err));
        }
        CK_TRY(await_compiler(err));
    }
    return CK_OK;
}

ck_status side_write(uint32_t set, const void *d, ck_error *err)
{
    return ck_buffer_write(client, tensors[set].d.buffer, 0, d, matrix_bytes(job, job->m, job->n),
                           err);
}

ck_status side_read(uint32_t set, void *d, ck_error *err)
{
    return ck_buffer_read(client, tensors[set].d.buffer, 0, d, matrix_bytes(job, job->m, job->n),
                          err);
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
