/* Copies, and the contents of new memory. */
#include "tests/conformance/specimen.h"

#include <stdlib.h>

typedef struct copy_case {
    const char *name;
    ck_type type;
    uint32_t rank;
    int64_t shape[CK_MAX_RANK], from_strides[CK_MAX_RANK], to_strides[CK_MAX_RANK];
    form from, to;
    scale smallest;
    bool in_place; /* both views are of one buffer */
} copy_case;

typedef struct copy_trial {
    specimen source, own_target, *target;
    ck_tensor to;
} copy_trial;

static void attempt_copy(void *context)
{
    copy_trial *trial = context;
    specimen *target = trial->target;
    specimen_restore(target);
    ck_ticket ticket = 0;
    const ck_status status =
        ck_copy_submit(suite.client, &trial->source.tensor, &trial->to, &ticket, &suite.err);
    if (!suite_ran(suite.client, status, &ticket) || !specimen_fetch(target, &trial->to))
        return;

    unsigned char *want = memcpy(suite_allocate(target->bytes), target->after, target->bytes);
    specimen_copy(want, &trial->to, trial->source.before, &trial->source.tensor);
    const bool same = memcmp(want, target->after, target->bytes) == 0;
    free(want);
    if (!same)
        suite_wrong("the copy differs from its source");
}

static void run_copy(const copy_case *is)
{
    suite_begin("%s (%s)", is->name, ck_type_name(is->type));
    ck_tensor from = ck_tensor_view(0, 0, is->type, is->rank, is->shape), to = from;
    memcpy(from.strides, is->from_strides, sizeof from.strides);
    memcpy(to.strides, is->to_strides, sizeof to.strides);

    copy_trial trial = {.source = specimen_create(suite.client, from, is->from), .to = to};
    trial.target = is->in_place ? &trial.source : &trial.own_target;
    if (!is->in_place) {
        trial.own_target = specimen_create(suite.client, to, is->to);
        specimen_poison(&trial.own_target);
    }
    trial.to.buffer = trial.target->tensor.buffer;
    trial.to.offset = trial.target->tensor.offset;
    suite_on_each_kernel(attempt_copy, &trial);
    specimen_free(&trial.source);
    specimen_free(&trial.own_target);
}

void test_copies(void)
{
    static const copy_case cases[] = {
        {"scalar", CK_F32, .rank = 0},
        {"dense", CK_F16, 1, {4096}, {1}, .to_strides = {1}},
        {"empty", CK_F16, 2, {5, 0}, {1, 1}, .to_strides = {1, 1}},
        {"odd bytes", CK_U8, 1, {1001}, {1}, {1}, .from = {.shift = 3}, .to = {.shift = 5}},
        {"ragged end", CK_U8, 1, {4099}, {1}, .to_strides = {1}},
        {"transpose", CK_BF16, 2, {67, 130}, {130, 1}, .to_strides = {1, 67}},
        {"transpose in place", CK_F32, 2, {70, 70}, {70, 1}, {1, 70}, .in_place = true},
        {"transpose", CK_F64, 2, {35, 66}, {66, 1}, {1, 37}, .from = {.shift = 1}},
        {"padded rows", CK_F64, 2, {33, 64}, {66, 1}, {80, 1}, .smallest = SCALE_NORMAL},
        {"transpose", CK_E4M3, 2, {131, 133}, {133, 1}, {1, 144}, .smallest = SCALE_NORMAL},
        {"broadcast", CK_I32, 2, {9, 31}, {1, 0}, {31, 1}, .smallest = SCALE_NORMAL},
        {"padded rows", CK_F16, 2, {33, 64}, {72, 1}, .to_strides = {80, 1}},
        {"every third", CK_U8, 2, {9, 31}, {100, 3}, .to_strides = {70, 2}},
        {"broadcast", CK_F32, 3, {4, 5, 6}, {0, 1, 0}, .to_strides = {30, 6, 1}},
        {"permute", CK_F16, 4, {3, 5, 7, 8}, {280, 56, 8, 1}, .to_strides = {280, 8, 40, 1}},
        {"reverse eight axes",
         CK_F32,
         8,
         {2, 3, 2, 1, 3, 2, 2, 3},
         {216, 72, 36, 36, 12, 6, 3, 1},
         .to_strides = {1, 2, 6, 12, 12, 36, 72, 144}},
        {"shared to device", CK_F16, 2, {40, 50}, {50, 1}, {1, 41}, .from = {.place = IN_SHARED}},
        {"constant to shared",
         CK_F32,
         2,
         {40, 50},
         {50, 1},
         {53, 1},
         .from = {.place = IN_CONSTANT},
         .to = {.place = IN_SHARED}},
        {"megabytes between shared",
         CK_F32,
         2,
         {1025, 1027},
         {1027, 1},
         {1, 1030},
         .from = {.place = IN_SHARED},
         .to = {.place = IN_SHARED},
         .smallest = SCALE_NORMAL},
        {"tiles, odd columns", CK_BF16, 2, {1009, 264}, {264, 1}, .to_strides = {1, 1009}},
        {"tiles, odd everywhere",
         CK_F32,
         2,
         {337, 401},
         {403, 1},
         {1, 341},
         .from = {.shift = 1},
         .to = {.shift = 3}},
        {"tiles, aligned",
         CK_F64,
         3,
         {2, 132, 260},
         {34320, 260, 1},
         .to_strides = {34320, 1, 132}},
        {"tiles, bytes", CK_U8, 2, {1031, 523}, {523, 1}, {1, 1031}, .smallest = SCALE_NORMAL},
        {"three channels to last",
         CK_F16,
         3,
         {2, 3, 44001},
         {132003, 44001, 1},
         .to_strides = {132003, 1, 3}},
        {"three channels to first",
         CK_F16,
         3,
         {2, 3, 44001},
         {132003, 1, 3},
         .to_strides = {132003, 44001, 1}},
        {"small images to last",
         CK_F16,
         3,
         {3, 2048, 49},
         {100352, 49, 1},
         {100352, 1, 2048},
         .smallest = SCALE_NORMAL},
        {"small images to first",
         CK_F16,
         3,
         {3, 2048, 49},
         {100352, 1, 2048},
         {100352, 49, 1},
         .smallest = SCALE_NORMAL},
        {"a large transpose in host memory",
         CK_F32,
         2,
         {301, 403},
         {403, 1},
         {1, 304},
         .from = {.place = IN_SHARED},
         .to = {.place = IN_SHARED},
         .smallest = SCALE_NORMAL},
        {"heads swapped, as a map",
         CK_F32,
         3,
         {130, 64, 128},
         {8192, 128, 1},
         {128, 16640, 1},
         .smallest = SCALE_NORMAL},
        {"rows that end inside a chunk, as a map",
         CK_F16,
         2,
         {2100, 1003},
         {1008, 1},
         {1016, 1},
         .smallest = SCALE_NORMAL},
        {"transpose", CK_F16, 2, {4099, 5003}, {5003, 1}, {1, 4099}, .smallest = SCALE_LARGE},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        if (cases[i].smallest <= suite.scale)
            run_copy(&cases[i]);
}

/* Checks that a new buffer is all zeros, then dirties and frees it. */
static void use_and_free(ck_client *client, ck_memory memory, unsigned char *host, size_t bytes)
{
    ck_buffer buffer = 0;
    suite_must(ck_buffer_create(client, memory, bytes, &buffer, &suite.err));
    memset(host, 0xa5, bytes);
    suite_must(ck_buffer_read(client, buffer, 0, host, bytes, &suite.err));
    size_t at = 0;
    while (at < bytes && host[at] == 0)
        at++;
    if (at < bytes)
        suite_wrong("byte %zu is %#x", at, host[at]);
    memset(host, 0xa5, bytes);
    suite_must(ck_buffer_write(client, buffer, 0, host, bytes, &suite.err));
    suite_must(ck_buffer_free(client, buffer, &suite.err));
}

void test_fresh_memory(void)
{
    static const size_t sizes[] = {1, 1000, 65537, (3 << 20) + 1, 100 << 20};
    static const size_t counts[] = {[SCALE_SMALL] = 3, [SCALE_NORMAL] = 4, [SCALE_LARGE] = 5};
    ck_client *other = NULL;
    suite_must(ck_connect(&suite.connect, &other, &suite.err));
    for (size_t i = 0; i < counts[suite.scale]; i++) {
        suite_begin("a new buffer of %zu bytes", sizes[i]);
        unsigned char *host = suite_allocate(sizes[i]);
        for (int turn = 0; turn < 4; turn++) {
            ck_client *client = turn % 2 ? other : suite.client;
            use_and_free(client, CK_DEVICE, host, sizes[i]);
            use_and_free(client, CK_SHARED, host, sizes[i]);
        }
        free(host);
    }
    ck_disconnect(other);
}
