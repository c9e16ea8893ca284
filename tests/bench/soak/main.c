/* Many clients make mixed requests of a private daemon, whose memory is watched. */
#include "proto/clock.h"
#include "tests/bench/soak/mix.h"
#include "tests/support/daemon.h"
#include "tests/system/daemon/proc.h"

#include <err.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SAMPLES 10
#define MAX_CLIENTS 1024
#define LOOK_US 5000
#define MIB 0x1p20

static const char usage[] =
    "usage: ckd-bench-soak [--requests N] [--clients N] [-- CKD_OPTION...]\n"
    "Checks every result of 10,000,000 mixed requests from 64 clients, and prints the memory in\n"
    "use after each tenth. The exit status is 1 if any result is wrong, or any client fails.\n";

typedef struct soak {
    int64_t requests, client_count;
    test_daemon daemon;
    ck_client *watcher;
    mix_score *score;
    pid_t clients[MAX_CLIENTS];
    uint64_t start_ns;
} soak;

static void parse(soak *self, int argc, char **argv)
{
    static const struct option known[] = {{"requests", required_argument, NULL, 'r'},
                                          {"clients", required_argument, NULL, 'c'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "+h", known, NULL)) != -1;) {
        if (option != 'r' && option != 'c') {
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
        char *rest;
        const int64_t count = strtoll(optarg, &rest, 10),
                      most = option == 'c' ? MAX_CLIENTS : INT64_MAX / SAMPLES;
        if (*rest || count < 1 || count > most)
            errx(2, "'%s' is not a count from 1 to %ld", optarg, most);
        *(option == 'r' ? &self->requests : &self->client_count) = count;
    }
}

static pid_t start_client(const soak *self, uint64_t seed)
{
    const pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ck_error failure;
    if (mix_run(self->daemon.socket, seed, self->score, &failure) != CK_OK) {
        warnx("client %lu: %s", seed, failure.message);
        _exit(1);
    }
    for (;;)
        pause(); /* so that its memory can still be read */
}

static bool print_sample(const soak *self, bool is_first)
{
    ck_info *info;
    ck_error failure;
    if (ck_info_get(self->watcher, &info, &failure) != CK_OK) {
        warnx("%s", failure.message);
        return false;
    }
    const ck_device_info *device = info->devices[info->device];
    if (is_first)
        printf("%s (%s), %ld clients; memory in MiB\n"
               "  requests  seconds  wrong  daemon  clients    pool  device  descriptors\n",
               device->name, device->backend, self->client_count);
    uint64_t clients_bytes = 0;
    for (int64_t i = 0; i < self->client_count; i++)
        clients_bytes += proc_heap_bytes(self->clients[i]);
    printf("%10lu %8.1f %6lu %7.1f %8.1f %7.0f %7.0f %12zu\n", (uint64_t)self->score->checked,
           (double)(clock_ns() - self->start_ns) / 1e9, (uint64_t)self->score->wrong,
           (double)proc_heap_bytes(self->daemon.pid) / MIB, (double)clients_bytes / MIB,
           (double)device->pool_reserved / MIB,
           (double)(device->memory_total - device->memory_free) / MIB,
           proc_descriptors(self->daemon.pid));
    fflush(stdout);
    ck_info_free(info);
    return true;
}

/* False if a client or the daemon ends early. */
static bool watch(soak *self)
{
    ck_connect_options options = ck_connect_defaults();
    options.socket = self->daemon.socket;
    options.reconnect_ms = 0;
    if (ck_connect(&options, &self->watcher, NULL) != CK_OK)
        return false;
    for (int64_t sample = 1; sample <= SAMPLES; sample++) {
        while ((int64_t)self->score->checked < self->requests * sample / SAMPLES) {
            siginfo_t ended = {0};
            if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid)
                return false;
            usleep(LOOK_US);
        }
        if (!print_sample(self, sample == 1))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    soak self = {10000000, 64};
    parse(&self, argc, argv);
    if (!test_daemon_start(&self.daemon, (const char *const *)argv + optind, NULL)) {
        warnx("the daemon did not start:\n%s", test_daemon_log(&self.daemon));
        test_daemon_cleanup(&self.daemon);
        return 1;
    }
    self.score =
        mmap(NULL, sizeof *self.score, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (self.score == MAP_FAILED)
        err(1, "mmap");
    self.score->unclaimed = self.requests;
    self.start_ns = clock_ns();
    for (int64_t i = 0; i < self.client_count; i++)
        self.clients[i] = start_client(&self, (uint64_t)i);

    const bool finished = watch(&self);
    ck_disconnect(self.watcher);
    for (int64_t i = 0; i < self.client_count; i++) {
        kill(self.clients[i], SIGKILL);
        waitpid(self.clients[i], NULL, 0);
    }
    const bool is_sound = test_daemon_stop(&self.daemon) == 0 && finished;
    if (!is_sound)
        warnx("the soak broke off; the daemon said:\n%s", test_daemon_log(&self.daemon));
    test_daemon_cleanup(&self.daemon);
    return !is_sound || self.score->wrong != 0;
}
