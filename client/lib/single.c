#include "client/lib/single.h"

#include "client/lib/program.h"
#include "proto/ir/rules.h"

#include <utlist.h>

/* A model that calls ck_gemm() layer by layer needs one for each weight. */
#define SINGLES_KEPT 512

/* A key has the op and its attributes for each call, a word for each input, and a view for each
 * constant. Only a call that is alone has constants. */
#define CALL_WORDS (1 + sizeof(ir_attributes) / sizeof(uint64_t))
#define KEY_WORDS (RING_MAX_TENSORS * CALL_WORDS)

_Static_assert(CALL_WORDS + CK_OP_WORDS + CALL_OPERANDS * (3 + 2 * (size_t)CK_MAX_RANK) <=
                   KEY_WORDS,
               "a call of nothing but constants must fit");

/* All that tells one program from another. Only constants' sizes are in it. */
typedef struct single_key {
    unsigned constants; /* bit i: operand i is one */
    size_t count;
    uint64_t words[KEY_WORDS];
} single_key;

typedef struct single {
    program *program;
    UT_hash_handle hh;
    struct single *prev, *next; /* least recently used first */
    uint64_t key[];
} single;

static void drop(ck_client *client, single *entry)
{
    HASH_DEL(client->singles, entry);
    DL_DELETE(client->singles_by_use, entry);
    object_release(client, &entry->program->object);
    free(entry);
}

void single_forget(ck_client *client, const buffer *constant)
{
    single *entry, *next;
    HASH_ITER (hh, client->singles, entry, next) {
        bool doomed = !constant;
        for (uint32_t i = 0; i < entry->program->ir->constant_count; i++)
            doomed |= entry->program->constants[i] == constant;
        if (doomed)
            drop(client, entry);
    }
}

static void add_to_key(single_key *key, const void *words, size_t bytes)
{
    memcpy(key->words + key->count, words, bytes);
    key->count += bytes / sizeof *key->words;
}

/* Weights are made constants so that runs can share a batch. Groups never do, so theirs are inputs,
 * and one program serves any of them. */
static ck_status add_call_to_key(ck_client *client, const call *one, bool alone, single_key *key,
                                 ck_error *err)
{
    const ir_rules *rules = ir_rules_of(one->op.kind);
    key->words[key->count++] =
        (uint64_t)one->op.kind << 48 | one->result_count << 32 | one->op.type;
    if (rules->encode) {
        ir_attributes attributes;
        rules->encode(&one->op, &attributes);
        add_to_key(key, &attributes, sizeof attributes);
    } else {
        key->count += call_fixed_words(one, (int64_t *)key->words + key->count);
    }

    for (unsigned i = 0; i < CALL_OPERANDS; i++) {
        const ck_tensor *tensor = one->operands[i];
        if (!tensor)
            continue;
        const char *name = call_operand_name(one, i);
        buffer *found;
        CK_TRY(buffer_find(client, tensor->buffer, name, &found, err));
        CK_TRY(tensor_check_kind(tensor->type, tensor->rank, name, err));
        const bool constant = alone && buffer_is_constant(found);
        key->words[key->count++] =
            (uint64_t)tensor->type << 48 | tensor->rank << 16 | i << 1 | constant;
        if (!constant)
            continue;
        key->constants |= 1u << i;
        key->words[key->count++] = tensor->buffer;
        key->words[key->count++] = tensor->offset;
        add_to_key(key, tensor->shape, tensor->rank * sizeof *tensor->shape);
        add_to_key(key, tensor->strides, tensor->rank * sizeof *tensor->strides);
    }
    return CK_OK;
}

ck_status single_check(ck_client *client, const call *one, ck_error *err)
{
    buffer *found;
    for (unsigned i = 0; i < one->result_count; i++)
        CK_TRY(buffer_find_output(client, &one->result[i], call_result_name(one, i), &found, err));
    if (one->op.kind == CK_OP_APPEND && one->operands[CK_APPEND_CACHE])
        CK_TRY(buffer_find_output(client, one->operands[CK_APPEND_CACHE],
                                  call_operand_name(one, CK_APPEND_CACHE), &found, err));
    for (unsigned i = 0; i < CALL_OPERANDS; i++) {
        if (!one->operands[i])
            continue;
        const char *name = call_operand_name(one, i);
        CK_TRY(buffer_find_view(client, one->operands[i], name, &found, err));
        CK_TRY(tensor_check_operand(one->operands[i], name, err));
    }
    call_shapes result;
    return call_infer(one, &result, err);
}

static ck_status build(ck_client *client, const call *calls, size_t count, unsigned constants,
                       program **out, ck_error *err)
{
    /* Checked here first, so that a message names the tensors as the user does. */
    for (size_t i = 0; i < count; i++)
        CK_TRY(single_check(client, &calls[i], err));
    ck_builder *builder = ck_builder_create();
    for (unsigned i = 0; i < count; i++)
        call_declare(&calls[i], constants, i, builder);
    const ck_status status = program_build(client, builder, out, err);
    ck_builder_free(builder);
    return status;
}

static ck_status add_entry(ck_client *client, const call *calls, size_t count,
                           const single_key *key, single **out, ck_error *err)
{
    program *built;
    CK_TRY(build(client, calls, count, key->constants, &built, err));
    if (HASH_COUNT(client->singles) == SINGLES_KEPT)
        drop(client, client->singles_by_use);

    const size_t bytes = key->count * sizeof *key->words;
    single *entry = malloc(sizeof *entry + bytes);
    if (entry) {
        entry->program = built;
        memcpy(entry->key, key->words, bytes);
        HASH_ADD(hh, client->singles, key[0], bytes, entry);
    }
    if (!entry || !TABLE_ADDED(entry)) {
        free(entry);
        object_release(client, &built->object);
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to keep a program");
    }
    *out = entry;
    return CK_OK;
}

ck_status single_submit(ck_client *client, const call *calls, size_t count, ck_ticket *out,
                        ck_error *err)
{
    single_key key;
    key.count = key.constants = 0;
    for (size_t i = 0; i < count; i++)
        CK_TRY(add_call_to_key(client, &calls[i], count == 1, &key, err));
    single *entry;
    HASH_FIND(hh, client->singles, key.words, key.count * sizeof *key.words, entry);
    if (entry)
        DL_DELETE(client->singles_by_use, entry);
    else
        CK_TRY(add_entry(client, calls, count, &key, &entry, err));
    DL_APPEND(client->singles_by_use, entry);

    ck_tensor tensors[RING_MAX_TENSORS], *next = tensors;
    for (const call *each = calls; each < calls + count; each++)
        for (unsigned i = 0; i < CALL_OPERANDS; i++)
            if (each->operands[i] && !(key.constants >> i & 1))
                *next++ = *each->operands[i];
    if (ir_has_words(calls->op.kind)) /* and so alone */
        next += call_carry_sizes(calls, next);
    for (const call *each = calls; each < calls + count; each++)
        for (size_t i = 0; i < each->result_count; i++)
            *next++ = each->result[i];
    return program_submit(client, entry->program, tensors, (size_t)(next - tensors), out, err);
}

static ck_status submit(ck_client *client, const call *one, ck_ticket *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    CK_TRY(client_lock(client, err));
    return client_unlock(client, single_submit(client, one, 1, out, err));
}

ck_status ck_gemm_submit(ck_client *client, const ck_gemm_desc *desc, ck_ticket *out, ck_error *err)
{
    call gemm;
    CK_TRY(call_of_gemm(desc, &gemm, err));
    CLIENT_REQUIRE(desc->d, err);
    call_shapes result;
    if (desc->gate) /* its program knows it only as another op's b */
        CK_TRY(call_infer(&gemm, &result, err));
    return submit(client, &gemm, out, err);
}

ck_status ck_gemm(ck_client *client, const ck_gemm_desc *desc, ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_gemm_submit(client, desc, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}

ck_status ck_einsum_submit(ck_client *client, const ck_einsum_desc *desc, ck_ticket *out,
                           ck_error *err)
{
    call einsum;
    CK_TRY(call_of_einsum(desc, &einsum, err));
    CLIENT_REQUIRE(desc->d, err);
    return submit(client, &einsum, out, err);
}

ck_status ck_einsum(ck_client *client, const ck_einsum_desc *desc, ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_einsum_submit(client, desc, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}

ck_status ck_copy_submit(ck_client *client, const ck_tensor *from, const ck_tensor *to,
                         ck_ticket *out, ck_error *err)
{
    call copy;
    CK_TRY(call_of_copy(from, to, &copy, err));
    return submit(client, &copy, out, err);
}

ck_status ck_copy(ck_client *client, const ck_tensor *from, const ck_tensor *to, ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_copy_submit(client, from, to, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}

ck_status ck_apply_submit(ck_client *client, const ck_op *op, const ck_tensor *const *operands,
                          size_t operand_count, const ck_tensor *results, size_t result_count,
                          ck_ticket *out, ck_error *err)
{
    static const ck_tensor none;
    call one;
    CK_TRY(call_of_op(op, operands, operand_count, &one, err));
    if (result_count)
        CLIENT_REQUIRE(results, err);
    if (result_count > CK_MAX_RESULTS)
        return ck_fail(err, CK_ERR_LIMIT, "%zu results are given; the limit is %d", result_count,
                       CK_MAX_RESULTS);
    one.result = result_count ? results : &none;
    one.result_count = result_count;
    if (!one.op.type)
        one.op.type = one.result->type;
    return submit(client, &one, out, err);
}

ck_status ck_apply(ck_client *client, const ck_op *op, const ck_tensor *const *operands,
                   size_t operand_count, const ck_tensor *results, size_t result_count,
                   ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(
        ck_apply_submit(client, op, operands, operand_count, results, result_count, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}
