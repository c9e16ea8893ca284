/* The peer on NVIDIA: cuBLASLt in this process, with the fastest of its heuristic's candidates.
 *
 * cuBLAS is column-major, so it is asked for the transpose: d' = b' a'. */
#include "proto/clock.h"
#include "tests/bench/worker/side.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <stdio.h>

enum { CANDIDATES = 8, TUNING_ROUNDS = 3, TUNING_LAUNCHES = 20 };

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
static size_t a_bytes, b_bytes, d_bytes;
static operands on_device[MAX_SETS], pinned;
static void *workspace;
static cudaStream_t stream;
static cudaGraphExec_t graph;

static cublasLtHandle_t handle;
static cublasLtMatmulDesc_t product;
static cublasLtMatrixLayout_t a_layout, b_layout, d_layout;
static cublasLtMatmulHeuristicResult_t candidates[CANDIDATES];
static int candidate_count, chosen;

static ck_status describe_product(ck_error *err)
{
    const cudaDataType type = job->type == CK_F16    ? CUDA_R_16F
                              : job->type == CK_BF16 ? CUDA_R_16BF
                                                     : CUDA_R_32F;
    const int64_t m = job->m, n = job->n, k = job->k;
    const int64_t b_rows = job->b_transposed ? k : n, b_columns = job->b_transposed ? n : k;
    const int32_t b_operation = job->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    CUBLAS_TRY(cublasLtCreate(&handle));
    CUBLAS_TRY(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CUBLAS_TRY(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &b_operation,
                                              sizeof b_operation));
    CUBLAS_TRY(cublasLtMatrixLayoutCreate(&b_layout, type, b_rows, b_columns, b_rows));
    CUBLAS_TRY(cublasLtMatrixLayoutCreate(&a_layout, type, k, m, k));
    CUBLAS_TRY(cublasLtMatrixLayoutCreate(&d_layout, type, n, m, n));
    return CK_OK;
}

static ck_status find_candidates(ck_error *err)
{
    /* Partial sums stay in fp32, as ckd's do: the oracle refuses anything narrower. */
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    cublasLtMatmulPreference_t wishes = NULL;
    CUBLAS_TRY(cublasLtMatmulPreferenceCreate(&wishes));
    CUBLAS_TRY(cublasLtMatmulPreferenceSetAttribute(wishes,
                                                    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                    &workspace_bytes, sizeof workspace_bytes));
    CUBLAS_TRY(cublasLtMatmulPreferenceSetAttribute(
        wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    CUBLAS_TRY(cublasLtMatmulAlgoGetHeuristic(handle, product, b_layout, a_layout, d_layout,
                                              d_layout, wishes, CANDIDATES, candidates,
                                              &candidate_count));
    CUBLAS_TRY(cublasLtMatmulPreferenceDestroy(wishes));
    return CK_OK;
}

static ck_status upload(void **to, const void *from, size_t bytes, ck_error *err)
{
    CUDA_TRY(cudaMalloc(to, bytes));
    CUDA_TRY(cudaMemcpy(*to, from, bytes, cudaMemcpyHostToDevice));
    return CK_OK;
}

static ck_status pin(void **to, const void *from, size_t bytes, ck_error *err)
{
    CUDA_TRY(cudaMallocHost(to, bytes));
    memcpy(*to, from, bytes);
    return CK_OK;
}

ck_status side_open(const problem *given, const operands *sets, operands *host, ck_error *err)
{
    job = given;
    a_bytes = matrix_bytes(job, job->m, job->k);
    b_bytes = matrix_bytes(job, job->k, job->n);
    d_bytes = matrix_bytes(job, job->m, job->n);
    CUDA_TRY(cudaSetDevice(0));
    CUDA_TRY(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA_TRY(cudaMalloc(&workspace, workspace_bytes));
    for (uint32_t i = 0; i < job->sets; i++) {
        CK_TRY(upload(&on_device[i].a, sets[i].a, a_bytes, err));
        CK_TRY(upload(&on_device[i].b, sets[i].b, b_bytes, err));
        CUDA_TRY(cudaMalloc(&on_device[i].d, d_bytes));
    }
    CUDA_TRY(cudaDeviceSynchronize()); /* a copy from pageable memory may return before it lands */
    if (job->residency != ALL_ON_DEVICE) {
        CK_TRY(pin(&pinned.a, sets[0].a, a_bytes, err));
        CUDA_TRY(cudaMallocHost(&pinned.d, d_bytes));
    }
    if (job->residency == ALL_ON_HOST)
        CK_TRY(pin(&pinned.b, sets[0].b, b_bytes, err));
    *host = pinned;
    CK_TRY(describe_product(err));
    return find_candidates(err);
}

static ck_status enqueue(uint32_t set, ck_error *err)
{
    static const float one = 1, zero = 0;
    const operands *at = &on_device[set];
    if (pinned.a)
        CUDA_TRY(cudaMemcpyAsync(at->a, pinned.a, a_bytes, cudaMemcpyHostToDevice, stream));
    if (pinned.b)
        CUDA_TRY(cudaMemcpyAsync(at->b, pinned.b, b_bytes, cudaMemcpyHostToDevice, stream));
    CUBLAS_TRY(cublasLtMatmul(handle, product, &one, at->b, b_layout, at->a, a_layout, &zero, at->d,
                              d_layout, at->d, d_layout, &candidates[chosen].algo, workspace,
                              workspace_bytes, stream));
    if (pinned.d)
        CUDA_TRY(cudaMemcpyAsync(pinned.d, at->d, d_bytes, cudaMemcpyDeviceToHost, stream));
    return CK_OK;
}

ck_status side_submit(uint32_t set, ck_error *err)
{
    if (!graph)
        return enqueue(set, err);
    CUDA_TRY(cudaGraphLaunch(graph, stream));
    return CK_OK;
}

ck_status side_wait(ck_error *err)
{
    CUDA_TRY(cudaStreamSynchronize(stream));
    return CK_OK;
}

/* In the way that the benchmark will run it: queued, or one request at a time. */
static ck_status time_chosen(uint64_t *nanoseconds, ck_error *err)
{
    CK_TRY(enqueue(0, err)); /* loads the kernel */
    CK_TRY(side_wait(err));
    const uint64_t start = clock_ns();
    for (uint32_t i = 1; i <= TUNING_LAUNCHES; i++) {
        CK_TRY(enqueue(i % job->sets, err));
        if (job->residency != ALL_ON_DEVICE || i == TUNING_LAUNCHES)
            CK_TRY(side_wait(err));
    }
    *nanoseconds = clock_ns() - start;
    return CK_OK;
}

static ck_status capture(ck_error *err)
{
    cudaGraph_t captured = NULL;
    CUDA_TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    CK_TRY(enqueue(0, err));
    CUDA_TRY(cudaStreamEndCapture(stream, &captured));
    CUDA_TRY(cudaGraphInstantiateWithFlags(&graph, captured, 0));
    CUDA_TRY(cudaGraphDestroy(captured));
    return CK_OK;
}

ck_status side_tune(ck_error *err)
{
    uint64_t totals[CANDIDATES] = {0};
    bool failed[CANDIDATES] = {false};
    error_set(err, CK_ERR_UNSUPPORTED, "cuBLASLt offers no kernel");
    /* The first round only warms the card: a cold one would favour whoever goes first. */
    for (int round = 0; round <= TUNING_ROUNDS; round++) {
        for (chosen = 0; chosen < candidate_count; chosen++) {
            uint64_t nanoseconds = 0;
            if (candidates[chosen].state != CUBLAS_STATUS_SUCCESS ||
                time_chosen(&nanoseconds, err) != CK_OK) {
                failed[chosen] = true;
                (void)cudaGetLastError();
            }
            totals[chosen] += round ? nanoseconds : 0;
        }
    }
    chosen = -1;
    for (int i = 0; i < candidate_count; i++)
        if (!failed[i] && (chosen < 0 || totals[i] < totals[chosen]))
            chosen = i;
    if (chosen < 0)
        return err->status;
    return job->graph ? capture(err) : CK_OK;
}

ck_status side_write(uint32_t set, const void *d, ck_error *err)
{
    CUDA_TRY(cudaMemcpyAsync(on_device[set].d, d, d_bytes, cudaMemcpyHostToDevice, stream));
    return side_wait(err);
}

ck_status side_read(uint32_t set, void *d, ck_error *err)
{
    CUDA_TRY(cudaMemcpyAsync(d, on_device[set].d, d_bytes, cudaMemcpyDeviceToHost, stream));
    return side_wait(err);
}

ck_status side_describe(side_status *out, ck_error *err)
{
    (void)err;
    snprintf(out->kernel, sizeof out->kernel, "cuBLASLt %zu, candidate %d of %d%s",
             cublasLtGetVersion(), chosen + 1, candidate_count, graph ? ", in a graph" : "");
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
