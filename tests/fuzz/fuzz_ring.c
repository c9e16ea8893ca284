/* Ring entries: each is read, checked against real programs and buffers, queued and computed. */
#include "tests/fuzz/inputs.pb-c.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/strict_stage.h"
#include "tests/fuzz/target.h"
#include "tests/support/samples.h"
#include "tests/unit/rewrite/random_program.h"

#define PROGRAMS 200
#define MOST_ENTRIES 8

const ProtobufCMessageDescriptor *const target_input = &fuzz__scribbles__descriptor;

/* A client with one program, and buffers that fit a run of it. */
typedef struct setting {
    stage *on;
    ck_tensor tensors[RING_MAX_TENSORS];
    uint32_t count; /* 0 if there is no such run */
} setting;

static void set_up(setting *self, uint32_t number)
{
    uint64_t bytes;
    number %= PROGRAMS;
    random_program(number, CK_F32, number % 4 ? 1 : 4, true);
    const char *constants = sketch_constants(&bytes);
    *self = (setting){strict_stage_join()};
    stage_add_constants(self->on, constants, bytes + SAMPLE_WEIGHT_BYTES);

    Wire__CreateProgram *plain =
        number <= SAMPLE_TWO_OUTPUTS ? sample_program(number, 0, STAGE_CONSTANTS) : NULL;
    program *made;
    REQUIRE(stage_add_program(self->on, STAGE_PROGRAM,
                              plain ? plain : sketch_describe(STAGE_CONSTANTS), &made,
                              NULL) == CK_OK);
    free(plain);

    const ir_program *ir = made->original ? made->original : made->ir;
    ir_shape shapes[RING_MAX_TENSORS];
    if (stage_shapes(ir, (int64_t[IR_MAX_SIZES]){2, 2}, shapes))
        self->count = ir->input_count + ir->output_count;
    for (uint32_t i = 0; i < self->count; i++)
        REQUIRE(stage_add_tensor(self->on, &shapes[i], STAGE_PADDED, &self->tensors[i]));
}

void target_seed(void (*keep)(const ProtobufCMessage *input))
{
    for (uint32_t number = 0; number < PROGRAMS; number++) {
        static ring written;
        static setting at;
        set_up(&at, number);
        stage_leave(at.on);
        written.tail = 0;
        ring_push(
            &written,
            &(ring_entry){.program = STAGE_PROGRAM, .count = at.count, .tensors = at.tensors});
        Fuzz__Entry entry = FUZZ__ENTRY__INIT;
        entry.n_words = written.tail;
        entry.words = (int64_t *)written.words;
        Fuzz__Scribbles scribbles = FUZZ__SCRIBBLES__INIT;
        scribbles.program = number;
        scribbles.n_entries = 1 + number % 2;
        scribbles.entries = (Fuzz__Entry *[]){&entry, &entry};
        keep(&scribbles.base);
    }
}

static void write_entry(stage *on, const Fuzz__Entry *entry)
{
    ring *shared = on->ring;
    for (size_t i = 0; i < entry->n_words; i++)
        shared->words[shared->tail++ % RING_WORDS] = (uint64_t)entry->words[i];
    shared->tail += (uint64_t)entry->tail_error;
    if (entry->cancels)
        ring_cancel(shared, entry->cancels);
    if (entry->waits)
        stage_drain(on);
}

void target_try(const uint8_t *input, size_t bytes)
{
    static setting at;
    Fuzz__Scribbles *scribbles = fuzz__scribbles__unpack(NULL, bytes, input);
    if (!scribbles)
        return;
    set_up(&at, scribbles->program);
    for (size_t i = 0; i < scribbles->n_entries && i < MOST_ENTRIES; i++)
        write_entry(at.on, scribbles->entries[i]);
    stage_drain(at.on);

    /* Each run that was read has been answered, unless the client has been expelled. */
    const client *writer = at.on->client;
    const bool is_heard = writer->read_limit != 0 && writer->last_ticket <= RING_DEPTH;
    ck_error err;
    for (ck_ticket ticket = 1; is_heard && ticket <= writer->last_ticket; ticket++)
        succeeded(stage_outcome(at.on, ticket, &err), &err);
    stage_leave(at.on);
    fuzz__scribbles__free_unpacked(scribbles, NULL);
}
