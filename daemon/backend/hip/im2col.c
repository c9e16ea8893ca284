#include "daemon/backend/hip/im2col.h"

#include <sys/param.h>

#define MAX_STEP 8
#define MAX_PITCH (INT64_C(1) << 38) /* elements, of which each has up to four bytes */

/* The first window's corner, from the first element. */
static int64_t lower_corner(const abi_windows *all, const abi_window_axis *axis)
{
    return all->transposed ? axis->before - (axis->window - 1) * axis->dilation : -axis->before;
}

/* The last window's, from the last. */
static int64_t upper_corner(const abi_windows *all, const abi_window_axis *axis)
{
    return lower_corner(all, axis) + (axis->places - 1) * axis->stride - (axis->size - 1);
}

bool im2col_reaches(const gemm_call *call)
{
    const abi_windows *all = &call->windows;
    const abi_matrix *at = &call->a.at;
    /* Past a group's channels it would fetch the next group's, and not zeros. */
    const bool parts_groups =
        call->layers == 1 ||
        (all->channels * (int64_t)ck_type_size(call->a.type) % ABI_BOX_BYTES == 0 &&
         at->layer_stride < ABI_WINDOWS_MAX_SIDE / call->layers);
    bool fits = parts_groups && at->row_stride < MAX_PITCH;
    const int reach = all->is_flat ? 128 : 16;
    for (const abi_window_axis *axis = all->axes; axis < all->axes + ABI_SPACE; axis++) {
        const int64_t lower = lower_corner(all, axis), upper = upper_corner(all, axis);
        fits &= axis->stride <= (all->transposed ? 1 : MAX_STEP) && axis->pitch < MAX_PITCH &&
                lower >= -reach && lower <= 0 && upper >= -reach && upper < reach &&
                (axis->window - 1) * axis->dilation < 2 * (int64_t)reach;
    }
    return fits;
}

ck_status im2col_encode(const gpu *on, const abi_gemm *args, ck_type type, int pixels,
                        abi_tensor_map *out, ck_error *err)
{
    const abi_windows *all = &args->windows;
    const uint32_t size = (uint32_t)ck_type_size(type), space = ABI_SPACE - (uint32_t)all->is_flat;
    driver_window_map map = {
        .address = args->a.address,
        .element_bytes = size,
        .rank = space + 2,
        .shape = {(uint64_t)((args->schedule.layers - 1) * args->a.layer_stride + all->channels)},
        .pixels = (uint32_t)pixels,
    };
    int64_t images = args->m;
    for (uint32_t i = 0; i < space; i++) {
        const abi_window_axis *axis = &all->axes[ABI_SPACE - 1 - i];
        map.shape[i + 1] = (uint64_t)axis->size;
        map.stride_bytes[i] = (uint64_t)axis->pitch * size;
        map.lower[i] = (int)lower_corner(all, axis);
        map.upper[i] = (int)upper_corner(all, axis);
        map.steps[i] = (uint32_t)axis->stride;
        images /= axis->places;
    }
    map.shape[space + 1] = (uint64_t)images;
    map.stride_bytes[space] = (uint64_t)args->a.row_stride * size;
    return on->vendor.driver->encode_window_map(&map, out, err);
}
