/* Random programs, rewritten and batched on a device, give what their ops give one by one on the
 * cpu. `random_runs cpu|simt COUNT [FIRST_SEED]`; $CKD_SIMT_TARGET chooses the emulated GPU. */
#include "client/check/random.h"
#include "daemon/plan/shape_view.h"
#include "proto/clock.h"
#include "tests/fuzz/stage.h"
#include "tests/unit/rewrite/interpret.h"
#include "tests/unit/rewrite/random_program.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RUNS 4
#define ROUNDS 3 /* before the fused kernels have come, after that, and replayed */

static backend_options chosen;
static unsigned first_seed, seeds;
static stage on;

/* One run, and what it should give. */
typedef struct trial {
    interpretation want;
    uint32_t count;
    ck_value values[RING_MAX_TENSORS];
    view views[RING_MAX_TENSORS];
    ck_ticket ticket;
} trial;

/* False if the program refuses the sizes. */
static bool submit(trial *self, const ir_program *sent, int64_t *sizes, uint64_t dice)
{
    *self = (trial){{sketch_program()}, sent->input_count + sent->output_count};
    assert_int_equal(ir_derive_sizes(sent, sizes, NULL), CK_OK);
    if (interpret_start(&self->want, sizes, dice, NULL) != CK_OK)
        return false;
    ck_tensor tensors[RING_MAX_TENSORS];
    for (uint32_t i = 0; i < self->count; i++) {
        const bool is_input = i < sent->input_count;
        const ck_value value = self->values[i] =
            is_input ? i + 1 : sketch_program()->outputs[i - sent->input_count].value;
        /* A cache is used where it lies, so its views would refuse other strides. */
        const bool is_dense = dice % 2 || (is_input && sent->inputs[i].written);
        const uint32_t layout =
            random_at(dice, i) & (is_dense ? STAGE_SHARED : STAGE_BROADCAST - 1);
        const buffer *home =
            stage_add_tensor(&on, &self->want.shapes[value - 1], layout, &tensors[i]);
        if (!home)
            return false;
        uint64_t extent;
        assert_int_equal(buffer_view(home, &tensors[i], "", &self->views[i], &extent, NULL), CK_OK);
        if (is_input)
            interpret_copy(&self->want.views[i], &self->views[i]);
    }
    interpret_finish(&self->want, sizes, NULL);
    assert_true(stage_submit(
        &on, &(ring_entry){.program = STAGE_PROGRAM, .count = self->count, .tensors = tensors}));
    self->ticket = on.submitted;
    return true;
}

/* Inputs too: they must stay as they were, but for caches. */
static void check(const trial *self, const char *name, double tolerance)
{
    ck_error err;
    if (stage_outcome(&on, self->ticket, &err) != (self->want.fault ? CK_ERR_RANGE : CK_OK))
        fail_msg("%s: %s: %s", name, ck_status_name(err.status), err.message);
    for (uint32_t i = 0; i < self->count && !self->want.fault; i++) {
        const view *want = &self->want.views[self->values[i] - 1];
        view got = *want;
        void *room = calloc(tensor_elements(got.rank, got.shape) + 1, ck_type_size(got.type));
        got.address = (uintptr_t)room;
        interpret_copy(&self->views[i], &got);
        char label[128];
        snprintf(label, sizeof label, "%s, tensor %u", name, i);
        interpret_compare(label, want, &got, tolerance);
        free(room);
    }
}

/* Returns how many runs it has compared. */
static unsigned try_round(const ir_program *sent, unsigned seed, unsigned round, double tolerance)
{
    static trial trials[RUNS];
    unsigned compared = 0;
    for (unsigned i = 0; i < RUNS; i++) {
        const uint64_t dice = random_at(seed, i + RUNS * (round > 0));
        int64_t sizes[IR_MAX_SIZES] = {1 + (int64_t)(dice >> 8) % 3, (int64_t)(dice >> 16) % 6};
        compared += submit(&trials[i], sent, sizes, dice + 2 * round);
    }
    stage_drain(&on);
    for (unsigned i = 0; i < RUNS; i++) {
        char name[64];
        snprintf(name, sizeof name, "seed %u, round %u, run %u", seed, round, i);
        if (trials[i].ticket)
            check(&trials[i], name, tolerance);
        interpret_free(&trials[i].want);
    }
    return compared;
}

static unsigned try_seed(unsigned seed)
{
    /* Rounding to f16 at each op, or only after fused ones, soon adds up. */
    const bool is_half = seed % 4 == 3;
    random_program(seed, is_half ? CK_F16 : CK_F32, is_half ? 3 : 10, true);
    uint64_t bytes;
    const char *constants = sketch_constants(&bytes);
    stage_join(&on);
    stage_add_constants(&on, constants, bytes);
    program *made;
    ck_error err;
    if (stage_add_program(&on, STAGE_PROGRAM, sketch_describe(STAGE_CONSTANTS), &made, &err))
        fail_msg("seed %u: %s", seed, err.message);

    device *dev = on.memory.dev;
    unsigned compared = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        compared += try_round(made->original ? made->original : made->ir, seed, round,
                              is_half ? 3e-2 : 1e-3);
        while (dev->ops->state(dev).compiling)
            usleep(1000);
    }
    stage_leave(&on);
    return compared;
}

static void programs_give_what_their_ops_give(void **state)
{
    (void)state;
    device_list found;
    ck_error err;
    if (backend_open(&chosen, &found, &err) != CK_OK)
        fail_msg("%s", err.message);
    stage_open(&on, found.devices[0], clock_ns);
    unsigned compared = 0;
    for (unsigned seed = first_seed; seed < first_seed + seeds; seed++) {
        fprintf(stderr, "seed %u\r", seed); /* in case it crashes */
        compared += try_seed(seed);
    }
    const launcher *launches = &on.dispatcher.launcher;
    const uint64_t runs = launches->total_runs, batches = launches->total_batches;
    print_message("seeds %u to %u: %u runs, in %u batches\n", first_seed, first_seed + seeds - 1,
                  compared, (unsigned)batches);
    assert_in_range(compared, seeds * RUNS * ROUNDS / 2, runs);
    assert_in_range(batches, 1, runs - 1);
    stage_close(&on);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: random_runs cpu|simt COUNT [FIRST_SEED]\n", stderr);
        return 2;
    }
    setenv("CKD_PLATFORM", "simt", true);
    chosen.choice = strcmp(argv[1], "simt") == 0 ? BACKEND_HIP : BACKEND_CPU;
    seeds = (unsigned)strtoul(argv[2], NULL, 10);
    first_seed = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(programs_give_what_their_ops_give)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
