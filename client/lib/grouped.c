/* A grouped GEMM: as few runs as will hold its groups, under the last one's ticket. */
#include "client/lib/single.h"

#include <sys/param.h>

typedef struct footprint {
    ck_buffer buffer;
    spoil_range range;
} footprint;

/* The groups that share the next run. */
typedef struct part {
    size_t count;
    uint32_t tensors, sizes;
    footprint results[RING_MAX_TENSORS];
} part;

static ck_status check_group(ck_client *client, const ck_gemm_desc *desc, call *out, ck_error *err)
{
    CK_TRY(call_of_gemm(desc, out, err));
    CLIENT_REQUIRE(desc->d, err);
    return single_check(client, out, err);
}

/* Of a checked tensor. */
static footprint footprint_of(const ck_tensor *tensor)
{
    return (footprint){tensor->buffer, spoil_range_of(tensor)};
}

static bool follows_result(const part *self, const ck_tensor *tensor)
{
    const footprint own = footprint_of(tensor);
    for (const footprint *each = self->results; each < self->results + self->count; each++)
        if (each->buffer == own.buffer && spoil_ranges_meet(each->range, own.range))
            return true;
    return false;
}

/* A run reads its inputs as they were, so a group that meets an earlier result starts another. */
static bool admit(part *self, const call *group)
{
    if (follows_result(self, group->result))
        return false;
    self->tensors++;
    for (unsigned i = 0; i < CALL_OPERANDS; i++) {
        if (!group->operands[i])
            continue;
        if (follows_result(self, group->operands[i]))
            return false;
        self->tensors++;
        self->sizes += group->operands[i]->rank;
    }
    if (self->tensors > RING_MAX_TENSORS || self->sizes > IR_MAX_SIZES)
        return false;
    self->results[self->count++] = footprint_of(group->result);
    return true;
}

static ck_status submit_locked(ck_client *client, const ck_gemm_desc *groups, call *calls,
                               size_t count, ck_ticket *out, ck_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const ck_status status = check_group(client, &groups[i], &calls[i], err);
        if (status != CK_OK) {
            error_prefix(err, "group %zu", i);
            return status;
        }
    }
    ck_ticket last = TICKET_OF_NOTHING;
    part next;
    for (size_t first = 0; first < count; first += next.count) {
        next.count = next.tensors = next.sizes = 0;
        while (first + next.count < count && admit(&next, &calls[first + next.count])) {
        }
        const ck_ticket earlier = last;
        CK_TRY(single_submit(client, calls + first, next.count, &last, err));
        if (first > 0)
            ticket_join(client, earlier, last);
    }
    *out = last;
    return CK_OK;
}

ck_status ck_gemm_grouped_submit(ck_client *client, const ck_gemm_desc *groups, size_t count,
                                 ck_ticket *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    if (count)
        CLIENT_REQUIRE(groups, err);
    call *calls = reallocarray(NULL, MAX(count, 1), sizeof *calls);
    if (!calls)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu groups", count);
    ck_status status = client_lock(client, err);
    if (status == CK_OK)
        status = client_unlock(client, submit_locked(client, groups, calls, count, out, err));
    free(calls);
    return status;
}

ck_status ck_gemm_grouped(ck_client *client, const ck_gemm_desc *groups, size_t count,
                          ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_gemm_grouped_submit(client, groups, count, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}
