#include "daemon/store/contents.h"

#include "daemon/fail.h"
#include "daemon/memory/constant.h"

typedef struct numbered {
    const buffer *source;
    UT_hash_handle hh;
} numbered;

/* In the order of their first use, so that equal programs give equal files. False if memory ran
 * out. */
static bool number_buffers(const program *code, Wire__CreateProgram *message, numbered *entries,
                           Wire__Manifest *manifest, int *sources)
{
    numbered *seen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < message->n_constants; i++) {
        const buffer *source = contents_buffer(code, i);
        numbered *found;
        HASH_FIND_PTR(seen, &source, found);
        if (!found) {
            sources[count] = constant_file(source);
            manifest->buffer_bytes[count] = source->bytes;
            found = &entries[count++];
            found->source = source;
            HASH_ADD_PTR(seen, source, found);
            if (!TABLE_ADDED(found)) {
                HASH_CLEAR(hh, seen);
                return false;
            }
        }
        message->constants[i]->buffer = (uint64_t)(found - entries) + 1;
    }
    HASH_CLEAR(hh, seen);
    manifest->n_buffer_bytes = manifest->n_buffer_checksums = count;
    return true;
}

ck_status contents_of(const program *code, bundle *room, Wire__Manifest *manifest, int **sources,
                      ck_error *err)
{
    const ir_program *ir = code->original ? code->original : code->ir;
    numbered *entries = bundle_take(room, ir->constant_count * sizeof *entries);
    *sources = bundle_take(room, ir->constant_count * sizeof **sources);
    manifest->buffer_bytes = bundle_take(room, ir->constant_count * sizeof(uint64_t));
    manifest->buffer_checksums = bundle_take(room, ir->constant_count * sizeof(uint64_t));
    if (room->exhausted)
        return fail_no_host_memory(err);

    Wire__CreateProgram *message;
    CK_TRY(ir_program_encode(ir, &message, err));
    uint8_t *packed = number_buffers(code, message, entries, manifest, *sources)
                          ? bundle_take(room, wire__create_program__get_packed_size(message))
                          : NULL;
    if (packed)
        manifest->description =
            (ProtobufCBinaryData){wire__create_program__pack(message, packed), packed};
    free(message);
    return packed ? CK_OK : fail_no_host_memory(err);
}
