/* The published programs, for ckctl status. */
#pragma once

#include "client/cli/cli.h"

typedef struct published {
    ck_version_list *list;
    ck_signature **signatures; /* NULL for a version that is damaged, or has gone since */
} published;

/* *out starts as all zeros. Free it after a failure too. */
ck_status published_get(ck_client *client, published *out, ck_error *err);
void published_free(published *self);

void published_print(const published *self);
json_t *published_json(const published *self);
