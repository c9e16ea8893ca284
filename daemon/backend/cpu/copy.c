/* Strided copies, a line at a time along the destination's densest axis. */
#include "daemon/backend/cpu/ops.h"

typedef struct axis {
    int64_t size, from_step, to_step; /* steps are in bytes */
} axis;

static inline void copy_elements(char *to, const char *from, const axis *line, size_t bytes)
{
    for (int64_t i = 0; i < line->size; i++)
        memcpy(to + i * line->to_step, from + i * line->from_step, bytes);
}

static void copy_line(char *to, const char *from, const axis *line, int64_t bytes)
{
    if (line->from_step == bytes && line->to_step == bytes)
        memcpy(to, from, (size_t)(line->size * bytes));
    else if (bytes == 8) /* a constant size turns each memcpy into a move */
        copy_elements(to, from, line, 8);
    else if (bytes == 4)
        copy_elements(to, from, line, 4);
    else if (bytes == 2)
        copy_elements(to, from, line, 2);
    else
        copy_elements(to, from, line, 1);
}

void cpu_copy(const view *from, const view *to)
{
    const int64_t bytes = (int64_t)ck_type_size(to->type);
    axis axes[CK_MAX_RANK] = {{1, bytes, bytes}};
    uint32_t rank = 0;
    for (uint32_t i = 0; i < to->rank; i++) {
        if (to->shape[i] == 0)
            return;
    }
    for (uint32_t i = 0; i < to->rank; i++) {
        if (to->shape[i] == 1)
            continue;
        const axis next = {to->shape[i], from->strides[i] * bytes, to->strides[i] * bytes};
        uint32_t at = rank++;
        for (; at > 0 && axes[at - 1].to_step > next.to_step; at--)
            axes[at] = axes[at - 1];
        axes[at] = next;
    }

    int64_t index[CK_MAX_RANK] = {0};
    for (;;) {
        int64_t from_offset = 0, to_offset = 0;
        for (uint32_t i = 1; i < rank; i++) {
            from_offset += index[i] * axes[i].from_step;
            to_offset += index[i] * axes[i].to_step;
        }
        copy_line(cpu_pointer(to->address) + to_offset, cpu_pointer(from->address) + from_offset,
                  &axes[0], bytes);
        uint32_t carry = 1;
        for (; carry < rank && ++index[carry] == axes[carry].size; carry++)
            index[carry] = 0;
        if (carry >= rank)
            return;
    }
}
