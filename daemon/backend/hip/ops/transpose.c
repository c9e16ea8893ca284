#include "daemon/backend/hip/ops/transpose.h"

#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/ops/walk.h"
#include "kernels/abi/transpose.h"
#include "proto/error.h"

#include <sys/param.h>

#define THREADS 256
#define CHUNKS ((int64_t)THREADS * ABI_TRANSPOSE_LOADS) /* of a tile */
#define LDS_BYTES (36 << 10)
#define LINE_BYTES 256          /* of a tile, unless it has few lines */
#define MOST_JOINED 256         /* elements in each line or column that a tile takes whole */
#define LEAST_BYTES (512 << 10) /* below which the copy kernel's many small blocks end sooner */
#define LEAST_MATRIX_BYTES 2048
#define LONGEST_AXIS (1 << 30)

#define RANK 4 /* at most, once axes have merged */

enum { DETAIL_SIZE, DETAIL_JOINS_COLUMNS };

/* The first axis of `nest` runs along a column. */
typedef struct tiling {
    loops nest;
    uint32_t line_axis;
    int64_t size, all_lines, all_columns, line_stride, column_stride;
    int64_t lines, columns, halo, pitch, line_chunks;
    bool joins_lines, joins_columns;
} tiling;

static bool find_axes(tiling *out, const view *from, const view *to)
{
    loops *nest = &out->nest;
    loops_begin(nest, to->rank, to->shape);
    loops_add(nest, to);
    loops_add(nest, from);
    loops_simplify(nest);
    out->size = (int64_t)ck_type_size(to->type);
    out->line_axis = 0;
    while (out->line_axis < nest->rank &&
           nest->axes[out->line_axis].strides[ABI_TILE_FROM] != out->size)
        out->line_axis++;
    if (nest->rank > RANK || out->line_axis == 0 || out->line_axis == nest->rank ||
        !loops_is_dense(nest, ABI_TILE_TO, (size_t)out->size))
        return false;
    out->all_lines = nest->axes[0].length;
    out->line_stride = nest->axes[0].strides[ABI_TILE_FROM];
    out->all_columns = nest->axes[out->line_axis].length;
    out->column_stride = nest->axes[out->line_axis].strides[ABI_TILE_TO];
    return MAX(out->all_lines, out->all_columns) <= LONGEST_AXIS &&
           out->all_lines * out->all_columns * out->size >= LEAST_MATRIX_BYTES;
}

/* The least multiple of `unit` that covers `whole` in as few pieces as `most` does. */
static int64_t even_share(int64_t whole, int64_t most, int64_t unit)
{
    return roundup(howmany(whole, howmany(whole, most / unit * unit)), unit);
}

/* Sets the columns and what follows from them, and gives the most lines that then fit. */
static int64_t choose_columns(tiling *self, int64_t wanted_lines)
{
    const int64_t size = self->size, width = ABI_CHUNK_BYTES / size;
    const int64_t usual = LINE_BYTES / MAX(size, 2) / width;
    const int64_t spare = (loops_offset_bits(&self->nest, ABI_TILE_FROM, self->line_axis + 1) |
                           (uint64_t)self->line_stride) %
                                  ABI_CHUNK_BYTES !=
                              0 ||
                          self->line_axis > 1;
    const int64_t odd = self->line_stride % ABI_CHUNK_BYTES;
    const int64_t room = (LDS_BYTES - ABI_CHUNK_BYTES) / wanted_lines - odd;
    const int64_t fitting = MIN(CHUNKS / wanted_lines, room / ABI_CHUNK_BYTES) - spare;
    const int64_t chunks = self->joins_columns ? fitting : MAX(fitting, usual);
    self->columns =
        even_share(self->all_columns, chunks * width, chunks >= usual ? 2 * width : width);
    self->line_chunks = self->columns / width + spare;
    self->pitch = self->line_chunks * ABI_CHUNK_BYTES + odd;
    return MIN(CHUNKS / self->line_chunks, (LDS_BYTES - ABI_CHUNK_BYTES) / self->pitch);
}

static bool find_tiling(tiling *out, const view *from, const view *to)
{
    if (view_is_empty(to) || !find_axes(out, from, to))
        return false;
    const int64_t size = out->size, sector = ABI_SECTOR_BYTES / size;
    const bool is_aligned = loops_offset_bits(&out->nest, ABI_TILE_TO, 1) % ABI_SECTOR_BYTES == 0;
    out->joins_columns =
        !is_aligned && out->all_lines <= MOST_JOINED && out->column_stride == out->all_lines * size;
    out->halo = is_aligned || out->joins_columns ? 0 : sector - 1;
    const int64_t reach = out->all_lines + out->halo;
    const int64_t wanted = out->joins_columns ? reach : roundup(reach, sector) + out->halo;

    const int64_t line_bytes = out->all_columns * size;
    int64_t most = (CHUNKS - 1) * ABI_CHUNK_BYTES / line_bytes;
    out->joins_lines = out->line_stride == line_bytes && line_bytes % ABI_SECTOR_BYTES != 0 &&
                       out->all_columns <= MOST_JOINED &&
                       most >= (out->joins_columns ? reach : 4 * sector);
    if (out->joins_lines) {
        out->columns = out->all_columns;
        out->line_chunks = CHUNKS;
        out->pitch = line_bytes;
    } else {
        most = choose_columns(out, wanted);
    }
    out->lines = out->joins_columns ? reach : even_share(reach, most - out->halo, sector);
    return true;
}

static kernel_spec spec_of(int size, bool joins_columns)
{
    return (kernel_spec){.kind = SPEC_TRANSPOSE,
                         .threads = THREADS,
                         .lds_bytes = LDS_BYTES,
                         .tile.resident = 4,
                         .detail = {[DETAIL_SIZE] = size, [DETAIL_JOINS_COLUMNS] = joins_columns}};
}

static const kernel *kernel_for(stage *on, const view *from, const view *to, uint32_t count)
{
    kernel_spec spec = {0};
    for (uint32_t i = 0; i < count; i++) {
        tiling tiles;
        if (from[i].residence == RESIDES_HOST || to[i].residence == RESIDES_HOST ||
            !find_tiling(&tiles, &from[i], &to[i]) ||
            (i > 0 && spec.detail[DETAIL_JOINS_COLUMNS] != tiles.joins_columns))
            return NULL;
        spec = spec_of((int)tiles.size, tiles.joins_columns);
    }
    return stage_specialised(on, &spec);
}

const kernel *transpose_kernel(stage *on, const view *from, const view *to, uint32_t count)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += view_bytes(&to[i]);
    return bytes >= LEAST_BYTES && bytes / count >= LEAST_BYTES / 4
               ? kernel_for(on, from, to, count)
               : NULL;
}

static unsigned inverse(int64_t count)
{
    return (unsigned)howmany(INT64_C(1) << 31, count);
}

static abi_tiling describe(const tiling *tiles)
{
    const int64_t bytes = tiles->lines * tiles->size;
    const int64_t column_chunks = howmany(
        tiles->joins_columns ? bytes * tiles->columns + ABI_SECTOR_BYTES : bytes, ABI_CHUNK_BYTES);
    return (abi_tiling){.line_stride = tiles->line_stride,
                        .column_stride = tiles->column_stride,
                        .all_lines = (int)tiles->all_lines,
                        .all_columns = (int)tiles->all_columns,
                        .lines = (int)tiles->lines,
                        .columns = (int)tiles->columns,
                        .halo = (int)tiles->halo,
                        .pitch = (unsigned)tiles->pitch,
                        .joins_lines = tiles->joins_lines,
                        .line_chunks = (unsigned)tiles->line_chunks,
                        .column_chunks = (unsigned)column_chunks,
                        .lines_inverse = inverse(tiles->lines),
                        .line_chunks_inverse = inverse(tiles->line_chunks),
                        .column_chunks_inverse = inverse(column_chunks)};
}

/* Parts with the same tiling share a launch. */
static ck_status add_tiles(walk *launches, abi_transpose *args, tiling *tiles, ck_error *err)
{
    const abi_tiling wanted = describe(tiles);
    if (memcmp(&wanted, &args->tiling, sizeof wanted) != 0)
        CK_TRY(walk_finish(launches, err));
    args->tiling = wanted;

    /* Tiles that share a halo start together, so it is read from memory once. */
    loops *nest = &tiles->nest;
    loops_add_counter(nest, 0, 0);
    loops_add_counter(nest, tiles->line_axis, 0);
    nest->axes[0].length += tiles->halo;
    loops_step_by(nest, 0, tiles->lines);
    loops_step_by(nest, tiles->line_axis, tiles->columns);
    return walk_add(launches, nest, NULL, err);
}

ck_status transpose_launch(stage *on, const kernel *code, const view *from, const view *to,
                           uint32_t count, ck_error *err)
{
    abi_transpose args = {0};
    walk launches = {on, code, &args, &args.walk, .rank = RANK, .width = 1, .items_per_cluster = 1};
    for (uint32_t i = 0; i < count; i++) {
        tiling tiles;
        if (find_tiling(&tiles, &from[i], &to[i]))
            CK_TRY(add_tiles(&launches, &args, &tiles, err));
    }
    return walk_finish(&launches, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "transpose_b%d%s", 8 * spec->detail[DETAIL_SIZE],
            spec->detail[DETAIL_JOINS_COLUMNS] ? "_narrow" : "");
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_constant(out, "threads", spec->threads);
    source_constant(out, "rank", RANK);
    source_constant(out, "size", spec->detail[DETAIL_SIZE]);
    source_constant(out, "joins_columns", spec->detail[DETAIL_JOINS_COLUMNS]);
}

static ck_status run_example(stage *on, const step *work, ck_error *err)
{
    const view *from = work->operands[IR_COPY_FROM].parts, *to = work->result.parts;
    const kernel *code = kernel_for(on, from, to, 1);
    return code ? transpose_launch(on, code, from, to, 1, err) : CK_OK;
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    static const ck_type types[] = {[1] = CK_I8, [2] = CK_I16, [4] = CK_I32, [8] = CK_I64};
    const ir_op op = {.kind = IR_COPY, .type = types[code->spec.detail[DETAIL_SIZE]]};
    const int64_t shape[] = {code->spec.detail[DETAIL_JOINS_COLUMNS] ? 37 : MOST_JOINED + 3, 70};
    const view from = trial_tensor(data, op.type, 2, shape, NULL);
    const view to = trial_tensor(data, op.type, 2, shape, (uint8_t[]){1, 0});
    const step work = {.op = &op, .operands = {[IR_COPY_FROM] = {&from, 1}}, .result = {&to, 1}};
    return trial_compare(data, &work, run_example, 0, err);
}

static size_t samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)arch;
    size_t count = 0;
    for (int size = 1; size <= 8; size *= 2)
        out[count++] = spec_of(size, size == 1);
    out[count++] = spec_of(2, true);
    return count;
}

const kernel_family transpose_family = {
    .header = "transpose",
    FAMILY_ARGUMENTS(abi_transpose),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = samples,
};
