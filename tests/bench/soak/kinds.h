/* The kinds of request in the soak. Each turns rows of small whole numbers into as many rows. */
#pragma once

#include <ckclient.h>

#define KINDS_WIDTH 32
#define KINDS_MAX_ROWS 8

typedef float kinds_row[KINDS_WIDTH];

/* A connection, and what its requests share. */
typedef struct kinds_kit {
    ck_client *client;
    kinds_row weights[KINDS_WIDTH];
    ck_tensor constant; /* of those */
    ck_program network;
} kinds_kit;

/* It lies in a shared buffer of its own. */
typedef struct kinds_data {
    kinds_row x[KINDS_MAX_ROWS], y[KINDS_MAX_ROWS];
    int32_t indices[KINDS_MAX_ROWS];
} kinds_data;

typedef struct kinds_request {
    ck_buffer buffer;
    kinds_data *data;
    int64_t rows;
    ck_ticket ticket;
} kinds_request;

typedef struct kind {
    const char *name;
    unsigned share; /* of the requests */
    ck_status (*submit)(const kinds_kit *kit, kinds_request *self, ck_error *err);
    /* Computes one row of y. NULL if the run should fail with CK_ERR_RANGE. */
    void (*expect)(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out);
    float tolerance;
} kind;

/* Clients with the same `model` have the same weights. After a failure, disconnect. */
ck_status kinds_open(kinds_kit *self, const char *socket, uint64_t model, ck_error *err);

const kind *kinds_choose(uint64_t random);

/* From -2 to 2. */
void kinds_fill(float *values, size_t count, unsigned short random[3]);
