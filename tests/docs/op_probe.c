#include "tests/docs/op_probe.h"

#include "daemon/backend/hip/family.h"
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <err.h>

#define OPERANDS 3
#define DATA ((ck_type)0) /* the type that is tried */

_Static_assert(SPEC_KINDS <= 64, "op_verdict.kernels has a bit for each");

/* Every axis has a length of 2, and every element is 0. */
typedef struct sample {
    struct {
        uint32_t rank; /* 0 where absent */
        ck_type type;
    } operands[OPERANDS];
    ck_attributes with; /* where it is not 0, in place of the defaults */
} sample;

static const sample samples[IR_KINDS] = {
    [IR_COPY] = {{{2}}},
    [IR_GEMM] = {{{2}, {2}}},
    [IR_EINSUM] = {{{2}, {2}}},
    [CK_OP_RESHAPE] = {{{2}}, {.reshape = {1, {4}}}},
    [CK_OP_PERMUTE] = {{{2}}},
    [CK_OP_SLICE] = {{{2}}, {.slice = {.length = 1}}},
    [CK_OP_EXPAND] = {{{1}}, {.reshape = {2, {2, 2}}}},
    [CK_OP_CONCAT] = {{{2}, {2}}},
    [CK_OP_MAP] = {{{2}}, {.map = {.count = 1}}},
    [CK_OP_SOFTMAX] = {{{2}}},
    [CK_OP_NORM] = {{{2}}},
    [CK_OP_GATHER] = {{{2}, {1, CK_I64}}},
    [CK_OP_PAD] = {{{2}}, {.pad = {{1}}}},
    [CK_OP_CONV] = {{{4}, {4}}},
    [CK_OP_POOL] = {{{4}}},
    [CK_OP_RESIZE] = {{{4}}, {.resize = {{3, 3}}}},
    [CK_OP_ATTENTION] = {{{4}, {4}, {4}}},
    [CK_OP_ROPE] = {{{4}, {2, CK_F32}, {2, CK_F32}}},
    [CK_OP_APPEND] = {{{4}, {4}, {1, CK_I64}}},
    [CK_OP_REDUCE] = {{{2}}},
    [CK_OP_SEGMENTED_REDUCE] = {{{1}, {1, CK_I64}}},
    [CK_OP_REDUCE_BY_KEY] = {{{1}, {1}}},
    [CK_OP_SCAN] = {{{1}}},
    [CK_OP_SELECT] = {{{1}, {1, CK_BOOL}}},
    [CK_OP_UNIQUE] = {{{1}}},
    [CK_OP_HISTOGRAM] = {{{1}}, {.histogram = {2, 0, 1}}},
    [CK_OP_DIFFERENCE] = {{{1}}},
    [CK_OP_SORT] = {{{1}}},
    [CK_OP_MERGE] = {{{1}, {1}}},
    [CK_OP_TOP_K] = {{{1}}, {.top_k = {.k = 1}}},
    [CK_OP_NTH] = {{{1}}},
    [CK_OP_SEARCH] = {{{1}, {1}}},
};

typedef struct attempt {
    ck_client *client;
    ck_op op;
    ck_tensor operands[OPERANDS], results[CK_MAX_RESULTS];
    size_t operand_count, result_count;
} attempt;

static ck_tensor zeros(ck_client *client, ck_type type, uint32_t rank, const int64_t *shape)
{
    ck_tensor made;
    ck_error err;
    if (ck_tensor_create(client, CK_SHARED, type, rank, shape, &made, &err) != CK_OK)
        errx(1, "%s", err.message);
    return made;
}

static void add_operands(attempt *self, const sample *of, ck_type first, ck_type second)
{
    const ir_kind kind = self->op.kind;
    for (size_t i = 0; i < OPERANDS && of->operands[i].rank; i++) {
        const ck_type data = i == 1 && (kind == IR_GEMM || kind == IR_EINSUM) ? second : first;
        const ck_type type = of->operands[i].type == DATA ? data : of->operands[i].type;
        /* Rope's tables have a column for each pair. */
        const int64_t shape[] = {2, kind == CK_OP_ROPE && i ? 1 : 2, 2, 2};
        self->operands[self->operand_count++] =
            zeros(self->client, type, of->operands[i].rank, shape);
    }
    if (kind == IR_GEMM) /* with k contiguous, as i4 needs */
        self->operands[1] = ck_tensor_transposed(&self->operands[1]);
}

/* Checks the op and describes its results, or with `runs`, computes them. */
static ck_status call(attempt *self, bool runs)
{
    const ck_tensor *in[] = {self->operands, self->operands + 1, self->operands + 2};
    ck_tensor *out = self->results;
    const ck_gemm_desc gemm = ck_gemm_of(in[0], in[1], out);
    const ck_einsum_desc einsum = ck_einsum_of("ik,jk", in[0], in[1], out);
    switch ((ir_kind)self->op.kind) {
    case IR_COPY: /* it has no check apart from a run, and may overlap its operand */
        *out = runs ? *out : *in[0];
        return ck_copy(self->client, in[0], out, NULL);
    case IR_GEMM:
        return runs ? ck_gemm(self->client, &gemm, NULL) : ck_gemm_result(&gemm, out, NULL);
    case IR_EINSUM:
        return runs ? ck_einsum(self->client, &einsum, NULL) : ck_einsum_result(&einsum, out, NULL);
    default:
        return runs ? ck_apply(self->client, &self->op, in, self->operand_count, out,
                               self->result_count, NULL)
                    : ck_op_results(&self->op, in, self->operand_count, out, &self->result_count,
                                    NULL);
    }
}

/* The planner lowers the ops that have no runner to copies and GEMMs. */
static void ask_hip(const attempt *self, op_verdict *verdict)
{
    const ir_kind kind = self->op.kind;
    const op_runner *runner = family_runner(kind);
    verdict->on_hip = runner || ir_is_view(kind) || kind == CK_OP_CONCAT || kind == IR_EINSUM;
    if (!runner || !runner->general)
        return;
    ir_op op = {.kind = kind, .result = OPERANDS + 1, .with = self->op.with};
    ir_shape shapes[OPERANDS + CK_MAX_RESULTS] = {0};
    ck_type types[IR_MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < self->operand_count; i++) {
        shapes[i] = (ir_shape){self->operands[i].type, self->operands[i].rank};
        memcpy(shapes[i].dims, self->operands[i].shape, sizeof shapes[i].dims);
        types[i] = shapes[i].type;
        op.operands[i] = i + 1;
    }
    ck_error err;
    if (ir_infer_alone(&op, shapes, &err) != CK_OK)
        errx(1, "%s", err.message);
    op.type = verdict->result;
    kernel_spec specs[FAMILY_MAX_GENERAL];
    const size_t count = runner->general(target_portable("any"), &op, types, specs);
    verdict->on_hip = count > 0;
    for (size_t i = 0; i < count; i++)
        verdict->kernels |= UINT64_C(1) << specs[i].kind;
}

op_verdict op_probe(ck_client *client, ir_kind kind, ck_type first, ck_type second)
{
    const sample *of = &samples[kind];
    if (!of->operands->rank)
        errx(1, "%s needs a row in " __FILE__, ir_rules_of(kind)->name);
    attempt self = {client, ck_op_of((ck_op_kind)kind), .result_count = 1};
    for (size_t i = 0; i < CK_OP_WORDS; i++)
        if (of->with.words[i])
            self.op.with.words[i] = of->with.words[i];
    add_operands(&self, of, first, second);
    if (call(&self, false) != CK_OK)
        return (op_verdict){0};

    op_verdict verdict = {self.result_count ? self.results->type : first};
    for (ck_tensor *each = self.results; each < self.results + self.result_count; each++)
        *each = zeros(client, each->type, each->rank, each->shape);
    verdict.on_cpu = call(&self, true) == CK_OK;
    ask_hip(&self, &verdict);
    return verdict;
}
