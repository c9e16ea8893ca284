/* libckclient: run GEMM and whole programs on the GPUs that ckd owns.
 *
 * These rules hold for every call unless it says otherwise.
 *
 * Errors: a call returns a status. On failure it creates and queues nothing, and `err` (which may
 *   be NULL) names the operand, the cause and the numbers.
 * Ownership: descriptions, shapes and names are copied before the call returns.
 * Threads: any number of threads may share a client. The library starts none, and raises no signal.
 * Fork: a child may go on using the client, its constants and its programs. The parent's tickets
 *   and its shared and device buffers stay with the parent: using one gives CK_ERR_LOST,
 *   though the child may free its handle. The child asks ck_poll_fd() for a descriptor of its own.
 * Restarts: if the daemon dies or is upgraded, the client reconnects to the next one. Handles,
 *   pointers, tickets and the poll descriptor stay valid, but device buffers give CK_ERR_LOST.
 *   Meanwhile submissions queue, waits keep their time-outs, and calls that need an answer wait.
 * Growth: a struct that starts with `size` may gain fields. Start from its initialiser. */
#ifndef CKCLIENT_H
#define CKCLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CK_API __attribute__((visibility("default")))

/* ---- Errors ---- */

typedef enum ck_status {
    CK_OK = 0,
    CK_ERR_INVALID = 1,       /* a wrong shape, type or argument */
    CK_ERR_RANGE = 2,         /* a view reaches past its buffer */
    CK_ERR_HANDLE = 3,        /* an unknown or freed buffer, program or ticket */
    CK_ERR_UNSUPPORTED = 4,   /* valid, but this daemon cannot do it */
    CK_ERR_LIMIT = 5,         /* past a limit, which the message names */
    CK_ERR_NO_MEMORY = 6,     /* host or device memory ran out */
    CK_ERR_CONNECT = 7,       /* no daemon answers at the socket */
    CK_ERR_PERMISSION = 8,    /* this user may not open the socket, or change that name */
    CK_ERR_PROTOCOL = 9,      /* a version mismatch or a malformed message */
    CK_ERR_DISCONNECTED = 10, /* the daemon has gone, and no other came in time */
    CK_ERR_TIMEOUT = 11,      /* the run has not finished yet */
    CK_ERR_DEVICE = 12,       /* the GPU, its driver or its compiler failed */
    CK_ERR_LOST = 13,         /* the object went with a daemon, or is a fork parent's */
    CK_ERR_DEPENDENCY = 14,   /* an earlier run that writes this run's tensors failed */
    CK_ERR_SYSTEM = 15,       /* a system call failed */
    CK_ERR_DEADLINE = 16,     /* the run's deadline passed before it could start */
    CK_ERR_CANCELLED = 17,    /* the run was cancelled before it started */
    CK_ERR_NOT_FOUND = 18,    /* no program is published under that name */
    CK_ERR_RESTARTED = 19,    /* the daemon died with the run or request, which was not repeated */
    CK_ERR_QUARANTINED = 20   /* the program has made a GPU fault, and is refused */
} ck_status;

#define CK_MESSAGE_SIZE 508

typedef struct ck_error {
    ck_status status;
    char message[CK_MESSAGE_SIZE];
} ck_error;

/* "CK_ERR_RANGE" and so on. Never NULL. */
CK_API const char *ck_status_name(ck_status status);

/* ---- Clients ---- */

typedef struct ck_client ck_client;

#define CK_ANY_DEVICE (-1)
#define CK_FOREVER (-1)
#define CK_DEFAULT_WAIT (-2)

typedef struct ck_connect_options {
    size_t size;
    /* NULL means $CKD_SOCKET, else $XDG_RUNTIME_DIR/ckd.sock if it exists, else
     * /run/ckd/ckd.sock. */
    const char *socket;
    /* An index into ck_info.devices, or CK_ANY_DEVICE for the least loaded one. The daemon may
     * then move the client to another whenever it holds no device buffer. */
    int device;
    /* How long to wait for a daemon that has accepted the connection but is still starting,
     * or CK_FOREVER. */
    int timeout_ms;
    /* How long ck_connect() waits for a daemon to listen at all, or CK_FOREVER. CK_DEFAULT_WAIT
     * means the seconds in $CKD_WAIT, else 0. */
    int wait_ms;
    /* The same for the successor of a daemon that has gone: $CKD_RECONNECT, else 30 s. Then the
     * unfinished runs fail with CK_ERR_DISCONNECTED, and each later call tries once more. */
    int reconnect_ms;
    /* The client's name in `ckctl top`. NULL means $CKD_LABEL, else the program's name. */
    const char *label;
} ck_connect_options;

static inline ck_connect_options ck_connect_defaults(void)
{
    ck_connect_options options = {sizeof options,  NULL, CK_ANY_DEVICE, 120000, CK_DEFAULT_WAIT,
                                  CK_DEFAULT_WAIT, NULL};
    return options;
}

/* `options` may be NULL. */
CK_API ck_status ck_connect(const ck_connect_options *options, ck_client **out, ck_error *err);

/* Waits until the client has a daemon, and is CK_ERR_TIMEOUT while it is still reconnecting. No
 * other call needs it first: it is for health checks, and for callers that must not block. */
CK_API ck_status ck_await_daemon(ck_client *client, int timeout_ms, ck_error *err);

/* Releases all that the client made. Unfinished runs are abandoned. NULL is allowed.
 * Threads: no other thread may be using the client. */
CK_API void ck_disconnect(ck_client *client);

/* ---- Buffers and tensors ---- */

/* A handle that means something to one client only. Zero is never valid. */
typedef uint64_t ck_buffer;

typedef enum ck_memory {
    CK_SHARED = 1, /* host memory that this process and the GPU both reach */
    CK_DEVICE = 2  /* GPU memory, which stays in the daemon */
} ck_memory;

typedef enum ck_type {
    CK_F16 = 1,
    CK_BF16 = 2,
    CK_F32 = 3,
    CK_U8 = 4,
    CK_F64 = 5,
    CK_I8 = 6,
    CK_I32 = 7,
    CK_E4M3 = 8,       /* fp8 as OCP defines it: no infinity, and 0x38 is 1 */
    CK_E5M2 = 9,       /* bf8 as OCP defines it: it has infinities, and 0x3c is 1 */
    CK_E4M3_FNUZ = 10, /* AMD's dialect: 0x38 is 0.5, and 0x80 is the only NaN */
    CK_E5M2_FNUZ = 11,
    /* Weights from -8 to 7, two to a byte and the first in its low half. One axis has stride 1,
     * and the other strides are even. */
    CK_I4 = 12,
    CK_I64 = 13,
    CK_BOOL = 14, /* a byte, which is true unless it is 0 */
    CK_I16 = 15,
    CK_U16 = 16,
    CK_U32 = 17,
    CK_U64 = 18
} ck_type;

#define CK_MAX_RANK 8

/* A view of a buffer. It owns nothing: edit its fields to slice or to broadcast. */
typedef struct ck_tensor {
    ck_buffer buffer;
    uint64_t offset; /* in bytes; a multiple of the element size */
    ck_type type;
    uint32_t rank;
    int64_t shape[CK_MAX_RANK];
    int64_t strides[CK_MAX_RANK]; /* in elements; never negative */
} ck_tensor;

/* Bytes per element; 0 for i4 and for an unknown type. */
CK_API size_t ck_type_size(ck_type type);

/* Bits per element, or 0 for an unknown type. */
CK_API size_t ck_type_bits(ck_type type);

/* "f16", "bf16", "e4m3fnuz", "i64", "bool" and so on. Never NULL. */
CK_API const char *ck_type_name(ck_type type);

/* Converts `count` dense elements between any two types, rounding to nearest even. fp8 and integer
 * results saturate. */
CK_API ck_status ck_convert(void *to, ck_type to_type, const void *from, ck_type from_type,
                            size_t count, ck_error *err);

/* Creates a buffer that reads as zeros, aligned to 256 bytes. */
CK_API ck_status ck_buffer_create(ck_client *client, ck_memory memory, uint64_t bytes,
                                  ck_buffer *out, ck_error *err);

/* Creates a read-only buffer from a copy of `data`. The daemon stores equal constants of one user
 * once, and runs that multiply by the same one can share a batch. */
CK_API ck_status ck_buffer_create_constant(ck_client *client, const void *data, uint64_t bytes,
                                           ck_buffer *out, ck_error *err);

/* Gives up the handle. The memory lives on while a submitted run or a program uses it. */
CK_API ck_status ck_buffer_free(ck_client *client, ck_buffer buffer, ck_error *err);

/* Copy between ordinary memory and a shared or device buffer. They take effect after every run
 * submitted so far that touches those bytes, and return when the copy is done. If a run that writes
 * the buffer has failed unreported, the result is CK_ERR_DEPENDENCY. A constant can be read. */
CK_API ck_status ck_buffer_write(ck_client *client, ck_buffer buffer, uint64_t offset,
                                 const void *data, uint64_t bytes, ck_error *err);
CK_API ck_status ck_buffer_read(ck_client *client, ck_buffer buffer, uint64_t offset, void *data,
                                uint64_t bytes, ck_error *err);

/* Create a dense row-major tensor in a buffer of its own; free it with ck_buffer_free(). */
CK_API ck_status ck_tensor_create(ck_client *client, ck_memory memory, ck_type type, uint32_t rank,
                                  const int64_t *shape, ck_tensor *out, ck_error *err);
CK_API ck_status ck_tensor_create_constant(ck_client *client, const void *data, ck_type type,
                                           uint32_t rank, const int64_t *shape, ck_tensor *out,
                                           ck_error *err);

/* A dense row-major view of part of a buffer; i4 rows are padded to whole bytes. It is checked when
 * it is used. */
CK_API ck_tensor ck_tensor_view(ck_buffer buffer, uint64_t offset, ck_type type, uint32_t rank,
                                const int64_t *shape);

/* The same elements with the last two axes exchanged. */
CK_API ck_tensor ck_tensor_transposed(const ck_tensor *tensor);

/* The address of a shared tensor's first element, valid until its buffer is freed. NULL for any
 * other tensor. */
CK_API void *ck_tensor_data(ck_client *client, const ck_tensor *tensor);

/* The reverse: the shared buffer that holds the byte at `pointer`, and that byte's offset in it.
 * 0 if there is none. */
CK_API ck_buffer ck_buffer_at(ck_client *client, const void *pointer, uint64_t *offset);

/* As ck_buffer_write() and ck_buffer_read(), between a tensor and an array of its type and shape in
 * ordinary memory. `data` is the array's first element, of any alignment. `byte_strides` may be
 * negative; NULL means dense and row-major. i4 is refused: move its bytes as u8. */
CK_API ck_status ck_tensor_write(ck_client *client, const ck_tensor *tensor, const void *data,
                                 const int64_t *byte_strides, ck_error *err);
CK_API ck_status ck_tensor_read(ck_client *client, const ck_tensor *tensor, void *data,
                                const int64_t *byte_strides, ck_error *err);

/* ---- Tickets ----
 *
 * A client's runs take effect in submission order wherever one writes bytes that another touches.
 * If the first fails, so does the second, with CK_ERR_DEPENDENCY, unless it was submitted after a
 * wait had reported the first one's failure, or a later one. Leave a run's shared tensors alone
 * until it has finished.
 *
 * A run that a dead daemon may have started is resubmitted once, unless an unfinished run, itself
 * included, may have written its inputs: that is CK_ERR_RESTARTED, and leaves its outputs
 * undefined. A run that uses a device buffer fails with CK_ERR_LOST. After a restart,
 * CK_ERR_DEPENDENCY can come from the submission itself. */

typedef uint64_t ck_ticket;

/* Returns the run's status. After CK_ERR_TIMEOUT the run goes on, and can be waited for again; a
 * time-out of 0 only tests. A ticket needs no release, and need not be waited for. Once hundreds
 * of later runs have failed, an old one's outcome may be forgotten: that is CK_ERR_HANDLE. */
CK_API ck_status ck_wait(ck_client *client, ck_ticket ticket, int timeout_ms, ck_error *err);

/* A descriptor for poll() or an event loop. It turns readable when a run finishes after a test,
 * ck_wait(client, ticket, 0, err), found it unfinished, and whenever reconnecting can go on. It may
 * also wake early: test again, which clears it, or without a ticket call ck_await_daemon() with a
 * time-out of 0. The client owns the descriptor. */
CK_API ck_status ck_poll_fd(ck_client *client, int *out_fd, ck_error *err);

/* ---- Single operations ----
 *
 * Each is a one-op program that the library keeps. A `_submit` call queues the run and returns,
 * waiting only while the client's ring is full; the plain call also waits for the result. */

typedef enum ck_activation {
    CK_IDENTITY = 0,
    CK_RELU = 1,
    CK_GELU = 2,      /* exact, by erf */
    CK_GELU_TANH = 3, /* the tanh approximation */
    CK_SILU = 4,
    CK_SIGMOID = 5,
    CK_TANH = 6
} ck_activation;

/* How f32 operands may be multiplied. TF32 and the split are used on sm_90a, for products that are
 * large enough to gain by them; everything else gets plain fp32. */
typedef enum ck_precision {
    CK_PRECISION_FULL = 0,
    CK_PRECISION_TF32 = 1, /* each element cut to 10 bits of fraction */
    CK_PRECISION_SPLIT = 2 /* as sums of three bf16 on the matrix units, with fp32's accuracy */
} ck_precision;

/* How a GPU shares out the tiles of d. */
typedef enum ck_schedule {
    CK_SCHEDULE_AUTO = 0,
    CK_SCHEDULE_DATA_PARALLEL = 1, /* a block for each tile */
    CK_SCHEDULE_PERSISTENT = 2,    /* as many blocks as run at once, each looping over tiles */
    CK_SCHEDULE_SPLIT_K = 3,       /* the last round's tiles cut into equal parts along k */
    CK_SCHEDULE_STREAM_K = 4       /* their steps along k dealt out evenly to all blocks */
} ck_schedule;

/* How the parts of a split tile are added. */
typedef enum ck_reduction {
    CK_REDUCTION_ORDERED = 0, /* in the order of k */
    CK_REDUCTION_ATOMIC = 1   /* as they arrive, so the last bits can differ between runs */
} ck_reduction;

typedef enum ck_combine { CK_ADD = 0, CK_MULTIPLY = 1 } ck_combine;

#define CK_MAX_EXTRAS 4

/* d = activation(alpha * (a_scale a) (b_scale b) + beta * c + bias), then combined with each extra.
 *
 *     a and b                              sums   d                         c, bias and extras
 *     both f16, bf16 or f32; any two fp8   fp32   f16, bf16, f32, fp8, i8   f16, bf16, f32
 *     a f16 or bf16; b i4, i8 or fp8       fp32   the same                  the same
 *     both i8                              int32  the same                  the same
 *     both i8                              int32  i32                       i32
 *     both f64                             fp64   f64                       f64
 *
 * An i32 result is exact modulo 2^32: it takes whole alpha and beta, no scales, and no activation
 * but ReLU. fp8 and i8 results round to nearest even, and saturate. Axes before the last two are a
 * batch, and broadcast as in NumPy; so do all axes of c and the extras. Any strides work, but i4
 * lies contiguously along k. d may overlap the other operands. */
typedef struct ck_gemm_desc {
    size_t size;
    const ck_tensor *a;    /* [..., m, k] */
    const ck_tensor *b;    /* [..., k, n] */
    const ck_tensor *d;    /* [..., m, n] */
    const ck_tensor *c;    /* [..., m, n], or NULL; never read when beta is 0 */
    const ck_tensor *bias; /* [n], or NULL */
    double alpha, beta;
    ck_activation activation;

    /* f32, f16 or bf16, or NULL; not for f64. A scale has one element for each block of its
     * operand's last two axes: [1, 1] scales all of a, [m, 1] each row, [k / 128, n] groups of 128
     * in each column of b. Where blocks do not divide an axis evenly, `_block` gives their length
     * along it; otherwise leave it 0. If blocks are anything but whole rows of a or columns of b,
     * scaled elements may be rounded before they are multiplied: to a's type if that has 16 bits,
     * and to bf16 if it has 8. */
    const ck_tensor *a_scale, *b_scale;
    int64_t a_block[2], b_block[2];

    /* Applied in order, up to the first NULL. */
    const ck_tensor *extras[CK_MAX_EXTRAS];
    ck_combine combine[CK_MAX_EXTRAS];

    /* A second weight like b, or NULL. The activation then applies to the gate alone:
     * d = activation(alpha * a gate + gate_bias) * (alpha * a b + beta * c + bias).
     * gate_scale has b_block's blocks. A gate takes the place of one extra. */
    const ck_tensor *gate, *gate_scale, *gate_bias;

    ck_precision precision;
    ck_schedule schedule;
    ck_reduction reduction;
    uint32_t splits; /* for CK_SCHEDULE_SPLIT_K: at most this many parts; 0 chooses */
} ck_gemm_desc;

/* d = a b. */
static inline ck_gemm_desc ck_gemm_of(const ck_tensor *a, const ck_tensor *b, const ck_tensor *d)
{
    ck_gemm_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.a = a;
    desc.b = b;
    desc.d = d;
    desc.alpha = 1;
    return desc;
}

CK_API ck_status ck_gemm(ck_client *client, const ck_gemm_desc *desc, ck_error *err);
CK_API ck_status ck_gemm_submit(ck_client *client, const ck_gemm_desc *desc, ck_ticket *out,
                                ck_error *err);

/* Checks a GEMM's types and shapes, and gives its result as a dense view of no buffer. It ignores
 * d, and the operands' buffers, offsets and strides. The type is the default: a's if that has 16
 * bits or more, i32 for i8 where all else allows it, and otherwise f32. */
CK_API ck_status ck_gemm_result(const ck_gemm_desc *desc, ck_tensor *out, ck_error *err);

/* Any number of GEMMs, each of its own shape and type, under one ticket. They take effect in order.
 * Any of them may be empty, and so may the list. All are checked before any is queued; after a
 * failure in the daemon, some may still have been computed. */
CK_API ck_status ck_gemm_grouped(ck_client *client, const ck_gemm_desc *groups, size_t count,
                                 ck_error *err);
CK_API ck_status ck_gemm_grouped_submit(ck_client *client, const ck_gemm_desc *groups, size_t count,
                                        ck_ticket *out, ck_error *err);

/* A contraction of two tensors, written as for NumPy's einsum: "bik,bkj->bij". The types are a
 * GEMM's, but for i4. Any strides work, and d may overlap a and b. */
typedef struct ck_einsum_desc {
    size_t size;
    const char *subscripts;
    const ck_tensor *a, *b, *d;
    ck_precision precision;
} ck_einsum_desc;

static inline ck_einsum_desc ck_einsum_of(const char *subscripts, const ck_tensor *a,
                                          const ck_tensor *b, const ck_tensor *d)
{
    ck_einsum_desc desc = {sizeof desc, subscripts, a, b, d, CK_PRECISION_FULL};
    return desc;
}

CK_API ck_status ck_einsum(ck_client *client, const ck_einsum_desc *desc, ck_error *err);
CK_API ck_status ck_einsum_submit(ck_client *client, const ck_einsum_desc *desc, ck_ticket *out,
                                  ck_error *err);

/* As ck_gemm_result(). */
CK_API ck_status ck_einsum_result(const ck_einsum_desc *desc, ck_tensor *out, ck_error *err);

/* Copies between tensors of one shape and type, with any strides and in any memory. i4 is refused:
 * copy its bytes as u8. */
CK_API ck_status ck_copy(ck_client *client, const ck_tensor *from, const ck_tensor *to,
                         ck_error *err);
CK_API ck_status ck_copy_submit(ck_client *client, const ck_tensor *from, const ck_tensor *to,
                                ck_ticket *out, ck_error *err);

/* ---- BLAS ---- */

/* These have CBLAS's values. */
typedef enum ck_order { CK_ROW_MAJOR = 101, CK_COLUMN_MAJOR = 102 } ck_order;
typedef enum ck_transpose {
    CK_NO_TRANSPOSE = 111,
    CK_TRANSPOSE = 112,
    CK_CONJUGATE_TRANSPOSE = 113
} ck_transpose;

/* c = alpha * op(a) op(b) + beta * c, for CK_F32 or CK_F64, with BLAS's arguments and rules: a and
 * b are never read when alpha is 0, nor c when beta is 0, and only c's m x n elements are written.
 * The arrays may be in any host memory; those in a shared buffer are not copied. The message of a
 * CK_ERR_INVALID starts with the name of the first bad argument. */
CK_API ck_status ck_xgemm(ck_client *client, ck_type type, ck_order order, ck_transpose transa,
                          ck_transpose transb, int64_t m, int64_t n, int64_t k, double alpha,
                          const void *a, int64_t lda, const void *b, int64_t ldb, double beta,
                          void *c, int64_t ldc, ck_error *err);

static inline ck_status ck_sgemm(ck_client *client, ck_order order, ck_transpose transa,
                                 ck_transpose transb, int64_t m, int64_t n, int64_t k, float alpha,
                                 const float *a, int64_t lda, const float *b, int64_t ldb,
                                 float beta, float *c, int64_t ldc, ck_error *err)
{
    return ck_xgemm(client, CK_F32, order, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c,
                    ldc, err);
}

static inline ck_status ck_dgemm(ck_client *client, ck_order order, ck_transpose transa,
                                 ck_transpose transb, int64_t m, int64_t n, int64_t k, double alpha,
                                 const double *a, int64_t lda, const double *b, int64_t ldb,
                                 double beta, double *c, int64_t ldc, ck_error *err)
{
    return ck_xgemm(client, CK_F64, order, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c,
                    ldc, err);
}

/* ---- Programs ----
 *
 * A program is a list of ops that one submission runs. Describe it with a builder, which remembers
 * its first mistake for ck_program_create() to report. One thread at a time may use a builder. */

typedef struct ck_builder ck_builder;
typedef uint64_t ck_program;

/* An input, a constant or an op's result. Zero stands for an absent operand. */
typedef uint32_t ck_value;

/* NULL if memory ran out, which the other calls accept and ck_program_create() reports. */
CK_API ck_builder *ck_builder_create(void);
CK_API void ck_builder_free(ck_builder *builder);

/* Makes the program give the same bits whatever shares its batch, and whatever has been tuned. */
CK_API void ck_builder_reproducible(ck_builder *builder);

/* A size that each run chooses, from 0 to `max`. Use the result in the shapes of inputs. */
CK_API int64_t ck_builder_size(ck_builder *builder, const char *name, int64_t max);

CK_API ck_value ck_builder_input(ck_builder *builder, const char *name, ck_type type, uint32_t rank,
                                 const int64_t *shape);

/* `tensor` is a view of a constant buffer of the client that will create the program. */
CK_API ck_value ck_builder_constant(ck_builder *builder, const ck_tensor *tensor);

/* Says where the constants lie that have been declared with a buffer of 0. So a model's weights can
 * be given their offsets one by one, and go up in one buffer at the end. */
CK_API void ck_builder_place_constants(ck_builder *builder, ck_buffer buffer);

/* As ck_gemm_desc. */
typedef struct ck_gemm_op {
    size_t size;
    ck_value a, b, c, bias;
    double alpha, beta;
    ck_activation activation;
    ck_type type; /* of the result; 0 means ck_gemm_result()'s */

    ck_value a_scale, b_scale;
    int64_t a_block[2], b_block[2];
    ck_value extras[CK_MAX_EXTRAS];
    ck_combine combine[CK_MAX_EXTRAS];
    ck_value gate, gate_scale, gate_bias;

    ck_precision precision;
    ck_schedule schedule;
    ck_reduction reduction;
    uint32_t splits;
} ck_gemm_op;

static inline ck_gemm_op ck_gemm_op_of(ck_value a, ck_value b)
{
    ck_gemm_op op;
    memset(&op, 0, sizeof op);
    op.size = sizeof op;
    op.a = a;
    op.b = b;
    op.alpha = 1;
    return op;
}

/* As ck_einsum_desc. */
typedef struct ck_einsum_op {
    size_t size;
    const char *subscripts;
    ck_value a, b;
    ck_type type; /* of the result; 0 means ck_einsum_result()'s */
    ck_precision precision;
} ck_einsum_op;

static inline ck_einsum_op ck_einsum_op_of(const char *subscripts, ck_value a, ck_value b)
{
    ck_einsum_op op = {sizeof op, subscripts, a, b, (ck_type)0, CK_PRECISION_FULL};
    return op;
}

CK_API ck_value ck_builder_gemm(ck_builder *builder, const ck_gemm_op *op);
CK_API ck_value ck_builder_einsum(ck_builder *builder, const ck_einsum_op *op);
CK_API ck_value ck_builder_copy(ck_builder *builder, ck_value from);

/* Makes an op's result the program's next output. */
CK_API void ck_builder_output(ck_builder *builder, const char *name, ck_value value);

/* The builder stays the caller's. Equal programs over equal constants are one in the daemon. */
CK_API ck_status ck_program_create(ck_client *client, const ck_builder *builder, ck_program *out,
                                   ck_error *err);

/* Gives up the handle. Submitted runs still finish. */
CK_API ck_status ck_program_free(ck_client *client, ck_program program, ck_error *err);

/* Checks the types and shapes of a run's inputs, and describes its outputs as dense views of no
 * buffer. `tensors` is as for ck_run(). */
CK_API ck_status ck_program_outputs(ck_client *client, ck_program program, ck_tensor *tensors,
                                    size_t count, ck_error *err);

/* `tensors` holds the inputs, then the outputs, each in the order of their declaration. */
CK_API ck_status ck_run(ck_client *client, ck_program program, const ck_tensor *tensors,
                        size_t count, ck_error *err);
CK_API ck_status ck_submit(ck_client *client, ck_program program, const ck_tensor *tensors,
                           size_t count, ck_ticket *out, ck_error *err);

/* ---- The daemon's state ---- */

typedef struct ck_device_info {
    const char *name;     /* "NVIDIA H100 80GB HBM3" */
    const char *backend;  /* "hip" or "cpu" */
    const char *target;   /* "sm_90a", "gfx942"; empty on cpu */
    const char *driver;   /* with its version */
    const char *compiler; /* with its version; empty on cpu */
    const char *warning;  /* why the device is not on its fastest path; usually empty */
    uint64_t clients;
    uint64_t memory_total;   /* bytes on the device */
    uint64_t memory_free;    /* as its driver reports */
    uint64_t pool_cap;       /* the most that the pool may take */
    uint64_t pool_reserved;  /* what it has taken */
    uint64_t pool_used;      /* of which buffers, constants and running batches hold */
    uint64_t shared_bytes;   /* host memory mapped for clients */
    uint64_t constant_bytes; /* stored */
    uint64_t constant_saved; /* what a copy for each handle would add to that */
    uint64_t programs;
    uint64_t runs, batches; /* launched since the start */
    uint64_t compiling;     /* faster kernels that are on their way */
} ck_device_info;

typedef struct ck_info {
    const char *version;
    const char *socket;
    uint64_t pid;
    uint32_t device_count;
    const ck_device_info *const *devices;
    uint32_t device;         /* the one that serves this client */
    const char *last_kernel; /* what computed this client's latest run; empty before the first */
} ck_info;

/* The caller frees *out with ck_info_free(). Both structs may gain fields at their ends. */
CK_API ck_status ck_info_get(ck_client *client, ck_info **out, ck_error *err);
CK_API void ck_info_free(ck_info *info);

#ifdef __cplusplus
}
#endif

#include "ckclient/activity.h"
#include "ckclient/explaining.h"
#include "ckclient/onnx.h"
#include "ckclient/op.h"
#include "ckclient/publishing.h"
#include "ckclient/scheduling.h"
#include "ckclient/tuning.h"

#endif
