#include "tests/conformance/crowd.h"
#include "tests/conformance/op_data.h"

#include <stdlib.h>

typedef struct op_trial {
    op_case is;
    ck_client *client;
    op_outcome outcome;
    const ck_tensor *given[CK_MAX_OPERANDS];
    specimen operands[CK_MAX_OPERANDS], own_results[CK_MAX_RESULTS], *results[CK_MAX_RESULTS];
    const char *kernel; /* the latest */
    size_t bytes;
} op_trial;

static specimen place_tensor(op_trial *self, const ck_tensor *like, const op_tensor *how,
                             const void *dense)
{
    const specimen made = specimen_holding(self->client, op_tensor_spaced(like, how),
                                           (form){.place = how->place, .shift = how->shift}, dense);
    self->bytes += 4 * made.bytes;
    return made;
}

/* Equal constants of different clients must have equal elements. */
static void open_operand(op_trial *self, unsigned index)
{
    static uint64_t unused_seed = CK_MAX_OPERANDS;
    const op_tensor *how = &self->is.operands[index];
    const ck_tensor dense = ck_tensor_view(0, 0, how->type, how->rank, how->shape);
    op_array *array = &self->outcome.operands[index];
    *array = op_array_like(&dense);
    op_array_fill(array, how, how->place == IN_CONSTANT ? index : unused_seed++);
    specimen *own = &self->operands[index];
    *own = place_tensor(self, &dense, how, array->data);
    specimen_copy(array->data, &dense, own->before, &own->tensor); /* strides may repeat elements */
    self->given[index] = &own->tensor;
}

static void open_trial(op_trial *self, ck_client *client, const op_case *is)
{
    *self = (op_trial){*is, client, .outcome.is = &self->is};
    for (unsigned i = 0; i < CK_MAX_OPERANDS; i++)
        if (is->operands[i].type)
            open_operand(self, i);

    op_outcome *outcome = &self->outcome;
    ck_tensor results[CK_MAX_RESULTS];
    suite_must(ck_op_results(&is->op, self->given, CK_MAX_OPERANDS, results, &outcome->result_count,
                             &suite.err));
    if (is->op.kind == CK_OP_APPEND) {
        self->is.in_place = 1 + CK_APPEND_CACHE;
        results[outcome->result_count++] = self->operands[CK_APPEND_CACHE].tensor;
    }
    for (size_t i = 0; i < outcome->result_count; i++) {
        outcome->want[i] = op_array_like(&results[i]);
        outcome->got[i] = op_array_like(&results[i]);
        const bool own = i > 0 || !self->is.in_place;
        self->results[i] = own ? &self->own_results[i] : &self->operands[self->is.in_place - 1];
        if (own)
            self->own_results[i] = place_tensor(self, &results[i], &is->results[i], NULL);
    }
    if (!is->fault)
        op_outcome_foresee(outcome);
}

static void close_trial(op_trial *self)
{
    ck_info *info = suite_info(suite.client);
    if (self->is.kernel && self->kernel && !strstr(self->kernel, self->is.kernel) &&
        strcmp(info->devices[info->device]->backend, "cpu") != 0)
        suite_wrong("it ended on %s, which is no %s kernel", self->kernel, self->is.kernel);
    ck_info_free(info);
    for (unsigned i = 0; i < CK_MAX_OPERANDS; i++) {
        specimen_free(&self->operands[i]);
        free(self->outcome.operands[i].data);
    }
    for (unsigned i = 0; i < CK_MAX_RESULTS; i++) {
        specimen_free(&self->own_results[i]);
        free(self->outcome.want[i].data);
        free(self->outcome.got[i].data);
    }
}

static void restore(void *context)
{
    op_trial *self = context;
    for (size_t i = 0; i < self->outcome.result_count; i++)
        specimen_restore(self->results[i]);
}

static ck_status submit(void *context, ck_ticket *ticket)
{
    op_trial *self = context;
    ck_tensor results[CK_MAX_RESULTS];
    for (size_t i = 0; i < self->outcome.result_count; i++)
        results[i] = self->results[i]->tensor;
    return ck_apply_submit(self->client, &self->is.op, self->given, CK_MAX_OPERANDS, results,
                           self->is.op.kind == CK_OP_APPEND ? 0 : self->outcome.result_count,
                           ticket, &suite.err);
}

static bool await(void *context, ck_ticket ticket)
{
    op_trial *self = context;
    const bool ran = self->is.fault ? suite_faulted(self->client, ticket, self->is.fault)
                                    : suite_wait(self->client, ticket);
    self->kernel = suite_kernel();
    return ran;
}

/* Even a run that fails must stay inside its results. */
static void check(void *context)
{
    op_trial *self = context;
    const op_outcome *outcome = &self->outcome;
    bool changed = false;
    for (size_t i = 0; i < outcome->result_count; i++) {
        specimen *result = self->results[i];
        const ck_tensor dense = op_array_tensor(&outcome->got[i]);
        changed |= specimen_fetch(result, &result->tensor);
        specimen_copy(outcome->got[i].data, &dense, result->after, &result->tensor);
    }
    if (!changed || self->is.fault)
        return;
    if (self->is.judge)
        self->is.judge(outcome);
    for (size_t i = 0; !self->is.judge && i < outcome->result_count; i++)
        op_compare(outcome, i, 0, outcome->got[i].count);
}

static void attempt(void *context)
{
    ck_ticket ticket = 0;
    restore(context);
    const ck_status status = submit(context, &ticket);
    if (status == CK_OK ? await(context, ticket) : suite_ran(suite.client, status, NULL))
        check(context);
}

static void close_and_free(void *context)
{
    close_trial(context);
    free(context);
}

void op_case_run(const op_case *is)
{
    if (is->from > suite.scale)
        return;
    suite_begin("%s (%s)", is->name,
                ck_type_name(is->operands->type ? is->operands->type : is->op.type));
    op_trial *trial = suite_allocate(sizeof *trial);
    open_trial(trial, suite.client, is);
    suite_start((job){attempt, close_and_free, trial, trial->bytes});
}

void op_cases_run(const op_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        op_case_run(&cases[i]);
}

void op_cases_run_together(const op_case *cases, size_t count)
{
    if (cases->from > suite.scale)
        return;
    suite_finish();
    suite_begin("%s, %zu together", cases->name, count);
    op_trial *trials = suite_allocate(count * sizeof *trials);
    for (size_t i = 0; i < count; i++)
        open_trial(&trials[i], crowd_connect(), &cases[i]);
    crowd_run(&(crowd){trials, sizeof *trials, count, restore, submit, await, check});
    for (size_t i = 0; i < count; i++) {
        close_trial(&trials[i]);
        ck_disconnect(trials[i].client);
    }
    free(trials);
}
