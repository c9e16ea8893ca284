/* The names of published programs, and of their files. */
#pragma once

#include <ckclient.h>

#include <limits.h>
#include <sys/types.h>

typedef struct store_reference {
    char name[CK_MAX_NAME + 1];
    char hash[CK_HASH_DIGITS + 1]; /* empty for the current version */
} store_reference;

ck_status store_check_name(const char *name, ck_error *err);
ck_status store_parse_reference(const char *text, store_reference *out, ck_error *err);

/* What a file's name says, so that a damaged file still keeps its name for its owner. */
typedef struct store_label {
    char name[CK_MAX_NAME + 1];
    uid_t owner;
    uint64_t sequence; /* a name's highest is its current version */
} store_label;

typedef struct store_path {
    char text[NAME_MAX + 1];
} store_path;

store_path store_path_of(const store_label *label);

/* False for anything that store_path_of() does not give. */
bool store_parse_path(const char *path, store_label *out);
