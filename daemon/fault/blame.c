#include "daemon/fault/blame.h"

#include "daemon/fault/quarantine.h"
#include "daemon/log.h"
#include "proto/error.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define MOST_WAIT_MS 1000

/* ROCm aborts on a GPU's fault, and the cpu backend's faults are the process's own. */
static const int crashes[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
static struct sigaction earlier[CK_COUNTOF(crashes)];

static const vitals *watched[BLAME_MAX_DEVICES];
static _Atomic size_t watched_count;
static _Atomic(const vitals *) hanging;
static _Thread_local bool is_spared;

/* Only the first thread that meets the fault records it, and the rest is that thread's. */
static _Atomic bool is_claimed, is_recorded;
static suspect suspects[QUARANTINE_MAX_ENTRIES];
static size_t suspect_count;

static void add_suspect(suspect added)
{
    for (size_t i = 0; i < suspect_count; i++)
        if (suspects[i].fingerprint == added.fingerprint && suspects[i].user == added.user)
            return;
    if (suspect_count < CK_COUNTOF(suspects))
        suspects[suspect_count++] = added;
}

static void gather(const vitals *device, bool is_hang)
{
    for (const vitals_post *post = device->posts; post < device->posts + VITALS_POSTS; post++) {
        const uint32_t count = !is_hang || vitals_may_hold_up(device, post) ? post->user_count : 0;
        for (uint32_t i = 0; i < count; i++)
            add_suspect((suspect){post->fingerprint, post->users[i]});
    }
}

static void record(const vitals *const *devices, size_t count, bool is_hang)
{
    if (atomic_exchange(&is_claimed, true)) {
        for (int ms = 0; ms < MOST_WAIT_MS && !is_recorded; ms++)
            poll(NULL, 0, 1);
        return;
    }
    for (size_t i = 0; i < count; i++)
        gather(devices[i], is_hang);
    if (suspect_count > 0)
        quarantine_add_fault(suspects, suspect_count);
    is_recorded = true;
}

static void restore_handlers(void)
{
    for (size_t i = 0; i < CK_COUNTOF(crashes); i++)
        sigaction(crashes[i], &earlier[i], NULL);
}

static void on_crash(int number, siginfo_t *about, void *context)
{
    (void)context;
    const bool was_sent = about->si_code <= 0;
    const bool is_own = !was_sent || about->si_pid == getpid();
    const vitals *hung = hanging;
    if (is_own && !is_spared)
        record(watched, watched_count, false);
    else if (!is_own && number == SIGABRT && hung)
        record(&hung, 1, true);
    restore_handlers();
    if (was_sent) /* otherwise the instruction faults again */
        raise(number);
}

void blame_start(const vitals *const *devices, size_t count)
{
    blame_spare_this_thread();
    memcpy((void *)watched, (const void *)devices, count * sizeof *watched);
    watched_count = count;
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < CK_COUNTOF(crashes); i++)
        sigaction(crashes[i], &action, &earlier[i]);
}

void blame_stop(void)
{
    if (atomic_exchange(&watched_count, 0) > 0)
        restore_handlers();
}

bool blame_has_started(void)
{
    return watched_count > 0;
}

void blame_spare_this_thread(void)
{
    is_spared = true;
}

void blame_lost_device(const vitals *lost, const char *name, const char *cause)
{
    record(&lost, 1, lost == hanging);
    log_line(LOG_CRIT, "%s is lost, so ckd exits: %s", name, cause);
    _exit(BLAME_EXIT_STATUS); /* a driver's exit handlers can hang on a faulted device */
}

void blame_hang(const vitals *hung)
{
    hanging = hung;
}

bool blame_sees_flights(void)
{
    for (size_t i = 0; i < watched_count; i++)
        if (vitals_oldest_flight_ns(watched[i]) != UINT64_MAX)
            return true;
    return false;
}
