/* What a client made a program from. It keeps the client paying for the program's constants, and
 * lets the program be made again on another device. */
#pragma once

#include "daemon/plan/handles.h"

typedef struct recipe {
    _Atomic uint64_t references;
    quota_charge *charge;
    uint8_t *message; /* packed; NULL unless it was asked for */
    size_t message_bytes;
    size_t count;
    holding constants[]; /* the handles that the message names; they may repeat */
} recipe;

/* It passes over handles that name no constant, which program_create() will refuse. */
ck_status recipe_create(handle_table *handles, const Wire__CreateProgram *message,
                        bool keeps_message, recipe **out, ck_error *err);

/* NULL is allowed in both. */
recipe *recipe_retain(recipe *self);
void recipe_release(recipe *self);
