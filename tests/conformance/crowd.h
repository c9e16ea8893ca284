/* Runs of several clients, submitted so that the daemon joins them into a batch. */
#pragma once

#include "tests/conformance/suite.h"

typedef struct crowd {
    void *members; /* an array, each element of which the functions take */
    size_t member_bytes, count;
    void (*prepare)(void *member); /* or NULL */
    ck_status (*submit)(void *member, ck_ticket *ticket);
    bool (*await)(void *member, ck_ticket ticket);
    void (*check)(void *member);
} crowd;

/* A client for one member. */
ck_client *crowd_connect(void);

/* Runs and checks all members, on each kernel. It is a wrong result if they never share a batch. */
void crowd_run(const crowd *all);
