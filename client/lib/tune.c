/* Tuning, and moving its choices between daemons. */
#include "client/lib/answer.h"
#include "client/lib/problem.h"

#include <poll.h>
#include <stdlib.h>

#define POLL_MS 10

typedef struct owned_tuning {
    ck_tuning tuning;
    uint64_t job;              /* 0 once it has finished */
    ck_candidate candidates[]; /* followed by a pointer to each */
} owned_tuning;

static ck_status ask(ck_client *client, channel_question *question, owned_tuning **out,
                     ck_error *err)
{
    channel_reply reply;
    CK_TRY(answer_question(client, question, &reply, err));
    const Wire__Tuning *from = reply.message->tuning;
    if (!from)
        return answer_refuse(&reply, "the state of the tuning", err);
    const size_t count = from->n_candidates;
    void *room = NULL;
    CK_TRY(answer_adopt(&reply, sizeof **out + count * (sizeof(ck_candidate) + sizeof(void *)),
                        &room, err));

    owned_tuning *owned = *out = room;
    const ck_candidate **pointers = (const ck_candidate **)(owned->candidates + count);
    for (size_t i = 0; i < count; i++) {
        const Wire__Candidate *each = from->candidates[i];
        owned->candidates[i] = (ck_candidate){.kernel = each->kernel,
                                              .schedule = each->schedule,
                                              .rejection = each->rejection,
                                              .predicted_us = each->predicted_us,
                                              .measured_us = each->measured_us,
                                              .atomic = each->atomic,
                                              .incumbent = each->incumbent,
                                              .chosen = each->chosen,
                                              .chosen_with_atomics = each->chosen_with_atomics};
        pointers[i] = &owned->candidates[i];
    }
    owned->job = from->finished ? 0 : from->job;
    owned->tuning =
        (ck_tuning){from->problem, from->rounds, from->tried, (uint32_t)count, pointers};
    return CK_OK;
}

/* The daemon is asked again and again, so that the socket stays free for other threads. */
ck_status ck_tune(ck_client *client, const ck_problem *problem, const ck_tune_options *options,
                  ck_tuning **out, ck_error *err)
{
    const ck_tune_options defaults = ck_tune_defaults();
    options = options ? options : &defaults;
    if (out)
        *out = NULL;
    CLIENT_REQUIRE(problem, err);
    CK_TRY(client_check_size(options->size, sizeof *options, "ck_tune_defaults", err));

    Wire__Tune tune = WIRE__TUNE__INIT;
    tune.problem = problem->message;
    tune.budget_ms = options->budget_ms;
    tune.deterministic = options->deterministic;
    tune.dry_run = options->dry_run;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_TUNE;
    request.tune = &tune;
    owned_tuning *state = NULL;
    channel_question question = {&request}; /* from now on for the daemon that has the job */
    CK_TRY(ask(client, &question, &state, err));

    Wire__Job job = WIRE__JOB__INIT;
    request.kind_case = WIRE__REQUEST__KIND_TUNING;
    request.tuning = &job;
    while (state->job) {
        job.id = state->job;
        if (options->progress)
            options->progress(&state->tuning, options->context);
        answer_free(state);
        poll(NULL, 0, POLL_MS);
        CK_TRY(ask(client, &question, &state, err));
    }
    if (out)
        *out = &state->tuning;
    else
        answer_free(state);
    return CK_OK;
}

void ck_tuning_free(ck_tuning *tuning)
{
    answer_free(tuning);
}

ck_status ck_choices_export(ck_client *client, ck_choices **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    Wire__Empty empty = WIRE__EMPTY__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_EXPORT_CHOICES;
    request.export_choices = &empty;
    channel_reply reply;
    CK_TRY(answer_ask(client, &request, &reply, err));
    const Wire__Choices *from = reply.message->choices;
    if (!from)
        return answer_refuse(&reply, "the choices", err);
    void *room = NULL;
    CK_TRY(answer_adopt(&reply, sizeof **out + from->n_items * sizeof(ck_choice), &room, err));

    *out = room;
    ck_choice *items = (ck_choice *)(*out + 1);
    for (size_t i = 0; i < from->n_items; i++) {
        const Wire__Choice *each = from->items[i];
        items[i] = (ck_choice){each->device,  each->compiler, each->library,
                               each->problem, each->kernel,   each->schedule};
    }
    **out = (ck_choices){from->n_items, items};
    return CK_OK;
}

void ck_choices_free(ck_choices *choices)
{
    answer_free(choices);
}

static ck_status encode_choice(const ck_choice *from, size_t index, Wire__Choice *to, ck_error *err)
{
    if (!from->device || !from->compiler || !from->library || !from->problem || !from->kernel ||
        !from->schedule)
        return ck_fail(err, CK_ERR_INVALID, "choice %zu has a field that is NULL", index);
    wire__choice__init(to);
    to->device = (char *)from->device;
    to->compiler = (char *)from->compiler;
    to->library = (char *)from->library;
    to->problem = (char *)from->problem;
    to->kernel = (char *)from->kernel;
    to->schedule = (char *)from->schedule;
    return CK_OK;
}

/* In pieces, since a fleet's file can exceed a frame. */
static ck_status send_choices(ck_client *client, Wire__Choice *encoded, size_t count,
                              size_t *accepted, ck_error *err)
{
    Wire__Choice *piece[512];
    Wire__Choices list = WIRE__CHOICES__INIT;
    list.items = piece;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_IMPORT_CHOICES;
    request.import_choices = &list;
    size_t sent = 0;
    do {
        for (list.n_items = 0; list.n_items < CK_COUNTOF(piece) && sent < count;)
            piece[list.n_items++] = &encoded[sent++];
        channel_reply reply;
        CK_TRY(answer_ask(client, &request, &reply, err));
        *accepted += reply.message->accepted;
        frame_reset(&reply.frame);
    } while (sent < count);
    return CK_OK;
}

ck_status ck_choices_import(ck_client *client, const ck_choices *choices, size_t *accepted,
                            ck_error *err)
{
    CLIENT_REQUIRE(choices, err);
    if (choices->count > 0)
        CLIENT_REQUIRE(choices->items, err);
    Wire__Choice *encoded = calloc(choices->count + 1, sizeof *encoded);
    if (!encoded)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu choices", choices->count);
    ck_status status = CK_OK;
    for (size_t i = 0; i < choices->count && status == CK_OK; i++)
        status = encode_choice(&choices->items[i], i, &encoded[i], err);
    size_t total = 0;
    if (status == CK_OK)
        status = send_choices(client, encoded, choices->count, &total, err);
    free(encoded);
    if (accepted)
        *accepted = total;
    return status;
}
