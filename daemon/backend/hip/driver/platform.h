/* What a platform adds to <hip/hip_runtime_api.h>: the things that HIP has no call for. */
#pragma once

#include "daemon/backend/hip/driver/driver.h"

#include <hip/hip_runtime_api.h>

/* Names the runtime and its release. */
hipError_t platform_version(char *out, size_t size);

/* The file through which the runtime reaches its GPUs, or NULL. */
extern const char *const platform_device_file;

/* Fills in `target` and `lds_bytes`. */
hipError_t platform_describe(int ordinal, driver_properties *out);

/* Lets launches of `function` ask for that much dynamic LDS. */
hipError_t platform_allow_lds(hipFunction_t function, uint32_t bytes);

/* For the launches that HIP cannot express: in clusters, or early. */
hipError_t platform_launch(hipStream_t stream, const driver_launch *launch);

hipError_t platform_encode_tensor_map(const driver_tensor_map *map, void *out);
hipError_t platform_encode_window_map(const driver_window_map *map, void *out);
