/* Puts what was on the devices on record, when one faults or hangs or the process crashes. An
 * operator's signal or the OOM killer's records nothing. */
#pragma once

#include "daemon/fault/vitals.h"

#include <stddef.h>

#define BLAME_MAX_DEVICES 16
#define BLAME_EXIT_STATUS 3 /* of a daemon whose device is lost */

/* Once the quarantine is open. It handles the signals of a crash until it is stopped. */
void blame_start(const vitals *const *devices, size_t count);
void blame_stop(void);
bool blame_has_started(void);

/* This thread serves requests, so a crash on it says nothing about the runs in flight. The main
 * thread is spared from the start. */
void blame_spare_this_thread(void);

/* Records its fault, or its hang, and exits. */
_Noreturn void blame_lost_device(const vitals *lost, const char *name, const char *cause);

/* Says which device the watchdog's SIGABRT would be about, or NULL for none. */
void blame_hang(const vitals *hung);

/* Whether any device has a flight. */
bool blame_sees_flights(void);
