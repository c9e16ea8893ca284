/* A reply that the user keeps: one allocation, whose strings point into the reply's frame. */
#pragma once

#include "client/lib/client.h"

/* One round trip, for a caller without the lock. After success, pass *out to answer_adopt() or
 * free it with frame_reset(&out->frame). */
ck_status answer_ask(ck_client *client, const Wire__Request *request, channel_reply *out,
                     ck_error *err);
ck_status answer_question(ck_client *client, channel_question *question, channel_reply *out,
                          ck_error *err);

/* Gives `bytes` of zeros that own the frame. Whatever the outcome, the reply loses it. */
ck_status answer_adopt(channel_reply *reply, size_t bytes, void **out, ck_error *err);

/* Frees a reply that lacks `what`. */
static inline ck_status answer_refuse(channel_reply *reply, const char *what, ck_error *err)
{
    frame_reset(&reply->frame);
    return ck_fail(err, CK_ERR_PROTOCOL, "the daemon's reply lacks %s", what);
}

/* NULL is allowed. */
void answer_free(void *answer);
