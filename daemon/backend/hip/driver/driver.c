/* driver.h in terms of the HIP module API. Compiled once for each platform. */
#include "daemon/backend/hip/driver/platform.h"
#include "proto/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct driver_module {
    hipModule_t handle;
    /* HIP does not promise to copy a code object. */
    _Alignas(max_align_t) unsigned char code[];
};

static ck_status failure(hipError_t result, ck_error *err)
{
    const ck_status status = result == hipErrorOutOfMemory ? CK_ERR_NO_MEMORY : CK_ERR_DEVICE;
    return ck_fail(err, status, "%s (error %d)", hipGetErrorString(result), (int)result);
}

/* Returns a failure to the caller. The arguments after the call say what was being done. */
#define HIP_TRY(call, ...)                                                                         \
    do {                                                                                           \
        const hipError_t result_ = (call);                                                         \
        if (result_ != hipSuccess) {                                                               \
            const ck_status status_ = failure(result_, err);                                       \
            error_prefix(err, __VA_ARGS__);                                                        \
            return status_;                                                                        \
        }                                                                                          \
    } while (0)

static void *pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* Runtimes report a GPU that they may not open as no GPU. */
static ck_status confirm_no_device(ck_error *err)
{
    if (!platform_device_file)
        return CK_OK;
    const int fd = open(platform_device_file, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    else if (errno == EACCES || errno == EPERM)
        return ck_fail(err, CK_ERR_DEVICE,
                       "there is a GPU, but opening %s fails: %s; this user must be in that "
                       "file's group (usually render or video)",
                       platform_device_file, strerror(errno));
    return CK_OK;
}

static ck_status open_runtime(int *count, char *version, size_t version_size, ck_error *err)
{
    /* This starts the runtime. Unlike hipInit(), it tells "no device" from a failure. */
    hipError_t result = hipGetDeviceCount(count);
    if (result == hipErrorNoDevice) {
        *count = 0;
        result = hipSuccess;
    }
    HIP_TRY(result, "starting the GPU runtime");
    HIP_TRY(platform_version(version, version_size), "reading the GPU runtime's version");
    return *count > 0 ? CK_OK : confirm_no_device(err);
}

static ck_status describe(int ordinal, driver_properties *out, ck_error *err)
{
    hipDeviceProp_t found;
    HIP_TRY(hipGetDeviceProperties(&found, ordinal), "describing device %d", ordinal);
    *out = (driver_properties){
        .memory_bytes = found.totalGlobalMem,
        .processors = (uint32_t)found.multiProcessorCount,
        .wave_size = (uint32_t)found.warpSize,
        .integrated = found.integrated != 0,
    };
    memcpy(out->name, found.name, strnlen(found.name, sizeof out->name - 1));
    HIP_TRY(platform_describe(ordinal, out), "finding the target of device %d", ordinal);
    return CK_OK;
}

static ck_status use(int ordinal, ck_error *err)
{
    HIP_TRY(hipSetDevice(ordinal), "opening device %d", ordinal);
    return CK_OK;
}

static ck_status memory_free(uint64_t *bytes, ck_error *err)
{
    size_t available, total;
    HIP_TRY(hipMemGetInfo(&available, &total), "measuring free device memory");
    *bytes = available;
    return CK_OK;
}

static ck_status allocate(uint64_t bytes, uint64_t *address, ck_error *err)
{
    void *memory;
    HIP_TRY(hipMalloc(&memory, bytes), "allocating %" PRIu64 " bytes of device memory", bytes);
    *address = (uintptr_t)memory;
    return CK_OK;
}

static void release(uint64_t address)
{
    (void)hipFree(pointer(address));
}

static ck_status map(void *host, uint64_t bytes, uint64_t *address, ck_error *err)
{
    /* Kernels write completion words here, so it has to be coherent. Registered memory is, on AMD,
     * as long as hipExtHostRegisterCoarseGrained is left out. */
    HIP_TRY(hipHostRegister(host, bytes, hipHostRegisterPortable | hipHostRegisterMapped),
            "pinning %" PRIu64 " bytes of host memory", bytes);
    void *mapped;
    const hipError_t result = hipHostGetDevicePointer(&mapped, host, 0);
    if (result != hipSuccess)
        (void)hipHostUnregister(host);
    HIP_TRY(result, "mapping %" PRIu64 " bytes of host memory", bytes);
    *address = (uintptr_t)mapped;
    return CK_OK;
}

static void unmap(void *host)
{
    (void)hipHostUnregister(host);
}

static ck_status stream_create(driver_stream **out, ck_error *err)
{
    hipStream_t stream;
    HIP_TRY(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "creating a stream");
    *out = (driver_stream *)stream;
    return CK_OK;
}

static void stream_destroy(driver_stream *stream)
{
    (void)hipStreamDestroy((hipStream_t)stream);
}

static ck_status stream_wait(driver_stream *stream, ck_error *err)
{
    HIP_TRY(hipStreamSynchronize((hipStream_t)stream), "waiting for the device");
    return CK_OK;
}

static ck_status stream_check(driver_stream *stream, ck_error *err)
{
    const hipError_t result = hipStreamQuery((hipStream_t)stream);
    if (result != hipErrorNotReady)
        HIP_TRY(result, "the device has faulted");
    return CK_OK;
}

static ck_status stream_follow(driver_stream *later, driver_stream *earlier, driver_event *event,
                               ck_error *err)
{
    HIP_TRY(hipEventRecord((hipEvent_t)event, (hipStream_t)earlier), "recording an event");
    HIP_TRY(hipStreamWaitEvent((hipStream_t)later, (hipEvent_t)event, 0), "ordering two streams");
    return CK_OK;
}

static ck_status event_create(driver_event **out, ck_error *err)
{
    hipEvent_t event;
    HIP_TRY(hipEventCreateWithFlags(&event, hipEventDisableTiming), "creating an event");
    *out = (driver_event *)event;
    return CK_OK;
}

static void event_destroy(driver_event *event)
{
    (void)hipEventDestroy((hipEvent_t)event);
}

static ck_status move(driver_stream *stream, uint64_t to, uint64_t from, uint64_t bytes,
                      ck_error *err)
{
    HIP_TRY(
        hipMemcpyAsync(pointer(to), pointer(from), bytes, hipMemcpyDefault, (hipStream_t)stream),
        "moving %" PRIu64 " bytes", bytes);
    return CK_OK;
}

static ck_status zero(driver_stream *stream, uint64_t address, uint64_t bytes, ck_error *err)
{
    HIP_TRY(hipMemsetD8Async(pointer(address), 0, bytes, (hipStream_t)stream),
            "zeroing %" PRIu64 " bytes", bytes);
    return CK_OK;
}

static ck_status upload(driver_stream *stream, uint64_t address, const void *from, uint64_t bytes,
                        ck_error *err)
{
    /* The source is not const before ROCm 7. */
    HIP_TRY(hipMemcpyHtoDAsync(pointer(address), (void *)from, bytes, (hipStream_t)stream),
            "uploading %" PRIu64 " bytes", bytes);
    return CK_OK;
}

static ck_status download(driver_stream *stream, void *to, uint64_t address, uint64_t bytes,
                          ck_error *err)
{
    HIP_TRY(hipMemcpyDtoHAsync(to, pointer(address), bytes, (hipStream_t)stream),
            "downloading %" PRIu64 " bytes", bytes);
    return CK_OK;
}

static hipError_t launch_plainly(hipStream_t stream, const driver_launch *launch)
{
    size_t bytes = launch->argument_bytes;
    void *arguments[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, (void *)launch->arguments,
                         HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
    return hipModuleLaunchKernel((hipFunction_t)launch->function, launch->blocks, 1, 1,
                                 launch->threads, 1, 1, launch->lds_bytes, stream, NULL, arguments);
}

static ck_status launch_kernel(driver_stream *stream, const driver_launch *launch, ck_error *err)
{
    HIP_TRY(launch->cluster > 1 || launch->early ? platform_launch((hipStream_t)stream, launch)
                                                 : launch_plainly((hipStream_t)stream, launch),
            "launching %u blocks of %u threads, with %u bytes of LDS, in clusters of %u",
            launch->blocks, launch->threads, launch->lds_bytes, launch->cluster);
    return CK_OK;
}

static ck_status capture(hipStream_t stream, const driver_launch *launches, size_t count,
                         driver_graph **out, ck_error *err)
{
    /* Any other mode would make other threads' allocations fail meanwhile. */
    HIP_TRY(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed), "starting a graph");
    ck_status status = CK_OK;
    for (size_t i = 0; status == CK_OK && i < count; i++)
        status = launch_kernel((driver_stream *)stream, &launches[i], err);
    hipGraph_t graph;
    HIP_TRY(hipStreamEndCapture(stream, &graph), "ending a graph");
    hipGraphExec_t ready = NULL;
    const hipError_t result =
        status == CK_OK ? hipGraphInstantiateWithFlags(&ready, graph, 0) : hipSuccess;
    (void)hipGraphDestroy(graph);
    HIP_TRY(result, "instantiating a graph of %zu launches", count);
    if (status == CK_OK)
        *out = (driver_graph *)ready;
    return status;
}

static ck_status graph_create(const driver_launch *launches, size_t count, driver_graph **out,
                              ck_error *err)
{
    driver_stream *stream = NULL;
    CK_TRY(stream_create(&stream, err));
    const ck_status status = capture((hipStream_t)stream, launches, count, out, err);
    stream_destroy(stream);
    return status;
}

static ck_status graph_launch(driver_stream *stream, driver_graph *graph, ck_error *err)
{
    HIP_TRY(hipGraphLaunch((hipGraphExec_t)graph, (hipStream_t)stream), "launching a graph");
    return CK_OK;
}

static void graph_destroy(driver_graph *graph)
{
    (void)hipGraphExecDestroy((hipGraphExec_t)graph);
}

static void unload(driver_module *module)
{
    if (module && module->handle)
        (void)hipModuleUnload(module->handle);
    free(module);
}

static ck_status load_kernel(driver_module *module, const char *name, uint32_t lds_bytes,
                             driver_function **out, ck_error *err)
{
    hipModule_t handle;
    HIP_TRY(hipModuleLoadData(&handle, module->code), "loading the code of kernel %s", name);
    module->handle = handle;

    hipFunction_t function;
    HIP_TRY(hipModuleGetFunction(&function, handle, name), "finding kernel %s", name);
    HIP_TRY(platform_allow_lds(function, lds_bytes), "giving kernel %s %u bytes of LDS", name,
            lds_bytes);
    *out = (driver_function *)function;
    return CK_OK;
}

static ck_status load(const void *code, size_t bytes, const char *name, uint32_t lds_bytes,
                      driver_module **module, driver_function **function, ck_error *err)
{
    *module = calloc(1, sizeof **module + bytes);
    if (!*module)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for the %zu bytes of kernel %s", bytes,
                       name);
    memcpy((*module)->code, code, bytes);

    const ck_status status = load_kernel(*module, name, lds_bytes, function, err);
    if (status != CK_OK) {
        unload(*module);
        *module = NULL;
    }
    return status;
}

static ck_status encode_window_map(const driver_window_map *images, void *out, ck_error *err)
{
    HIP_TRY(platform_encode_window_map(images, out),
            "encoding a map of windows at %#" PRIx64 " over %" PRIu64 " channels of %" PRIu64
            " x %" PRIu64 " pixels",
            images->address, images->shape[0], images->shape[2], images->shape[1]);
    return CK_OK;
}

static ck_status encode_tensor_map(const driver_tensor_map *tensor, void *out, ck_error *err)
{
    HIP_TRY(platform_encode_tensor_map(tensor, out),
            "encoding a tensor map at %#" PRIx64 " of %" PRIu64 " x %" PRIu64 " x %" PRIu64
            " elements of %u bytes, with strides of %" PRIu64 " and %" PRIu64
            " bytes and boxes of %u x %u x %u",
            tensor->address, tensor->shape[0], tensor->shape[1], tensor->shape[2],
            tensor->element_bytes, tensor->stride_bytes[0], tensor->stride_bytes[1], tensor->box[0],
            tensor->box[1], tensor->box[2]);
    return CK_OK;
}

__attribute__((visibility("default"))) const driver ckd_driver = {
    .open = open_runtime,
    .describe = describe,
    .use = use,
    .memory_free = memory_free,
    .allocate = allocate,
    .release = release,
    .map = map,
    .unmap = unmap,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_wait = stream_wait,
    .stream_check = stream_check,
    .stream_follow = stream_follow,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .move = move,
    .zero = zero,
    .upload = upload,
    .download = download,
    .launch = launch_kernel,
    .graph_create = graph_create,
    .graph_launch = graph_launch,
    .graph_destroy = graph_destroy,
    .load = load,
    .unload = unload,
    .encode_tensor_map = encode_tensor_map,
    .encode_window_map = encode_window_map,
};
