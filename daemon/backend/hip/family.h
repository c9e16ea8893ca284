/* What the file of each op provides. A new op adds a row to the table in
 * family.c.
 *
 * A *general* kernel takes any sizes, strides and attributes for its types. It is built when the
 * first program that needs it is created, so no run waits for it. A *specialised* kernel is built
 * in the background, while the general one does its work. There must be few enough of those that a
 * new size does not ask for a new one. */
#pragma once

#include "daemon/backend/hip/source.h"
#include "daemon/backend/hip/stage.h"
#include "daemon/backend/hip/trial.h"

#define FAMILY_MAX_GENERAL 8
#define FAMILY_MAX_SAMPLES 64

/* Kernels that share a header and a struct of arguments. spec->kind is its place in the table. */
typedef struct kernel_family {
    const char *header;    /* "map", for kernels/ops/map.h */
    const char *arguments; /* "abi_map", whose member `signal` is an abi_signal */
    size_t argument_bytes, signal_offset;

    /* Prints the kernel's symbol, which is also how users see it. */
    void (*name)(const kernel_spec *spec, FILE *out);
    /* Prints the members of `struct config`. The kernel is ops::<header><config>(args). */
    void (*configure)(const kernel_spec *spec, FILE *out);
    /* Runs the new kernel on a small problem, and compares it with the cpu: see trial.h. */
    ck_status (*check)(trial *data, const kernel *code, ck_error *err);
    /* Lists a spread of this GPU's kernels, for tests that compile them. */
    size_t (*samples)(const target *gpu, kernel_spec out[FAMILY_MAX_SAMPLES]);
} kernel_family;

#define FAMILY_ARGUMENTS(type)                                                                     \
    .arguments = #type, .argument_bytes = sizeof(type), .signal_offset = offsetof(type, signal)

typedef struct op_runner {
    /* Lists the general kernels that `run` may ask for. `types` are the operands', 0 where absent,
     * and op->type is the result's. */
    size_t (*general)(const target *gpu, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL]);
    /* Launches one step, of which some result is not empty. */
    ck_status (*run)(stage *on, const step *work, ck_error *err);
    /* The most parts that `run` takes at once; 0 means 1. It may also use stage_each_part(). */
    uint32_t most_parts;
    /* Bit i: operand i is read more than once or in scattered places, so one that lies in host
     * memory is copied to the device first, as is any large one. */
    unsigned revisited;
    /* Its results are read back or written in scattered places: those in host memory are copied
     * there afterwards, as are any large ones. */
    bool scatters;
    bool reaches_host; /* it sees to all that by itself */
} op_runner;

extern const op_runner copy_runner, gemm_runner;

/* NULL for copy, convert and GEMM. */
const kernel_family *family_of(int kind);
/* NULL for an op that has none. */
const op_runner *family_runner(ir_kind kind);
