/* Published programs. */
#pragma once

#include "client/lib/program.h"

/* Asks a new connection for the version that the program was opened at, and checks the reply. */
ck_status published_post_reopening(ck_client *client, const program *self, channel_reply *reply,
                                   ck_error *err);
ck_status published_check_reopening(ck_client *client, const program *self,
                                    const channel_reply *reply, ck_error *err);
