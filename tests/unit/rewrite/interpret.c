#include "tests/unit/rewrite/interpret.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static void *data_of(const view *self)
{
    return (void *)(uintptr_t)self->address;
}

static size_t elements_of(const view *self)
{
    return tensor_elements(self->rank, self->shape);
}

static view *allocate(interpretation *self, ck_value at)
{
    view *made = &self->views[at - 1];
    shape_dense(&self->shapes[at - 1], NULL, made);
    self->owned[at - 1] = calloc(elements_of(made) + 1, ck_type_size(made->type));
    made->address = (uintptr_t)self->owned[at - 1];
    return made;
}

static void compute(const step *work)
{
    ck_error err;
    if (cpu_compute(work, &err) != CK_OK)
        fail_msg("%s", err.message);
}

void interpret_copy(const view *from, const view *to)
{
    compute(&(step){.op = &(ir_op){IR_COPY}, .operands = {{from, 1}}, .result = {to, 1}});
}

/* Matrix number `index` of a GEMM's batch. */
static view matrix_at(const view *self, const view *result, size_t index, bool stretches)
{
    view matrix = {self->address, self->residence, self->type, 2, {1, 1}};
    for (uint32_t back = 1; back <= result->rank; back++) {
        const int64_t whole = result->shape[result->rank - back];
        const int64_t own = back <= self->rank ? self->shape[self->rank - back] : 1;
        const int64_t stride = own == 1 ? 0 : self->strides[self->rank - back];
        if (back <= 2) {
            matrix.shape[2 - back] = stretches ? whole : own;
            matrix.strides[2 - back] = stride;
        } else {
            matrix.address += index % (size_t)whole * (size_t)stride * ck_type_size(self->type);
            index /= (size_t)whole;
        }
    }
    return matrix;
}

static void multiply(const step *given)
{
    const view *result = given->result.parts;
    for (size_t index = 0; index < tensor_elements(result->rank - 2, result->shape); index++) {
        view operands[IR_MAX_OPERANDS], matrix = matrix_at(result, result, index, false);
        step one = *given;
        one.result.parts = &matrix;
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
            if (!one.operands[i].count || i == IR_GEMM_BIAS)
                continue;
            operands[i] =
                matrix_at(one.operands[i].parts, result, index, ir_gemm_is_elementwise(i));
            one.operands[i].parts = &operands[i];
        }
        compute(&one);
    }
}

/* An einsum of dense operands, without an ellipsis. */
static void contract(const step *given)
{
    const view *terms[] = {given->operands[0].parts, given->operands[1].parts, given->result.parts};
    int64_t lengths[UCHAR_MAX] = {0}, strides[IR_EINSUM_TERMS][UCHAR_MAX] = {{0}}, count = 1;
    for (unsigned term = 0; term < IR_EINSUM_TERMS; term++) {
        for (uint32_t axis = 0; axis < terms[term]->rank; axis++) {
            const unsigned char letter = (unsigned char)given->op->einsum.terms[term][axis];
            count *= lengths[letter] ? 1 : terms[term]->shape[axis];
            lengths[letter] = terms[term]->shape[axis];
            strides[term][letter] += terms[term]->strides[axis];
        }
    }
    const view *result = terms[IR_EINSUM_RESULT];
    double *sums = calloc(elements_of(result), sizeof *sums);
    for (int64_t index = 0; index < count; index++) {
        int64_t at[IR_EINSUM_TERMS] = {0};
        for (int64_t letter = 'a', rest = index; letter <= 'z'; letter++) {
            for (unsigned term = 0; lengths[letter] && term < IR_EINSUM_TERMS; term++)
                at[term] += rest % lengths[letter] * strides[term][letter];
            rest /= MAX(lengths[letter], 1);
        }
        sums[at[IR_EINSUM_RESULT]] += number_load(data_of(terms[0]), terms[0]->type, at[0]) *
                                      number_load(data_of(terms[1]), terms[1]->type, at[1]);
    }
    for (size_t i = 0; i < elements_of(result); i++)
        number_store(data_of(result), result->type, i, sums[i]);
    free(sums);
}

static void concatenate(const step *given)
{
    view part = *given->result.parts;
    const int64_t axis = given->op->with.concat.axis;
    for (const operand *each = given->operands; each->count; each++) {
        part.shape[axis] = each->parts->shape[axis];
        interpret_copy(each->parts, &part);
        part.address += (uint64_t)(part.shape[axis] * part.strides[axis]) * ck_type_size(part.type);
    }
}

static void rearrange(const interpretation *self, const step *given)
{
    const ir_op *op = given->op;
    const view *from = given->operands->parts;
    view seen;
    if (op->kind == CK_OP_RESHAPE) {
        shape_dense(&self->shapes[op->operands[0] - 1], NULL, &seen);
        seen.address = given->result.parts->address;
        interpret_copy(from, &seen);
    } else {
        assert_true(shape_view_of(op, from, &self->shapes[op->result - 1], &seen));
        interpret_copy(&seen, given->result.parts);
    }
}

static void run_op(interpretation *self, const ir_op *op)
{
    step work = {.op = op, .faults = &(completion){(uintptr_t)&self->fault, 1}};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        assert_true(op->operands[i] < op->result);
        if (op->operands[i])
            work.operands[i] = (operand){&self->views[op->operands[i] - 1], 1};
    }
    for (unsigned i = 0; i < ir_op_result_count(op); i++)
        work.results[i] = (operand){allocate(self, op->result + i), 1};
    if (op->kind == CK_OP_APPEND)
        self->views[op->result - 1] = *work.operands[CK_APPEND_CACHE].parts;
    if (elements_of(work.result.parts) == 0)
        return;
    if (ir_is_view(op->kind))
        rearrange(self, &work);
    else if (op->kind == IR_EINSUM)
        contract(&work);
    else
        (op->kind == IR_GEMM ? multiply : op->kind == CK_OP_CONCAT ? concatenate : compute)(&work);
}

/* Floats are from -2 to 2. The others are 0 or 1, and all 0 at the end: a row that is all padding.
 */
static void fill(const view *input, uint64_t state)
{
    const size_t count = elements_of(input);
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        const double unit = (double)(state >> 40) / 0x1p24;
        number_store(data_of(input), input->type, i,
                     number_is_float(input->type) ? 4 * unit - 2 : unit < 0.7 && 3 * i < 2 * count);
    }
}

ck_status interpret_start(interpretation *self, const int64_t *sizes, uint64_t seed, ck_error *err)
{
    const ir_program *program = self->program;
    self->shapes = calloc(program->value_count, sizeof *self->shapes);
    self->views = calloc(program->value_count, sizeof *self->views);
    self->owned = calloc(program->value_count, sizeof *self->owned);
    uint64_t cost;
    CK_TRY(ir_infer(program, sizes, self->shapes, &cost, err));
    for (ck_value i = 1; i <= program->input_count; i++)
        fill(allocate(self, i), seed << 8 | i);
    return CK_OK;
}

void interpret_finish(interpretation *self, const int64_t *sizes, const char *derived)
{
    const ir_program *program = self->program;
    uint64_t bytes;
    for (uint32_t i = 0; i < program->constant_count; i++) {
        const ck_tensor *tensor = &program->constants[i];
        const char *base = tensor->buffer == REWRITE_DERIVED ? derived : sketch_constants(&bytes);
        view *own = &self->views[program->input_count + i];
        *own =
            (view){(uintptr_t)base + tensor->offset, RESIDES_CONSTANT, tensor->type, tensor->rank};
        memcpy(own->shape, tensor->shape, sizeof own->shape);
        memcpy(own->strides, tensor->strides, sizeof own->strides);
    }
    for (uint32_t i = 0; i < program->op_count; i++) {
        const ir_op bound = ir_op_bound(&program->ops[i], sizes);
        run_op(self, &bound);
    }
}

void interpret_free(interpretation *self)
{
    for (uint32_t i = 0; self->owned && i < self->program->value_count; i++)
        free(self->owned[i]);
    free(self->owned);
    free(self->views);
    free(self->shapes);
}

void interpret_compare(const char *name, const view *want, const view *got, double tolerance)
{
    if (want->type != got->type || want->rank != got->rank ||
        memcmp(want->shape, got->shape, want->rank * sizeof *want->shape) != 0)
        fail_msg("%s: an output's type or shape has changed", name);
    double largest = 1;
    for (size_t i = 0; i < elements_of(want); i++) {
        const double size = fabs(number_load(data_of(want), want->type, i));
        largest = isfinite(size) ? fmax(largest, size) : largest;
    }
    for (size_t i = 0; i < elements_of(want); i++) {
        const double one = number_load(data_of(want), want->type, i);
        const double other = number_load(data_of(got), got->type, i);
        if (!(fabs(one - other) <= tolerance * largest) && one != other &&
            !(isnan(one) && isnan(other)))
            fail_msg("%s: element %zu is %g, and was %g", name, i, other, one);
    }
}

bool outcome_compare(const outcome *self, const char *name, int64_t sequences, int64_t length,
                     double tolerance)
{
    int64_t sizes[IR_MAX_SIZES] = {sequences, length};
    interpretation want = {sketch_program()}, got = {self->better.program};
    ck_error err;
    assert_int_equal(ir_derive_sizes(want.program, sizes, NULL), CK_OK);
    const bool accepted = interpret_start(&want, sizes, 0, NULL) == CK_OK;
    if (accepted && interpret_start(&got, sizes, 0, &err) != CK_OK)
        fail_msg("%s: the rewritten program refuses: %s", name, err.message);
    if (accepted) {
        interpret_finish(&want, sizes, NULL);
        interpret_finish(&got, sizes, self->derived);
    }
    if (accepted && want.fault != got.fault)
        fail_msg("%s: only one of the programs fails its run", name);
    for (uint32_t i = 0; accepted && i < want.program->output_count; i++)
        interpret_compare(name, &want.views[want.program->outputs[i].value - 1],
                          &got.views[got.program->outputs[i].value - 1], tolerance);
    interpret_free(&want);
    interpret_free(&got);
    return accepted;
}

static void note(FILE *to, unsigned *notes, const char *text)
{
    fprintf(to, "%c%s", (*notes)++ ? ',' : '(', text);
}

static void summarise_op(FILE *to, const ir_op *op)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    const ck_attributes *with = &op->with;
    unsigned notes = 0;
    fprintf(to, "%s%s", ftell(to) ? " " : "", rules->name);
    const bool is_list = op->kind == CK_OP_MAP || op->kind == CK_OP_CONCAT;
    for (unsigned i = rules->required_count; !is_list && i < IR_MAX_OPERANDS; i++)
        if (op->operands[i])
            note(to, &notes, rules->operand_names[i]);
    const int64_t activation = op->kind == IR_GEMM      ? op->gemm.activation
                               : op->kind == CK_OP_CONV ? with->conv.activation
                               : op->kind == CK_OP_NORM ? with->norm.activation
                                                        : CK_IDENTITY;
    if (activation)
        note(to, &notes, ir_function_name(ir_activation_function((ck_activation)activation)));
    if (op->kind == CK_OP_NORM && with->norm.kind == CK_NORM_RMS)
        note(to, &notes, "rms");
    if (op->kind == CK_OP_NORM && with->norm.keeps_sum)
        note(to, &notes, "keeps_sum");
    if (op->kind == CK_OP_ATTENTION && with->attention.causal)
        note(to, &notes, "causal");
    fputs(notes ? ")" : "", to);
}

static void check_form(const ir_program *program)
{
    const ir_program *original = sketch_program();
    assert_int_equal(program->output_count, original->output_count);
    for (uint32_t i = 0; i < program->output_count; i++) {
        assert_true(program->outputs[i].value > program->input_count + program->constant_count);
        for (uint32_t j = 0; j < i; j++)
            assert_int_not_equal(program->outputs[i].value, program->outputs[j].value);
    }
    for (uint32_t i = 0; i < program->op_count; i++)
        assert_true(program->ops[i].origin < original->op_count);
}

outcome outcome_of_sketch(void)
{
    static const void *buffers[IR_MAX_CONSTANTS];
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < sketch_program()->constant_count; i++)
        buffers[i] = sketch_constants(&bytes);
    outcome self = {0};
    ck_error err;
    if (rewrite_program(sketch_program(), buffers, bytes, &self.better, &err) != CK_OK)
        fail_msg("%s", err.message);
    const ir_program *program = self.better.program;
    if (!program)
        return self;
    check_form(program);
    if (self.better.derived_fd >= 0) {
        self.derived = malloc(self.better.derived_bytes);
        assert_int_equal(pread(self.better.derived_fd, self.derived, self.better.derived_bytes, 0),
                         self.better.derived_bytes);
        close(self.better.derived_fd);
    }
    FILE *text = fmemopen(self.summary, sizeof self.summary - 1, "w");
    for (uint32_t i = 0; i < program->op_count; i++)
        if (!ir_is_view(program->ops[i].kind))
            summarise_op(text, &program->ops[i]);
    fclose(text);
    return self;
}

void outcome_free(outcome *self)
{
    ir_program_free(self->better.program);
    free(self->derived);
}

static bool check_pattern(const pattern *self, ck_type type, double tolerance)
{
    static const int64_t sizes[][2] = {{3, 5}, {1, 1}, {2, 0}};
    sketch_start(type, 1);
    const ck_value result = self->write(self->form);
    if (!result)
        fail_msg("%s is invalid in %s", self->name, ck_type_name(type));
    sketch_output(result);
    outcome got = outcome_of_sketch();
    const bool is_expected = strcmp(got.summary, self->summary) == 0;
    if (!is_expected)
        print_error("%s in %s: got \"%s\"\n", self->name, ck_type_name(type), got.summary);
    assert_non_null(got.better.program);
    for (size_t i = 0; got.better.program && i < CK_COUNTOF(sizes); i++)
        assert_true(outcome_compare(&got, self->name, sizes[i][0], sizes[i][1], tolerance));
    outcome_free(&got);
    return is_expected;
}

void patterns_check(const pattern *all, size_t count)
{
    static const struct {
        ck_type type;
        double tolerance;
    } types[] = {{CK_F32, 1e-5}, {CK_F16, 5e-3}, {CK_BF16, 4e-2}};
    bool passed = true;
    for (const pattern *each = all; each < all + count; each++)
        for (size_t i = 0; i < CK_COUNTOF(types); i++)
            if (!each->type || each->type == types[i].type)
                passed &= check_pattern(each, types[i].type, types[i].tolerance);
    assert_true(passed);
}
