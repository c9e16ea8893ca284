#include "daemon/backend/hip/gemm_step.h"

#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/gemm.h"
#include "proto/error.h"

#include <sys/param.h>
#include <xxhash.h>

/* Up to these sizes a kernel reads host memory in place: a few trips over the bus cost less than
 * a launch that copies. */
#define IN_PLACE_SIDE 128
#define IN_PLACE_DEPTH 256
/* From this many multiply-adds on, repacking a misaligned operand pays for its launch. */
#define REPACK_WORK 4e6
#define MAX_K (1ll << 35) /* schedules count steps in 32 bits */
#define PITCH_BYTES 128   /* a line of the cache */

typedef struct stager {
    hip_device *hip;
    batch *work;
    bool in_place, repack;
} stager;

static int64_t total_rows(const operand *whole)
{
    int64_t rows = 0;
    for (uint32_t i = 0; i < whole->count; i++)
        rows += whole->parts[i].shape[0];
    return rows;
}

/* Scratch memory for all parts of a vector or matrix, with aligned lines in the same direction. */
static ck_status borrow_like(batch *work, const operand *whole, view *out, ck_error *err)
{
    const view *first = whole->parts;
    const int64_t size = (int64_t)ck_type_size(first->type), rows = total_rows(whole);
    const int64_t cols = first->rank == 2 ? first->shape[1] : 1;
    const bool by_columns =
        whole->count == 1 && rows > 1 && (cols == 1 || first->strides[0] < first->strides[1]);
    const int64_t length = by_columns ? rows : cols, lines = by_columns ? cols : rows;
    const int64_t line_bytes = length * size < PITCH_BYTES ? ABI_CHUNK_BYTES : PITCH_BYTES;
    const int64_t pitch = roundup(length, line_bytes / size);
    *out = (view){.residence = RESIDES_DEVICE,
                  .type = first->type,
                  .rank = first->rank,
                  .shape = {rows, cols},
                  .strides = {by_columns ? 1 : pitch, by_columns ? pitch : 1}};
    return work->borrow(work, (uint64_t)MAX(pitch * lines * size, 1), &out->address, err);
}

/* Copies the parts into their rows of `packed`, or back out of them. */
static ck_status move_parts(hip_device *hip, const operand *whole, const view *packed, bool out,
                            ck_error *err)
{
    view slices[BATCH_MAX_RUNS];
    uint64_t address = packed->address;
    for (uint32_t i = 0; i < whole->count; i++) {
        slices[i] = *packed;
        slices[i].address = address;
        slices[i].shape[0] = whole->parts[i].shape[0];
        address += (uint64_t)(slices[i].shape[0] * packed->strides[0]) * ck_type_size(packed->type);
    }
    return copy_launch(&hip->queue, hip->copy, out ? slices : whole->parts,
                       out ? whole->parts : slices, whole->count, err);
}

/* Points *ready at the operand, or at a copy described in *packed. `k_axis` is -1 for c and bias.
 */
static ck_status stage(const stager *in, const operand *whole, int k_axis, view *packed,
                       const view **ready, ck_error *err)
{
    *ready = whole->count ? whole->parts : NULL;
    if (!*ready)
        return CK_OK;
    const bool must = whole->count > 1;
    const bool pays = ((*ready)->residence == RESIDES_HOST && !in->in_place) ||
                      (k_axis >= 0 && in->repack && gemm_layout(*ready, k_axis) == ABI_STRIDED);
    if (!must && !pays)
        return CK_OK;
    const ck_status status = borrow_like(in->work, whole, packed, err);
    if (status != CK_OK) /* With memory short, slow is better than not at all. */
        return must ? status : CK_OK;
    *ready = packed;
    return move_parts(in->hip, whole, packed, false, err);
}

/* Whether a kernel's table of row addresses can describe the result. */
static bool fits_row_table(const operand *result)
{
    for (uint32_t i = 0; i < result->count; i++)
        if (result->parts[i].strides[1] != 1)
            return false;
    return total_rows(result) <= ABI_MAX_PARTS;
}

/* A later problem may take an earlier one's place, since choosing again is cheap. */
static const gemm_choice *remembered_choice(hip_device *hip, const gemm_problem *problem)
{
    _Static_assert(sizeof *problem == offsetof(gemm_problem, on_host) + sizeof(int), "no padding");
    struct remembered_choice *slot =
        &hip->choices[XXH3_64bits(problem, sizeof *problem) % DEVICE_REMEMBERED_CHOICES];
    if (memcmp(&slot->problem, problem, sizeof *problem) != 0) {
        slot->problem = *problem;
        slot->choice = choice_best(hip->target, hip->gpu.properties.processors, problem);
    }
    return &slot->choice;
}

static ck_status multiply(hip_device *hip, batch *work, const gemm_call *call, ck_error *err)
{
    CK_TRY(queue_flush(&hip->queue, err));
    const gemm_problem problem = gemm_describe(&hip->queue, call);
    const gemm_choice *best = remembered_choice(hip, &problem);
    abi_schedule schedule = best->schedule;
    const kernel *code = library_request(hip->library, &best->spec, hip->launched + 1);
    if (!code) {
        code = hip->general[problem.type];
        schedule = choice_general(hip->target, hip->gpu.properties.processors, &problem).schedule;
    }
    uint64_t partials = 0;
    if (schedule.split_tiles &&
        work->borrow(work, gemm_partials_bytes(&code->spec, &schedule), &partials, NULL) != CK_OK)
        schedule = choice_whole_tiles(&code->spec, &problem, schedule.workers);
    work->kernel = code->name;
    return gemm_launch(&hip->queue, code, &schedule, partials, err);
}

ck_status gemm_step(hip_device *hip, batch *work, const step *gemm, ck_error *err)
{
    const operand *operands = gemm->operands, *result = &gemm->result;
    const int64_t m = total_rows(result), n = result->parts->shape[1];
    const int64_t k = operands[IR_GEMM_B].parts->shape[0];
    if (m == 0 || n == 0)
        return CK_OK;
    if (k > MAX_K)
        return ck_fail(err, CK_ERR_LIMIT, "gemm: k is %lld, and the limit is %lld", (long long)k,
                       MAX_K);

    const stager in = {hip, work, MAX(m, n) <= IN_PLACE_SIDE && k <= IN_PLACE_DEPTH,
                       (double)m * (double)n * (double)k >= REPACK_WORK};
    view a, b, c, bias, d;
    gemm_call call = {.attributes = &gemm->op->gemm, .d = *result};
    CK_TRY(stage(&in, &operands[IR_GEMM_A], 1, &a, &call.a, err));
    CK_TRY(stage(&in, &operands[IR_GEMM_B], 0, &b, &call.b, err));
    CK_TRY(stage(&in, &operands[IR_GEMM_C], -1, &c, &call.c, err));
    CK_TRY(stage(&in, &operands[IR_GEMM_BIAS], -1, &bias, &call.bias, err));
    if (result->count == 1 || fits_row_table(result))
        return multiply(hip, work, &call, err);

    CK_TRY(borrow_like(work, result, &d, err));
    call.d = (operand){&d, 1};
    CK_TRY(multiply(hip, work, &call, err));
    return move_parts(hip, result, &d, true, err);
}
