#include "client/lib/answer.h"

#include <stdlib.h>

typedef struct owner {
    frame_reader frame;
    max_align_t answer[];
} owner;

ck_status answer_question(ck_client *client, channel_question *question, channel_reply *out,
                          ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, channel_ask(client, question, out, err));
}

ck_status answer_ask(ck_client *client, const Wire__Request *request, channel_reply *out,
                     ck_error *err)
{
    return answer_question(client, &(channel_question){request}, out, err);
}

ck_status answer_adopt(channel_reply *reply, size_t bytes, void **out, ck_error *err)
{
    owner *whole = calloc(1, sizeof *whole + bytes);
    if (!whole) {
        frame_reset(&reply->frame);
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for the daemon's reply");
    }
    whole->frame = reply->frame;
    *out = whole->answer;
    return CK_OK;
}

void answer_free(void *answer)
{
    if (!answer)
        return;
    owner *whole = (owner *)((char *)answer - offsetof(owner, answer));
    frame_reset(&whole->frame);
    free(whole);
}
