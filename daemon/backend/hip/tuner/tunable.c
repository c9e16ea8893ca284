#include "daemon/backend/hip/tuner/tunable.h"

#include "daemon/backend/hip/tuner/sketch.h"

#include <stdlib.h>
#include <xxhash.h>

void tunable_note(tunable **list, const step *gemm, const gemm_problem *problem)
{
    const uint64_t key = XXH3_64bits(problem, sizeof *problem);
    for (; *list; list = &(*list)->next)
        if ((*list)->key == key)
            return;
    sketch *copy = problem->m > 0 ? sketch_of(gemm) : NULL;
    if (copy && (*list = malloc(sizeof **list)))
        **list = (tunable){key, &copy->step};
    else
        free(copy);
}
