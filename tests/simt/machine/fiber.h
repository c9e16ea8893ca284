/* Coroutines with their own stacks, for x86-64. */
#pragma once

#include <stddef.h>

typedef struct fiber {
    void *stack_pointer; /* while it is suspended */
    char *stack;
    void (*entry)(void);
    /* Of the thread that resumed it. */
    void *caller_stack_pointer;
    const void *caller_stack;
    size_t caller_stack_bytes;
} fiber;

/* Makes a zeroed or used fiber start at `entry`, which must end by calling fiber_leave(). */
void fiber_reset(fiber *self, void (*entry)(void));
void fiber_destroy(fiber *self);

/* Runs the fiber until it yields or leaves. */
void fiber_resume(fiber *self);
void fiber_yield(fiber *self);
_Noreturn void fiber_leave(fiber *self);
