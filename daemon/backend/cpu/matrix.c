#include "daemon/backend/cpu/matrix.h"

#include "daemon/backend/cpu/ops.h"
#include "proto/number.h"

#include <sys/param.h>

/* BLAS multiplies a stride by an index of up to a tile's side, in an int. */
#define BLAS_MAX_STRIDE (INT32_MAX / TILE_M)

int64_t matrix_length(const operand *matrix, int axis)
{
    int64_t length = matrix->parts->shape[axis];
    for (uint32_t i = 1; axis == 0 && i < matrix->count; i++)
        length += matrix->parts[i].shape[0];
    return length;
}

/* Finds the part that holds *row, and makes *row relative to it. */
static const view *part_of(const operand *matrix, int64_t *row)
{
    const view *part = matrix->parts;
    for (; *row >= part->shape[0]; part++)
        *row -= part->shape[0];
    return part;
}

line matrix_line(const operand *matrix, int64_t row, int64_t column, int axis)
{
    const view *part = part_of(matrix, &row);
    return line_of(part, row * part->strides[0] + column * part->strides[1], (uint32_t)axis);
}

scale matrix_scale(const operand *values, const operand *matrix, const int64_t stated[2])
{
    scale made = {values->count ? values : NULL};
    for (int axis = 0; made.values && axis < 2; axis++) {
        const int64_t scales = matrix_length(values, axis);
        made.block[axis] = scales == 1
                               ? INT64_MAX
                               : ir_block_length(stated[axis], matrix_length(matrix, axis), scales);
    }
    return made;
}

double matrix_scale_at(const scale *by, int64_t row, int64_t column)
{
    if (!by->values)
        return 1;
    const line found = matrix_line(by->values, row / by->block[0], column / by->block[1], 1);
    return number_load(found.array, found.type, (size_t)found.first);
}

static void scale_line(float *values, const scale *by, const int64_t start[2], int axis,
                       int64_t count)
{
    for (int64_t done = 0; done < count;) {
        int64_t at[] = {start[0], start[1]};
        at[axis] += done;
        const float factor = (float)matrix_scale_at(by, at[0], at[1]);
        const int64_t end = done + MIN(count - done, by->block[axis] - at[axis] % by->block[axis]);
        for (; done < end; done++)
            values[done] *= factor;
    }
}

static bool blas_can_read(const view *part, int axis, int64_t length)
{
    const int64_t stride = part->strides[1 - axis];
    return (part->type == CK_F32 || part->type == CK_F64) && part->strides[axis] == 1 &&
           stride >= length && stride <= BLAS_MAX_STRIDE;
}

panel matrix_panel(const operand *matrix, const scale *by, range rows, range columns, void *room)
{
    int64_t row = rows.first;
    const view *part = part_of(matrix, &row);
    const bool one_part = row + rows.count <= part->shape[0];
    const int axis = one_part && rows.count > 1 && part->strides[0] < part->strides[1] ? 0 : 1;
    const enum CBLAS_TRANSPOSE order = axis == 0 ? CblasTrans : CblasNoTrans;
    const int64_t counts[] = {rows.count, columns.count}, length = counts[axis];

    if (one_part && !by->values && blas_can_read(part, axis, length)) {
        const int64_t first = matrix_line(matrix, rows.first, columns.first, axis).first;
        return (panel){cpu_pointer(part->address) + first * (int64_t)ck_type_size(part->type),
                       order, (int)part->strides[1 - axis]};
    }
    for (int64_t i = 0; i < counts[1 - axis]; i++) {
        int64_t start[] = {rows.first, columns.first};
        start[1 - axis] += i;
        const line from = matrix_line(matrix, start[0], start[1], axis);
        if (part->type == CK_F64)
            convert_to_doubles((double *)room + i * length, from, length);
        else
            convert_to_floats((float *)room + i * length, from, length);
        if (by->values)
            scale_line((float *)room + i * length, by, start, axis, length);
    }
    return (panel){room, order, (int)length};
}
