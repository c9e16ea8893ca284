#include "tests/unit/daemon/rig.h"

#include "daemon/memory/constant.h"

#include <sys/socket.h>
#include <unistd.h>

uint64_t rig_now_ns;

static uint64_t read_clock(void)
{
    return rig_now_ns;
}

int rig_set_up(void **state)
{
    rig *self = *state = calloc(1, sizeof *self);
    assert_non_null(self);
    rig_now_ns = 1000000000;
    self->dev = fake_device_create(UINT64_C(1) << 30);
    assert_int_equal(memory_open(&self->memory, &self->dev->base, 0, NULL), CK_OK);
    program_table_init(&self->programs, &self->memory);
    assert_int_equal(dispatcher_init(&self->dispatcher, &self->memory, read_clock, NULL), CK_OK);
    return 0;
}

int rig_tear_down(void **state)
{
    rig *self = *state;
    for (size_t i = 0; i < self->client_count; i++)
        if (self->clients[i].inner)
            rig_leave(self, &self->clients[i]);
    rig_drain(self);
    assert_int_equal(self->dispatcher.active.count, 0);
    dispatcher_destroy(&self->dispatcher);
    memory_close(&self->memory);
    assert_int_equal(self->dev->allocated, 0);
    assert_int_equal(self->programs.count, 0);
    assert_int_equal(self->memory.constant_bytes + self->memory.constant_saved, 0);
    free(self->dev);
    free(self);
    return 0;
}

void rig_add_program(rig *self, handle_table *handles, uid_t user, uint64_t handle,
                     Wire__CreateProgram *message)
{
    program *made = NULL;
    ck_error err;
    if (program_create(&self->programs, user, handles, message, &made, &err) != CK_OK)
        fail_msg("program %d: %s", (int)handle, err.message);
    residency_prefetch(placement_constants(&made->placement));
    assert_int_equal(handles_add(handles, handle, NULL, made, NULL), CK_OK);
    free(message);
}

static void create_objects(rig *self, rig_client *who, uid_t user)
{
    handle_table *handles = &who->inner->handles;
    buffer *data = NULL, *weight = NULL;
    int fd = sample_weight(2);
    assert_int_equal(
        buffer_create_device(&self->memory, RIG_DATA_ROWS * SAMPLE_ROW_BYTES, &data, NULL), CK_OK);
    assert_int_equal(constant_create(&self->memory, user, &fd, SAMPLE_WEIGHT_BYTES, &weight, NULL),
                     CK_OK);
    who->data_address = data->address;
    assert_int_equal(handles_add(handles, RIG_DATA, data, NULL, NULL), CK_OK);
    assert_int_equal(handles_add(handles, RIG_WEIGHT, weight, NULL, NULL), CK_OK);

    for (sample which = SAMPLE_COPY; which <= SAMPLE_TWO_OUTPUTS; which++)
        rig_add_program(self, handles, user, RIG_PROGRAMS + which,
                        sample_program(which, 0, RIG_WEIGHT));
}

rig_client *rig_join(rig *self, uid_t user)
{
    assert_true(self->client_count < RIG_MAX_CLIENTS);
    rig_client *who = &self->clients[self->client_count++];
    int ends[2];
    peer *link = NULL;
    session *start = NULL;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_int_equal(peer_create(ends[0], &link, NULL), CK_OK);
    assert_int_equal(session_create(&self->memory, &start, NULL), CK_OK);
    assert_int_equal(client_create(link, start, &who->inner, NULL), CK_OK);
    peer_release(link);
    who->socket = ends[1];
    who->ring = start->ring;
    create_objects(self, who, user);
    return who;
}

void rig_leave(rig *self, rig_client *who)
{
    dispatcher_activate(&self->dispatcher, who->inner, CLIENT_LEAVES);
    who->inner = NULL;
    close(who->socket);
}

ck_ticket rig_submit_program(rig *self, rig_client *who, uint64_t handle, ck_tensor *tensors,
                             uint32_t count)
{
    const ring_entry entry = {handle,
                              who->failure_seen,
                              count,
                              tensors,
                              .priority = who->priority,
                              .deadline_ns = who->deadline_ns,
                              .alone = who->resubmits};
    assert_true(ring_push(who->ring, &entry));
    if (atomic_exchange(&who->ring->daemon_asleep, 0))
        dispatcher_activate(&self->dispatcher, who->inner, CLIENT_STAYS);
    return ++who->submitted;
}

void rig_settle(rig *self)
{
    while (dispatcher_step(&self->dispatcher)) {
    }
}

void rig_drain(rig *self)
{
    do {
        while (self->dev->finished < self->dev->launched)
            fake_device_finish(self->dev);
        rig_settle(self);
        rig_now_ns += BATCHER_MAX_HOLD_NS;
        rig_settle(self);
    } while (self->dev->finished < self->dev->launched);
}

ck_status rig_outcome(const rig_client *who, ck_ticket ticket)
{
    const uint64_t word = who->ring->completions[ticket % RING_DEPTH];
    return ring_completion_ticket(word) == ticket ? ring_completion_status(word) : CK_ERR_TIMEOUT;
}
