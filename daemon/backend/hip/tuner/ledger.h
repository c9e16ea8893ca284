/* The choices that have been settled for one device: in memory, and written through to the cache.
 * Any thread may use it. */
#pragma once

#include "daemon/backend/hip/cache.h"
#include "daemon/backend/hip/gpu.h"
#include "daemon/backend/hip/tuner/label.h"
#include "daemon/bundle.h"
#include "proto/ckd.pb-c.h"

/* Past this many, those that were used least recently go. All of them fit one reply. */
#define LEDGER_MAX_ENTRIES 4096

typedef struct ledger ledger;

/* `store` may be NULL, and stays the caller's. NULL if memory ran out. */
ledger *ledger_open(const gpu *on, const target *path, cache *store);
void ledger_close(ledger *book);

/* It rises whenever ledger_choose() might answer differently. */
uint64_t ledger_version(const ledger *book);

/* The settled choice if that is one of the problem's candidates, or else the cost model's. It
 * touches no file. */
gemm_choice ledger_choose(ledger *book, const gemm_problem *problem, bool *settled);

/* For any op. */
bool ledger_find(ledger *book, const problem_label *problem, choice_label *out);
void ledger_note(ledger *book, const problem_label *problem, const choice_label *choice);

ck_status ledger_export(ledger *book, bundle *room, Wire__Choices *out, ck_error *err);
ck_status ledger_import(ledger *book, const Wire__Choices *choices, uint64_t *accepted,
                        ck_error *err);
