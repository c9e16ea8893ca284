/* The tuner's choices as a JSON file. Both calls cover every device, unless --device names one. */
#pragma once

#include "client/cli/cli.h"

ck_status choices_export(ck_client *client, const char *path, size_t *count, ck_error *err);

/* *accepted is the sum over the devices. */
ck_status choices_import(ck_client *client, const char *path, size_t *count, size_t *accepted,
                         ck_error *err);
