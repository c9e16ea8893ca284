/* The rules are those that cuda.h states for cuTensorMapEncodeTiled() and
 * cuTensorMapEncodeIm2col(). */
#include "tests/simt/runtime/runtime.h"

static hipError_t check_tensor(uint64_t address, uint32_t element, uint32_t rank,
                               const uint64_t *shape, const uint64_t *stride_bytes, const void *out)
{
    RUNTIME_REQUIRE(settings.pose->hopper, "%s has no tensor maps", settings.pose->target);
    RUNTIME_REQUIRE((uintptr_t)out % 64 == 0, "the map itself is not aligned to 64 bytes");
    RUNTIME_REQUIRE(element == 1 || element == 2 || element == 4 || element == 8,
                    "no type has %u bytes", element);
    RUNTIME_REQUIRE(address && address % 16 == 0, "the address is null or not aligned to 16 bytes");
    for (uint32_t axis = 0; axis < rank; axis++) {
        const uint64_t stride = axis ? stride_bytes[axis - 1] : 0;
        RUNTIME_REQUIRE(shape[axis] >= 1 && shape[axis] <= UINT64_C(1) << 32,
                        "the size of axis %u is not from 1 to 2^32", axis);
        RUNTIME_REQUIRE(stride % 16 == 0 && stride < UINT64_C(1) << 40,
                        "the stride of axis %u is not a multiple of 16 below 2^40", axis);
    }
    return hipSuccess;
}

hipError_t platform_encode_window_map(const driver_window_map *map, void *out)
{
    RUNTIME_REQUIRE(map->rank == 4 || map->rank == 5, "only ranks 4 and 5 are emulated");
    const hipError_t checked = check_tensor(map->address, map->element_bytes, map->rank, map->shape,
                                            map->stride_bytes, out);
    if (checked != hipSuccess)
        return checked;
    RUNTIME_REQUIRE(map->pixels >= 1 && map->pixels <= 1024, "a box has 1 to 1024 pixels");

    machine_window_map encoded = {MACHINE_WINDOW_MAP_MAGIC, (char *)(uintptr_t)map->address,
                                  .steps = {1, 1, 1}, map->pixels, map->rank == 4};
    for (uint32_t axis = 0; axis < map->rank; axis++) {
        const uint32_t own = axis + 1 < map->rank ? axis : 4;
        encoded.last[own] = (uint32_t)(map->shape[axis] - 1);
        encoded.stride_bytes[own] = axis ? map->stride_bytes[axis - 1] : map->element_bytes;
    }
    const int reach = encoded.is_flat ? 128 : 16;
    for (uint32_t i = 0; i + 2 < map->rank; i++) {
        const int lower = encoded.lower[i] = map->lower[i],
                  upper = encoded.upper[i] = map->upper[i];
        RUNTIME_REQUIRE(lower >= -reach && lower < reach && upper >= -reach && upper < reach,
                        "the corners %d and %d are not from %d to %d", lower, upper, -reach,
                        reach - 1);
        RUNTIME_REQUIRE(lower <= (int64_t)encoded.last[i + 1] + upper,
                        "the corners enclose nothing");
        RUNTIME_REQUIRE(map->steps[i] >= 1 && map->steps[i] <= 8, "a step is not from 1 to 8");
        encoded.steps[i] = map->steps[i];
    }
    _Static_assert(sizeof encoded <= DRIVER_TENSOR_MAP_BYTES, "it must fit the kernels' type");
    memcpy(memset(out, 0, DRIVER_TENSOR_MAP_BYTES), &encoded, sizeof encoded);
    return hipSuccess;
}

hipError_t platform_encode_tensor_map(const driver_tensor_map *map, void *out)
{
    const uint32_t element = map->element_bytes;
    const hipError_t checked =
        check_tensor(map->address, element, 3, map->shape, map->stride_bytes, out);
    if (checked != hipSuccess)
        return checked;

    machine_tensor_map encoded = {.magic = MACHINE_TENSOR_MAP_MAGIC,
                                  .base = (char *)(uintptr_t)map->address};
    for (int axis = 0; axis < 3; axis++) {
        const uint64_t stride = axis ? map->stride_bytes[axis - 1] : element;
        RUNTIME_REQUIRE(map->box[axis] >= 1 && map->box[axis] <= 256,
                        "the box's size on axis %d is not from 1 to 256", axis);
        encoded.shape[axis] = map->shape[axis];
        encoded.stride_bytes[axis] = stride;
        encoded.box[axis] = map->box[axis];
    }
    const uint32_t row_bytes = map->box[0] * element;
    RUNTIME_REQUIRE(row_bytes % 16 == 0 && row_bytes <= 128,
                    "a swizzled box's rows are a multiple of 16 bytes up to 128, not %u",
                    row_bytes);
    RUNTIME_REQUIRE(row_bytes == 128, "boxes narrower than the swizzle are not emulated");

    _Static_assert(sizeof encoded <= DRIVER_TENSOR_MAP_BYTES, "it must fit the kernels' type");
    memcpy(memset(out, 0, DRIVER_TENSOR_MAP_BYTES), &encoded, sizeof encoded);
    return hipSuccess;
}
