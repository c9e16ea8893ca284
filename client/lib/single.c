#include "client/lib/single.h"

#include "client/lib/builder.h"
#include "client/lib/program.h"
#include "proto/ir/rules.h"

#include <stdio.h>
#include <utlist.h>

/* A model that calls ck_gemm() layer by layer needs one for each weight. */
#define SINGLES_KEPT 512

#define KEY_WORDS (1 + sizeof(ir_attributes) / 8 + IR_MAX_OPERANDS * (3 + 2 * (size_t)CK_MAX_RANK))

/* All that tells one program from another. Only constants' sizes are in it. */
typedef struct single_key {
    size_t count;
    uint64_t words[KEY_WORDS];
} single_key;

typedef struct single {
    program *program;
    UT_hash_handle hh;
    struct single *prev, *next; /* least recently used first */
    uint64_t key[];
} single;

typedef struct single_call {
    ir_op op;                                   /* without its operands */
    const ck_tensor *operands[IR_MAX_OPERANDS]; /* NULL where absent */
    const ck_tensor *result;
    const char *result_name;
    unsigned constants; /* bit i: operand i is in a constant buffer */
} single_call;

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

/* Also finds out which operands are constants. */
static ck_status make_key(ck_client *client, single_call *call, single_key *key, ck_error *err)
{
    const ir_rules *rules = ir_rules_of(call->op.kind);
    ir_attributes attributes = {0};
    if (rules->encode)
        rules->encode(&call->op, &attributes);
    key->words[0] = (uint64_t)call->op.kind << 32 | call->op.type;
    key->count = 1;
    add_to_key(key, &attributes, sizeof attributes);

    for (unsigned i = 0; i < rules->operand_count; i++) {
        const ck_tensor *tensor = call->operands[i];
        const char *name = rules->operand_names[i];
        if (!tensor)
            continue;
        buffer *found;
        CK_TRY(buffer_find(client, tensor->buffer, name, &found, err));
        CK_TRY(tensor_check_kind(tensor->type, tensor->rank, name, err));
        const bool constant = buffer_is_constant(found);
        key->words[key->count++] =
            (uint64_t)tensor->type << 32 | tensor->rank << 16 | i << 1 | constant;
        if (!constant)
            continue;
        call->constants |= 1u << i;
        key->words[key->count++] = tensor->buffer;
        key->words[key->count++] = tensor->offset;
        add_to_key(key, tensor->shape, tensor->rank * sizeof *tensor->shape);
        add_to_key(key, tensor->strides, tensor->rank * sizeof *tensor->strides);
    }
    return CK_OK;
}

/* Each axis has a size of its own, so that it is the op that explains a mismatch. */
static ck_value declare_input(ck_builder *builder, const char *name, const ck_tensor *tensor)
{
    int64_t shape[CK_MAX_RANK];
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        char size[32];
        snprintf(size, sizeof size, "%s%u", name, axis);
        shape[axis] = ck_builder_size(builder, size, INT64_MAX);
    }
    return ck_builder_input(builder, name, tensor->type, tensor->rank, shape);
}

static ck_status build(ck_client *client, const single_call *call, program **out, ck_error *err)
{
    const ir_rules *rules = ir_rules_of(call->op.kind);
    /* Checked here first, so that a message names them as the user does. */
    buffer *found;
    CK_TRY(buffer_find_view(client, call->result, call->result_name, &found, err));
    for (unsigned i = 0; i < rules->operand_count; i++)
        if (call->operands[i])
            CK_TRY(
                buffer_find_view(client, call->operands[i], rules->operand_names[i], &found, err));

    ck_builder *builder = ck_builder_create();
    ir_op op = call->op;
    for (unsigned i = 0; i < rules->operand_count; i++) {
        if (call->constants >> i & 1)
            op.operands[i] = ck_builder_constant(builder, call->operands[i]);
        else if (call->operands[i])
            op.operands[i] = declare_input(builder, rules->operand_names[i], call->operands[i]);
    }
    ck_builder_output(builder, call->result_name, builder_add_op(builder, &op));
    const ck_status status = program_build(client, builder, out, err);
    ck_builder_free(builder);
    return status;
}

static ck_status add_entry(ck_client *client, const single_call *call, const single_key *key,
                           single **out, ck_error *err)
{
    program *built;
    CK_TRY(build(client, call, &built, err));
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

static ck_status submit_locked(ck_client *client, single_call *call, ck_ticket *out, ck_error *err)
{
    single_key key;
    single *entry;
    CK_TRY(make_key(client, call, &key, err));
    HASH_FIND(hh, client->singles, key.words, key.count * sizeof *key.words, entry);
    if (entry)
        DL_DELETE(client->singles_by_use, entry);
    else
        CK_TRY(add_entry(client, call, &key, &entry, err));
    DL_APPEND(client->singles_by_use, entry);

    ck_tensor tensors[IR_MAX_OPERANDS + 1];
    size_t count = 0;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (call->operands[i] && !(call->constants >> i & 1))
            tensors[count++] = *call->operands[i];
    tensors[count++] = *call->result;
    return program_submit(client, entry->program, tensors, count, out, err);
}

static ck_status submit(ck_client *client, single_call *call, ck_ticket *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    CK_TRY(client_lock(client, err));
    return client_unlock(client, submit_locked(client, call, out, err));
}

ck_status ck_gemm_submit(ck_client *client, const ck_gemm_desc *desc, ck_ticket *out, ck_error *err)
{
    CLIENT_REQUIRE(desc, err);
    CK_TRY(client_check_size(desc->size, sizeof *desc, "ck_gemm_of", err));
    CLIENT_REQUIRE(desc->a, err);
    CLIENT_REQUIRE(desc->b, err);
    CLIENT_REQUIRE(desc->d, err);
    single_call call = {
        .op = {.kind = IR_GEMM,
               .type = desc->d->type,
               .gemm = {desc->alpha, desc->beta, desc->activation}},
        .operands = {desc->a, desc->b, desc->beta != 0 ? desc->c : NULL, desc->bias},
        .result = desc->d,
        .result_name = "d",
    };
    return submit(client, &call, out, err);
}

ck_status ck_gemm(ck_client *client, const ck_gemm_desc *desc, ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_gemm_submit(client, desc, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}

ck_status ck_copy_submit(ck_client *client, const ck_tensor *from, const ck_tensor *to,
                         ck_ticket *out, ck_error *err)
{
    CLIENT_REQUIRE(from, err);
    CLIENT_REQUIRE(to, err);
    single_call call = {
        .op = {.kind = IR_COPY}, .operands = {from}, .result = to, .result_name = "to"};
    return submit(client, &call, out, err);
}

ck_status ck_copy(ck_client *client, const ck_tensor *from, const ck_tensor *to, ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_copy_submit(client, from, to, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}
