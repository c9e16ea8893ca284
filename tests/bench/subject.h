/* The private daemon that is measured. An unclean exit is reported as a failure. */
#pragma once

#include "tests/bench/bench.h"

#define SUBJECT_MAX_ARGS 48

typedef struct subject_setup {
    bool tuning, own_cache;
} subject_setup;

/* Makes the daemon's folder, which it returns, and points $CKD_SOCKET there. `args` end with NULL.
 */
const char *subject_open(const char *const *args);
void subject_close(void);

/* Unless it runs already, starts the daemon, and learns its device from a first small run. */
ck_status subject_start(bench *run, subject_setup wanted, ck_error *error);

/* These stop its workers too. */
void subject_stop(bool show_log);
void subject_stop_unless(subject_setup wanted);

void subject_stop_workers(const char *benchmark);
