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
    const struct format *format; /* for the shapes */
    uint32_t seed;               /* of the shapes that are drawn */
} bench;

/* The harness stops the workers that these leave. */
ck_status bench_deepbench(const bench *run, ck_error *err);
ck_status bench_first_call(const bench *run, ck_error *err);
ck_status bench_gemm(const bench *run, ck_error *err);
ck_status bench_int4(const bench *run, ck_error *err);
ck_status bench_odd(const bench *run, ck_error *err);
ck_status bench_random(const bench *run, ck_error *err);
ck_status bench_random8(const bench *run, ck_error *err);
ck_status bench_round_trip(const bench *run, ck_error *err);
ck_status bench_sharing(const bench *run, ck_error *err);
ck_status bench_start_up(const bench *run, ck_error *err);
ck_status bench_types(const bench *run, ck_error *err);
