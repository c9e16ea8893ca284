/* The harness. To add a benchmark, write its file, declare it here, and list it in main.c. */
#pragma once

#include "proto/error.h"
#include "tests/bench/worker/messages.h"

#include <jansson.h>

#define BENCH_MAX_SHAPES 64

typedef struct bench {
    bool small;         /* only to try the harness out */
    bool has_cublas;    /* the device is NVIDIA's, and the peer's worker was built */
    const char *folder; /* temporary */
    problem shapes[BENCH_MAX_SHAPES];
    size_t shape_count;
    ck_type type; /* for the shapes */
} bench;

/* After each, whether it failed or not, the harness stops the workers that are left. */
ck_status bench_gemm(const bench *run, ck_error *err);
ck_status bench_round_trip(const bench *run, ck_error *err);
ck_status bench_sharing(const bench *run, ck_error *err);
ck_status bench_start_up(const bench *run, ck_error *err);
