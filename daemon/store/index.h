/* The store's list of versions, for its own files. */
#pragma once

#include "daemon/store/store.h"

/* The files that are being written start with this. A start removes them. */
#define INDEX_DRAFT_PREFIX "draft-"

/* Unlisted, with one reference. NULL if memory ran out. */
store_version *index_new_version(store *self, const store_label *label);

/* Reads an unlisted version's manifest from its file, and what follows from it. */
ck_status index_read_version(store_version *version, int file, ck_error *err);

/* Needs either lock. NULL if there is none; `hash` is empty for the current version. */
store_version *index_find(const store *self, const char *name, const char *hash);
store_version *index_older(const store_version *version);

/* These two need both locks. Removing a version that nobody holds frees it. */
void index_insert(store_version *version);
void index_remove(store_version *version);

ck_status index_refuse_unknown(const char *reference, ck_error *err);
