/* One accepted socket: reads its requests, and answers them in order. For the loop's thread. */
#pragma once

#include "daemon/server/service.h"

typedef struct connection connection;

/* Takes the socket, even if it fails. The connection is in `list` until it ends. */
ck_status connection_open(uv_loop_t *loop, int socket, service_list *services, connection **list,
                          ck_error *err);

/* Takes no more requests, and hangs up once the runs submitted so far are done. */
void connection_drain(connection *self);

/* For the balancer. */

connection *connection_next(const connection *self);

/* NULL until it has been welcomed. */
struct caller *connection_caller(connection *self);

bool connection_is_idle(const connection *self);
bool connection_is_moving(const connection *self);

/* Starts to move an idle connection's client. */
void connection_move(connection *self, service *to);
