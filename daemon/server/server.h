/* The event loop: accepts clients until a signal says to stop, and reloads on SIGHUP. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/server/listener.h"
#include "daemon/server/options.h"

/* Serves the devices, then finishes the submitted runs, and closes the devices. If
 * finishing takes too long, the process exits. */
ck_status server_run(listener *door, const device_list *devices, const options *chosen,
                     ck_error *err);
