#include "client/lib/recovery.h"

#include "client/lib/client.h"
#include "client/lib/lost.h"
#include "proto/clock.h"

#include <sys/param.h>

/* Between attempts. */
#define FIRST_PAUSE_NS UINT64_C(1000000)
#define LONGEST_PAUSE_NS UINT64_C(50000000)

static const char *path_of(const ck_client *client)
{
    return client->settings.address.socket.sun_path;
}

static int patience_ms(const ck_client *client)
{
    if (!client->channel.connection)
        return client->settings.wait_ms;
    return client->recovery.has_given_up ? 0 : client->settings.reconnect_ms;
}

static bool has_unfinished_runs(ck_client *client)
{
    return !ticket_all_finished(client, client->tickets.submitted);
}

static void hang_up(ck_client *client)
{
    recovery *self = &client->recovery;
    channel_hang_up(client);
    handshake_reset(&self->handshake);
    supply_drop(client, &self->errand);
    client->channel.state = CHANNEL_CLOSED;
}

static void start_dialing(ck_client *client)
{
    recovery *self = &client->recovery;
    self->give_up_at = channel_deadline(patience_ms(client));
    self->dial_at = self->answer_by = 0;
    self->pause_ns = FIRST_PAUSE_NS;
    client->channel.state = CHANNEL_DIALING;
}

static void dial_later(ck_client *client)
{
    recovery *self = &client->recovery;
    hang_up(client);
    self->dial_at = clock_ns() + self->pause_ns;
    self->pause_ns = MIN(2 * self->pause_ns, LONGEST_PAUSE_NS);
    client->channel.state = CHANNEL_DIALING;
}

/* The runs fail now: their user is about to hear so, and may then reuse their tensors. */
static void give_up(ck_client *client, const ck_error *cause)
{
    recovery *self = &client->recovery;
    self->defeat = *cause;
    if (client->channel.connection) {
        error_prefix(&self->defeat, "lost the daemon at %s", path_of(client));
        if (cause->status != CK_ERR_PROTOCOL && cause->status != CK_ERR_PERMISSION)
            self->defeat.status = CK_ERR_DISCONNECTED;
    }
    self->defeats++;
    self->has_given_up = true;
    hang_up(client);
    lost_fail_all(client, &self->defeat);
}

static void give_up_on_answer(ck_client *client)
{
    ck_error cause;
    error_set(&cause, CK_ERR_CONNECT,
              "the daemon at %s did not answer within %d ms: it may be failing to start (see "
              "`journalctl -u ckd`, or its own output)",
              path_of(client), client->settings.timeout_ms);
    give_up(client, &cause);
}

static bool may_pass(const ck_client *client, ck_status status)
{
    /* A socket that has served this client may get its group a moment after it is made again. */
    return status == CK_ERR_CONNECT || status == CK_ERR_DISCONNECTED || status == CK_ERR_LIMIT ||
           status == CK_ERR_NO_MEMORY ||
           (status == CK_ERR_PERMISSION && client->channel.connection);
}

static void fail_attempt(ck_client *client, ck_error *cause)
{
    recovery *self = &client->recovery;
    self->answer_by = 0;
    if (may_pass(client, cause->status) && !self->is_last_attempt) {
        dial_later(client);
        return;
    }
    if (self->is_last_attempt && patience_ms(client) > 0)
        error_prefix(cause, "gave up after %d ms", patience_ms(client));
    give_up(client, cause);
}

static void dial(ck_client *client)
{
    recovery *self = &client->recovery;
    ck_error cause;
    self->is_last_attempt = clock_ns() >= self->give_up_at;
    const ck_status status = handshake_begin(client, &self->handshake, &cause);
    if (status != CK_OK && status != CK_ERR_TIMEOUT) {
        fail_attempt(client, &cause);
        return;
    }
    if (!self->answer_by)
        self->answer_by = channel_deadline(client->settings.timeout_ms);
    if (status == CK_OK)
        client->channel.state = CHANNEL_GREETING;
    else if (clock_ns() < self->answer_by)
        dial_later(client);
    else
        give_up_on_answer(client);
}

/* A daemon answers only once the last one has fully exited. Until then that one's GPU could still
 * write outputs and completions, so no verdict on its runs comes earlier. */
static void hear_welcome(ck_client *client)
{
    handshake *meeting = &client->recovery.handshake;
    const uint64_t last_instance = meeting->instance;
    ck_error cause;
    if (handshake_accept(client, meeting, &cause) != CK_OK) {
        fail_attempt(client, &cause);
    } else if (meeting->instance == last_instance && has_unfinished_runs(client)) {
        error_set(&cause, CK_ERR_PROTOCOL, "it dropped this client, and its log says why");
        channel_break(client, &cause);
        client->channel.state = CHANNEL_BROKEN;
    } else {
        client->channel.state = CHANNEL_REPLAYING;
        lost_review(client);
    }
}

static void await_welcome(ck_client *client)
{
    if (client->recovery.handshake.reply.message) {
        hear_welcome(client);
    } else if (client->channel.ended) {
        ck_error cause = client->channel.failure;
        error_prefix(&cause, "the daemon at %s sent no welcome", path_of(client));
        fail_attempt(client, &cause);
    } else if (clock_ns() >= client->recovery.answer_by) {
        give_up_on_answer(client);
    }
}

static void open_channel(ck_client *client)
{
    recovery *self = &client->recovery;
    lost_resubmit(client, self->handshake.mapping->ring);
    channel_use_mapping(client, self->handshake.mapping);
    self->handshake.mapping = NULL;
    self->has_given_up = false;
    self->replay_losses = 0;
    client->channel.connection++;
    client->channel.state = CHANNEL_OPEN;
    if (client->tickets.resubmitted)
        channel_wake_daemon(client);
}

static void replay(ck_client *client)
{
    supply_errand *errand = &client->recovery.errand;
    ck_error refusal;
    if (errand->item.object) {
        if (!errand->reply.message)
            return;
        if (supply_accept(client, errand, &refusal) != CK_OK)
            lost_fail_users(client, errand->item, &refusal);
        supply_drop(client, errand);
    }
    for (supply_item item; (item = lost_next_need(client)).object;) {
        if (supply_post(client, item, errand, &refusal) == CK_OK)
            return;
        lost_fail_users(client, item, &refusal);
    }
    open_channel(client);
}

static void lose_daemon(ck_client *client)
{
    recovery *self = &client->recovery;
    if (client->channel.failure.status != CK_ERR_DISCONNECTED) {
        client->channel.state = CHANNEL_BROKEN;
        return;
    }
    if (self->errand.reply.is_lost &&
        !channel_may_repeat(&self->errand.reply, &self->replay_losses)) {
        ck_error cause;
        error_set(&cause, CK_ERR_RESTARTED,
                  "the daemon died %d times while it was sent what this client's runs need",
                  CHANNEL_MOST_LOSSES);
        lost_fail_all(client, &cause);
        self->replay_losses = 0;
    }
    hang_up(client);
    self->has_given_up = false;
    if (has_unfinished_runs(client))
        start_dialing(client);
}

void recovery_advance(ck_client *client)
{
    const channel *link = &client->channel;
    if (link->state == CHANNEL_GREETING)
        await_welcome(client);
    if (link->ended && (link->state == CHANNEL_OPEN || link->state == CHANNEL_REPLAYING))
        lose_daemon(client);
    if (link->state == CHANNEL_REPLAYING)
        replay(client);
    if (link->state == CHANNEL_DIALING && clock_ns() >= client->recovery.dial_at)
        dial(client);
}

uint64_t recovery_due(const ck_client *client)
{
    if (client->channel.state == CHANNEL_DIALING)
        return client->recovery.dial_at;
    return client->channel.state == CHANNEL_GREETING ? client->recovery.answer_by : CHANNEL_NEVER;
}

ck_status recovery_health(const ck_client *client, ck_error *err)
{
    if (client->channel.state != CHANNEL_BROKEN)
        return CK_OK;
    return ck_fail(err, CK_ERR_DISCONNECTED, "lost the daemon at %s: %s", path_of(client),
                   client->channel.failure.message);
}

typedef enum goal { A_RING, A_DAEMON, A_LIVE_DAEMON } goal;

static ck_status reach(ck_client *client, goal wanted, uint64_t deadline, ck_error *err)
{
    const recovery *self = &client->recovery;
    const channel *link = &client->channel;
    const uint64_t defeats = self->defeats;
    if (wanted == A_LIVE_DAEMON)
        channel_receive(client);
    while (link->state != CHANNEL_OPEN) {
        CK_TRY(recovery_health(client, err));
        if (self->defeats != defeats)
            return ck_fail(err, self->defeat.status, "%s", self->defeat.message);
        if (link->state == CHANNEL_CLOSED) {
            start_dialing(client);
            channel_receive(client);
        } else if (wanted == A_RING && link->ring) {
            break;
        } else if (clock_ns() < deadline) {
            channel_sleep(client, deadline);
        } else {
            return ck_fail(err, CK_ERR_TIMEOUT, "no daemon is ready at %s yet", path_of(client));
        }
    }
    return CK_OK;
}

ck_status recovery_reach_daemon(ck_client *client, ck_error *err)
{
    return reach(client, A_DAEMON, CHANNEL_NEVER, err);
}

ck_status recovery_reach_ring(ck_client *client, ck_error *err)
{
    return reach(client, A_RING, CHANNEL_NEVER, err);
}

ck_status ck_await_daemon(ck_client *client, int timeout_ms, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, reach(client, A_LIVE_DAEMON, channel_deadline(timeout_ms), err));
}

void recovery_abandon(ck_client *client)
{
    channel *link = &client->channel;
    link->awaited = NULL; /* in a fork child, it lies on the stack of a thread that is not there */
    link->polling = false;
    ticket_abandon_all(client);
    hang_up(client);
    if (link->mapping)
        link->mapping->references = 1;
    channel_use_mapping(client, NULL);
}
