/* The configuration file. */
#pragma once

#include "daemon/server/settings.h"

/* Lays the file's settings over `into`, which is not to be used after a failure. The message names
 * the file, and the line of the first mistake. */
ck_status config_read(const char *path, settings *into, ck_error *err);
