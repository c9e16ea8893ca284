/* A client's life: connecting, forking and disconnecting. */
#include "client/lib/client.h"

#include "client/lib/arena.h"
#include "client/lib/object.h"
#include "client/lib/poller.h"
#include "client/lib/single.h"

#include <stdlib.h>
#include <utlist.h>

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER; /* taken before any client's */
static ck_client *clients;
static int fork_handlers_error;

ck_status client_lock(ck_client *client, ck_error *err)
{
    CLIENT_REQUIRE(client, err);
    pthread_mutex_lock(&client->lock);
    return CK_OK;
}

ck_status client_unlock(ck_client *client, ck_status status)
{
    pthread_mutex_unlock(&client->lock);
    return status;
}

ck_status client_check_size(size_t size, size_t known, const char *initialiser, ck_error *err)
{
    if (size == known)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID,
                   "the struct's size field is %zu, where this library (" CKD_VERSION
                   ") takes %zu: start from %s()",
                   size, known, initialiser);
}

/* Lets go of the connection without a word to the daemon: in a fork child it is the parent's. */
static void abandon_connection(ck_client *client)
{
    poller_close(client); /* first: a child shares its parent's epoll set, and must not edit it */
    recovery_abandon(client);
    arena_abandon_all(client);
    client->channel.last_forked_handle = client->channel.last_handle;
}

static void before_fork(void)
{
    ck_client *client;
    pthread_mutex_lock(&clients_lock);
    DL_FOREACH (clients, client)
        pthread_mutex_lock(&client->lock);
}

static void after_fork(void)
{
    ck_client *client;
    DL_FOREACH (clients, client)
        pthread_mutex_unlock(&client->lock);
    pthread_mutex_unlock(&clients_lock);
}

static void after_fork_in_child(void)
{
    ck_client *client;
    DL_FOREACH (clients, client) {
        abandon_connection(client);
        pthread_cond_init(&client->changed, NULL); /* its waiters stayed in the parent */
    }
    after_fork();
}

static void add_fork_handlers(void)
{
    fork_handlers_error = pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static ck_status create_client(const ck_connect_options *options, ck_client **out, ck_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    settings chosen;
    CK_TRY(settings_resolve(options, &chosen, err));
    pthread_once(&once, add_fork_handlers);
    ck_client *client = fork_handlers_error ? NULL : malloc(sizeof *client);
    if (!client)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a client");
    *client = (ck_client){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .settings = chosen,
                          .policy = ck_policy_defaults(),
                          .channel = {.socket = -1}};

    /* Listed before it has a socket, so that no fork child keeps that open. */
    pthread_mutex_lock(&clients_lock);
    DL_APPEND(clients, client);
    pthread_mutex_unlock(&clients_lock);
    *out = client;
    return CK_OK;
}

ck_status ck_connect(const ck_connect_options *options, ck_client **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    const ck_connect_options defaults = ck_connect_defaults();
    ck_client *client;
    CK_TRY(create_client(options ? options : &defaults, &client, err));
    pthread_mutex_lock(&client->lock);
    const ck_status status = client_unlock(client, recovery_reach_daemon(client, err));
    if (status == CK_OK)
        *out = client;
    else
        ck_disconnect(client);
    return status;
}

void ck_disconnect(ck_client *client)
{
    if (!client)
        return;
    pthread_mutex_lock(&client->lock);
    abandon_connection(client);
    single_forget(client, NULL);
    object_withdraw_all(client);
    arena_trim(client);
    pthread_mutex_unlock(&client->lock);

    pthread_mutex_lock(&clients_lock);
    DL_DELETE(clients, client);
    pthread_mutex_unlock(&clients_lock);
    pthread_cond_destroy(&client->changed);
    pthread_mutex_destroy(&client->lock);
    free(client);
}
