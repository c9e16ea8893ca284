/* The peer on NVIDIA: cuBLASLt in this process, with the fastest of its heuristic's candidates.
 *
 * cuBLAS is column-major, so it is asked for the transpose: d' = b' a'. */
#include "tests/bench/samples.h"
#include "tests/bench/worker/side.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>

enum { CANDIDATES = 8, TUNING_ROUNDS = 3, FEWEST_LAUNCHES = 2 };

static const size_t workspace_bytes = 64 << 20;

#define CUDA_TRY(call)                                                                             \
    do {                                                                                           \
        const cudaError_t result = (call);                                                         \
        if (result != cudaSuccess)                                                                 \
            return ck_fail(err, CK_ERR_DEVICE, "%s: %s", #call, cudaGetErrorString(result));       \
    } while (0)

#define CUBLAS_TRY(call)                                                                           \
    do {                                                                                           \
        const cublasStatus_t result = (call);                                                      \
        if (result != CUBLAS_STATUS_SUCCESS)                                                       \
            return ck_fail(err, CK_ERR_DEVICE, "%s: %s", #call, cublasLtGetStatusName(result));    \
    } while (0)

static const problem *job;
static void *workspace;
static cudaStream_t stream;
static cudaGraphExec_t graph;
static cublasLtHandle_t handle;

/* For requests from the host. */
static struct {
    void *a, *b, *d;
    size_t a_bytes, b_bytes, d_bytes;
    placement on_device;
} pinned;

static cublasLtMatmulDesc_t product;
static cublasLtMatrixLayout_t a_layout, b_layout, d_layout;
static cublasLtMatmulHeuristicResult_t candidates[CANDIDATES];
static int candidate_count, chosen;

/* alpha, in the product's scale type. */
static union {
    float f32;
    double f64;
    int32_t i32;
} one;
static const double zero; /* in any of them */

static void *address(place at)
{
    return (void *)(uintptr_t)(at.buffer + at.offset);
}

ck_status side_start(ck_error *err)
{
    CUDA_TRY(cudaSetDevice(0));
    CUDA_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA_TRY(cudaMalloc(&workspace, workspace_bytes));
    CUBLAS_TRY(cublasLtCreate(&handle));
    return CK_OK;
}

ck_status side_allocate(size_t bytes, uint64_t *buffer, ck_error *err)
{
    void *memory = NULL;
    CUDA_TRY(cudaMalloc(&memory, bytes));
    *buffer = (uintptr_t)memory;
    return CK_OK;
}

ck_status side_free(uint64_t buffer, ck_error *err)
{
    CUDA_TRY(cudaFree(address((place){buffer})));
    return CK_OK;
}

ck_status side_write(place to, const void *from, size_t bytes, ck_error *err)
{
    CUDA_TRY(cudaMemcpyAsync(address(to), from, bytes, cudaMemcpyHostToDevice, stream));
    return side_wait(err);
}

ck_status side_read(void *to, place from, size_t bytes, ck_error *err)
{
    CUDA_TRY(cudaMemcpyAsync(to, address(from), bytes, cudaMemcpyDeviceToHost, stream));
    return side_wait(err);
}

ck_status side_connect_host(const problem *given, const void *host_b, void **host_a, void **host_d,
                            placement *at, ck_error *err)
{
    pinned.a_bytes = matrix_bytes(given->type, given->m, given->k);
    pinned.b_bytes = matrix_bytes(given->type, given->k, given->n);
    pinned.d_bytes = matrix_bytes(given->type, given->m, given->n);
    CK_TRY(side_allocate(pinned.a_bytes, &at->a.buffer, err));
    CK_TRY(side_allocate(pinned.b_bytes, &at->b.buffer, err));
    CK_TRY(side_allocate(pinned.d_bytes, &at->d.buffer, err));
    CUDA_TRY(cudaMallocHost(&pinned.a, pinned.a_bytes));
    CUDA_TRY(cudaMallocHost(&pinned.d, pinned.d_bytes));
    pinned.on_device = *at;
    *host_a = pinned.a;
    *host_d = pinned.d;
    if (given->residency == WEIGHT_ON_DEVICE)
        return side_write(at->b, host_b, pinned.b_bytes, err);
    CUDA_TRY(cudaMallocHost(&pinned.b, pinned.b_bytes));
    memcpy(pinned.b, host_b, pinned.b_bytes);
    return CK_OK;
}

static ck_status create_layout(cublasLtMatrixLayout_t *layout, ck_type type, int64_t rows,
                               int64_t columns, ck_error *err)
{
    static const struct {
        ck_type ours;
        cudaDataType theirs;
    } types[] = {
        {CK_F16, CUDA_R_16F},      {CK_BF16, CUDA_R_16BF}, {CK_F32, CUDA_R_32F},
        {CK_F64, CUDA_R_64F},      {CK_I8, CUDA_R_8I},     {CK_I32, CUDA_R_32I},
        {CK_E4M3, CUDA_R_8F_E4M3},
    };
    if (*layout)
        CUBLAS_TRY(cublasLtMatrixLayoutDestroy(*layout));
    *layout = NULL;
    for (size_t i = 0; i < CK_COUNTOF(types); i++) {
        if (types[i].ours == type) {
            CUBLAS_TRY(cublasLtMatrixLayoutCreate(layout, types[i].theirs, rows, columns, rows));
            return CK_OK;
        }
    }
    return ck_fail(err, CK_ERR_UNSUPPORTED, "cuBLASLt has no %s", ck_type_name(type));
}

static ck_status create_product(ck_error *err)
{
    if (product)
        CUBLAS_TRY(cublasLtMatmulDescDestroy(product));
    product = NULL;
    if (job->type == CK_F64) {
        one.f64 = 1;
        CUBLAS_TRY(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_64F, CUDA_R_64F));
    } else if (job->type == CK_I8) {
        one.i32 = 1;
        CUBLAS_TRY(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32I, CUDA_R_32I));
    } else {
        one.f32 = 1;
        const cublasComputeType_t sums =
            job->precision == CK_PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
        CUBLAS_TRY(cublasLtMatmulDescCreate(&product, sums, CUDA_R_32F));
    }
    return CK_OK;
}

static ck_status describe_product(const placement *example, ck_error *err)
{
    const int64_t m = job->m, n = job->n, k = job->k;
    const int32_t b_operation = job->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    CK_TRY(create_product(err));
    CUBLAS_TRY(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &b_operation,
                                              sizeof b_operation));
    if (job->scaling == PER_TENSOR) {
        const void *first = address(example->b_scale), *second = address(example->a_scale);
        CUBLAS_TRY(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
                                                  (const void *)&first, sizeof first));
        CUBLAS_TRY(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
                                                  (const void *)&second, sizeof second));
    }
    CK_TRY(create_layout(&b_layout, b_type_of(job), job->b_transposed ? k : n,
                         job->b_transposed ? n : k, err));
    CK_TRY(create_layout(&a_layout, job->type, k, m, err));
    return create_layout(&d_layout, d_type_of(job), n, m, err);
}

static ck_status find_candidates(ck_error *err)
{
    /* Partial sums may not pass through a 16-bit d: ckd's do not, and the oracle refuses it. */
    const uint32_t reductions = ck_type_bits(d_type_of(job)) < 32
                                    ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                                    : CUBLASLT_REDUCTION_SCHEME_MASK;
    cublasLtMatmulPreference_t wishes = NULL;
    CUBLAS_TRY(cublasLtMatmulPreferenceCreate(&wishes));
    CUBLAS_TRY(cublasLtMatmulPreferenceSetAttribute(wishes,
                                                    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                    &workspace_bytes, sizeof workspace_bytes));
    CUBLAS_TRY(cublasLtMatmulPreferenceSetAttribute(
        wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    candidate_count = 0;
    const cublasStatus_t heuristic =
        cublasLtMatmulAlgoGetHeuristic(handle, product, b_layout, a_layout, d_layout, d_layout,
                                       wishes, CANDIDATES, candidates, &candidate_count);
    CUBLAS_TRY(cublasLtMatmulPreferenceDestroy(wishes));
    if (heuristic != CUBLAS_STATUS_NOT_SUPPORTED)
        CUBLAS_TRY(heuristic);
    if (heuristic == CUBLAS_STATUS_NOT_SUPPORTED || candidate_count == 0)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "cuBLASLt has no algorithm");
    return CK_OK;
}

ck_status side_open(const problem *given, const placement *example, ck_error *err)
{
    job = given;
    CK_TRY(describe_product(example, err));
    CK_TRY(find_candidates(err));
    chosen = job->candidate;
    if (chosen >= candidate_count)
        return ck_fail(err, CK_ERR_DEVICE, "cuBLASLt no longer offers candidate %d", chosen + 1);
    return CK_OK;
}

static ck_status enqueue(const placement *at, ck_error *err)
{
    void *a = address(at->a), *b = address(at->b), *d = address(at->d);
    if (pinned.a)
        CUDA_TRY(cudaMemcpyAsync(a, pinned.a, pinned.a_bytes, cudaMemcpyHostToDevice, stream));
    if (pinned.b)
        CUDA_TRY(cudaMemcpyAsync(b, pinned.b, pinned.b_bytes, cudaMemcpyHostToDevice, stream));
    CUBLAS_TRY(cublasLtMatmul(handle, product, &one, b, b_layout, a, a_layout, &zero, d, d_layout,
                              d, d_layout, &candidates[chosen].algo, workspace, workspace_bytes,
                              stream));
    if (pinned.d)
        CUDA_TRY(cudaMemcpyAsync(pinned.d, d, pinned.d_bytes, cudaMemcpyDeviceToHost, stream));
    return CK_OK;
}

ck_status side_submit(const placement *at, ck_error *err)
{
    if (!graph)
        return enqueue(at, err);
    CUDA_TRY(cudaGraphLaunch(graph, stream));
    return CK_OK;
}

ck_status side_wait(ck_error *err)
{
    CUDA_TRY(cudaStreamSynchronize(stream));
    return CK_OK;
}

static ck_status capture(ck_error *err)
{
    cudaGraph_t captured = NULL;
    CUDA_TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    CK_TRY(enqueue(&pinned.on_device, err));
    CUDA_TRY(cudaStreamEndCapture(stream, &captured));
    CUDA_TRY(cudaGraphInstantiateWithFlags(&graph, captured, 0));
    CUDA_TRY(cudaGraphDestroy(captured));
    return CK_OK;
}

/* Finds which candidates run, and returns a rough time for the fastest. */
static float try_candidates(trial *run, bool runs[CANDIDATES], ck_error *err)
{
    float least = INFINITY;
    for (chosen = 0; chosen < candidate_count; chosen++) {
        float microseconds = 0;
        runs[chosen] = candidates[chosen].state == CUBLAS_STATUS_SUCCESS &&
                       run(1, &microseconds, err) == CK_OK && /* which loads the kernel */
                       run(FEWEST_LAUNCHES, &microseconds, err) == CK_OK;
        if (runs[chosen])
            least = fminf(least, microseconds);
        else
            (void)cudaGetLastError();
    }
    return least;
}

ck_status side_tune(trial *run, double seconds, ck_error *err)
{
    bool runs[CANDIDATES] = {false};
    error_set(err, CK_ERR_UNSUPPORTED, "cuBLASLt has no algorithm");
    const float least = try_candidates(run, runs, err);
    if (isinf(least))
        return err->status;

    /* The card slows down as it heats, so the order turns round, and medians decide. */
    const uint32_t count =
        (uint32_t)fmin(fmax(seconds * 1e6 / least, FEWEST_LAUNCHES), MAX_LAUNCHES);
    float times[CANDIDATES][TUNING_ROUNDS] = {{0}};
    for (int round = 0; round < TUNING_ROUNDS; round++) {
        for (int i = 0; i < candidate_count; i++) {
            chosen = round % 2 ? i : candidate_count - 1 - i;
            if (runs[chosen])
                CK_TRY(run(count, &times[chosen][round], err));
        }
    }
    double best = INFINITY;
    for (int i = 0; i < candidate_count; i++) {
        const double median = samples_percentile(&(samples){times[i], TUNING_ROUNDS}, 50);
        if (runs[i] && median < best) {
            best = median;
            chosen = i;
        }
    }
    return job->graph ? capture(err) : CK_OK;
}

ck_status side_describe(side_status *out, ck_error *err)
{
    (void)err;
    snprintf(out->kernel, sizeof out->kernel, "cuBLASLt %zu, candidate %d of %d%s",
             cublasLtGetVersion(), chosen + 1, candidate_count, graph ? ", in a graph" : "");
    out->candidate = chosen;
#if CUDART_VERSION >= 12040
    int enabled = 0;
    out->under_mps =
        cudaDeviceGetAttribute(&enabled, cudaDevAttrMpsEnabled, 0) == cudaSuccess && enabled;
#endif
    return CK_OK;
}

/* The process's exit frees everything. An MPS client must first let its work finish. */
void side_close(void)
{
    if (stream)
        (void)cudaStreamSynchronize(stream);
}
