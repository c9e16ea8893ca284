#include "proto/strided.h"

#include <stdlib.h>
#include <sys/param.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#define TILE 32 /* so that a transpose uses all of each cache line */

typedef struct axis {
    int64_t size, to, from;
} axis;

static int by_destination(const void *one, const void *other)
{
    const int64_t left = labs(((const axis *)one)->to), right = labs(((const axis *)other)->to);
    return (left > right) - (left < right);
}

static inline void copy_elements(char *to, const char *from, axis along, size_t bytes)
{
    for (int64_t i = 0; i < along.size; i++)
        memcpy(to + i * along.to, from + i * along.from, bytes);
}

/* With the size spelt out, each element is one move. */
static void copy_line(char *to, const char *from, axis along, size_t bytes)
{
    if (along.to == (int64_t)bytes && along.from == (int64_t)bytes)
        memcpy(to, from, (size_t)along.size * bytes);
    else if (bytes == 1)
        copy_elements(to, from, along, 1);
    else if (bytes == 2)
        copy_elements(to, from, along, 2);
    else if (bytes == 4)
        copy_elements(to, from, along, 4);
    else
        copy_elements(to, from, along, 8);
}

/* Four lines of 4-byte elements, where the source is dense across them and the destination along
 * them. Returns how many of each it has done. */
static int64_t transpose_four(char *to, const char *from, axis along, int64_t to_pitch)
{
    int64_t done = 0;
#ifdef __SSE2__
    for (; done + 4 <= along.size; done += 4, from += 4 * along.from, to += sizeof(__m128)) {
        __m128 a = _mm_loadu_ps((const float *)from),
               b = _mm_loadu_ps((const float *)(from + along.from)),
               c = _mm_loadu_ps((const float *)(from + 2 * along.from)),
               d = _mm_loadu_ps((const float *)(from + 3 * along.from));
        _MM_TRANSPOSE4_PS(a, b, c, d);
        _mm_storeu_ps((float *)to, a);
        _mm_storeu_ps((float *)(to + to_pitch), b);
        _mm_storeu_ps((float *)(to + 2 * to_pitch), c);
        _mm_storeu_ps((float *)(to + 3 * to_pitch), d);
    }
#else
    (void)to, (void)from, (void)along, (void)to_pitch;
#endif
    return done;
}

static void copy_tile(char *to, const char *from, axis inner, axis outer, size_t bytes)
{
    const bool transposes = bytes == 4 && inner.to == 4 && outer.from == 4;
    for (int64_t row = 0, done = 0; row < outer.size; row++, to += outer.to, from += outer.from) {
        if (transposes && row % 4 == 0)
            done = row + 4 <= outer.size ? transpose_four(to, from, inner, outer.to) : 0;
        if (done < inner.size)
            copy_line(to + done * inner.to, from + done * inner.from,
                      (axis){inner.size - done, inner.to, inner.from}, bytes);
    }
}

static void copy_plane(char *to, const char *from, axis inner, axis outer, size_t bytes)
{
    const int64_t width = labs(outer.from) < labs(inner.from) && outer.from ? TILE : inner.size;
    for (int64_t top = 0; top < outer.size; top += TILE)
        for (int64_t left = 0; left < inner.size; left += width)
            copy_tile(to + top * outer.to + left * inner.to,
                      from + top * outer.from + left * inner.from,
                      (axis){MIN(width, inner.size - left), inner.to, inner.from},
                      (axis){MIN(TILE, outer.size - top), outer.to, outer.from}, bytes);
}

/* Innermost first: where the destination is closest, then where the source is. */
static uint32_t arrange(axis *axes, uint32_t count)
{
    qsort(axes, count, sizeof *axes, by_destination);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        axis *inner = &axes[kept ? kept - 1 : 0];
        if (kept && axes[i].to == inner->to * inner->size &&
            axes[i].from == inner->from * inner->size)
            inner->size *= axes[i].size;
        else
            axes[kept++] = axes[i];
    }
    for (uint32_t i = 2; i < kept; i++) {
        const axis each = axes[i];
        if (labs(each.from) < labs(axes[1].from)) {
            axes[i] = axes[1];
            axes[1] = each;
        }
    }
    while (kept < 2)
        axes[kept++] = (axis){1, 0, 0};
    return kept;
}

void strided_copy(const strided_array *to, const strided_array *from, uint32_t rank,
                  const int64_t *shape, size_t element_bytes)
{
    axis axes[CK_MAX_RANK];
    uint32_t count = 0;
    for (uint32_t i = 0; i < rank; i++) {
        if (shape[i] == 0)
            return;
        if (shape[i] > 1)
            axes[count++] = (axis){shape[i], to->strides[i], from->strides[i]};
    }
    count = arrange(axes, count);

    int64_t planes = 1;
    for (uint32_t i = 2; i < count; i++)
        planes *= axes[i].size;
    for (int64_t plane = 0; plane < planes; plane++) {
        int64_t rest = plane, to_offset = 0, from_offset = 0;
        for (uint32_t i = 2; i < count; rest /= axes[i++].size) {
            to_offset += rest % axes[i].size * axes[i].to;
            from_offset += rest % axes[i].size * axes[i].from;
        }
        copy_plane(to->data + to_offset, from->data + from_offset, axes[0], axes[1], element_bytes);
    }
}
