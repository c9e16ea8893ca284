/* What SIGHUP does to the settings. */
#pragma once

#include "daemon/server/options.h"

/* Reads the file again, puts its limits in force, and logs what has changed. `running` keeps the
 * settings that need a restart. A bad file changes nothing. */
ck_status reload_settings(options *running, ck_error *err);
