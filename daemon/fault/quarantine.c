#include "daemon/fault/quarantine.h"

#include "daemon/fault/vitals.h"
#include "daemon/log.h"
#include "proto/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define FIRST_TRIALS 16 /* after one fault; each further one multiplies them by as much */
#define MOST_COUNTED_FAULTS 4

/* The file. Its size is fixed, so that rewriting it needs no room on the disk. */
typedef struct record {
    uint64_t checksum; /* of the rest, seeded with the setting */
    uint64_t faults, count;
    quarantine_entry entries[QUARANTINE_MAX_ENTRIES];
} record;

static char path[PATH_MAX];
static _Atomic int file = -1;
static uint64_t current_setting;
static record past;             /* sorted */
static _Atomic size_t in_force; /* of its entries: all, or none once the file has been removed */
static _Atomic uint64_t trials[QUARANTINE_MAX_ENTRIES];

static uint64_t checksum_of(const record *contents)
{
    return XXH3_64bits_withSeed(&contents->faults, sizeof *contents - offsetof(record, faults),
                                current_setting);
}

static bool write_record(record *contents)
{
    contents->checksum = checksum_of(contents);
    errno = ENOSPC; /* which a short write does not set */
    return pwrite(file, contents, sizeof *contents, 0) == sizeof *contents;
}

static int open_file(void)
{
    const int opened = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (opened < 0 || flock(opened, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return opened;
    close(opened);
    return -1;
}

/* Removing the file lifts every quarantine. */
static bool has_been_removed(void)
{
    struct stat facts;
    if (fstat(file, &facts) != 0 || facts.st_nlink > 0)
        return false;
    in_force = 0;
    return true;
}

static int by_suspect(const void *one, const void *other)
{
    const quarantine_entry *a = one, *b = other;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->user > b->user) - (a->user < b->user);
}

static void announce(const quarantine_entry *entry)
{
    if (entry->user == VITALS_NO_USER)
        return;
    if (entry->is_convicted)
        log_line(LOG_WARNING,
                 "program %016" PRIx64 " of user %u is quarantined after %u faults; removing %s "
                 "lifts that",
                 entry->fingerprint, entry->user, entry->faults, path);
    else if (entry->last_fault == past.faults)
        log_line(LOG_WARNING,
                 "program %016" PRIx64 " of user %u was running at the last fault, and will run "
                 "alone for a while",
                 entry->fingerprint, entry->user);
}

static void read_record(void)
{
    if (pread(file, &past, sizeof past, 0) != sizeof past || past.checksum != checksum_of(&past) ||
        past.count > QUARANTINE_MAX_ENTRIES)
        memset(&past, 0, sizeof past);
    size_t kept = 0;
    for (size_t i = 0; i < past.count; i++)
        if (past.entries[i].faults > 0 && past.entries[i].until > time(NULL))
            past.entries[kept++] = past.entries[i];
    qsort(past.entries, kept, sizeof *past.entries, by_suspect);
    for (size_t i = 0; i < kept; i++)
        announce(&past.entries[i]);
    in_force = past.count = kept;
}

void quarantine_open(const char *state_dir, uint64_t setting)
{
    current_setting = setting;
    if (!*state_dir) {
        log_line(LOG_WARNING, "faults will not be recorded: there is no state folder");
        return;
    }
    snprintf(path, sizeof path, "%s/faults", state_dir);
    file = open_file();
    if (file >= 0)
        read_record();
    if (file < 0 || !write_record(&past))
        log_line(LOG_WARNING, "faults may not be recorded: %s: %s", path,
                 errno == EWOULDBLOCK ? "another ckd is using it" : strerror(errno));
}

const quarantine_entry *quarantine_find(suspect who)
{
    const size_t count = atomic_load_explicit(&in_force, memory_order_acquire);
    if (count == 0)
        return NULL;
    const quarantine_entry *found = bsearch(&(quarantine_entry){who.fingerprint, who.user},
                                            past.entries, count, sizeof *found, by_suspect);
    return found && found->until > time(NULL) ? found : NULL;
}

ck_status quarantine_check(suspect who, bool is_optional, const char *what, ck_error *err)
{
    const quarantine_entry *found = quarantine_find(who);
    if (!found || !(found->is_convicted || (is_optional && found->faults >= QUARANTINE_FAULTS)) ||
        has_been_removed())
        return CK_OK;
    return ck_fail(
        err, CK_ERR_QUARANTINED,
        "%s (%016" PRIx64 ") is quarantined: it was running at %u faults or hangs of the "
        "device. That ends in %" PRId64 " minutes, with an upgrade, or when an operator "
        "removes %s",
        what, who.fingerprint, found->faults, howmany(found->until - time(NULL), 60), path);
}

bool quarantine_is_on_probation(const quarantine_entry *entry)
{
    uint64_t due = 1;
    for (int i = 0; i < MIN(entry->faults, MOST_COUNTED_FAULTS); i++)
        due *= FIRST_TRIALS;
    return trials[entry - past.entries] < due;
}

void quarantine_count_trial(const quarantine_entry *entry)
{
    trials[entry - past.entries]++;
}

size_t quarantine_list(quarantine_entry *out, size_t room)
{
    const size_t count = has_been_removed() ? 0 : in_force;
    size_t listed = 0;
    for (const quarantine_entry *each = past.entries; each < past.entries + count; each++)
        if (each->is_convicted && each->user != VITALS_NO_USER && each->until > time(NULL) &&
            listed < room)
            out[listed++] = *each;
    return listed;
}

static bool is_less_needed(const quarantine_entry *one, const quarantine_entry *other)
{
    return one->is_convicted != other->is_convicted ? other->is_convicted
                                                    : one->last_fault < other->last_fault;
}

static quarantine_entry *entry_for(record *contents, suspect who)
{
    const quarantine_entry blank = {who.fingerprint, who.user};
    quarantine_entry *place = contents->entries;
    for (quarantine_entry *each = place; each < contents->entries + contents->count; each++) {
        if (by_suspect(each, &blank) == 0) {
            if (each->until <= time(NULL))
                *each = blank;
            return each;
        }
        place = is_less_needed(each, place) ? each : place;
    }
    if (contents->count < QUARANTINE_MAX_ENTRIES)
        place = &contents->entries[contents->count++];
    *place = blank;
    return place;
}

/* Those who were beside it at its previous fault are no longer suspected of that one. */
static void convict(record *contents, quarantine_entry *guilty)
{
    guilty->is_convicted = true;
    for (quarantine_entry *each = contents->entries; each < contents->entries + contents->count;
         each++)
        if (!each->is_convicted && each->last_fault == guilty->last_fault)
            each->faults--;
}

void quarantine_add_fault(const suspect *suspects, size_t count)
{
    static record next; /* other threads still read the past */
    if (*path && (file < 0 || has_been_removed()))
        file = open_file();
    next = past;
    next.count = in_force;
    next.faults++;
    for (size_t i = 0; i < count; i++) {
        quarantine_entry *entry = entry_for(&next, suspects[i]);
        entry->faults += entry->faults < UINT16_MAX;
        if (count == 1 && entry->faults >= QUARANTINE_FAULTS)
            convict(&next, entry);
        entry->last_fault = next.faults;
        entry->until = time(NULL) + QUARANTINE_SECONDS;
    }
    write_record(&next);
}
