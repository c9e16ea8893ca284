#include "client/lib/journal.h"

#include "client/lib/program.h"

static uint32_t tensor_count(const program *code)
{
    return code->ir->input_count + code->ir->output_count;
}

static uint64_t place_of(const journal_note *note, uint32_t tensor)
{
    return (note->words_before / RING_TENSOR_WORDS + tensor) % JOURNAL_BUFFERS;
}

void journal_add(journal *self, ck_ticket ticket, journal_note note, buffer *const *buffers,
                 uint64_t words)
{
    note.words_before = self->words;
    self->words += words;
    self->notes[ticket % RING_DEPTH] = note;
    for (uint32_t i = 0, count = tensor_count(note.program); i < count; i++)
        self->buffers[place_of(&note, i)] = buffers[i];
}

uint32_t journal_buffers(const journal *self, ck_ticket ticket, buffer *out[RING_MAX_TENSORS])
{
    const journal_note *note = &self->notes[ticket % RING_DEPTH];
    const uint32_t count = tensor_count(note->program);
    for (uint32_t i = 0; i < count; i++)
        out[i] = self->buffers[place_of(note, i)];
    return count;
}

void journal_recall(const ck_client *client, ck_ticket ticket, journal_run *out)
{
    const journal_note *note = &client->journal.notes[ticket % RING_DEPTH];
    const uint32_t count = journal_buffers(&client->journal, ticket, out->buffers);
    uint64_t position = note->position;
    out->program = note->program;
    out->entry = (ring_entry){.tensors = out->views};
    if (ring_read(client->channel.ring, &position, &out->entry, NULL) != CK_OK ||
        out->entry.count != count)
        out->entry.count = 0; /* which the daemon refuses */
}
