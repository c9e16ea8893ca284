#include "daemon/backend/hip/tuner/label.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

problem_label label_problem(const gemm_problem *problem)
{
    problem_label label;
    /* The hash stands for the layouts, the epilogue and all else. */
    snprintf(label.text, sizeof label.text, "gemm %s %" PRId64 "x%" PRId64 "x%" PRId64 " %016llx",
             ck_type_name((ck_type)problem->type), problem->m, problem->n, problem->k,
             (unsigned long long)XXH3_64bits(problem, sizeof *problem));
    return label;
}

choice_label label_choice(const gemm_choice *choice)
{
    static const char *const kinds[] = {"auto", "data-parallel", "persistent", "split-k",
                                        "stream-k"};
    const abi_schedule *plan = &choice->schedule;
    choice_label label;
    spec_name(&choice->spec, label.kernel);
    const int length = snprintf(label.schedule, sizeof label.schedule, "%s workers=%u band=%u",
                                kinds[choice->kind], plan->workers, plan->band);
    if (plan->split_tiles)
        snprintf(label.schedule + length, sizeof label.schedule - (size_t)length,
                 " tiles=%u share=%u/%u", plan->split_tiles, plan->share, plan->pitch);
    return label;
}
