/* A client's ck_connect_options, with the environment's say. */
#pragma once

#include "client/lib/address.h"

typedef struct settings {
    address address;
    int device, timeout_ms, wait_ms, reconnect_ms;
    char label[128]; /* more than the daemon keeps */
} settings;

ck_status settings_resolve(const ck_connect_options *options, settings *out, ck_error *err);
