/* Softmax and the norms: each row's centre and factor, and then a map. */
#include "daemon/backend/rows.h"

#include "daemon/backend/cpu/dense_rows.h"
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/totals.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/fail.h"
#include "proto/ir/expression.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <stdlib.h>
#include <sys/param.h>

#define ELEMENT_COST 16         /* in multiply-adds */
#define MOST_GATHERED (1 << 21) /* elements, whose copy stays in the cache */
#define FEW_ABREAST 64 /* elements that lie together, below which finding them costs the most */

typedef struct rows_job {
    rows problem;
    loops across, along;
    int abreast; /* a row's columns if it has a few long ones, as with channels last; else 1 */
} rows_job;

/* Of some of a row: the mean and the sum of squares, or the largest and the sum of exponentials.
 * For a logarithm that sum is less 1, the largest's own, which would swamp the others. */
typedef struct summary {
    double count, centre, sum;
} summary;

static void add_exponentials(summary *row, const values *x, ck_type type, int count,
                             bool drops_largest)
{
    const double largest = totals_largest(x, type, count, 1);
    const bool is_new = largest > row->centre;
    if (is_new) {
        row->sum = (row->sum + drops_largest) * exp(row->centre - largest);
        row->centre = largest;
    }
    values powers, shifted;
    values_fill(&powers, type, row->centre == -INFINITY ? 0 : row->centre, count);
    values_apply(&shifted, CK_FN_SUBTRACT, type, x, &powers, count);
    values_apply(&powers, CK_FN_EXP, type, &shifted, &shifted, count);
    if (is_new && drops_largest && isfinite(largest))
        values_set(&powers, type, totals_find(x, type, count, largest), 0);
    row->sum += totals_sum(&powers, type, count);
}

static void add_squares(summary *row, const values *x, ck_type type, int count, bool centres)
{
    const double mean = centres ? totals_sum(x, type, count) / count : 0,
                 apart = mean - row->centre;
    const double weight = count / (row->count + count);
    row->sum += totals_squares(x, type, count, mean) + apart * apart * row->count * weight;
    row->centre += apart * weight;
    row->count += count;
}

/* For these two, `all` has the row's address, and the count of elements to load from `first` on. */
static void load_pieces(const rows_job *job, int tensor, values_run all, int64_t first, values *to)
{
    const int64_t length = job->along.axes[0].length;
    values_run run = all;
    for (int at = 0; at < all.count; at += run.count) {
        uint64_t offsets[ROWS_TENSORS];
        loops_locate(&job->along, first + at, offsets);
        run.address = all.address + offsets[tensor];
        run.count = (int)MIN(all.count - at, length - (first + at) % length);
        values_load(to, at, run);
    }
}

/* Out of order, which a summary does not mind. */
static void load_columns(const rows_job *job, int tensor, values_run all, int64_t first, values *to)
{
    const int64_t down = job->along.axes[1].strides[tensor];
    values_run run = {all.address + (uint64_t)(first / job->abreast * down), down, all.type,
                      all.count / job->abreast};
    for (int at = 0; at < all.count; at += run.count, run.address += (uint64_t)all.stride)
        values_load(to, at, run);
}

/* Some of x or of the residual as `as`, for the row whose tensors begin at `starts`. */
static const values *block_of(const rows_job *job, int tensor, const uint64_t *starts,
                              int64_t first, int count, ck_type as, values *room)
{
    const loops_axis *inner = &job->along.axes[0];
    values_run run = {starts[tensor], inner->strides[tensor], job->problem.tensors[tensor].type,
                      count};
    if (job->along.rank == 1) {
        run.address += (uint64_t)(first * run.stride);
        return values_of(room, as, run);
    }
    values narrow, *loaded = as == CK_F64 && run.type != CK_F64 ? &narrow : room;
    if (job->abreast > 1)
        load_columns(job, tensor, run, first, loaded);
    else
        load_pieces(job, tensor, run, first, loaded);
    values_convert(room, as, loaded, run.type, count);
    return room;
}

static void summarise_rows(void *context, share part)
{
    const rows_job *job = context;
    const rows_kind kind = job->problem.kind;
    const bool is_softmax = kind == ROWS_SOFTMAX || kind == ROWS_LOG_SOFTMAX;
    const ck_type type = job->problem.tensors[ROWS_CENTRE].type;
    const int64_t length = loops_elements(&job->along),
                  most = VALUES_COUNT - VALUES_COUNT % job->abreast;
    for (uint64_t index = part.first; index < part.end; index++) {
        uint64_t at[ROWS_TENSORS];
        loops_locate(&job->across, (int64_t)index, at);
        summary row = {.centre = is_softmax ? -INFINITY : 0, .sum = -(kind == ROWS_LOG_SOFTMAX)};
        for (int64_t first = 0; first < length; first += most) {
            const int count = (int)MIN(length - first, most);
            values rooms[3];
            const values *x = block_of(job, ROWS_X, at, first, count, type, &rooms[0]);
            if (job->problem.tensors[ROWS_RESIDUAL].type) {
                values_apply(&rooms[2], CK_FN_ADD, type, x,
                             block_of(job, ROWS_RESIDUAL, at, first, count, type, &rooms[1]),
                             count);
                x = &rooms[2];
            }
            if (is_softmax)
                add_exponentials(&row, x, type, count, kind == ROWS_LOG_SOFTMAX);
            else
                add_squares(&row, x, type, count, kind == ROWS_LAYER);
        }
        const double factor = kind == ROWS_SOFTMAX ? 1 / row.sum
                              : is_softmax         ? log1p(row.sum)
                                           : 1 / sqrt(row.sum / row.count + job->problem.epsilon);
        number_store(cpu_pointer(at[ROWS_CENTRE]), type, 0, row.centre);
        number_store(cpu_pointer(at[ROWS_FACTOR]), type, 0, factor);
    }
}

static ck_status run_map(void *context, const step *map, ck_error *err)
{
    (void)context;
    return cpu_map_step(map, err);
}

/* Moves a view to dense memory, which the caller frees. The axes with a bit in `inner` go inside.
 */
static void *give_room(view *tensor, unsigned inner)
{
    int64_t elements = 1;
    for (unsigned is_inner = 2; is_inner-- > 0;) {
        for (uint32_t axis = tensor->rank; axis-- > 0;) {
            if ((inner >> axis & 1u) != is_inner)
                continue;
            tensor->strides[axis] = elements;
            elements *= tensor->shape[axis];
        }
    }
    void *room = malloc((size_t)elements * ck_type_size(tensor->type));
    tensor->address = (uintptr_t)room;
    return room;
}

/* Gives each column a copy of its row's statistics, so that the map can go on from row to row. */
static ck_status finish_by_columns(const rows_job *job, ck_error *err)
{
    rows columns = job->problem;
    const view *x = &columns.tensors[ROWS_X];
    for (uint32_t axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] == job->abreast && x->strides[axis] == 1)
            columns.covered &= ~(1u << axis);
    void *statistics = malloc(rows_statistics_bytes(&columns));
    if (!statistics)
        return fail_no_host_memory(err);
    rows_place_statistics(&columns, (uintptr_t)statistics);
    for (int i = ROWS_CENTRE; i <= ROWS_FACTOR; i++)
        cpu_copy(&job->problem.tensors[i], &columns.tensors[i]);
    const ck_status status = rows_finish(&columns, run_map, NULL, err);
    free(statistics);
    return status;
}

/* A batch norm, with a root taken once for each variance. */
static ck_status finish_given(rows *problem, ck_error *err)
{
    const view variances = problem->tensors[ROWS_FACTOR];
    const ck_type types[IR_MAX_OPERANDS] = {variances.type};
    view *factors = &problem->tensors[ROWS_FACTOR];
    factors->type = variances.type == CK_F64 ? CK_F64 : CK_F32;
    void *room = give_room(factors, 0);
    if (!room)
        return fail_no_host_memory(err);
    ir_op op = {.kind = CK_OP_MAP, .type = factors->type};
    ck_map_attributes *map = &op.with.map;
    const int epsilon = ck_map_real(map, problem->epsilon);
    const int sum = ck_map_append(map, CK_FN_ADD, epsilon, ck_map_operand(map, 0), 0);
    ck_map_append(map, CK_FN_RSQRT, sum, 0, 0);
    ir_typing typing;
    ck_status status = ir_expression_settle(map, types, &typing, err);
    if (status == CK_OK)
        status = cpu_map_step(&(step){&op, {{&variances, 1}}, .result = {factors, 1}}, err);
    problem->kind = ROWS_LAYER;
    if (status == CK_OK)
        status = rows_finish(problem, run_map, NULL, err);
    free(room);
    return status;
}

/* Short rows that run across memory are worth gathering into a copy of x, and normalising there. */
static bool run_gathered(const rows_job *job)
{
    const view *x = &job->problem.tensors[ROWS_X];
    if (x->type != CK_F32 || job->along.rank > 1 || job->along.axes[0].length > VALUES_COUNT ||
        tensor_elements(x->rank, x->shape) > MOST_GATHERED ||
        loops_is_dense(&job->along, ROWS_X, ck_type_size(x->type)))
        return false;
    rows near = job->problem;
    view *copy = &near.tensors[ROWS_X];
    void *room = give_room(copy, near.covered);
    near.tensors[ROWS_RESULT] = *copy;
    const int length = dense_rows_length(&near);
    const bool suits = room && job->problem.tensors[ROWS_RESULT].type == x->type && length;
    if (suits) {
        cpu_copy(x, copy);
        dense_rows_run(&near, length);
        cpu_copy(copy, &job->problem.tensors[ROWS_RESULT]);
    }
    free(room);
    return suits;
}

ck_status cpu_rows(const step *work, ck_error *err)
{
    if (view_is_empty(work->result.parts))
        return CK_OK;
    rows_job job;
    rows_of(&job.problem, work, 0);
    if (job.problem.kind == ROWS_GIVEN)
        return finish_given(&job.problem, err);
    const int length = dense_rows_length(&job.problem);
    if (length) {
        dense_rows_run(&job.problem, length);
        return CK_OK;
    }
    rows_loops(&job.problem, true, ROWS_RESIDUAL + 1, &job.along);
    if (run_gathered(&job))
        return CK_OK;

    memset(job.along.addresses, 0, sizeof job.along.addresses);
    const loops_axis *axes = job.along.axes;
    const bool has_columns =
        job.along.rank == 2 && axes[0].length < MIN(FEW_ABREAST, axes[1].length);
    job.abreast = has_columns ? (int)axes[0].length : 1;
    void *statistics = malloc(rows_statistics_bytes(&job.problem));
    if (!statistics)
        return fail_no_host_memory(err);
    rows_place_statistics(&job.problem, (uintptr_t)statistics);
    rows_loops(&job.problem, false, ROWS_TENSORS, &job.across);
    spread_loop(summarise_rows, &job, (uint64_t)loops_elements(&job.across),
                ELEMENT_COST * (uint64_t)loops_elements(&job.along));
    const ck_status status =
        has_columns ? finish_by_columns(&job, err) : rows_finish(&job.problem, run_map, NULL, err);
    free(statistics);
    return status;
}
