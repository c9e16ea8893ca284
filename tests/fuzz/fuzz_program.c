/* Programs: each is checked and rewritten, and its runs are bound, laid out and computed. */
#include "tests/fuzz/inputs.pb-c.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/strict_stage.h"
#include "tests/fuzz/target.h"
#include "tests/unit/rewrite/random_program.h"

#include <sys/param.h>

#define SEEDS 300
#define MOST_RUNS 4

const ProtobufCMessageDescriptor *const target_input = &fuzz__trial__descriptor;

void target_seed(void (*keep)(const ProtobufCMessage *input))
{
    static const ck_type types[] = {CK_F32, CK_F16, CK_F32, CK_BF16, CK_F64};
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        random_program(seed, types[seed % CK_COUNTOF(types)], 1 + seed % 8, seed % 7);
        uint32_t layouts[] = {seed % 4, 0, STAGE_PADDED, 1};
        Fuzz__Run runs[] = {FUZZ__RUN__INIT, FUZZ__RUN__INIT};
        int64_t sizes[][2] = {{2, 3}, {1, 2}};
        for (size_t i = 0; i < CK_COUNTOF(runs); i++) {
            runs[i].n_sizes = CK_COUNTOF(sizes[i]);
            runs[i].sizes = sizes[i];
            runs[i].n_layouts = i * CK_COUNTOF(layouts);
            runs[i].layouts = layouts;
        }
        Fuzz__Trial trial = FUZZ__TRIAL__INIT;
        trial.program = sketch_describe(STAGE_CONSTANTS);
        trial.constants.data = (uint8_t *)sketch_constants(&trial.constants.len);
        trial.n_runs = CK_COUNTOF(runs);
        trial.runs = (Fuzz__Run *[]){&runs[0], &runs[1]};
        keep(&trial.base);
    }
}

static void submit(stage *on, const ir_program *ir, const Fuzz__Run *wanted,
                   ProtobufCBinaryData data)
{
    int64_t sizes[IR_MAX_SIZES];
    ir_shape shapes[RING_MAX_TENSORS];
    ck_tensor tensors[RING_MAX_TENSORS];
    for (uint32_t i = 0; i < ir->size_count; i++)
        sizes[i] = MIN(i < wanted->n_sizes ? MAX(wanted->sizes[i], 0) : 1, ir->sizes[i].max);
    if (!stage_shapes(ir, sizes, shapes))
        return;
    const uint32_t count = ir->input_count + ir->output_count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t layout = i < wanted->n_layouts ? wanted->layouts[i] & ~STAGE_SHARED : 0;
        const buffer *made = stage_add_tensor(on, &shapes[i], layout, &tensors[i]);
        if (!made)
            return;
        for (uint64_t at = 0; data.len && i < ir->input_count && at < made->bytes; at += data.len)
            memcpy((void *)(uintptr_t)(made->address + at), data.data,
                   MIN(data.len, made->bytes - at));
    }
    stage_submit(on, &(ring_entry){.program = STAGE_PROGRAM,
                                   .count = count,
                                   .tensors = tensors,
                                   .priority = wanted->priority});
}

static void try_program(stage *on, const Fuzz__Trial *trial)
{
    program *made = NULL;
    ck_error err = {0};
    if (trial->constants.len)
        stage_add_constants(on, trial->constants.data, trial->constants.len);
    if (!succeeded(stage_add_program(on, STAGE_PROGRAM, trial->program, &made, &err), &err))
        return;
    for (size_t i = 0; i < MIN(trial->n_runs, MOST_RUNS); i++)
        submit(on, made->original ? made->original : made->ir, trial->runs[i], trial->data);
    stage_drain(on);
    for (ck_ticket ticket = 1; ticket <= on->submitted; ticket++)
        succeeded(stage_outcome(on, ticket, &err), &err);
}

void target_try(const uint8_t *input, size_t bytes)
{
    Fuzz__Trial *trial = fuzz__trial__unpack(NULL, bytes, input);
    if (trial && trial->program) {
        stage *on = strict_stage_join();
        try_program(on, trial);
        stage_leave(on);
    }
    fuzz__trial__free_unpacked(trial, NULL);
}
