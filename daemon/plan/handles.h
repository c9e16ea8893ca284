/* One client's names for its buffers and programs. Any thread may use the table. */
#pragma once

#include "daemon/plan/program.h"

#define HANDLES_MAX 65536

typedef struct handle_table {
    pthread_mutex_t lock;
    struct handle *live;
    _Atomic uint64_t device_buffers;
    quota_account *account; /* borrowed; it pays for handles and programs */
} handle_table;

/* A handle, and a reference to each thing that it keeps. */
typedef struct holding {
    uint64_t id;
    buffer *buffer;
    quota_charge *charge; /* the client's, for a constant */
    program *program;
    struct recipe *recipe;
    struct store_version *published; /* instead, for a program that was opened */
} holding;

void holding_release(holding *self);

void handles_init(handle_table *table);
void handles_destroy(handle_table *table);

/* Refuses zero, a handle in use, and one too many. */
ck_status handles_check_new(handle_table *table, uint64_t id, ck_error *err);

/* Gives a checked handle to one object; the other is NULL. It takes over the caller's reference,
 * even if it fails. */
ck_status handles_add(handle_table *table, uint64_t id, buffer *a_buffer, program *a_program,
                      ck_error *err);

/* The same, with all that a handle can keep. */
ck_status handles_hold(handle_table *table, holding *added, ck_error *err);

bool handles_has(handle_table *table, uint64_t id);

/* These give new references. The caller also frees the list. */
bool handles_find(handle_table *table, uint64_t id, holding *out);
ck_status handles_list(handle_table *table, holding **out, size_t *count, ck_error *err);

/* Ignores an unknown handle. */
void handles_release(handle_table *table, uint64_t id);

/* These give a reference. `name` is the operand's, for the message. */
ck_status handles_find_buffer(handle_table *table, uint64_t id, const char *name, buffer **out,
                              ck_error *err);
ck_status handles_find_program(handle_table *table, uint64_t id, program **out, ck_error *err);
