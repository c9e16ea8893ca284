/* The part of ckclient.h that shows a program's plan, with the time of each step. */
#include "../ckclient.h"

#ifndef CKCLIENT_EXPLAINING_H
#define CKCLIENT_EXPLAINING_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ck_step_tensor {
    const char *name;   /* the operand's, or "result" */
    const char *memory; /* "device", "constant" or "shared" */
    ck_tensor view;     /* of no buffer */
} ck_step_tensor;

/* An op as the backend gets it, after rewriting and layout. */
typedef struct ck_step {
    const char *op;
    int64_t origin;     /* the number of the builder's op, from 0; -1 for a copy of the planner's */
    const char *fused;  /* what else it computes, such as "bias gelu"; may be empty */
    const char *kernel; /* the last that it launches */
    bool is_replayed;   /* its launches are recorded once, and not prepared for each run */
    uint64_t layers;    /* how many such products a batched GEMM does; otherwise 1 */
    double us;          /* without the cost of starting and finishing a batch */
    uint32_t repeats;   /* how many times it ran back to back to give that */
    size_t operand_count, result_count;
    const ck_step_tensor *tensors; /* the operands that are present, and then the results */
} ck_step;

typedef struct ck_plan {
    size_t step_count;
    const ck_step *const *steps;
    double overhead_us;   /* of a batch without steps */
    double run_us;        /* of the quickest whole run, as this client saw it */
    size_t problem_count; /* distinct ones that it can be tuned for: ck_problem_create_planned() */
} ck_plan;

/* Runs the program, as ck_run() does, several times and until its faster kernels have been built;
 * then once more in the background, step by step. So no output should overlap an input. Other
 * clients are served meanwhile, which makes the times less exact. One thread of a client may call
 * it at a time. ck_step may gain fields at its end. */
CK_API ck_status ck_program_explain(ck_client *client, ck_program program, const ck_tensor *tensors,
                                    size_t count, ck_plan **out, ck_error *err);
CK_API void ck_plan_free(ck_plan *plan);

#ifdef __cplusplus
}
#endif

#endif
