/* ROCm's libraries, opened at run time: their names change with each major release, while the calls
 * that ckd makes do not. The headers in hip/ send those calls here. */
#pragma once

#include <stdatomic.h>

typedef enum rocm_library { ROCM_RUNTIME, ROCM_RTC } rocm_library;

/* The first call opens the library. NULL if it, or the function, is missing. */
void *rocm_find(rocm_library library, const char *name);

/* Why rocm_find() last failed on this thread, or NULL if it never has. */
const char *rocm_failure(void);

/* Calls the library's function `name`, or is `otherwise`. Each use looks it up once. */
#define ROCM_CALL(library, otherwise, name, ...)                                                   \
    __extension__({                                                                                \
        static __typeof__(name) *_Atomic known_;                                                   \
        __typeof__(name) *function_ = atomic_load_explicit(&known_, memory_order_acquire);         \
        if (!function_)                                                                            \
            known_ = function_ = (__typeof__(name) *)rocm_find(library, #name);                    \
        function_ ? function_(__VA_ARGS__) : (otherwise);                                          \
    })
