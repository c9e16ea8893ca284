/* The rules are those that cuda.h states for cuTensorMapEncodeTiled(). */
#include "tests/simt/runtime/runtime.h"

hipError_t platform_encode_tensor_map(const driver_tensor_map *map, void *out)
{
    const uint32_t element = map->element_bytes;
    RUNTIME_REQUIRE(settings.pose->hopper, "%s has no tensor maps", settings.pose->target);
    RUNTIME_REQUIRE((uintptr_t)out % 64 == 0, "the map itself is not aligned to 64 bytes");
    RUNTIME_REQUIRE(element == 1 || element == 2 || element == 4 || element == 8,
                    "no type has %u bytes", element);
    RUNTIME_REQUIRE(map->address && map->address % 16 == 0,
                    "the address is null or not aligned to 16 bytes");

    machine_tensor_map encoded = {.magic = MACHINE_TENSOR_MAP_MAGIC,
                                  .base = (char *)(uintptr_t)map->address};
    for (int axis = 0; axis < 3; axis++) {
        const uint64_t stride = axis ? map->stride_bytes[axis - 1] : element;
        RUNTIME_REQUIRE(map->shape[axis] >= 1 && map->shape[axis] <= UINT64_C(1) << 32,
                        "the size of axis %d is not from 1 to 2^32", axis);
        RUNTIME_REQUIRE(axis == 0 || (stride % 16 == 0 && stride < UINT64_C(1) << 40),
                        "the stride of axis %d is not a multiple of 16 below 2^40", axis);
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
