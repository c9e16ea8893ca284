/* Softmax and the norms but RMS, of rows that run across memory: see kernels/ops/slab.h. */
#include "daemon/backend/hip/ops/rows.h"
#include "daemon/backend/hip/ops/walk.h"
#include "proto/error.h"

#include <sys/param.h>

#define THREADS 256
#define BATCH 8        /* packets that a thread loads at once */
#define LINE_BYTES 128 /* a slab's usual width */
#define LEAST_ELEMENTS 1024
#define LONGEST (1 << 30)
#define MOST_STREAMED 512 /* packets for each thread, where blocks are too few to fill the GPU */

typedef struct slab_shape {
    loops across;                   /* its first axis goes from column to column */
    int64_t length, group, columns; /* a row is `group` columns of this length */
    int64_t steps[ABI_ROWS_TENSORS];
} slab_shape;

/* Makes the first axis across run over columns, if groups follow one another along it. */
static void join_groups(slab_shape *out, const loops_axis *group)
{
    loops *across = &out->across;
    bool chains = true;
    for (uint32_t i = 0; i < across->tensors; i++)
        chains &= across->axes[0].strides[i] == group->strides[i] * group->length;
    const int64_t groups = chains ? across->axes[0].length : 1;
    if (!chains)
        memmove(&across->axes[1], &across->axes[0], across->rank++ * sizeof across->axes[0]);
    across->axes[0] = *group;
    across->axes[0].length *= groups;
}

static bool find_shape(const rows *problem, slab_shape *out)
{
    loops along;
    rows_loops(problem, true, ABI_ROWS_TENSORS, &along);
    rows_loops(problem, false, ABI_ROWS_TENSORS, &out->across);
    if (along.rank > 2)
        return false;
    const loops_axis *down = &along.axes[along.rank - 1], *abreast = &out->across.axes[0];
    if (along.rank == 2)
        join_groups(out, &along.axes[0]);
    out->group = along.rank == 2 ? along.axes[0].length : 1;
    out->length = down->length;
    out->columns = abreast->length;
    bool holds =
        MAX(out->length, out->columns) <= LONGEST && out->length * out->columns >= LEAST_ELEMENTS;
    for (uint32_t i = 0; i < ABI_ROWS_TENSORS; i++) {
        const bool is_weight = rows_is_weight(i);
        out->steps[i] = is_weight ? abreast->strides[i] : down->strides[i];
        holds &=
            out->steps[i] <= (is_weight ? LONGEST / ABI_CHUNK_BYTES : UINT32_MAX) &&
            (is_weight ? down->strides[i] == 0
                       : abreast->strides[i] == (int64_t)ck_type_size(problem->tensors[i].type));
    }
    return holds;
}

static bool is_aligned(const rows_detail *detail, const slab_shape *shape)
{
    bool aligned = shape->columns % detail->width == 0;
    for (uint32_t i = 0; i < ABI_ROWS_TENSORS; i++)
        if (detail->types[i] && !rows_is_weight(i))
            aligned &= (loops_offset_bits(&shape->across, i, 1) | (uint64_t)shape->steps[i]) %
                           (detail->width * ck_type_size(detail->types[i])) ==
                       0;
    return aligned;
}

/* The fewest columns that make whole groups and whole packets. */
static int64_t least_columns(const slab_shape *shape, int width)
{
    int64_t columns = shape->group;
    while (columns % width)
        columns *= 2;
    return columns;
}

static int64_t slab_columns(const slab_shape *shape, const rows_detail *detail)
{
    const int64_t unit = least_columns(shape, detail->width);
    return (int64_t)detail->team * detail->width / unit * unit;
}

static int64_t count_slabs(const slab_shape *shape, const rows_detail *detail)
{
    return loops_elements(&shape->across) / shape->columns *
           howmany(shape->columns, slab_columns(shape, detail));
}

/* That each thread takes. */
static int64_t count_packets(const slab_shape *shape, const rows_detail *detail, int cluster)
{
    return howmany(shape->length * detail->team, (int64_t)THREADS * cluster);
}

kernel_spec slab_complete(const target *arch, rows_detail detail, int cluster)
{
    const int strips = detail.team * detail.width / detail.fold;
    const int layers = THREADS / MAX(detail.team, arch->wave_size);
    const int tallies = (layers + (cluster > 1 ? cluster : 0)) * strips;
    const int packet_bytes = MAX(detail.width * (int)ck_type_size(detail.types[ROWS_X]), 4);
    kernel_spec spec = {.kind = SPEC_SLAB,
                        .threads = THREADS,
                        .lds_bytes = 2 * ABI_CHUNK_BYTES + tallies * 2 * (int)sizeof(float) +
                                     detail.packets * THREADS * packet_bytes,
                        .tile.resident = detail.types[ROWS_RESIDUAL] ? 2 : 3,
                        .cluster = cluster > 1 ? cluster : 0};
    memcpy(spec.detail, &detail, sizeof detail);
    return spec;
}

bool slab_spec(const target *arch, uint32_t processors, const step *work, kernel_spec *out)
{
    rows problem;
    rows_detail detail;
    slab_shape shape;
    rows_of(&problem, work, 0);
    if (!rows_begin_detail(&detail, &problem) || problem.kind == ROWS_RMS ||
        !find_shape(&problem, &shape))
        return false;
    detail.rank = (int)walk_rank_class(MAX(shape.across.rank, 2));
    while (!is_aligned(&detail, &shape))
        detail.width /= 2;
    detail.fold = (int)MIN(detail.width, shape.group & -shape.group);
    const int packet_bytes = detail.width * (int)ck_type_size(detail.types[ROWS_X]);
    const int widest = rows_is_softmax(detail.kind) ? THREADS : THREADS / detail.width;
    const int most_cluster = arch->hopper.tiles ? ROWS_MOST_CLUSTER : 1;
    /* Holding more leaves room for fewer blocks, which only a tall softmax gains by. */
    const bool may_hold_more = rows_is_softmax(detail.kind) && arch->lds_bytes > 96 << 10;
    int narrowest = 2;
    while (narrowest <= widest &&
           (int64_t)narrowest * detail.width < least_columns(&shape, detail.width))
        narrowest *= 2;
    if (narrowest > widest)
        return false;

    /* A cache line wide, and wider if that leaves a thread less than a batch. */
    detail.team = narrowest;
    while (
        detail.team < widest && (int64_t)detail.team * detail.width < shape.columns &&
        (detail.team * packet_bytes < LINE_BYTES || count_packets(&shape, &detail, 1) <= BATCH / 2))
        detail.team *= 2;
    /* A cluster, and then a narrower slab, to hold it all or to employ every processor. */
    int cluster = 1;
    for (;;) {
        const int64_t packets = count_packets(&shape, &detail, cluster);
        const bool is_few = count_slabs(&shape, &detail) * cluster < processors;
        if (packets <= (may_hold_more && !is_few && cluster == most_cluster ? 2 * BATCH : BATCH))
            break;
        if (cluster < most_cluster)
            cluster *= 2;
        else if (detail.team > narrowest &&
                 detail.team * packet_bytes > LINE_BYTES / (is_few ? 4 : 2))
            detail.team /= 2;
        else
            break;
    }
    const int64_t packets = count_packets(&shape, &detail, cluster);
    detail.packets = packets > BATCH && may_hold_more ? 2 * BATCH : BATCH;
    *out = slab_complete(arch, detail, cluster);
    return packets <= MOST_STREAMED || count_slabs(&shape, &detail) * cluster * 8 >= processors;
}

ck_status slab_launch(stage *on, const kernel *code, const step *work, ck_error *err)
{
    const rows_detail detail = rows_detail_of(&code->spec);
    rows problem;
    slab_shape shape;
    rows_of(&problem, work, 0);
    if (!find_shape(&problem, &shape))
        return ck_fail(err, CK_ERR_UNSUPPORTED, "%s cannot take these strides", code->name);
    unsigned own[ABI_SLAB_WORDS] = {[ABI_SLAB_LENGTH] = (unsigned)shape.length,
                                    [ABI_SLAB_GROUP] = (unsigned)shape.group,
                                    [ABI_SLAB_COLUMNS] = (unsigned)slab_columns(&shape, &detail),
                                    [ABI_SLAB_ALL_COLUMNS] = (unsigned)shape.columns};
    for (uint32_t i = 0; i < ABI_ROWS_TENSORS; i++)
        own[ABI_SLAB_STEPS + i] = (unsigned)shape.steps[i];
    loops_add_counter(&shape.across, 0, 0);
    loops_step_by(&shape.across, 0, own[ABI_SLAB_COLUMNS]);

    abi_rows args = {.epsilon = (float)problem.epsilon};
    walk launches = {on,
                     code,
                     &args,
                     &args.walk,
                     .rank = (uint32_t)detail.rank,
                     .own_words = ABI_SLAB_WORDS,
                     .width = 1,
                     .items_per_cluster = 1};
    CK_TRY(walk_add(&launches, &shape.across, own, err));
    if (code->spec.cluster)
        args.ahead = rows_lookahead(&launches, work->operands[CK_NORM_X].parts);
    return walk_finish(&launches, err);
}
