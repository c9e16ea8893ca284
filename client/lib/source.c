/* A problem's kernels, as source. */
#include "client/lib/answer.h"
#include "client/lib/problem.h"

static void *carve(char **next, size_t bytes)
{
    *next += bytes;
    return *next - bytes;
}

static const ck_pointer *describe_pointer(const Wire__Pointer *from, char **next)
{
    ck_pointer *to = carve(next, sizeof *to);
    *to = (ck_pointer){from->position, from->memory, from->offset, from->element_bytes};
    if (from->n_shape == CK_COUNTOF(to->shape) && from->n_box == CK_COUNTOF(to->box) &&
        from->n_stride_bytes == CK_COUNTOF(to->stride_bytes)) {
        memcpy(to->shape, from->shape, sizeof to->shape);
        memcpy(to->stride_bytes, from->stride_bytes, sizeof to->stride_bytes);
        memcpy(to->box, from->box, sizeof to->box);
    }
    return to;
}

static const ck_launch *describe_launch(const Wire__Launch *from, char **next)
{
    const ck_pointer **pointers = carve(next, from->n_pointers * sizeof(void *));
    for (size_t i = 0; i < from->n_pointers; i++)
        pointers[i] = describe_pointer(from->pointers[i], next);
    ck_launch *to = carve(next, sizeof *to);
    *to = (ck_launch){.name = from->name,
                      .source = from->source,
                      .blocks = from->blocks,
                      .threads = from->threads,
                      .lds_bytes = from->lds_bytes,
                      .cluster = from->cluster,
                      .argument = from->argument.data,
                      .argument_bytes = from->argument.len,
                      .pointer_count = (uint32_t)from->n_pointers,
                      .pointers = pointers};
    return to;
}

static ck_status describe(channel_reply *reply, ck_source **out, ck_error *err)
{
    const Wire__Source *from = reply->message->source;
    if (!from || from->main_launch >= from->n_launches)
        return answer_refuse(reply, "the kernel", err);
    size_t bytes = sizeof **out + from->n_launches * (sizeof(ck_launch) + sizeof(void *));
    for (size_t i = 0; i < from->n_launches; i++)
        bytes += from->launches[i]->n_pointers * (sizeof(ck_pointer) + sizeof(void *));
    void *room = NULL;
    CK_TRY(answer_adopt(reply, bytes, &room, err));

    char *next = room;
    *out = carve(&next, sizeof **out);
    const ck_launch **launches = carve(&next, from->n_launches * sizeof(void *));
    for (size_t i = 0; i < from->n_launches; i++)
        launches[i] = describe_launch(from->launches[i], &next);
    **out = (ck_source){.target = from->target,
                        .processors = from->processors,
                        .scratch_bytes = from->scratch_bytes,
                        .counter_bytes = from->counter_bytes,
                        .launch_count = (uint32_t)from->n_launches,
                        .launches = launches,
                        .main_launch = from->main_launch};
    return CK_OK;
}

ck_status ck_source_get(ck_client *client, const ck_problem *problem, const char *target,
                        uint32_t processors, ck_source **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    CLIENT_REQUIRE(problem, err);
    Wire__Generate generate = WIRE__GENERATE__INIT;
    generate.problem = problem->message;
    generate.target = (char *)(target ? target : "");
    generate.processors = processors;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_GENERATE;
    request.generate = &generate;
    channel_reply reply;
    CK_TRY(answer_ask(client, &request, &reply, err));
    return describe(&reply, out, err);
}

void ck_source_free(ck_source *source)
{
    answer_free(source);
}
