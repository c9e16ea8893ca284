/* What /proc says about the daemon. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

size_t proc_descriptors(pid_t pid);

/* Mappings of memfds. */
size_t proc_shared_mappings(pid_t pid);

/* Anonymous memory that is resident. */
uint64_t proc_heap_bytes(pid_t pid);

/* A number that changes whenever any of its threads runs. */
uint64_t proc_activity(pid_t pid);

/* Waits for something that gives no signal. Fails the test after a minute. */
#define PROC_EVENTUALLY(condition)                                                                 \
    for (int tries_ = 0; !(condition); tries_++) {                                                 \
        if (tries_ == 6000)                                                                        \
            fail_msg("never true: %s", #condition);                                                \
        usleep(10000);                                                                             \
    }
