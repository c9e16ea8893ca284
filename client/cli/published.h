/* Published programs, as `ckctl status` shows them. */
#pragma once

#include "client/cli/cli.h"

/* Prints them, unless JSON was asked for, and adds each to the array `report`. */
ck_status published_show(ck_client *client, json_t *report, ck_error *err);
