/* Where the daemon listens, and what to do when it cannot be reached there. */
#pragma once

#include <ckclient.h>
#include <sys/un.h>

#define ADDRESS_SYSTEM_PATH "/run/ckd/ckd.sock"

typedef struct address {
    struct sockaddr_un socket;
    const char *origin; /* why this path: "$CKD_SOCKET" and so on */
    bool is_default;    /* nothing named it, so it depends on which socket exists */
} address;

/* `path` may be NULL, as in ck_connect_options. */
ck_status address_choose(const char *path, address *out, ck_error *err);

/* Makes a relative path absolute if that fits, so that it outlasts a chdir(). */
void address_anchor(address *where);

/* Turns the errno of a failed connect() into its cause and its cure. */
ck_status address_explain(const address *where, int cause, ck_error *err);

/* A name, or the number if there is none. */
typedef struct address_name {
    char text[64];
} address_name;
address_name address_group_name(unsigned group);
address_name address_user_name(unsigned user);
