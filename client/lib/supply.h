/* Sending the daemon what a run needs and it lacks. A new connection lacks everything. */
#pragma once

#include "client/lib/channel.h"

struct buffer;
struct program;

/* A program, a constant, or a shared buffer that stands for its arena. */
typedef struct supply_item {
    struct object *object; /* NULL for nothing */
    bool is_program;
} supply_item;

/* A request for one. It starts as all zeros. */
typedef struct supply_errand {
    supply_item item; /* retained */
    channel_reply reply;
} supply_errand;

/* The first thing that is missing for a run of the program over these buffers. */
supply_item supply_find(const ck_client *client, struct program *code,
                        struct buffer *const *buffers, uint32_t count);

/* Sends it, or waits once for the socket to be free; then look again. If the daemon dies that is no
 * failure, until *losses says that too many have. Requires an open channel. May wait. */
ck_status supply_send(ck_client *client, supply_item item, unsigned *losses, ck_error *err);

/* Its parts, which do not wait. An errand that was posted is dropped, whatever its reply. */
ck_status supply_post(ck_client *client, supply_item item, supply_errand *errand, ck_error *err);
ck_status supply_accept(ck_client *client, supply_errand *errand, ck_error *err);
void supply_drop(ck_client *client, supply_errand *errand);
