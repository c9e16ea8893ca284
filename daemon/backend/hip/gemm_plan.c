#include "daemon/backend/hip/gemm_plan.h"

#include "proto/error.h"
#include "proto/number.h"

#include <sys/param.h>

/* Up to these sizes a kernel reads host memory in place: a few trips over the bus cost less than
 * a launch that copies. */
#define IN_PLACE_SIDE 128
#define IN_PLACE_DEPTH 256
/* Up to these, in k and in results times steps of 64, the general kernel takes a misaligned operand
 * sooner than a second launch could repack it. */
#define UNPACKED_DEPTH 256
#define UNPACKED_STEPS 1.4e6
#define TRANSPOSE_SIDE 512 /* from which transposing an fp32 or fp64 operand pays */
/* From these sizes on, fp32 is limited by arithmetic, and gains from the matrix units. */
#define TENSOR_SIDE 32
#define TENSOR_WORK 4e6
#define STREAMING_ROWS 96 /* past which it is faster to convert the weights once */
#define MAX_K (1ll << 34) /* schedules count steps and tiles in 32 bits */
#define MAX_TILES 0x1p31
#define PITCH_BYTES 128 /* a line of the cache */

static const gemm_scales no_scales;

typedef struct planner {
    const step *gemm;
    gemm_plan *plan;
    int64_t m, n, k;
    bool stages_host, repacks;
} planner;

/* An operand as one matrix, with the strides of its first part. A vector is one row. */
static matrix matrix_of(const planner *self, const operand *whole)
{
    const view *first = whole->parts;
    const int last = (int)first->rank - 1;
    matrix all = {{first->address, last ? first->strides[0] : 0, first->strides[last],
                   self->gemm->repeats ? first->batch_stride : 0},
                  last ? 0 : 1,
                  first->shape[last],
                  first->type,
                  first->residence};
    for (uint32_t i = 0; last && i < whole->count; i++)
        all.rows += whole->parts[i].shape[0];
    return all;
}

/* Scratch memory with aligned rows, and as many layers as `layered` asks for. */
static matrix reserve(planner *self, int64_t rows, int64_t cols, ck_type type, bool layered)
{
    const int64_t size = (int64_t)ck_type_size(type);
    const int64_t pitch =
        roundup(cols, (cols * size < PITCH_BYTES ? ABI_CHUNK_BYTES : PITCH_BYTES) / size);
    gemm_plan *plan = self->plan;
    const matrix made = {{plan->scratch_bytes, pitch, 1, layered ? rows * pitch : 0},
                         rows,
                         cols,
                         type,
                         RESIDES_SCRATCH};
    plan->scratch_bytes +=
        (uint64_t)roundup(rows * pitch * size * (layered ? plan->call.layers : 1), 256);
    return made;
}

/* Plans a copy of `source` whose lines run the same way, unless `by_rows` insists. */
static matrix pack(planner *self, matrix source, const operand *whole, bool by_rows)
{
    const bool layered = source.at.layer_stride != 0, several = whole->count > 1;
    const bool by_columns = !by_rows && !several && source.rows > 1 &&
                            (source.cols == 1 || source.at.row_stride < source.at.col_stride);
    const matrix packed =
        by_columns
            ? matrix_transposed(reserve(self, source.cols, source.rows, source.type, layered))
            : reserve(self, source.rows, source.cols, source.type, layered);
    self->plan->moves[self->plan->move_count++] =
        (gemm_move){source, packed, several ? whole : NULL};
    return packed;
}

static bool is_out_of_reach(const planner *self, const operand *whole)
{
    const view *first = whole->parts;
    return whole->count > 1 ||
           (self->stages_host && first->residence == RESIDES_HOST && first->type != CK_I4);
}

/* A term or a scale. Its axes of one element get zero strides, and those stay so when it moves. */
static matrix stage_values(planner *self, int index)
{
    const operand *whole = &self->gemm->operands[index];
    matrix values = matrix_of(self, whole);
    const bool one_row = values.rows == 1 || (whole->count == 1 && values.at.row_stride == 0);
    const bool one_col = values.cols == 1 || (whole->count == 1 && values.at.col_stride == 0);
    values.rows = one_row ? 1 : values.rows;
    values.cols = one_col ? 1 : values.cols;
    if (is_out_of_reach(self, whole))
        values = pack(self, values, whole, false);
    values.at.row_stride *= !one_row;
    values.at.col_stride *= !one_col;
    return values;
}

/* The scales of a, or of b as [n, k]. */
static gemm_scales stage_scales(planner *self, bool of_b)
{
    const int index = of_b ? IR_GEMM_B_SCALE : IR_GEMM_A_SCALE;
    if (!self->gemm->operands[index].count)
        return no_scales;
    const int64_t *stated = of_b ? self->gemm->op->gemm.b_block : self->gemm->op->gemm.a_block;
    matrix given = matrix_of(self, &self->gemm->operands[index]),
           values = stage_values(self, index);
    if (of_b) {
        given = matrix_transposed(given);
        values = matrix_transposed(values);
    }
    const int64_t rows = of_b ? self->n : self->m;
    const int64_t block_rows = given.rows > 1 ? ir_block_length(stated[of_b], rows, given.rows) : 1;
    const int64_t block_k =
        given.cols > 1 ? ir_block_length(stated[!of_b], self->k, given.cols) : self->k;
    return (gemm_scales){values, block_rows, block_k};
}

/* Whether the scales can wait for the epilogue. */
static bool scales_rows(const planner *self, const gemm_scales *scales)
{
    return !scales->values.type || (scales->block_rows == 1 && scales->block_k >= self->k);
}

static void add_term(gemm_call *call, matrix values, int combine)
{
    call->terms[call->term_count++] = (struct gemm_term){values, combine};
}

static bool can_stream(const planner *self, const target *gpu, const matrix *b,
                       const gemm_scales *scales)
{
    const int shortest =
        choice_fits_hopper(gpu, self->m, self->n, self->k) ? ABI_SHORTEST_GROUP : ABI_STREAM_RUN;
    return gpu->streaming.tiles && b->type == CK_I4 && self->m <= STREAMING_ROWS &&
           b->residence != RESIDES_HOST && matrix_layout(b) == ABI_K_MAJOR &&
           self->k % ABI_STREAM_RUN == 0 && scales->values.type && scales->block_rows == 1 &&
           (scales->block_k == self->k ||
            (scales->block_k >= shortest && powerof2(scales->block_k)));
}

static gemm_method choose_method(const planner *self, const target *gpu,
                                 const gemm_scales scales[2])
{
    const gemm_call *call = &self->plan->call;
    if (scales_rows(self, &scales[0]) && can_stream(self, gpu, &call->b, &scales[1]))
        return METHOD_STREAMING;
    if (!choice_fits_hopper(gpu, self->m, self->n, ABI_SPLIT_PRODUCTS * roundup(self->k, 8)))
        return METHOD_PLAIN;
    const ck_type a = call->a.type, b = call->b.type;
    if ((a == CK_E4M3 || a == CK_E5M2) && (b == CK_E4M3 || b == CK_E5M2))
        return scales_rows(self, &scales[0]) && scales_rows(self, &scales[1]) ? METHOD_PROMOTING
                                                                              : METHOD_PLAIN;
    const double work = (double)self->m * (double)self->n * (double)self->k * (double)call->layers;
    if (a != CK_F32 || MIN(self->m, self->n) < TENSOR_SIDE || work < TENSOR_WORK)
        return METHOD_PLAIN;
    const ck_precision asked = call->attributes->precision;
    return asked == CK_PRECISION_TF32    ? METHOD_TF32
           : asked == CK_PRECISION_SPLIT ? METHOD_PROMOTING
                                         : METHOD_PLAIN;
}

/* The type that a is converted to, and b with it; a's own if the kernel takes that. */
static ck_type multiplied_type(const gemm_call *call, bool scaled_in_blocks)
{
    const ck_type a = call->a.type;
    if (call->method == METHOD_PROMOTING)
        return a == CK_F32 ? CK_BF16 : a;
    return number_is_fp8(a) || (a == CK_I8 && scaled_in_blocks) ? CK_BF16 : a;
}

static matrix convert(planner *self, matrix source, ck_type type, const gemm_scales *scales,
                      int split)
{
    const bool layered = source.at.layer_stride || (scales && scales->values.at.layer_stride);
    const int64_t padded = roundup(source.cols, 8);
    matrix to =
        reserve(self, source.rows, split ? ABI_SPLIT_PRODUCTS * padded : padded, type, layered);
    to.cols = split ? to.cols : source.cols;
    self->plan->conversions[self->plan->conversion_count++] =
        (gemm_conversion){source, to, scales ? *scales : no_scales, split};
    return to;
}

/* Brings a or b to where the method can read it, and its scales to where they apply. */
static void stage_operand(planner *self, const target *gpu, bool is_b, ck_type type,
                          const gemm_scales *scales)
{
    gemm_call *call = &self->plan->call;
    matrix *source = is_b ? &call->b : &call->a;
    const operand *whole = &self->gemm->operands[is_b ? IR_GEMM_B : IR_GEMM_A];
    if (is_b && call->method == METHOD_STREAMING) {
        call->b_scales = *scales;
        return;
    }
    const bool waits = scales_rows(self, scales);
    if (waits && scales->values.type)
        add_term(call, is_b ? matrix_transposed(scales->values) : scales->values, ABI_MULTIPLY);

    const bool converts = !waits || (source->type != type && ck_type_size(type) > 1);
    /* Other methods have no kernels for other layouts, and on Hopper these types have slower ones.
     */
    const bool prefers_rows = gpu->hopper.tiles && self->repacks && ck_type_size(type) != 2 &&
                              (type == CK_I8 || MIN(self->m, self->n) >= TRANSPOSE_SIDE);
    const bool needs_rows = !converts && (call->method != METHOD_PLAIN || prefers_rows);
    const int layout = matrix_layout(source);
    if (is_out_of_reach(self, whole) ||
        (needs_rows && (layout != ABI_K_MAJOR || source->residence == RESIDES_HOST)) ||
        (!converts && self->repacks && layout == ABI_STRIDED))
        *source = pack(self, *source, whole, needs_rows);
    const bool splits = call->method == METHOD_PROMOTING && source->type == CK_F32;
    if (converts)
        *source = convert(self, *source, type, waits ? NULL : scales,
                          !splits ? ABI_WHOLE
                          : is_b  ? ABI_SPLIT_B
                                  : ABI_SPLIT_A);
}

static void stage_terms(planner *self)
{
    gemm_call *call = &self->plan->call;
    const operand *operands = self->gemm->operands;
    if (operands[IR_GEMM_C].count)
        add_term(call, stage_values(self, IR_GEMM_C), ABI_ADD_BY_BETA);
    if (operands[IR_GEMM_BIAS].count)
        add_term(call, stage_values(self, IR_GEMM_BIAS), ABI_ADD);
    call->early_terms = call->term_count;
    for (int i = 0; i < CK_MAX_EXTRAS && operands[IR_GEMM_EXTRA + i].count; i++)
        add_term(call, stage_values(self, IR_GEMM_EXTRA + i), (int)call->attributes->combine[i]);
}

/* Several parts are written through a kernel's table of rows if they fit it, and else copied. */
static void stage_result(planner *self)
{
    gemm_plan *plan = self->plan;
    const operand *result = &self->gemm->result;
    bool fits = self->m <= ABI_MAX_PARTS;
    for (const view *part = result->parts;
         part < result->parts + result->count && result->count > 1; part++) {
        const uint64_t pitch =
            part->shape[0] > 1 ? (uint64_t)part->strides[0] * ck_type_size(part->type) : 0;
        fits &= part->strides[1] == 1 && (part->address | pitch) % ABI_CHUNK_BYTES == 0;
    }
    plan->call.scattered = result->count > 1 && fits ? result : NULL;
    plan->scatters = result->count > 1 && !fits;
    if (!plan->scatters)
        return;
    plan->result = (gemm_move){plan->call.d,
                               reserve(self, self->m, self->n, plan->call.d.type, false), result};
    plan->call.d = plan->result.packed;
}

ck_status gemm_plan_make(const target *gpu, const step *gemm, gemm_effort effort, gemm_plan *plan,
                         ck_error *err)
{
    planner self = {gemm, plan};
    gemm_call *call = &plan->call;
    call->attributes = &gemm->op->gemm;
    call->layers = 1 + gemm->repeats;
    call->windows = (abi_windows){0};
    if (call->attributes->windows.places[0])
        gemm_view_windows(call, gemm->operands[IR_GEMM_A].parts, &call->attributes->windows);
    else
        call->a = matrix_of(&self, &gemm->operands[IR_GEMM_A]);
    call->b = matrix_transposed(matrix_of(&self, &gemm->operands[IR_GEMM_B]));
    call->d = matrix_of(&self, &gemm->result);
    call->b_scales = no_scales;
    call->term_count = plan->move_count = plan->conversion_count = 0;
    plan->scratch_bytes = 0;
    plan->problem.m = 0;
    const int64_t m = self.m = call->a.rows, n = self.n = call->b.rows, k = self.k = call->a.cols;
    if (m == 0 || n == 0)
        return CK_OK;
    const int64_t most_tiles = howmany(m, 8) * howmany(n, 64) + howmany(n, 8) * howmany(m, 64);
    if (k > MAX_K || (double)most_tiles * (double)call->layers > MAX_TILES)
        return ck_fail(
            err, CK_ERR_LIMIT,
            "gemm: %lld matrices of %lld x %lld x %lld are more than one launch can count",
            (long long)call->layers, (long long)m, (long long)n, (long long)k);

    self.stages_host = effort != GEMM_FRUGAL &&
                       (MAX(m, n) > IN_PLACE_SIDE || k > IN_PLACE_DEPTH || call->layers > 8);
    const double stepped = (double)m * (double)n * (double)call->layers * (double)howmany(k, 64);
    self.repacks = effort != GEMM_FRUGAL && (k > UNPACKED_DEPTH || stepped > UNPACKED_STEPS);
    gemm_scales scales[2] = {no_scales, no_scales};
    for (int i = 0; i < 2 && k > 0; i++)
        scales[i] = stage_scales(&self, i);
    call->method = effort == GEMM_FASTEST ? choose_method(&self, gpu, scales) : METHOD_PLAIN;
    const ck_type type =
        multiplied_type(call, !scales_rows(&self, &scales[0]) || !scales_rows(&self, &scales[1]));
    if (!gemm_has_windows(call))
        stage_operand(&self, gpu, false, type, &scales[0]);
    stage_operand(&self, gpu, true, type, &scales[1]);
    stage_terms(&self);
    stage_result(&self);
    plan->problem = gemm_describe(call);
    if (effort == GEMM_FRUGAL) /* split tiles need memory for their parts */
        plan->problem.schedule = CK_SCHEDULE_DATA_PARALLEL;
    return CK_OK;
}

uint64_t gemm_scratch_bytes(const gemm_plan *plan, const kernel_spec *spec,
                            const abi_schedule *schedule)
{
    const tile_shape *tile = &spec->tile;
    const int copies = spec->scale_type ? tile->waves_down : tile_cluster(tile);
    const uint64_t sums = (uint64_t)tile->rows * (uint64_t)tile->cols * (uint64_t)copies;
    return plan->scratch_bytes +
           (schedule->split_tiles ? 2 * sums * (uint64_t)spec_sum_bytes(spec) * schedule->workers
                                  : 0);
}
