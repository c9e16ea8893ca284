/* The demo's network: a transformer encoder with random f16 weights, as a program and in fp64. */
#pragma once

#include <ckclient.h>

enum { NETWORK_LAYERS = 4, NETWORK_WIDTH = 512, NETWORK_MAX_TOKENS = 16 };

typedef struct network network;

/* The caller frees it with free(). */
network *network_create(void);
size_t network_bytes(void);

/* From f16 [tokens, width] to f32 of the same shape. */
ck_status network_load(const network *self, ck_client *ck, ck_program *out, ck_error *error);

/* The same in plain C, in place. */
void network_apply(const network *self, double *x, size_t tokens);
