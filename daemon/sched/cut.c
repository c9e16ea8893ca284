#include "daemon/sched/cut.h"

#include "daemon/sched/estimate.h"
#include "proto/ir/rules.h"

#include <sys/param.h>

#define RESULT IR_MAX_OPERANDS
#define WIDEST_SEARCH 64      /* in tiles */
#define ALIGNED_LENGTH 256    /* a long axis is cut at multiples, which keeps addresses aligned */
#define WORTHWHILE_SHARE 0.75 /* a piece that takes more of the whole's time is no use */

static void advance(view *part, int64_t elements)
{
    const size_t bits = ck_type_bits(part->type);
    part->address += bits < 8 ? (uint64_t)elements / 2 : (uint64_t)elements * (bits / 8);
}

static void narrow(view *part, int axis, int64_t start, int64_t length)
{
    advance(part, start * part->strides[axis]);
    part->shape[axis] = length;
}

/* The rows of a, or the columns of b, that share a scale; 0 if all do. */
static int64_t scale_block(const step *gemm, bool of_b)
{
    const operand *scale = &gemm->operands[of_b ? IR_GEMM_B_SCALE : IR_GEMM_A_SCALE];
    if (!scale->count || scale->parts->shape[of_b] == 1)
        return 0;
    return ir_block_length(of_b ? gemm->op->gemm.b_block[1] : gemm->op->gemm.a_block[0],
                           gemm->result.parts->shape[of_b], scale->parts->shape[of_b]);
}

static bool scales_allow(const step *gemm, bool of_b)
{
    const int64_t block = scale_block(gemm, of_b);
    return block == 0 || (of_b ? CUT_TILE_COLUMNS : CUT_TILE_ROWS) % block == 0;
}

/* The block of at most `capacity` tiles that needs the fewest pieces, and then reads the least. */
static void choose_block(int64_t down, int64_t across, int64_t capacity, int64_t block[2])
{
    int64_t fewest = INT64_MAX, least = INT64_MAX;
    const int64_t widest = MIN(across, capacity);
    for (int64_t columns = widest; columns > 0; columns = MIN(columns - 1, WIDEST_SEARCH)) {
        const int64_t rows = MIN(down, capacity / columns);
        const int64_t pieces = howmany(down, rows) * howmany(across, columns);
        const int64_t read = rows * CUT_TILE_ROWS + columns * CUT_TILE_COLUMNS;
        if (pieces < fewest || (pieces == fewest && read < least)) {
            fewest = pieces;
            least = read;
            block[0] = rows;
            block[1] = columns;
        }
    }
}

static void plan_gemm(cut *self, double whole_ns, const cut_goal *goal)
{
    const step *gemm = &self->whole;
    int64_t rows = 0;
    for (uint32_t i = 0; i < gemm->result.count; i++)
        rows += gemm->result.parts[i].shape[0];
    const int64_t layers = 1 + gemm->repeats, columns = gemm->result.parts->shape[1];
    if (rows == 0 || columns == 0)
        return;
    const int64_t down = howmany(rows, CUT_TILE_ROWS), across = howmany(columns, CUT_TILE_COLUMNS);
    const double wave_ns = whole_ns * goal->processors / (double)(layers * down * across);
    const int64_t capacity = goal->processors * (int64_t)MAX(goal->piece_ns / wave_ns, 1);

    const bool cuts_rows = gemm->result.count == 1 && scales_allow(gemm, false);
    const bool cuts_columns = scales_allow(gemm, true);
    int64_t block[2] = {down, across};
    if (cuts_rows && cuts_columns)
        choose_block(down, across, capacity, block);
    else if (cuts_rows || cuts_columns)
        block[cuts_columns] = MAX(capacity / block[cuts_rows], 1);

    const int64_t length[] = {layers, rows, columns};
    const int64_t piece[] = {MAX(capacity / (down * across), 1), block[0] * CUT_TILE_ROWS,
                             block[1] * CUT_TILE_COLUMNS};
    memcpy(self->length, length, sizeof length);
    memcpy(self->piece, piece, sizeof piece);
}

static bool splits_along(const step *work, const step_shapes *shapes, uint32_t axis, int *along)
{
    for (unsigned i = 0; i < STEP_TENSORS; i++)
        along[i] = i < RESULT ? IR_NO_AXIS : (int)axis;
    const ir_rules *rules = ir_rules_of(work->op->kind);
    return rules->splits &&
           rules->splits(work->op, shapes->operands, &shapes->tensors[RESULT], axis, along);
}

/* Along the first axis that gives enough pieces, or else the longest. */
static void plan_other(cut *self, double whole_ns, const cut_goal *goal)
{
    const view *result = self->whole.result.parts;
    const int64_t wanted = (int64_t)MIN(whole_ns / goal->piece_ns + 1, 0x1p40);
    int64_t *length = &self->length[CUT_COLUMNS], *piece = &self->piece[CUT_COLUMNS];
    step_shapes shapes;
    estimate_shapes(&self->whole, &shapes);
    for (uint32_t axis = 0; axis < result->rank && *length < wanted; axis++) {
        int along[STEP_TENSORS];
        if (result->shape[axis] > *length && splits_along(&self->whole, &shapes, axis, along)) {
            *length = result->shape[axis];
            memcpy(self->along, along, sizeof along);
        }
    }
    *piece = howmany(*length, wanted);
    if (*piece > ALIGNED_LENGTH)
        *piece -= *piece % ALIGNED_LENGTH;
}

void cut_plan(cut *self, const step *whole, const cut_goal *goal)
{
    self->whole = *whole;
    for (unsigned axis = 0; axis < CUT_AXES; axis++)
        self->length[axis] = self->piece[axis] = 1;
    self->count = 1;
    if (goal->keeps_bits)
        return;
    const double whole_ns = estimate_ns(whole, goal->processors);
    (whole->op->kind == IR_GEMM ? plan_gemm : plan_other)(self, whole_ns, goal);
    for (unsigned axis = 0; axis < CUT_AXES; axis++)
        self->count *= howmany(self->length[axis], self->piece[axis]);
    const step first = cut_piece(self, 0);
    if (estimate_ns(&first, goal->processors) > WORTHWHILE_SHARE * whole_ns)
        self->count = 1;
}

static void narrow_gemm(const cut *self, unsigned tensor, view *part, const int64_t *start,
                        const int64_t *length)
{
    advance(part, start[CUT_LAYERS] * part->batch_stride);
    for (int of_b = 0; of_b < 2; of_b++) {
        const unsigned axis = of_b ? CUT_COLUMNS : CUT_ROWS;
        if (length[axis] == self->length[axis])
            continue;
        if (tensor == (of_b ? IR_GEMM_B_SCALE : IR_GEMM_A_SCALE)) {
            const int64_t block = scale_block(&self->whole, of_b);
            if (block)
                narrow(part, of_b, start[axis] / block, howmany(length[axis], block));
        } else if (tensor == (of_b ? IR_GEMM_B : IR_GEMM_A) || ir_gemm_is_elementwise(tensor)) {
            narrow(part, of_b, start[axis], length[axis]);
        } else if (tensor == IR_GEMM_BIAS && of_b) {
            narrow(part, 0, start[axis], length[axis]);
        }
    }
}

step cut_piece(cut *self, int64_t index)
{
    step piece = self->whole;
    if (self->count == 1)
        return piece;
    int64_t start[CUT_AXES], length[CUT_AXES];
    for (unsigned axis = CUT_AXES; axis-- > 0;) {
        const int64_t pieces = howmany(self->length[axis], self->piece[axis]);
        start[axis] = index % pieces * self->piece[axis];
        length[axis] = MIN(self->piece[axis], self->length[axis] - start[axis]);
        index /= pieces;
    }
    piece.repeats = length[CUT_LAYERS] - 1;
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        operand *tensor = step_tensor(&piece, i);
        for (uint32_t j = 0; j < tensor->count; j++) {
            view *part = &self->views[i][j];
            *part = tensor->parts[j];
            if (piece.op->kind == IR_GEMM)
                narrow_gemm(self, i, part, start, length);
            else if (self->along[i] != IR_NO_AXIS)
                narrow(part, self->along[i], start[CUT_COLUMNS], length[CUT_COLUMNS]);
        }
        tensor->parts = self->views[i];
    }
    return piece;
}
