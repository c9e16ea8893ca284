/* Small programs and memfds, for tests that go to the daemon without libckclient. */
#pragma once

#include "proto/ir/program.h"

/* Tensors are f32, with any number of rows and this many columns. The weight w is square. */
#define SAMPLE_WIDTH 16
#define SAMPLE_ROW_BYTES (SAMPLE_WIDTH * sizeof(float))
#define SAMPLE_WEIGHT_BYTES (SAMPLE_WIDTH * SAMPLE_ROW_BYTES)

typedef enum sample {
    SAMPLE_COPY,        /* d = a */
    SAMPLE_GEMM,        /* d = a w */
    SAMPLE_GEMM_ADD,    /* d = a w + c */
    SAMPLE_SQUARE_ADD,  /* d = w w + c */
    SAMPLE_CHAIN,       /* d = a w w w w w */
    SAMPLE_TWO_OUTPUTS, /* d = a w, then e = a */
} sample;

/* The caller frees the description with free(). */
Wire__CreateProgram *sample_program(sample which, uint64_t handle, ck_buffer weight);

ck_tensor sample_rows(ck_buffer buffer, uint64_t first_row, int64_t rows);

/* A memfd of zeros with these F_SEAL_ flags. */
int sample_memfd(uint64_t bytes, int seals);

/* A memfd, sealed as a constant's, that holds the identity matrix times `scale`. */
int sample_weight(float scale);
