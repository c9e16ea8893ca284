/* A program's plan, as the user's structs. */
#include "client/lib/answer.h"
#include "client/lib/policy.h"
#include "proto/clock.h"

#include <sys/param.h>
#include <unistd.h>

#define FEWEST_RUNS 3 /* by which the daemon has settled on a layout for these sizes */
#define MOST_RUNS 32
#define ROUND_NS 1000000000
#define COMPILE_PATIENCE_NS UINT64_C(120000000000) /* other clients may keep the compiler busy */
#define NAP_US 20000

typedef struct subject {
    ck_client *client;
    ck_program program;
    const ck_tensor *tensors;
    size_t count;
} subject;

static ck_status run_round(const subject *self, uint64_t *best_ns, ck_error *err)
{
    const uint64_t end_ns = clock_ns() + ROUND_NS;
    *best_ns = UINT64_MAX;
    for (int runs = 0; runs < FEWEST_RUNS || (runs < MOST_RUNS && clock_ns() < end_ns); runs++) {
        const uint64_t start_ns = clock_ns();
        CK_TRY(ck_run(self->client, self->program, self->tensors, self->count, err));
        const uint64_t taken_ns = clock_ns() - start_ns;
        *best_ns = MIN(*best_ns, taken_ns);
    }
    return CK_OK;
}

static ck_status await_kernels(ck_client *client, uint64_t deadline_ns, bool *waited, ck_error *err)
{
    for (*waited = false; clock_ns() < deadline_ns; *waited = true) {
        ck_info *info;
        CK_TRY(ck_info_get(client, &info, err));
        const bool is_compiling = info->devices[info->device]->compiling > 0;
        ck_info_free(info);
        if (!is_compiling)
            break;
        usleep(NAP_US);
    }
    return CK_OK;
}

static ck_status warm_up(const subject *self, uint64_t *best_ns, ck_error *err)
{
    const uint64_t deadline_ns = clock_ns() + COMPILE_PATIENCE_NS;
    for (bool waited = true; waited;) {
        CK_TRY(run_round(self, best_ns, err));
        CK_TRY(await_kernels(self->client, deadline_ns, &waited, err));
    }
    return CK_OK;
}

static ck_status time_steps(const subject *self, channel_reply *reply, ck_error *err)
{
    CK_TRY(client_lock(self->client, err));
    const uint64_t connection = self->client->channel.connection; /* the ticket's number needs it */
    client_unlock(self->client, CK_OK);
    ck_ticket ticket = 0;
    CK_TRY(
        policy_submit_timed(self->client, self->program, self->tensors, self->count, &ticket, err));
    CK_TRY(ck_wait(self->client, ticket, CK_FOREVER, err));
    Wire__Explain wanted = WIRE__EXPLAIN__INIT;
    CK_TRY(client_lock(self->client, err));
    wanted.ticket = ticket_on_ring(self->client, ticket);
    client_unlock(self->client, CK_OK);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_EXPLAIN;
    request.explain = &wanted;
    CK_TRY(answer_question(self->client, &(channel_question){&request, .connection = connection},
                           reply, err));
    return reply->message->plan ? CK_OK : answer_refuse(reply, "the plan", err);
}

static ck_step step_of(const Wire__Step *from, ck_step_tensor *tensors)
{
    for (size_t i = 0; i < from->n_tensors; i++) {
        const Wire__StepTensor *each = from->tensors[i];
        const uint32_t rank = (uint32_t)MIN(MIN(each->n_shape, each->n_strides), CK_MAX_RANK);
        tensors[i] =
            (ck_step_tensor){each->name, each->memory, {.type = (ck_type)each->type, .rank = rank}};
        for (uint32_t axis = 0; axis < rank; axis++) {
            tensors[i].view.shape[axis] = each->shape[axis];
            tensors[i].view.strides[axis] = each->strides[axis];
        }
    }
    const size_t operand_count = MIN(from->operand_count, from->n_tensors);
    return (ck_step){.op = from->op,
                     .origin = from->origin,
                     .fused = from->fused,
                     .kernel = from->kernel,
                     .is_replayed = from->is_replayed,
                     .layers = from->layers,
                     .us = from->us,
                     .repeats = from->repeats,
                     .operand_count = operand_count,
                     .result_count = from->n_tensors - operand_count,
                     .tensors = tensors};
}

ck_status ck_program_explain(ck_client *client, ck_program program, const ck_tensor *tensors,
                             size_t count, ck_plan **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    const subject self = {client, program, tensors, count};
    uint64_t run_ns;
    channel_reply reply;
    CK_TRY(warm_up(&self, &run_ns, err));
    CK_TRY(time_steps(&self, &reply, err));

    const Wire__Plan *from = reply.message->plan;
    size_t bytes = sizeof **out + from->n_steps * (sizeof(ck_step) + sizeof(void *));
    for (size_t i = 0; i < from->n_steps; i++)
        bytes += from->steps[i]->n_tensors * sizeof(ck_step_tensor);
    void *room;
    CK_TRY(answer_adopt(&reply, bytes, &room, err));
    *out = room;
    ck_step *steps = (ck_step *)(*out + 1);
    const ck_step **pointers = (const ck_step **)(steps + from->n_steps);
    ck_step_tensor *next = (ck_step_tensor *)(pointers + from->n_steps);
    for (size_t i = 0; i < from->n_steps; next += from->steps[i++]->n_tensors) {
        steps[i] = step_of(from->steps[i], next);
        pointers[i] = &steps[i];
    }
    **out = (ck_plan){from->n_steps, pointers, from->overhead_us, (double)run_ns / 1000,
                      from->problems};
    return CK_OK;
}

void ck_plan_free(ck_plan *plan)
{
    answer_free(plan);
}
