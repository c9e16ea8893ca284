/* A fake device's memory, programs and dispatcher, with a clock that the test moves. */
#pragma once

#include "daemon/sched/dispatcher.h"
#include "tests/support/samples.h"
#include "tests/unit/daemon/fake_device.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define RIG_MAX_CLIENTS 80
#define RIG_DATA_ROWS 32768

/* Every client's handles. Sample s is program RIG_PROGRAMS + s. */
enum { RIG_DATA = 1, RIG_WEIGHT, RIG_PROGRAMS };

typedef struct rig_client {
    client *inner; /* NULL once it has left */
    ring *ring;
    int socket; /* its own end */
    uint64_t data_address;
    ck_ticket submitted, failure_seen;
    ck_priority priority; /* these three are for its next runs */
    uint64_t deadline_ns;
    bool resubmits;
} rig_client;

typedef struct rig {
    fake_device *dev;
    memory memory;
    program_table programs;
    dispatcher dispatcher;
    rig_client clients[RIG_MAX_CLIENTS];
    size_t client_count;
} rig;

extern uint64_t rig_now_ns;

/* cmocka fixtures. Tearing down checks that all memory has come back. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

rig_client *rig_join(rig *self, uid_t user);
void rig_leave(rig *self, rig_client *who);

/* It frees the message. */
void rig_add_program(rig *self, handle_table *handles, uid_t user, uint64_t handle,
                     Wire__CreateProgram *message);

/* Puts a run in the ring, and wakes the dispatcher if the ring asks for that. */
ck_ticket rig_submit_program(rig *self, rig_client *who, uint64_t handle, ck_tensor *tensors,
                             uint32_t count);

static inline ck_ticket rig_submit(rig *self, rig_client *who, sample which, ck_tensor *tensors,
                                   uint32_t count)
{
    return rig_submit_program(self, who, RIG_PROGRAMS + which, tensors, count);
}

/* Steps the dispatcher until nothing more happens at this time. */
void rig_settle(rig *self);

/* Finishes batches, and moves the clock past any hold, until no work is left. */
void rig_drain(rig *self);

/* CK_ERR_TIMEOUT if the run has not finished. */
ck_status rig_outcome(const rig_client *who, ck_ticket ticket);
