/* Chooses the kernel for a softmax or a norm, and launches it. */
#include "daemon/backend/hip/ops/rows.h"

#include "daemon/backend/hip/ops/map.h"
#include "daemon/backend/hip/ops/walk.h"
#include "proto/error.h"

#include <sys/param.h>

_Static_assert((int)ABI_ROWS_RMS == ROWS_RMS && (int)ABI_ROWS_LAYER == ROWS_LAYER &&
                   (int)ABI_ROWS_SUM == ROWS_SUM && (int)ABI_ROWS_SCALE == ROWS_SCALE,
               "the kernels number kinds and tensors as the host does");

#define LEAST_TEAM 8
#define LEAST_THREADS 128      /* of a block whose waves have rows of their own */
#define MOST_VALUES 32         /* that a thread holds */
#define MOST_TIGHT_VALUES 56   /* the same, after tighten_team() */
#define LARGE_TEAM 256         /* of which too few share a processor to hide each other's waits */
#define AHEAD_BYTES (24 << 10) /* for each processor; much more leaves L2 unread */
#define FEW_ELEMENTS (1 << 21) /* which all fit in a GPU's registers at once */

typedef struct row_shape {
    loops across;
    int64_t length;
    int64_t channel; /* elements that share a scale, or 0 if each has its own */
} row_shape;

/* False unless every tensor's row is contiguous. */
static bool find_shape(const rows *problem, row_shape *out)
{
    const uint32_t count =
        rows_is_softmax((int)problem->kind) ? ABI_ROWS_RESULT + 1 : ABI_ROWS_TENSORS;
    loops along;
    rows_loops(problem, true, count, &along);
    rows_loops(problem, false, count, &out->across);
    const loops_axis *inner = &along.axes[0], *outer = &along.axes[1];
    const uint32_t weight = problem->tensors[ROWS_SCALE].type ? ROWS_SCALE : ROWS_BIAS;
    const bool by_channel =
        problem->tensors[weight].type && inner->length > 1 && !inner->strides[weight];
    out->length = loops_elements(&along);
    out->channel = by_channel ? inner->length : 0;
    bool holds = along.rank <= 1u + by_channel;
    for (uint32_t i = 0; holds && i < count; i++) {
        const int64_t size = (int64_t)ck_type_size(problem->tensors[i].type);
        const bool stands = by_channel && rows_is_weight(i);
        holds = (stands ? inner->strides[i] == 0 : loops_is_dense(&along, i, (size_t)size)) &&
                (along.rank == 1 || outer->strides[i] == (stands ? size : size * inner->length));
    }
    return holds;
}

/* Whether the rows are made of aligned packets. */
static bool is_aligned(const rows_detail *detail, const row_shape *shape)
{
    bool aligned = shape->length % detail->width == 0 && shape->channel % detail->width == 0;
    for (uint32_t i = 0; i < shape->across.tensors; i++)
        if (detail->types[i] && !(shape->channel && rows_is_weight(i)))
            aligned &= loops_offset_bits(&shape->across, i, 0) %
                           MIN(detail->width * ck_type_size(detail->types[i]), ABI_CHUNK_BYTES) ==
                       0;
    return aligned;
}

/* Whether a softmax can start each row at the aligned address before it, in x and the result alike.
 */
static bool is_in_phase(const rows_detail *detail, const loops *across)
{
    uint64_t bits = across->addresses[ROWS_X] ^ across->addresses[ROWS_RESULT];
    for (uint32_t i = 0; i < across->rank; i++)
        bits |= (uint64_t)(across->axes[i].strides[ROWS_X] ^ across->axes[i].strides[ROWS_RESULT]);
    return rows_is_softmax(detail->kind) && bits % ABI_CHUNK_BYTES == 0 &&
           ck_type_size(detail->types[ROWS_X]) == ck_type_size(detail->types[ROWS_RESULT]);
}

bool rows_begin_detail(rows_detail *detail, const rows *problem)
{
    *detail = (rows_detail){.kind = (int)problem->kind, .activation = (int)problem->activation};
    size_t widest = 1;
    for (uint32_t i = 0; i < ABI_ROWS_TENSORS; i++) {
        detail->types[i] = (int)problem->tensors[i].type;
        if (detail->types[i] == CK_F64)
            return false;
        widest = rows_is_weight(i) ? widest : MAX(widest, ck_type_size(problem->tensors[i].type));
    }
    detail->width = ABI_CHUNK_BYTES / (int)widest;
    return problem->kind != ROWS_GIVEN;
}

/* Widens the team until it holds `packets`. The classes of length that result are powers of two and
 * three quarters of them. */
static bool choose_team(const target *arch, int64_t packets, rows_detail *detail, int *cluster)
{
    const int most = MOST_VALUES / MAX(detail->width, 2);
    const int most_cluster = arch->hopper.tiles ? ROWS_MOST_CLUSTER : 1;
    /* A block that has its processor to itself cannot load while it computes, so that comes last.
     */
    const struct {
        int team, cluster, packets;
    } limits[] = {{256, 1, detail->width == 1 ? 8 : 4},
                  {256, 1, most},
                  {512, most_cluster, most},
                  {rows_is_softmax(detail->kind) ? 1024 : 512, most_cluster, most}};
    detail->team = LEAST_TEAM;
    *cluster = 1;
    for (size_t i = 0; i < CK_COUNTOF(limits); i++) {
        const int64_t threads = howmany(packets, limits[i].packets);
        while ((int64_t)detail->team * *cluster < threads && detail->team < limits[i].team)
            detail->team *= 2;
        while ((int64_t)detail->team * *cluster < threads && *cluster < limits[i].cluster)
            *cluster *= 2;
        const int64_t each = howmany(packets, (int64_t)detail->team * *cluster);
        if (each <= limits[i].packets) {
            detail->packets = (int)(each <= 4 ? each : roundup(each, each <= 8 ? 2 : 4));
            return true;
        }
    }
    return false;
}

/* Of a softmax's cluster whose last packets are mostly empty: three blocks of half the size then
 * hold more of x on each processor than two did. */
static void tighten_team(int64_t packets, int cluster, rows_detail *detail)
{
    const int64_t each = howmany(packets, (int64_t)detail->team / 2 * cluster);
    if (rows_is_softmax(detail->kind) && cluster > 1 && detail->team == 512 &&
        each * detail->width <= MOST_TIGHT_VALUES && each > detail->packets) {
        detail->team /= 2;
        detail->packets = (int)each;
    }
}

static kernel_spec complete(const target *arch, rows_detail detail, int cluster, bool has_few_rows)
{
    const bool is_norm = !rows_is_softmax(detail.kind);
    const bool spares_registers =
        is_norm && has_few_rows && detail.team <= 256 && detail.packets <= 4;
    /* Four such blocks fit a processor. With half the usual values they hold their weights too,
     * which spills two words and still gains. */
    const bool fits_four = is_norm && arch->hopper.tiles && detail.team == LARGE_TEAM &&
                           !detail.activation && !detail.types[ROWS_RESIDUAL];
    detail.hurries = spares_registers || detail.by_channel ||
                     (fits_four && detail.width == 4 && detail.packets <= 4);
    const int threads = detail.team > arch->wave_size ? detail.team : LEAST_THREADS;
    const bool is_lean = is_norm ? fits_four || (detail.team == 512 && !detail.types[ROWS_RESIDUAL])
                                 : detail.packets * detail.width <= MOST_VALUES;
    const int resident_threads = spares_registers ? 512 : is_lean ? 1024 : 768;
    kernel_spec spec = {.kind = SPEC_ROWS,
                        .threads = threads,
                        .lds_bytes = (threads / arch->wave_size * cluster + 1) * ABI_CHUNK_BYTES,
                        .tile.resident = MAX(resident_threads / threads, 1),
                        .cluster = cluster > 1 ? cluster : 0};
    memcpy(spec.detail, &detail, sizeof detail);
    return spec;
}

bool rows_spec(const target *arch, const step *work, kernel_spec *out)
{
    rows_detail detail = {0};
    int64_t elements = 0, longest = 0, reach = 0; /* the last counts from an aligned address */
    bool takes_packets = true;
    for (uint32_t part = 0; part < work->result.count; part++) {
        if (view_is_empty(&work->result.parts[part]))
            continue;
        rows problem;
        row_shape shape;
        rows_of(&problem, work, part);
        if ((!elements && !rows_begin_detail(&detail, &problem)) || !find_shape(&problem, &shape) ||
            (elements && detail.by_channel != (shape.channel > 0)))
            return false;
        const bool aligned = is_aligned(&detail, &shape);
        const bool starts_aligned =
            loops_offset_bits(&shape.across, ROWS_X, 0) % ABI_CHUNK_BYTES == 0;
        takes_packets &= aligned || is_in_phase(&detail, &shape.across);
        detail.by_channel = shape.channel > 0;
        detail.rank = MAX(detail.rank, (int)walk_rank_class(shape.across.rank));
        elements += shape.length * loops_elements(&shape.across);
        longest = MAX(longest, shape.length);
        reach = MAX(reach, shape.length + (aligned || starts_aligned ? 0 : detail.width - 1));
    }
    if (!elements)
        return false;
    detail.width = takes_packets ? detail.width : 1;
    int cluster;
    const int64_t packets = takes_packets ? howmany(reach, detail.width) : longest;
    if (!choose_team(arch, packets, &detail, &cluster))
        return false;
    if (elements > FEW_ELEMENTS && detail.width >= 4)
        tighten_team(packets, cluster, &detail);
    *out = complete(arch, detail, cluster, elements <= FEW_ELEMENTS);
    return true;
}

static bool is_constant(const operand *whole)
{
    for (uint32_t i = 0; i < whole->count; i++)
        if (whole->parts[i].residence != RESIDES_CONSTANT)
            return false;
    return true;
}

abi_lookahead rows_lookahead(const walk *launch, const view *x)
{
    const int64_t size = (int64_t)ck_type_size(x->type),
                  ahead = (int64_t)launch->on->processors * AHEAD_BYTES;
    const int64_t bytes = (int64_t)view_bytes(x);
    int64_t span = size;
    for (uint32_t i = 0; i < x->rank; i++)
        span += (x->shape[i] - 1) * x->strides[i] * size;
    if (span != bytes || bytes < 4 * ahead || x->residence == RESIDES_HOST)
        return (abi_lookahead){0};
    return (abi_lookahead){x->address + (uint64_t)ahead, (bytes - ahead) & -ABI_CHUNK_BYTES,
                           roundup(howmany(bytes, launch->blocks), ABI_CHUNK_BYTES)};
}

ck_status rows_launch(stage *on, const kernel *code, const step *work, ck_error *err)
{
    const rows_detail detail = rows_detail_of(&code->spec);
    abi_rows args = {.has_constant_weights = is_constant(&work->operands[CK_NORM_SCALE]) &&
                                             is_constant(&work->operands[CK_NORM_BIAS])};
    walk launches = {on,
                     code,
                     &args,
                     &args.walk,
                     .rank = (uint32_t)detail.rank,
                     .own_words = ABI_ROWS_WORDS,
                     .width = 1,
                     .items_per_cluster = (uint32_t)(code->spec.threads / detail.team)};
    for (uint32_t part = 0; part < work->result.count; part++) {
        if (view_is_empty(&work->result.parts[part]))
            continue;
        rows problem;
        row_shape shape;
        rows_of(&problem, work, part);
        find_shape(&problem, &shape);
        args.epsilon = (float)problem.epsilon;
        const uint32_t channel = (uint32_t)MAX(shape.channel, 1);
        const unsigned own[ABI_ROWS_WORDS] = {(unsigned)shape.length, channel,
                                              walk_multiplier(channel)};
        CK_TRY(walk_add(&launches, &shape.across, own, err));
    }
    if (work->result.count == 1 && detail.team >= LARGE_TEAM)
        args.ahead = rows_lookahead(&launches, work->operands[CK_NORM_X].parts);
    return walk_finish(&launches, err);
}

static ck_status run_part(stage *on, const step *work, ck_error *err)
{
    kernel_spec spec;
    const kernel *code =
        slab_spec(on->target, on->processors, work, &spec) ? stage_specialised(on, &spec) : NULL;
    return code ? slab_launch(on, code, work, err) : statistics_run(on, work, err);
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    kernel_spec spec;
    const kernel *code = rows_spec(on->target, work, &spec) ? stage_specialised(on, &spec) : NULL;
    return code ? rows_launch(on, code, work, err) : stage_each_part(on, work, run_part, err);
}

static size_t list_general(const target *arch, const ir_op *op,
                           const ck_type types[IR_MAX_OPERANDS],
                           kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)arch;
    out[0] = map_general_spec();
    out[1] = statistics_spec(types[CK_NORM_X] == CK_F64 || types[CK_NORM_RESIDUAL] == CK_F64);
    return op->kind == CK_OP_NORM && op->with.norm.kind == CK_NORM_BATCH ? 1 : 2;
}

const op_runner rows_runner = {
    .general = list_general,
    .run = run,
    .most_parts = BATCH_MAX_RUNS,
    .revisited =
        1u << CK_NORM_SCALE | 1u << CK_NORM_BIAS | 1u << CK_NORM_MEAN | 1u << CK_NORM_VARIANCE,
};
