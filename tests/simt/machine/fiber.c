#include "tests/simt/machine/fiber.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef SIMT_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define __asan_unpoison_memory_region(start, bytes) ((void)0)
#define __sanitizer_start_switch_fiber(saved, stack, bytes) ((void)(saved))
#define __sanitizer_finish_switch_fiber(saved, stack, bytes) ((void)(saved))
#endif

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 4096, SAVED_REGISTERS = 6 };

/* Suspends into *from, and continues at `to`, where a new fiber gets `argument`. It leaves by a
 * jump, which the processor predicts better than a return to another stack. */
void fiber_switch(void *argument, void **from, void *to);
__asm__(".pushsection .text\n"
        ".type fiber_switch, @function\n"
        "fiber_switch:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rsi)\n"
        "  mov %rdx, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  pop %rax\n"
        "  jmp *%rax\n"
        ".popsection\n");

static void start(fiber *self)
{
    __sanitizer_finish_switch_fiber(NULL, &self->caller_stack, &self->caller_stack_bytes);
    self->entry();
}

/* Frames that never returned leave their red zones behind. */
static void forget_frames(const fiber *self)
{
    const size_t used = (size_t)(self->stack + STACK_BYTES - (char *)self->stack_pointer);
    __asan_unpoison_memory_region(self->stack_pointer, used);
    (void)used;
}

void fiber_reset(fiber *self, void (*entry)(void))
{
    if (self->stack) {
        forget_frames(self);
    } else {
        self->stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (self->stack == MAP_FAILED || mprotect(self->stack, GUARD_BYTES, PROT_NONE) != 0)
            err(EXIT_FAILURE, "simt: cannot map a lane's stack");
    }
    /* Staggered, so that the tops of the stacks do not compete for the same cache sets. */
    const size_t stagger = (uintptr_t)self->stack / STACK_BYTES % 127 * 448;
    uintptr_t *top = (uintptr_t *)(self->stack + STACK_BYTES - stagger);
    *--top = 0; /* where start() would return to */
    *--top = (uintptr_t)start;
    for (int i = 0; i < SAVED_REGISTERS; i++)
        *--top = 0;
    self->stack_pointer = top;
    self->entry = entry;
}

void fiber_destroy(fiber *self)
{
    if (!self->stack)
        return;
    forget_frames(self);
    munmap(self->stack, STACK_BYTES);
}

void fiber_resume(fiber *self)
{
    void *saved = NULL;
    __sanitizer_start_switch_fiber(&saved, self->stack, STACK_BYTES);
    fiber_switch(self, &self->caller_stack_pointer, self->stack_pointer);
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

void fiber_yield(fiber *self)
{
    void *saved = NULL;
    __sanitizer_start_switch_fiber(&saved, self->caller_stack, self->caller_stack_bytes);
    fiber_switch(NULL, &self->stack_pointer, self->caller_stack_pointer);
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

void fiber_leave(fiber *self)
{
    __sanitizer_start_switch_fiber(NULL, self->caller_stack, self->caller_stack_bytes);
    fiber_switch(NULL, &self->stack_pointer, self->caller_stack_pointer);
    __builtin_unreachable();
}
