/* A program, and the checks that the library and the daemon both make on it. */
#pragma once

#include "proto/ckd.pb-c.h"
#include "proto/ir/op.h"

#define IR_MAX_SIZES 256
#define IR_MAX_OPS 16384
#define IR_MAX_CONSTANTS 16384
#define IR_NAME_SIZE 128

/* In multiply-adds. Without it, a dot product that fits the limit on cost could run for days. */
#define IR_READ_COST 128

typedef struct ir_size {
    char name[IR_NAME_SIZE];
    int64_t max;
    /* A derived size has these instead. Each operand is a number, or -1 - i for the earlier
     * sizes[i]. */
    ck_size_function function; /* 0 for a free size, which a run's inputs give */
    int64_t operands[2];
} ir_size;

typedef struct ir_shape {
    ck_type type;
    uint32_t rank;
    int64_t dims[CK_MAX_RANK]; /* in a declaration, -1 - i stands for sizes[i] */
} ir_shape;

typedef struct ir_input {
    char name[IR_NAME_SIZE];
    ir_shape shape;
    bool written; /* an append's cache is this input, or a view of it */
} ir_input;

typedef struct ir_output {
    char name[IR_NAME_SIZE];
    ck_value value; /* an op's result, which no other output names */
} ir_output;

/* Values are numbered from 1: the inputs, then the constants, then each op's results. An op uses
 * only earlier values. In declarations and in attributes that take sizes, -1 - i stands for
 * sizes[i]. */
typedef struct ir_program {
    uint32_t size_count, input_count, constant_count, op_count, output_count;
    ir_size *sizes;
    ir_input *inputs;
    ck_tensor *constants; /* over the daemon's handles; not yet checked against their buffers */
    ir_op *ops;
    ir_output *outputs;
    bool reproducible; /* as ck_builder_reproducible() says */
    uint32_t value_count;
} ir_program;

unsigned ir_op_result_count(const ir_op *op);

/* The op with each size in its attributes replaced by its entry in `sizes`. */
ir_op ir_op_bound(const ir_op *op, const int64_t *sizes);

/* Copies a description and checks all that does not depend on the named sizes' values. A GEMM
 * whose beta is 0 loses its c operand. Free *out with ir_program_free(). */
ck_status ir_program_parse(const Wire__CreateProgram *message, ir_program **out, ck_error *err);
void ir_program_free(ir_program *program);

/* With the counts and flags of `counts`, zeroed arrays and no values yet. NULL if memory ran out.
 */
ir_program *ir_program_allocate(const ir_program *counts);

/* The description of a program whose ops are of known kinds, with a handle of 0. It points into
 * `program`. Free *out with free(). */
ck_status ir_program_encode(const ir_program *program, Wire__CreateProgram **out, ck_error *err);

/* Checks a name, and copies it to IR_NAME_SIZE bytes. `what` is "an input" or the like. */
ck_status ir_copy_name(char *to, const char *name, const char *what, ck_error *err);

/* Checks that a run has a tensor for each input and output. */
ck_status ir_check_count(const ir_program *program, size_t count, ck_error *err);

/* Fills in the derived sizes from the free ones, which may be numbers or symbols (symbol.h). */
ck_status ir_derive_sizes(const ir_program *program, int64_t *sizes, ck_error *err);

/* Reads the free sizes off a run's tensors (inputs, then outputs; each has passed tensor_check),
 * derives the others, and checks the tensors' number and the inputs' types and shapes. `sizes` has
 * room for IR_MAX_SIZES. */
ck_status ir_bind_sizes(const ir_program *program, const ck_tensor *tensors, size_t count,
                        int64_t *sizes, ck_error *err);

/* Infers and checks every value's shape for one binding of the sizes: value v's goes to
 * shapes[v - 1]. *cost is the run's multiply-adds, plus the elements that it writes, plus
 * IR_READ_COST for each element of the operands that it reads whole, saturating.
 * `sizes` includes the derived ones, and may hold symbols; NULL makes each free size i
 * ir_symbol(i). In both cases shapes may hold symbols too, and *cost is 0. */
ck_status ir_infer(const ir_program *program, const int64_t *sizes, ir_shape *shapes,
                   uint64_t *cost, ck_error *err);

/* Checks that a tensor can take a result of this shape. */
ck_status ir_check_output(const ck_tensor *tensor, const char *name, const ir_shape *result,
                          ck_error *err);

/* Checks a run's outputs against the inferred shapes, and that each can be written. */
ck_status ir_check_outputs(const ir_program *program, const ir_shape *shapes,
                           const ck_tensor *outputs, ck_error *err);

/* Whether the op gives the same rows when several runs' operands are concatenated along their first
 * axis. Bit i of `shared` says that operand i is the same constant in every run. */
bool ir_op_batches_by_rows(const ir_op *op, unsigned shared);

/* Whether such a step takes operand `index` once, rather than a part from each run. */
bool ir_op_takes_whole(const ir_op *op, unsigned index);

/* Runs of a program whose ops all batch by rows may share steps if their shapes give one class,
 * other than IR_ROWS_ALONE. */
enum { IR_ROWS_ALONE = -1, IR_ROWS_ANY = 0 };
int64_t ir_row_class(const ir_program *program, const ir_shape *shapes);

/* Whether the op's result may be the very same view as operand `index`. */
bool ir_op_works_in_place(const ir_op *op, unsigned index);
