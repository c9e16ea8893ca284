/* The record of what was on a device at earlier faults, in one file of the state folder. A daemon
 * reads it as it starts and adds to it as it dies, so in between it is constant, unless an operator
 * removes it. There is one for the process. Any thread may use it once it is open. */
#pragma once

#include <ckclient.h>

#include <stdbool.h>
#include <sys/types.h>

#define QUARANTINE_FAULTS 2
#define QUARANTINE_SECONDS (24 * 3600) /* from a suspect's last fault until it is forgotten */
#define QUARANTINE_MAX_ENTRIES 1024

/* One user's use of one program, or a piece of the backend's own work. */
typedef struct suspect {
    uint64_t fingerprint;
    uid_t user; /* or VITALS_NO_USER */
} suspect;

typedef struct quarantine_entry {
    uint64_t fingerprint;
    uid_t user;
    uint16_t faults;
    uint16_t is_convicted; /* it has QUARANTINE_FAULTS, and was alone at the last */
    uint64_t last_fault;   /* counted from 1 */
    int64_t until;         /* as time() gives it */
} quarantine_entry;

/* A record that was made in another `setting` (of programs, drivers and devices) is dropped.
 * Trouble is logged, and leaves the record empty. */
void quarantine_open(const char *state_dir, uint64_t setting);

/* NULL if there is none. It takes no lock, and makes no system call. */
const quarantine_entry *quarantine_find(suspect who);

/* Refuses a suspect that is convicted. Work that the daemon can do without is also refused after
 * QUARANTINE_FAULTS in company. `what` is as in "this program". */
ck_status quarantine_check(suspect who, bool is_optional, const char *what, ck_error *err);

/* Whether the suspect's next batch should have the devices to itself, which is so for a number of
 * batches that grows with its faults. */
bool quarantine_is_on_probation(const quarantine_entry *entry);
void quarantine_count_trial(const quarantine_entry *entry);

/* Copies the programs that are convicted, and returns how many it copied. */
size_t quarantine_list(quarantine_entry *out, size_t room);

/* For a daemon that is about to die, once. The suspects are distinct. It is safe in a signal
 * handler.
 */
void quarantine_add_fault(const suspect *suspects, size_t count);
