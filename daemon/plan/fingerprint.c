#include "daemon/plan/fingerprint.h"

#include "daemon/fail.h"
#include "daemon/memory/constant.h"

#include <xxhash.h>

/* The description is encoded afresh, as publishing stores it, so that both give one fingerprint. */
ck_status fingerprint_program(program *self, ck_error *err)
{
    Wire__CreateProgram *message;
    CK_TRY(ir_program_encode(self->ir, &message, err));
    for (size_t i = 0; i < message->n_constants; i++)
        message->constants[i]->buffer = constant_hash(self->constants[i].buffer);
    uint8_t *packed = malloc(wire__create_program__get_packed_size(message));
    const ck_status status = packed ? CK_OK : fail_no_host_memory(err);
    if (packed)
        self->fingerprint = XXH3_64bits(packed, wire__create_program__pack(message, packed));
    free(packed);
    free(message);
    return status;
}
