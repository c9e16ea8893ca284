/* What becomes of the runs that a dead daemon left unfinished on its ring. */
#pragma once

#include "client/lib/supply.h"

/* Fails those that cannot go to another daemon, and their dependants. It may be repeated. */
void lost_review(ck_client *client);

/* The first thing that the new daemon lacks for the rest. */
supply_item lost_next_need(const ck_client *client);

/* Fails those whose first need is something that it has refused. */
void lost_fail_users(ck_client *client, supply_item refused, const ck_error *cause);

void lost_fail_all(ck_client *client, const ck_error *cause);

/* Requires that nothing is needed, and that `fresh` replaces the channel's ring at once. */
void lost_resubmit(ck_client *client, ring *fresh);
