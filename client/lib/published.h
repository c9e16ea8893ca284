/* Published programs. */
#pragma once

#include "client/lib/program.h"

/* Has a new connection open the version that the program was opened at. May wait. */
ck_status published_reopen(ck_client *client, program *self, ck_error *err);
