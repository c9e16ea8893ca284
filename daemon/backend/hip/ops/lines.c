#include "daemon/backend/hip/ops/lines.h"

#include "proto/error.h"
#include "proto/ir/fold.h"
#include "proto/number.h"

#include <inttypes.h>
#include <sys/param.h>

#define MOST_DIRTY_WORDS 8192 /* that one wave wipes, at less cost than a launch that zeroes */
#define PREFETCHED_BYTES (4u << 20) /* at four times this, an H100 drops them before their use */
#define MOST_SWEEP_BLOCKS (1 << 22) /* HIP counts a grid's threads in 32 bits */

kernel_spec lines_with_block(kernel_spec spec, lines_block block)
{
    spec.threads = block.threads;
    spec.detail[LINES_ROUNDS] = block.rounds;
    spec.tile.resident = LINES_RESIDENT_THREADS / block.threads;
    return spec;
}

void lines_name(const kernel_spec *spec, FILE *out)
{
    const int *detail = spec->detail;
    fputs(family_of(spec->kind)->header, out);
    if (spec->b_type)
        fprintf(out, "_%s", ir_fold_name(detail[LINES_FOLD]));
    if (spec->type)
        fprintf(out, "_%s", ck_type_name((ck_type)spec->type));
    if (spec->b_type)
        fprintf(out, "_to_%s", ck_type_name((ck_type)spec->b_type));
    if (detail[LINES_HEADS] == ABI_HEADS_BY_KEY)
        fprintf(out, "_by_%s", ck_type_name((ck_type)detail[LINES_KEY_TYPE]));
    fprintf(out, "%s%s_%dx%d", detail[LINES_HEADS] == ABI_HEADS_BY_FLAG ? "_flagged" : "",
            detail[LINES_COMPACTS] ? "_compacted" : "", spec->threads,
            detail[LINES_ROUNDS] * detail[LINES_RUN]);
}

void lines_configure(const kernel_spec *spec, FILE *out)
{
    static const char *const details[] = {"fold", "heads", "key_type", "compacts", "run", "rounds"};
    source_constant(out, "threads", spec->threads);
    source_constant(out, "lds_bytes", spec->lds_bytes);
    source_constant(out, "x_type", spec->type);
    source_constant(out, "result_type", spec->b_type);
    for (size_t i = 0; i < CK_COUNTOF(details); i++)
        source_constant(out, details[i], spec->detail[i]);
}

typedef struct shared_axis {
    int64_t size, x, result; /* and the two strides */
} shared_axis;

/* Lists the axes, slowest first, and merges those that both tensors allow to. */
static uint32_t merge(const view *x, const view *result, uint32_t axes, bool is_ordered,
                      shared_axis out[CK_MAX_RANK])
{
    uint32_t count = 0, merged = 0;
    out[0] = out[1] = (shared_axis){1, 0, 0};
    for (uint32_t i = 0; i < x->rank; i++) {
        if (!(axes >> i & 1u) || x->shape[i] == 1)
            continue;
        if (x->shape[i] == 0) {
            out[0] = (shared_axis){0};
            return 1;
        }
        uint32_t at = count++;
        for (; !is_ordered && at > 0 && out[at - 1].x < x->strides[i]; at--)
            out[at] = out[at - 1];
        out[at] = (shared_axis){x->shape[i], x->strides[i],
                                result->shape[i] == 1 ? 0 : result->strides[i]};
    }
    for (uint32_t i = 0; i < count; i++) {
        shared_axis next = out[i];
        if (merged && out[merged - 1].x == next.x * next.size &&
            out[merged - 1].result == next.result * next.size)
            next.size *= out[--merged].size;
        out[merged++] = next;
    }
    return merged;
}

static bool describe(const view *x, const view *result, lines_request request, lines_pair *out)
{
    shared_axis along[CK_MAX_RANK], across[CK_MAX_RANK];
    const uint32_t count = merge(x, result, ~request.axes, false, across);
    if (merge(x, result, request.axes, request.is_ordered, along) > 1 ||
        count > (request.has_no_inner ? 1 : 2))
        return false;
    const shared_axis outer = across[0], inner = count == 2 ? across[1] : (shared_axis){1, 0, 0};
    const shared_axis nearest = count == 2 ? inner : outer;
    out->x = (abi_lines){x->address, along->x, outer.x, inner.x};
    out->result = (abi_lines){result->address, along->result, outer.result, inner.result};
    out->extent = (abi_extent){outer.size * inner.size, inner.size, along->size};
    out->by_columns = count > 0 && nearest.x < along->x;
    out->columns = nearest.size;
    return true;
}

/* Scratch memory in which `axes` are the fastest. */
static ck_status rearranged(stage *on, const view *like, uint32_t axes, view *out, ck_error *err)
{
    CK_TRY(stage_scratch_like(on, like, out, err));
    int64_t stride = 1;
    for (unsigned wanted = 2; wanted-- > 0;) {
        for (uint32_t i = like->rank; i-- > 0;) {
            if ((axes >> i & 1u) == wanted) {
                out->strides[i] = stride;
                stride *= MAX(like->shape[i], 1);
            }
        }
    }
    return CK_OK;
}

ck_status lines_prepare(stage *on, const view *x, const view *result, lines_request request,
                        lines_pair *out, ck_error *err)
{
    out->real.type = 0;
    if (describe(x, result, request, out))
        return CK_OK;
    view copy;
    CK_TRY(rearranged(on, x, request.axes, &copy, err));
    if (!view_is_empty(x))
        CK_TRY(stage_copy(on, x, &copy, err));
    if (describe(&copy, result, request, out))
        return CK_OK;
    out->real = *result;
    CK_TRY(rearranged(on, result, request.axes, &out->stand_in, err));
    describe(&copy, &out->stand_in, request, out);
    return CK_OK;
}

ck_status lines_finish(stage *on, const lines_pair *pair, ck_error *err)
{
    return pair->real.type ? stage_copy(on, &pair->stand_in, &pair->real, err) : CK_OK;
}

/* At least what the kernel's state takes, in 32-bit words. */
static unsigned node_words(const kernel_spec *spec)
{
    if (spec->kind == SPEC_SELECT)
        return 2;
    const bool is_wide = spec->type == CK_F64 || ck_type_size((ck_type)spec->b_type) == 8;
    if (spec->detail[LINES_COMPACTS])
        return 4;
    return (is_wide ? 2u : 1u) * (spec->detail[LINES_HEADS] == ABI_NO_HEADS ? 1 : 2);
}

ck_status lines_plan_sweep(stage *on, const kernel_spec *spec, const abi_extent *extent,
                           abi_sweep *out, ck_error *err)
{
    const int64_t tiles = MAX(howmany(extent->length, lines_tile(spec)), 1);
    if (tiles > MOST_SWEEP_BLOCKS / extent->lines)
        return ck_fail(err, CK_ERR_LIMIT,
                       "x has %lld lines of %" PRId64 " tiles, and a launch takes %d tiles",
                       extent->lines, tiles, MOST_SWEEP_BLOCKS);
    *out = (abi_sweep){stage_counters(on), stage_counters(on) + ABI_CHUNK_BYTES,
                       (unsigned)(tiles * extent->lines), (unsigned)tiles};
    if (tiles == 1)
        return CK_OK;
    const size_t bytes =
        ck_type_size((ck_type)(spec->type ? spec->type : spec->detail[LINES_KEY_TYPE]));
    if (extent->lines == 1)
        out->ahead = (unsigned)(PREFETCHED_BYTES / bytes / (size_t)lines_tile(spec));
    for (int64_t last = tiles - 1; last > 0; last /= ABI_SWEEP_RADIX)
        out->nodes += out->tiles >> 5 * out->levels++;
    _Static_assert(ABI_SWEEP_RADIX == 1 << 5, "the shift above");
    const uint64_t words = roundup((uint64_t)extent->lines * out->nodes * node_words(spec), 2);
    if (words <= MOST_DIRTY_WORDS) {
        out->dirty_words = (unsigned)words;
        return CK_OK;
    }
    uint64_t address = 0;
    CK_TRY(stage_scratch(on, words * sizeof(uint64_t), &address, err));
    out->words = address;
    return stage_zero(on, address, words * sizeof(uint64_t), err);
}

void lines_trial_tame(trial *data, const view *x, int fold)
{
    void *values = trial_values(data, x);
    const uint64_t count = fold == CK_FOLD_PRODUCT ? tensor_elements(x->rank, x->shape) : 0;
    for (size_t i = 0; i < count; i++)
        number_store(values, x->type, i, number_load(values, x->type, i) < 0 ? -1 : 1);
}
