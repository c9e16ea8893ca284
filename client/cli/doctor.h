/* The parts of ckctl doctor. */
#pragma once

#include "client/cli/cli.h"

#define DOCTOR_DISTRUST "Do not rely on this device; report this output to ckd's maintainers"

typedef enum doctor_level { DOCTOR_OK, DOCTOR_WARNING, DOCTOR_ERROR } doctor_level;

typedef struct doctor_report {
    json_t *findings, *tests;
    unsigned errors;
    bool machine_has_gpu;
} doctor_report;

/* `fix` may be NULL. */
void doctor_note(doctor_report *report, doctor_level level, const char *topic, const char *fix,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));

/* What can be seen without a daemon: device files, the group and the units. `service_wanted` says
 * that this client would use the system's daemon, so that it matters how that is set up. */
void doctor_examine_machine(doctor_report *report, bool service_wanted);

void doctor_self_test(doctor_report *report, int device);
void doctor_self_test_ops(doctor_report *report, ck_client *client);
