/* Chooses a map's kernel, and launches it. */
#include "daemon/backend/hip/ops/map.h"

#include "daemon/backend/hip/ops/transpose.h"
#include "daemon/backend/hip/ops/walk.h"
#include "proto/error.h"
#include "proto/ir/expression.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <sys/param.h>

_Static_assert(ABI_MAP_NODES == CK_MAP_NODES && (int)ABI_FN_CAST == CK_FN_CAST &&
                   (int)ABI_FN_IS_INFINITE == CK_FN_IS_INFINITE && (int)ABI_FN_XOR == CK_FN_XOR &&
                   (int)ABI_FN_WHERE == CK_FN_WHERE,
               "the kernels number functions as clients do");

#define THREADS 128
#define SPREAD_WIDTH 4        /* of an item whose elements are not neighbours */
#define MOST_REREAD (1 << 18) /* elements that may broadcast from host memory */

kernel_spec map_general_spec(void)
{
    return (kernel_spec){.kind = SPEC_MAP,
                         .threads = THREADS,
                         .lds_bytes = THREADS * ABI_MAP_NODES * (int)sizeof(uint64_t),
                         .tile.resident = 1};
}

/* Zeroes the layouts. */
static void describe(abi_map_form *form, const step *work, const uint8_t *tensors)
{
    const ck_map_attributes *map = &work->op->with.map;
    ck_type types[IR_MAX_OPERANDS];
    step_operand_types(work, types);
    const ir_typing typing = ir_expression_typing(map, types);
    *form = (abi_map_form){(unsigned char)map->count, (unsigned char)work->result.parts->type};
    for (int64_t i = 0; i < map->count; i++) {
        const ck_map_node *node = &map->nodes[i];
        form->nodes[i] = (abi_map_node){node->function,
                                        (unsigned char)typing.types[i],
                                        (unsigned char)typing.computes[i],
                                        node->function < CK_FN_CAST ? tensors[i] : node->a,
                                        node->b,
                                        node->c};
    }
}

/* How a tensor lies along the first axis, in all the parts so far. */
typedef struct survey {
    size_t element_bytes; /* 0 for a counter */
    bool moves, has_gaps;
    uint64_t offset_bits;
} survey;

static void lay_out(map_detail *detail, const survey *tensors, uint32_t count, bool keeps_alignment)
{
    size_t widest = tensors[0].element_bytes;
    for (uint32_t i = 1; i < count; i++)
        widest = tensors[i].moves ? MAX(widest, tensors[i].element_bytes) : widest;
    const size_t width = ABI_CHUNK_BYTES / widest;
    unsigned char *layouts = detail->form.layouts;
    unsigned moving = 0;
    for (uint32_t i = 0; i < count; i++) {
        const survey *tensor = &tensors[i];
        if (!tensor->element_bytes)
            continue;
        const bool is_dense = !tensor->has_gaps &&
                              tensor->offset_bits % (width * tensor->element_bytes) == 0 &&
                              (i == 0 ? keeps_alignment : layouts[0] == ABI_MAP_DENSE);
        layouts[i] = i > 0 && !tensor->moves ? ABI_MAP_UNIFORM
                     : is_dense              ? ABI_MAP_DENSE
                                             : ABI_MAP_STRIDED;
        moving += i > 0 && tensor->moves;
    }
    detail->width = (unsigned char)(layouts[0] == ABI_MAP_DENSE ? width : SPREAD_WIDTH);
    detail->items = moving <= 2 && detail->width <= 8 ? 2 : 1;
}

/* Marks the turned tensors, unless one of them, or the result, has turned out not to be aligned. */
static void lay_out_squares(map_detail *detail, unsigned turned)
{
    unsigned char *layouts = detail->form.layouts;
    detail->items = detail->width;
    detail->is_square = layouts[0] == ABI_MAP_DENSE;
    for (unsigned i = 0; i < ABI_WALK_TENSORS; i++) {
        if (!(turned >> i & 1))
            continue;
        detail->is_square &= layouts[i] == ABI_MAP_DENSE;
        layouts[i] = ABI_MAP_TURNED;
    }
}

static kernel_spec spec_of(const step *work, bool tries_squares)
{
    map_detail detail = {0};
    survey tensors[LOOPS_MAX_TENSORS] = {{ck_type_size(work->result.parts->type)}};
    uint8_t numbers[CK_MAP_NODES] = {0};
    bool keeps_alignment = true;
    unsigned turned = 0;
    loops nest;
    nest.tensors = 0;
    for (uint32_t part = 0; part < work->result.count; part++) {
        if (view_is_empty(&work->result.parts[part]))
            continue;
        loops_of_map(&nest, work, part, numbers);
        if (!detail.rank)
            describe(&detail.form, work, numbers);
        turned = tries_squares ? map_cut_squares(&nest, &detail.form) : 0;
        for (unsigned i = 0; i < detail.form.count; i++)
            if (detail.form.nodes[i].function == CK_FN_OPERAND)
                tensors[numbers[i]].element_bytes = ck_type_size(detail.form.nodes[i].type);
        for (uint32_t i = 0; i < nest.tensors; i++) {
            tensors[i].moves |= nest.axes[0].strides[i] != 0;
            tensors[i].has_gaps |= !loops_is_dense(&nest, i, tensors[i].element_bytes);
            tensors[i].offset_bits |= loops_offset_bits(&nest, i, 1);
        }
        detail.rank = (unsigned char)MAX(detail.rank, walk_rank_class(nest.rank));
        keeps_alignment &= walk_keeps_alignment(&nest);
    }
    lay_out(&detail, tensors, nest.tensors, keeps_alignment);
    if (turned)
        lay_out_squares(&detail, turned);
    const int light = turned ? 4 : 8;
    kernel_spec spec = {.kind = SPEC_MAP,
                        .threads = THREADS,
                        .lds_bytes = ABI_CHUNK_BYTES,
                        .tile.resident = nest.tensors <= 3 ? light : 2};
    memcpy(spec.detail, &detail, sizeof detail);
    return spec;
}

kernel_spec map_spec(const step *work)
{
    return spec_of(work, false);
}

bool map_square_spec(const step *work, kernel_spec *out)
{
    *out = spec_of(work, true);
    return map_detail_of(out).is_square;
}

static uint64_t constant_bits(const ck_map_node *node)
{
    return number_is_float(node->type) && node->type != CK_F64 ? number_bits((float)node->real)
                                                               : (uint64_t)node->integer;
}

ck_status map_launch(stage *on, const kernel *code, const step *work, ck_error *err)
{
    const map_detail detail = map_detail_of(&code->spec);
    const ck_map_attributes *map = &work->op->with.map;
    abi_map args = {0};
    for (int64_t i = 0; i < map->count; i++)
        args.constants[i] = constant_bits(&map->nodes[i]);
    walk launches = {on,
                     code,
                     &args,
                     &args.walk,
                     .rank = detail.rank,
                     .width = MAX(detail.width, 1),
                     .items_per_cluster = (uint32_t)code->spec.threads *
                                          (detail.is_square ? 1 : MAX(detail.items, 1))};
    if (!detail.rank) {
        const kernel_spec like = map_spec(work);
        args.form = map_detail_of(&like).form;
        launches.rank = map_detail_of(&like).rank;
    }
    for (uint32_t part = 0; part < work->result.count; part++) {
        if (view_is_empty(&work->result.parts[part]))
            continue;
        loops nest;
        uint8_t numbers[CK_MAP_NODES] = {0};
        loops_of_map(&nest, work, part, numbers);
        if (detail.is_square)
            map_cut_squares(&nest, &detail.form);
        CK_TRY(walk_add(&launches, &nest, NULL, err));
    }
    return walk_finish(&launches, err);
}

static ck_status launch_best(stage *on, kernel_spec wanted, const step *work, ck_error *err)
{
    const kernel_spec general = map_general_spec();
    const kernel *code = stage_specialised(on, &wanted);
    if (!code)
        CK_TRY(stage_general(on, &general, &code, err));
    return map_launch(on, code, work, err);
}

static bool is_large(const view *result)
{
    return tensor_elements(result->rank, result->shape) > MOST_REREAD;
}

/* Whether an operand lies across the result, so that each of its elements would cost a sector. If
 * so, `like` is a view of its type that lies as the result does. */
static bool is_transposed(stage *on, const view *given, const view *result, view *like)
{
    *like = *result;
    like->type = given->type;
    like->residence = RESIDES_DEVICE;
    bool is_whole = given->rank == result->rank;
    for (uint32_t i = 0; is_whole && i < given->rank; i++)
        is_whole =
            given->shape[i] == result->shape[i] && (given->strides[i] || given->shape[i] == 1);
    return is_whole && transpose_kernel(on, given, like, 1);
}

static ck_status run_transposed(stage *on, const step *work, ck_error *err)
{
    kernel_spec spec;
    if (map_square_spec(work, &spec))
        return launch_best(on, spec, work, err);
    view turned[IR_MAX_OPERANDS];
    step moved = *work;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const view *given = work->operands[i].parts;
        view like;
        if (!work->operands[i].count || !is_transposed(on, given, work->result.parts, &like))
            continue;
        CK_TRY(stage_mirror(on, &like, &turned[i], err));
        CK_TRY(stage_copy(on, given, &turned[i], err));
        moved.operands[i].parts = &turned[i];
    }
    return launch_best(on, map_spec(&moved), &moved, err);
}

/* Copies small operands in host memory, which a large result would read over and over. */
static ck_status run_part(stage *on, const step *work, ck_error *err)
{
    if (!is_large(work->result.parts))
        return launch_best(on, map_spec(work), work, err);
    view near[IR_MAX_OPERANDS];
    step moved = *work;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const view *far = work->operands[i].parts;
        if (!work->operands[i].count || far->residence != RESIDES_HOST)
            continue;
        const view distinct = view_distinct(far);
        CK_TRY(stage_scratch_like(on, &distinct, &near[i], err));
        CK_TRY(stage_copy(on, &distinct, &near[i], err));
        moved.operands[i].parts = &near[i];
    }
    return run_transposed(on, &moved, err);
}

/* For a step of one large part. */
static bool needs_own_launch(stage *on, const step *work)
{
    kernel_spec spec;
    if (map_square_spec(work, &spec))
        return true;
    for (const operand *each = work->operands; each < work->operands + IR_MAX_OPERANDS; each++) {
        view like;
        if (each->count && (each->parts->residence == RESIDES_HOST ||
                            is_transposed(on, each->parts, work->result.parts, &like)))
            return true;
    }
    return false;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    for (uint32_t part = 0; part < work->result.count; part++) {
        if (!is_large(&work->result.parts[part]))
            continue;
        const step one = step_parts(work, part, 1);
        if (needs_own_launch(on, &one))
            return stage_each_part(on, work, run_part, err);
    }
    return launch_best(on, map_spec(work), work, err);
}

ck_status map_copy(stage *on, view from, view to, bool *done, ck_error *err)
{
    static const ck_type bits[] = {[1] = CK_U8, [2] = CK_U16, [4] = CK_U32, [8] = CK_U64};
    from.type = to.type = bits[ck_type_size(to.type)];
    ir_op op = {.kind = CK_OP_MAP, .type = to.type};
    ck_map_operand(&op.with.map, 0);
    const step work = {&op, .operands = {{&from, 1}}, .result = {&to, 1}};
    const kernel_spec spec = map_spec(&work);
    const kernel *code =
        map_detail_of(&spec).form.layouts[1] == ABI_MAP_DENSE ? stage_specialised(on, &spec) : NULL;
    *done = code;
    return code ? map_launch(on, code, &work, err) : CK_OK;
}

static size_t list_general(const target *arch, const ir_op *op,
                           const ck_type types[IR_MAX_OPERANDS],
                           kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)arch, (void)op, (void)types;
    out[0] = map_general_spec();
    return 1;
}

const op_runner map_runner = {.general = list_general, .run = run, .most_parts = BATCH_MAX_RUNS};
