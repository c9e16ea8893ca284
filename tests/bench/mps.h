/* A private instance of NVIDIA's Multi-Process Service. It changes none of the card's settings. */
#pragma once

#include "proto/error.h"

typedef struct mps {
    char pipes[160], logs[160];
    char *env[3]; /* makes a process its client */
} mps;

/* Keeps its pipes and logs in `folder`. */
ck_status mps_start(mps *service, const char *folder, ck_error *err);

/* As its servers list them. */
size_t mps_count_clients(const mps *service);

/* Requires that its clients have exited. */
ck_status mps_stop(const mps *service, ck_error *err);
