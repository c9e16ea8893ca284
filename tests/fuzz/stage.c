#include "tests/fuzz/stage.h"

#include "daemon/memory/constant.h"
#include "proto/ir/tensor.h"
#include "proto/memfd.h"
#include "tests/fuzz/require.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define POOL_BYTES (UINT64_C(256) << 20)
#define MOST_ELEMENTS (1 << 16)

static uint64_t nothing_to_lend(void *owner)
{
    (void)owner;
    return 0;
}

void stage_open(stage *self, device *dev, uint64_t (*clock)(void))
{
    REQUIRE(memory_open(&self->memory, dev, POOL_BYTES, NULL) == CK_OK);
    program_table_init(&self->programs, &self->memory);
    REQUIRE(dispatcher_init(&self->dispatcher, &self->memory, clock, NULL) == CK_OK);
    const lender miser = {NULL, nothing_to_lend};
    REQUIRE(!dev->tuning || dev->tuning->start(dev, &miser, TUNING_NEVER, NULL) == CK_OK);
}

void stage_close(stage *self)
{
    dispatcher_destroy(&self->dispatcher);
    device *dev = self->memory.dev;
    if (dev->tuning)
        dev->tuning->stop(dev);
    memory_close(&self->memory);
    dev->ops->close(dev);
}

void stage_join(stage *self)
{
    int ends[2];
    peer *link;
    session *start;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    REQUIRE(peer_create(ends[0], &link, NULL) == CK_OK);
    REQUIRE(session_create(&self->memory, &start, NULL) == CK_OK);
    REQUIRE(client_create(link, start, &self->client, NULL) == CK_OK);
    peer_release(link);
    self->socket = ends[1];
    self->ring = start->ring;
    self->next_handle = STAGE_FREE_HANDLE;
    self->submitted = 0;
}

static void settle(stage *self, client_fate fate)
{
    dispatcher_activate(&self->dispatcher, self->client, fate);
    while (self->dispatcher.active.count > 0)
        if (!dispatcher_step(&self->dispatcher) && launcher_in_flight(&self->dispatcher.launcher))
            usleep(100);
}

void stage_drain(stage *self)
{
    settle(self, CLIENT_STAYS);
}

void stage_leave(stage *self)
{
    settle(self, CLIENT_LEAVES);
    close(self->socket);
    reaper_flush(&self->memory.porter);
    reaper_flush(&self->memory.reaper);
    REQUIRE(self->programs.count == 0);
    REQUIRE(self->memory.pool.used == 0);
    REQUIRE(self->memory.constant_bytes == 0 && self->memory.shared_bytes == 0);
}

void stage_add_constants(stage *self, const void *data, uint64_t bytes)
{
    int fd;
    buffer *made;
    REQUIRE(memfd_make_constant(data, bytes, &fd, NULL) == CK_OK);
    REQUIRE(constant_create(&self->memory, 0, &fd, bytes, &made, NULL) == CK_OK);
    REQUIRE(handles_add(&self->client->handles, STAGE_CONSTANTS, made, NULL, NULL) == CK_OK);
    if (fd >= 0)
        close(fd);
}

ck_status stage_add_program(stage *self, uint64_t handle, Wire__CreateProgram *message,
                            program **out, ck_error *err)
{
    CK_TRY(program_create(&self->programs, 0, &self->client->handles, message, out, err));
    return handles_add(&self->client->handles, handle, NULL, *out, err);
}

static buffer *make_buffer(stage *self, uint64_t bytes, bool is_shared)
{
    buffer *made;
    int fd;
    if (!is_shared || bytes == 0)
        return buffer_create_device(&self->memory, bytes, &made, NULL) == CK_OK ? made : NULL;
    REQUIRE(memfd_make("stage", bytes, &fd, NULL) == CK_OK);
    REQUIRE(buffer_create_shared(&self->memory, fd, bytes, &made, NULL) == CK_OK);
    close(fd);
    return made;
}

buffer *stage_add_tensor(stage *self, const ir_shape *shape, uint32_t layout, ck_tensor *out)
{
    const uint64_t elements = tensor_elements(shape->rank, shape->dims);
    if (elements > MOST_ELEMENTS)
        return NULL;
    const bool is_padded = layout & STAGE_PADDED;
    *out = (ck_tensor){self->next_handle, is_padded * ck_type_size(shape->type), shape->type,
                       shape->rank};
    memcpy(out->shape, shape->dims, shape->rank * sizeof *shape->dims);
    int64_t stride = 1;
    for (uint32_t place = shape->rank; elements && place-- > 0;) {
        const uint32_t axis = (place + (layout & STAGE_ROTATION)) % shape->rank;
        out->strides[axis] = layout & STAGE_BROADCAST && axis == 0 ? 0 : stride;
        stride = stride * shape->dims[axis] + is_padded;
    }
    uint64_t extent;
    if (tensor_check(out, "", UINT64_MAX, &extent, NULL) != CK_OK)
        return NULL;
    buffer *made = make_buffer(self, out->offset + extent, layout & STAGE_SHARED);
    if (made)
        REQUIRE(handles_add(&self->client->handles, self->next_handle++, made, NULL, NULL) ==
                CK_OK);
    return made;
}

bool stage_shapes(const ir_program *ir, int64_t sizes[IR_MAX_SIZES], ir_shape out[RING_MAX_TENSORS])
{
    ir_shape *shapes = calloc(ir->value_count, sizeof *shapes);
    uint64_t cost;
    REQUIRE(shapes);
    const bool is_valid = ir_derive_sizes(ir, sizes, NULL) == CK_OK &&
                          ir_infer(ir, sizes, shapes, &cost, NULL) == CK_OK;
    for (uint32_t i = 0; i < ir->input_count + ir->output_count; i++)
        out[i] = shapes[i < ir->input_count ? i : ir->outputs[i - ir->input_count].value - 1];
    free(shapes);
    return is_valid;
}

bool stage_submit(stage *self, const ring_entry *entry)
{
    const bool fits = ring_push(self->ring, entry);
    self->submitted += fits;
    return fits;
}

ck_status stage_outcome(const stage *self, ck_ticket ticket, ck_error *err)
{
    const uint64_t word = self->ring->completions[ticket % RING_DEPTH];
    REQUIRE(ring_completion_ticket(word) == ticket);
    return ck_fail(err, ring_completion_status(word), "%s",
                   self->ring->messages[ticket % RING_DEPTH]);
}
