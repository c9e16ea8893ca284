/* Swapping a program's description for the rewritten one, with the constants that it needs. */
#include "daemon/fail.h"
#include "daemon/memory/constant.h"
#include "daemon/plan/program.h"
#include "daemon/plan/rewrite/rewrite.h"

#include <sys/mman.h>
#include <sys/param.h>

typedef struct mapping {
    const buffer *source;
    void *host;
    quota_charge *charge;
    UT_hash_handle hh;
} mapping;

/* Each buffer is mapped once, however many constants lie in it. */
typedef struct mappings {
    mapping *room, *by_source;
    uint32_t count;
    const void **of_constant;
    uint64_t bytes;
} mappings;

static ck_status map_one(const program *self, const buffer *source, mapping *out, ck_error *err)
{
    CK_TRY(quota_take(quota_payer(self->charge), &(quota_claim){{[QUOTA_MAPPINGS] = 1}},
                      &out->charge, err));
    out->source = source;
    out->host = mmap(NULL, MAX(source->bytes, 1), PROT_READ, MAP_PRIVATE, constant_file(source), 0);
    if (out->host != MAP_FAILED)
        return CK_OK;
    const ck_status status = fail_errno(err, "cannot map a constant");
    quota_release(out->charge);
    return status;
}

static ck_status map_constants(const program *self, mappings *all, ck_error *err)
{
    all->room = calloc(self->ir->constant_count + 1, sizeof *all->room);
    all->of_constant = calloc(self->ir->constant_count + 1, sizeof *all->of_constant);
    if (!all->room || !all->of_constant)
        return fail_no_host_memory(err);
    for (uint32_t i = 0; i < self->ir->constant_count; i++) {
        const buffer *source = self->constants[i].buffer;
        mapping *found;
        HASH_FIND_PTR(all->by_source, &source, found);
        if (!found) {
            found = &all->room[all->count];
            CK_TRY(map_one(self, source, found, err));
            all->count++;
            HASH_ADD_PTR(all->by_source, source, found);
            if (!TABLE_ADDED(found))
                return fail_no_host_memory(err);
            all->bytes += source->bytes;
        }
        all->of_constant[i] = found->host;
    }
    return CK_OK;
}

static ck_status rewrite(const program *self, rewritten *out, ck_error *err)
{
    mappings all = {0};
    ck_status status = map_constants(self, &all, err);
    if (status == CK_OK)
        status = rewrite_program(self->ir, all.of_constant, all.bytes, out, err);
    HASH_CLEAR(hh, all.by_source);
    for (uint32_t i = 0; i < all.count; i++) {
        munmap(all.room[i].host, MAX(all.room[i].source->bytes, 1));
        quota_release(all.room[i].charge);
    }
    free(all.room);
    free(all.of_constant);
    return status;
}

static ck_status adopt_constants(program *self, buffer *derived, ck_error *err)
{
    self->constants = calloc(self->ir->constant_count + 1, sizeof *self->constants);
    if (!self->constants)
        return fail_no_host_memory(err);
    for (uint32_t i = 0; i < self->ir->constant_count; i++) {
        const ck_tensor *tensor = &self->ir->constants[i];
        program_constant *each = &self->constants[i];
        each->buffer = buffer_retain(tensor->buffer == REWRITE_DERIVED
                                         ? derived
                                         : self->original_constants[tensor->buffer].buffer);
        uint64_t extent;
        CK_TRY(buffer_view(each->buffer, tensor, "a derived constant", &each->view, &extent, err));
    }
    return CK_OK;
}

ck_status program_improve(program *self, uid_t user, quota_account *account, ck_error *err)
{
    if (!rewrite_is_worthwhile(self->ir))
        return CK_OK;
    rewritten better;
    CK_TRY(rewrite(self, &better, err));
    if (!better.program)
        return CK_OK;
    self->original = self->ir;
    self->original_constants = self->constants;
    self->ir = better.program;
    self->constants = NULL;

    buffer *derived = NULL;
    if (better.derived_fd >= 0)
        CK_TRY(constant_derive(self->table->home, user, account, better.derived_fd,
                               better.derived_bytes, &derived, err));
    const ck_status status = adopt_constants(self, derived, err);
    buffer_release(derived);
    return status;
}
