/* One client of a real device, with all between its ring and the backend, stepped by the caller.
 * The device's addresses must be host pointers, as the cpu's and the emulated GPU's are. */
#pragma once

#include "daemon/sched/dispatcher.h"

enum { STAGE_CONSTANTS = 1, STAGE_PROGRAM, STAGE_FREE_HANDLE };

typedef struct stage {
    memory memory;
    program_table programs;
    dispatcher dispatcher;

    client *client;
    ring *ring;
    int socket;
    uint64_t next_handle;
    ck_ticket submitted;
} stage;

/* It takes the device. */
void stage_open(stage *self, device *dev, uint64_t (*clock)(void));
void stage_close(stage *self);

void stage_join(stage *self);
/* Requires that all the client's memory and programs then go. */
void stage_leave(stage *self);

/* Makes STAGE_CONSTANTS. */
void stage_add_constants(stage *self, const void *data, uint64_t bytes);

/* *out is borrowed from the handle. */
ck_status stage_add_program(stage *self, uint64_t handle, Wire__CreateProgram *message,
                            program **out, ck_error *err);

/* Bits of a layout: the axes lie in memory rotated by a number of places, and so on. */
enum { STAGE_ROTATION = 7, STAGE_PADDED = 8, STAGE_SHARED = 16, STAGE_BROADCAST = 32 };

/* A tensor at the very end of a new buffer, which reads as zeros. Gives the buffer, or NULL if it
 * would be large. */
buffer *stage_add_tensor(stage *self, const ir_shape *shape, uint32_t layout, ck_tensor *out);

/* The shapes of a run's inputs and outputs, or false if the program refuses these free sizes. */
bool stage_shapes(const ir_program *ir, int64_t sizes[IR_MAX_SIZES],
                  ir_shape out[RING_MAX_TENSORS]);

/* Returns false if the ring is full. */
bool stage_submit(stage *self, const ring_entry *entry);

/* Steps until the ring has been read, and its runs have finished. */
void stage_drain(stage *self);

/* Of a run that must have finished. */
ck_status stage_outcome(const stage *self, ck_ticket ticket, ck_error *err);
