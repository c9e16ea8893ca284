/* The daemon's state in Prometheus's text format. It waits for no device. */
#pragma once

#include "daemon/server/service.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The caller frees it. NULL if memory ran out. */
char *exposition_write(service_list *services, size_t *length);
