/* The figures, kept as JSON and printed as a table. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

typedef struct figure {
    const char *unit;
    bool more_is_better;
    double ckd;
    const char *peer_name; /* NULL if no peer ran */
    double peer;
    const char *kernel; /* ckd's; may be NULL */
    json_t *details;    /* taken over; may be NULL */
} figure;

void report_figure(figure measured, const char *name_format, ...)
    __attribute__((format(printf, 2, 3)));
void report_failure(const char *benchmark, const char *message);

/* Starts a benchmark's part of the JSON. report_fact() adds to it, and takes `value` over. */
void report_benchmark(const char *name);
void report_fact(const char *key, json_t *value);

/* Takes `machine` over. */
void report_machine(json_t *machine);

/* Writes the JSON so far, if `path` is set. */
bool report_save(const char *path);

/* Saves, and prints the table. False if anything failed. */
bool report_finish(const char *path);
