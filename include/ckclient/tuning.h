/* The part of ckclient.h that deals with kernels: timing them, and reading their source. */
#include "../ckclient.h"

#ifndef CKCLIENT_TUNING_H
#define CKCLIENT_TUNING_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Problems ---- */

/* An operation described by types, sizes and strides, without data. It belongs to no client. */
typedef struct ck_problem ck_problem;

/* The tensors' buffers are ignored, and may be 0: each counts as device memory of its own, and its
 * offset gives its alignment. A gated product is two problems, and is refused. */
CK_API ck_status ck_problem_create_gemm(const ck_gemm_desc *desc, ck_problem **out, ck_error *err);

/* For ck_tune() alone: one of the problems, from 0, that the daemon met in the latest
 * ck_program_explain() of the client that tunes it. They are its GEMMs, and convolutions that run
 * as such, with their layouts and all that is fused into them. */
CK_API ck_status ck_problem_create_planned(size_t index, ck_problem **out, ck_error *err);

CK_API void ck_problem_free(ck_problem *problem);

/* ---- Tuning ---- */

/* One way to run a problem. */
typedef struct ck_candidate {
    const char *kernel;
    const char *schedule;
    const char *rejection; /* why it cannot win, such as a wrong result; usually empty */
    double predicted_us;
    double measured_us;       /* the median of its timings; 0 if it has none */
    bool atomic;              /* only for callers that allow atomics */
    bool incumbent;           /* what ran the problem before */
    bool chosen;              /* for callers with CK_REDUCTION_ORDERED */
    bool chosen_with_atomics; /* for callers with CK_REDUCTION_ATOMIC; unless `deterministic` */
} ck_candidate;

typedef struct ck_tuning {
    const char *problem;
    uint32_t rounds; /* of timing, so far */
    uint32_t tried;  /* the candidates that have been verified or rejected */
    /* 0 if there is nothing to choose: on the cpu backend, or for an empty result. */
    uint32_t candidate_count;
    const ck_candidate *const *candidates; /* the timed ones first, the fastest at their head */
} ck_tuning;

#define CK_MAX_BUDGET_MS 600000

typedef struct ck_tune_options {
    size_t size;
    /* Compiling included. The present choice is verified and timed even if that takes longer. */
    uint32_t budget_ms;
    bool deterministic; /* only ordered reductions compete */
    bool dry_run;       /* rank the candidates, but change no choice */
    /* Called on this thread many times a second, unless NULL. If it takes seconds, the daemon
     * concludes that the caller has gone, and the call fails. */
    void (*progress)(const ck_tuning *so_far, void *context);
    void *context;
} ck_tune_options;

static inline ck_tune_options ck_tune_defaults(void)
{
    ck_tune_options options = {sizeof options, 10000, false, false, NULL, NULL};
    return options;
}

/* Verifies and times the candidates on the client's device, on data of the daemon's own. The winner
 * then serves every client of that device. The problem's own `reduction` plays no part.
 *
 * `options` and `out` may be NULL. The caller frees *out with ck_tuning_free(). The structs that
 * this header's calls return may gain fields at their ends. */
CK_API ck_status ck_tune(ck_client *client, const ck_problem *problem,
                         const ck_tune_options *options, ck_tuning **out, ck_error *err);
CK_API void ck_tuning_free(ck_tuning *tuning);

/* What the tuner has settled for one problem. */
typedef struct ck_choice {
    const char *device, *compiler, *library; /* it holds only where all three are the same */
    const char *problem;
    const char *kernel, *schedule;
} ck_choice;

typedef struct ck_choices {
    size_t count;
    const ck_choice *items;
} ck_choices;

/* These two act on the client's device, and are for root and the daemon's own user: anyone else
 * gets CK_ERR_PERMISSION. The caller frees *out with ck_choices_free(). */
CK_API ck_status ck_choices_export(ck_client *client, ck_choices **out, ck_error *err);
CK_API void ck_choices_free(ck_choices *choices);

/* *accepted (optional) counts those for this device, compiler and library; the rest are skipped. A
 * choice takes effect only if it names one of its problem's candidates. */
CK_API ck_status ck_choices_import(ck_client *client, const ck_choices *choices, size_t *accepted,
                                   ck_error *err);

/* ---- Kernel source ---- */

/* A place in a kernel's argument that depends on where memory is. */
typedef struct ck_pointer {
    uint32_t position;  /* in the argument, in bytes */
    const char *memory; /* an operand's buffer ("a", "b", "d" and so on), "scratch" or "counters" */
    uint64_t offset;    /* to add to that memory's address, in bytes */
    /* If 0, the place takes the 64-bit address. Otherwise it takes a CUtensorMap of rank 3 over
     * that address, with the 128-byte swizzle and zeros out of bounds. Axis 0 is contiguous. */
    uint32_t element_bytes;
    uint64_t shape[3];
    uint64_t stride_bytes[2];
    uint32_t box[3];
} ck_pointer;

typedef struct ck_launch {
    const char *name;   /* of an extern "C" kernel, whose one parameter is a struct */
    const char *source; /* HIP C++17 that includes no header */
    uint32_t blocks, threads;
    uint32_t lds_bytes;   /* dynamic */
    uint32_t cluster;     /* blocks in a cluster */
    const void *argument; /* complete, but for the pointers */
    size_t argument_bytes;
    uint32_t pointer_count;
    const ck_pointer *const *pointers;
} ck_launch;

/* Launches that compute a problem, in order, on one stream. All memory is aligned to 256 bytes,
 * and padded to a multiple of 16: kernels read whole 16-byte chunks. */
typedef struct ck_source {
    const char *target;
    uint32_t processors;
    uint64_t scratch_bytes; /* zeros before the first launch, if the reduction is atomic */
    uint64_t counter_bytes; /* zeros before the first launch, and again after the last */
    uint32_t launch_count;
    const ck_launch *const *launches;
    uint32_t main_launch; /* the one that multiplies; others repack or convert operands */
} ck_source;

/* The cost model's choice for a GPU that need not be present: any daemon answers. `target` is such
 * as "gfx942" or "sm_90a", or NULL for the client's device. `processors` is the GPU's number of
 * multiprocessors or compute units, or 0 for that of a typical one. The caller frees *out with
 * ck_source_free(). */
CK_API ck_status ck_source_get(ck_client *client, const ck_problem *problem, const char *target,
                               uint32_t processors, ck_source **out, ck_error *err);
CK_API void ck_source_free(ck_source *source);

#ifdef __cplusplus
}
#endif

#endif
