/* The names, source and checks of the kernels that hold rows in registers, or slabs in LDS. */
#include "daemon/backend/hip/ops/rows.h"
#include "proto/error.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

static void name(const kernel_spec *spec, FILE *out)
{
    static const char *const kinds[] = {"softmax", "log_softmax", "layer_norm", "rms_norm"};
    static const char *const tensors[] = {"", "to_", "residual_", "scale_", "bias_", "sum_"};
    const rows_detail detail = rows_detail_of(spec);
    fputs(spec->kind == SPEC_SLAB ? "strided_" : "", out);
    fputs(detail.by_channel ? "group_norm" : kinds[detail.kind], out);
    for (int i = 0; i < ABI_ROWS_TENSORS; i++)
        if (detail.types[i])
            fprintf(out, "_%s%s", tensors[i], ck_type_name(detail.types[i]));
    if (detail.activation)
        fprintf(out, "_%s", ir_function_name(ir_activation_function(detail.activation)));
    fprintf(out, "_rank%d_%dx%dx%dx%d%s", detail.rank, MAX(spec->cluster, 1), detail.team,
            detail.packets, detail.width, detail.hurries ? "_early" : "");
    if (detail.fold > 1)
        fprintf(out, "_fold%d", detail.fold);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    const rows_detail detail = rows_detail_of(spec);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "lds_bytes", spec->lds_bytes);
    source_constant(out, "cluster", MAX(spec->cluster, 1));
    source_constant(out, "kind", detail.kind);
    source_constant(out, "activation", detail.activation);
    source_constant(out, "by_channel", detail.by_channel);
    source_constant(out, "rank", detail.rank);
    source_constant(out, "team", detail.team);
    source_constant(out, "packets", detail.packets);
    source_constant(out, "width", detail.width);
    source_constant(out, "fold", detail.fold);
    source_constant(out, "hurries", detail.hurries);
    fprintf(out, "    static constexpr int types[] = {");
    for (int i = 0; i < ABI_ROWS_TENSORS; i++)
        fprintf(out, "%d, ", detail.types[i]);
    fputs("};\n", out);
}

/* A softmax or a norm, with all that its step points to. */
typedef struct example {
    ir_op op; /* first, so that the step leads back here */
    const kernel_spec *spec;
    view tensors[ABI_ROWS_TENSORS];
    step work;
} example;

/* Of `count` rows of two channels each. A slab's lie side by side, a strip wide. Without a trial,
 * the tensors have no memory. */
static void make_example(example *self, trial *data, const rows_detail *like, int64_t count,
                         int64_t channel, bool is_slab)
{
    *self = (example){.op = {.kind = CK_OP_NORM, .type = like->types[ROWS_RESULT]},
                      .work.op = &self->op};
    if (like->kind == ROWS_SOFTMAX || like->kind == ROWS_LOG_SOFTMAX) {
        self->op.kind = CK_OP_SOFTMAX;
        self->op.with.softmax =
            (ck_softmax_attributes){is_slab ? 2 : 1, like->kind == ROWS_LOG_SOFTMAX};
    } else {
        self->op.with.norm =
            (ck_norm_attributes){.kind = like->kind == ROWS_RMS ? CK_NORM_RMS : CK_NORM_LAYER,
                                 .axis = 1,
                                 .epsilon = 0.25,
                                 .activation = like->activation,
                                 .keeps_sum = like->types[ROWS_SUM] != 0};
    }
    operand *places[] = {
        &self->work.operands[CK_NORM_X],        &self->work.results[0],
        &self->work.operands[CK_NORM_RESIDUAL], &self->work.operands[CK_NORM_SCALE],
        &self->work.operands[CK_NORM_BIAS],     &self->work.results[1]};
    for (int i = 0; i < ABI_ROWS_TENSORS; i++) {
        if (!like->types[i])
            continue;
        const bool is_weight = rows_is_weight((uint32_t)i);
        const int64_t whole[] = {is_weight ? 1 : count, 2 * channel};
        const int64_t split[] = {whole[0], 2, is_weight ? 1 : channel};
        view *tensor = &self->tensors[i];
        if (is_slab)
            *tensor = trial_tensor(data, like->types[i], 3,
                                   (int64_t[]){count, like->fold, is_weight ? 1 : 2 * channel},
                                   (uint8_t[]){2, 0, 1});
        else if (data)
            *tensor = trial_tensor(data, like->types[i], like->by_channel ? 3 : 2,
                                   like->by_channel ? split : whole, NULL);
        else
            *tensor = (view){.type = like->types[i],
                             .rank = 2,
                             .shape = {whole[0], whole[1]},
                             .strides = {whole[1], 1}};
        *places[i] = (operand){tensor, 1};
    }
}

static size_t samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    static const struct {
        rows_detail like;
        int64_t count, length;
    } spread[] = {
        {{ROWS_LAYER, CK_IDENTITY, {CK_F16, CK_F16, CK_F16, CK_F16, CK_F16}}, 128, 768},
        {{ROWS_LAYER, CK_SILU, {CK_F32, CK_F32, CK_F32, CK_F32, CK_F32, CK_F32}}, 4096, 16384},
        {{ROWS_RMS, CK_IDENTITY, {CK_BF16, CK_BF16, CK_BF16, CK_F32, 0, CK_BF16}}, 4096, 4096},
        {{ROWS_LAYER, CK_GELU, {CK_F16, CK_F16, 0, CK_F32, CK_F32}}, 4096, 65536},
        {{ROWS_LOG_SOFTMAX, CK_IDENTITY, {CK_F16, CK_F32}}, 64, 50},
        {{ROWS_SOFTMAX, CK_IDENTITY, {CK_BF16, CK_BF16}}, 64, 32768},
        {{ROWS_SOFTMAX, CK_IDENTITY, {CK_F32, CK_F32}}, 16, 151936},
        {{ROWS_SOFTMAX, CK_IDENTITY, {CK_F16, CK_F16}}, 64, 50256},
        {{ROWS_LAYER, CK_IDENTITY, {CK_BF16, CK_BF16, 0, CK_BF16, CK_BF16}}, 4096, 8192},
    };
    size_t count = 0;
    for (size_t i = 0; i < CK_COUNTOF(spread); i++) {
        example made;
        make_example(&made, NULL, &spread[i].like, spread[i].count, spread[i].length / 2, false);
        count += rows_spec(arch, &made.work, &out[count]);
    }
    return count;
}

static size_t slab_samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    static const rows_detail spread[] = {
        {ROWS_SOFTMAX, CK_IDENTITY, {CK_F16, CK_F16}, .team = 32, .width = 8, .fold = 1},
        {ROWS_LOG_SOFTMAX, CK_IDENTITY, {CK_BF16, CK_F32}, .team = 256, .width = 1, .fold = 1},
        {ROWS_LAYER,
         CK_SILU,
         {CK_F16, CK_F16, 0, CK_F32, CK_F32},
         .team = 8,
         .width = 8,
         .fold = 8},
        {ROWS_LAYER,
         CK_GELU,
         {CK_BF16, CK_BF16, CK_BF16, CK_BF16, CK_BF16, CK_BF16},
         .team = 4,
         .width = 8,
         .fold = 1},
    };
    for (size_t i = 0; i < CK_COUNTOF(spread); i++) {
        rows_detail detail = spread[i];
        const bool is_tall = detail.kind != ROWS_LOG_SOFTMAX && arch->hopper.tiles;
        detail.rank = 2;
        detail.packets = is_tall && detail.kind == ROWS_SOFTMAX ? 16 : 8;
        out[i] = slab_complete(arch, detail, is_tall ? ROWS_MOST_CLUSTER : 1);
    }
    return CK_COUNTOF(spread);
}

static ck_status run_example(stage *on, const step *work, ck_error *err)
{
    const kernel *code = stage_specialised(on, ((const example *)work->op)->spec);
    return (code->spec.kind == SPEC_SLAB ? slab_launch : rows_launch)(on, code, work, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const rows_detail detail = rows_detail_of(&code->spec);
    const int64_t packets = (int64_t)MAX(code->spec.cluster, 1) * detail.team * detail.packets;
    example made;
    const int64_t teams = code->spec.threads / detail.team;
    if (code->spec.kind == SPEC_SLAB)
        make_example(&made, data, &detail, (detail.team + INT64_C(1)) * detail.width / detail.fold,
                     teams * (MAX(code->spec.cluster, 1) + 4) / 2 + 1, true);
    else
        make_example(&made, data, &detail, teams + 1, (packets / 2 - 1) * detail.width, false);
    made.spec = &code->spec;
    const ck_type type = made.op.type;
    return trial_compare(data, &made.work, run_example,
                         number_is_fp8(type) ? 0.26
                         : type == CK_F32    ? 1e-5
                         : type == CK_F16    ? 0.002
                                             : 0.01,
                         err);
}

const kernel_family rows_family = {
    .header = "rows",
    FAMILY_ARGUMENTS(abi_rows),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = samples,
};

const kernel_family slab_family = {
    .header = "slab",
    FAMILY_ARGUMENTS(abi_rows),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = slab_samples,
};
