/* A daemon serves only once its predecessor has exited, since until then that one's GPU work can
 * write to the clients' memory. Each holds locks on files until its process ends, which works
 * across namespaces, as a pid would not. */
#pragma once

#include <ckclient.h>
#include <sys/un.h>

/* Locks PATH.lock. It waits for a daemon that is stopping or dying, and refuses if one answers. */
ck_status succession_take_path(const struct sockaddr_un *address, ck_error *err);

/* For a socket from systemd, whose folder may be root's: the lock is in the state folder too. */
void succession_take_passed(const struct sockaddr_un *address, const char *state_dir);
