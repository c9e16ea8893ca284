/* Serves /metrics over HTTP, on a thread of its own, so that no scraper holds up a client. */
#pragma once

#include "daemon/server/service.h"

typedef struct MHD_Daemon metrics;

/* NULL if there are to be none, or if they cannot be served, which it logs: clients matter more. */
metrics *metrics_start(const metrics_choice *where, service_list *services);

/* NULL is allowed. */
void metrics_stop(metrics *self);
