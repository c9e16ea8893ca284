/* Several processes each load the same transformer, and send it a short sequence at a time. None
 * knows of the others, yet ckd stores the weights once and runs their requests as batches. */
#include "client/check/check.h"
#include "demo_network.h"
#include "proto/clock.h"

#include <ckclient.h>
#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 8, EXAMPLES = 4 };

static const double warm_up_seconds = 0.25, timed_seconds = 2;
static const float tolerance = 0.03f; /* for f16, in results whose deviation is 1 */

static ck_error error;

typedef struct tally {
    uint64_t requests;
    double seconds;
} tally;

static void must(ck_status status)
{
    if (status != CK_OK)
        errx(1, "%s", error.message);
}

static ck_client *connect_to_first_device(void)
{
    ck_client *ck = NULL;
    ck_connect_options options = ck_connect_defaults();
    options.device = 0;
    must(ck_connect(&options, &ck, &error));
    return ck;
}

static ck_info *info_of(ck_client *ck)
{
    ck_info *info = NULL;
    must(ck_info_get(ck, &info, &error));
    return info;
}

/* ---- Requests, with their results in fp64 ---- */

typedef struct example {
    int tokens;
    uint16_t x[NETWORK_MAX_TOKENS * NETWORK_WIDTH];
    float y[NETWORK_MAX_TOKENS * NETWORK_WIDTH];
} example;

static network *model;
static example examples[EXAMPLES];

static void prepare_examples(void)
{
    static double values[NETWORK_MAX_TOKENS * NETWORK_WIDTH];
    model = network_create();
    for (int i = 0; i < EXAMPLES; i++) {
        example *each = &examples[i];
        each->tokens = NETWORK_MAX_TOKENS * (i + 1) / EXAMPLES;
        const size_t count = (size_t)each->tokens * NETWORK_WIDTH;
        check_fill(each->x, CK_F16, count, (uint64_t)i + 1);
        must(ck_convert(values, CK_F64, each->x, CK_F16, count, &error));
        network_apply(model, values, (size_t)each->tokens);
        must(ck_convert(each->y, CK_F32, values, CK_F64, count, &error));
    }
}

/* It also wipes the result, so that a stale one would be wrong next time. */
static void check(const example *wanted, float *y)
{
    for (int i = 0; i < wanted->tokens * NETWORK_WIDTH; i++) {
        if (!(fabsf(y[i] - wanted->y[i]) <= tolerance))
            errx(1, "wrong result: element %d is %g, not %g", i, y[i], wanted->y[i]);
        y[i] = NAN;
    }
}

/* ---- A client process ---- */

typedef struct worker {
    ck_client *ck;
    ck_program program;
    ck_tensor tensors[EXAMPLES][2]; /* the input and the output */
    uint64_t next;
} worker;

static void load(worker *self)
{
    ck_client *ck = self->ck = connect_to_first_device();
    must(network_load(model, ck, &self->program, &error));
    for (int i = 0; i < EXAMPLES; i++) {
        const int64_t shape[] = {examples[i].tokens, NETWORK_WIDTH};
        must(ck_tensor_create(ck, CK_SHARED, CK_F16, 2, shape, &self->tensors[i][0], &error));
        must(ck_tensor_create(ck, CK_SHARED, CK_F32, 2, shape, &self->tensors[i][1], &error));
        must(ck_tensor_write(ck, &self->tensors[i][0], examples[i].x, NULL, &error));
    }
}

static tally work(worker *self, double seconds)
{
    tally done = {0};
    const uint64_t start = clock_ns();
    for (; done.seconds < seconds; done.requests++) {
        const uint64_t i = self->next++ % EXAMPLES;
        must(ck_run(self->ck, self->program, self->tensors[i], 2, &error));
        check(&examples[i], ck_tensor_data(self->ck, &self->tensors[i][1]));
        done.seconds = (double)(clock_ns() - start) / 1e9;
    }
    return done;
}

/* Works for as long as the parent says, each time that it says so. */
static _Noreturn void be_client(int parent, uint64_t first_example)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    worker self = {.next = first_example};
    load(&self);
    for (double seconds; read(parent, &seconds, sizeof seconds) == sizeof seconds;) {
        const tally done = work(&self, seconds);
        if (write(parent, &done, sizeof done) != sizeof done)
            err(1, "write");
    }
    ck_disconnect(self.ck);
    exit(0);
}

/* ---- The parent ---- */

static int clients[CLIENTS];

static void start_clients(void)
{
    fflush(stdout);
    for (int i = 0; i < CLIENTS; i++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
            err(1, "socketpair");
        const pid_t pid = fork();
        if (pid < 0)
            err(1, "fork");
        if (pid == 0)
            be_client(ends[1], (uint64_t)i);
        close(ends[1]);
        clients[i] = ends[0];
    }
}

static void stop_clients(void)
{
    for (int i = 0; i < CLIENTS; i++)
        shutdown(clients[i], SHUT_WR);
    for (int status; wait(&status) > 0;)
        if (status != 0)
            errx(1, "a client failed");
}

/* Has the first `count` clients work at once. */
static tally run_clients(int count, double seconds)
{
    for (int i = 0; i < count; i++)
        if (send(clients[i], &seconds, sizeof seconds, MSG_NOSIGNAL) != sizeof seconds)
            errx(1, "client %d failed", i);
    tally total = {0};
    for (int i = 0; i < count; i++) {
        tally done;
        if (read(clients[i], &done, sizeof done) != sizeof done)
            errx(1, "client %d failed", i);
        total.requests += done.requests;
        total.seconds += done.seconds / count;
    }
    return total;
}

/* A GPU answers at once from a general kernel, while ckd compiles a faster one. */
static void warm_up(ck_client *ck, int count)
{
    run_clients(count, warm_up_seconds);
    for (bool compiling = true; compiling; poll(NULL, 0, 20)) {
        ck_info *info = info_of(ck);
        compiling = info->devices[0]->compiling > 0;
        ck_info_free(info);
    }
}

static void introduce(void)
{
    ck_client *ck = connect_to_first_device();
    ck_info *info = info_of(ck);
    const ck_device_info *device = info->devices[0];
    const bool on_cpu = strcmp(device->backend, "cpu") == 0;
    printf("Running on the %s: %s (%s backend, %s)\n", on_cpu ? "CPU" : "GPU", device->name,
           device->backend, device->driver);
    if (*device->warning)
        printf("Warning: %s\n", device->warning);
    printf("%d processes each load the same transformer (%d layers, %zu MiB of random f16),\n"
           "and send it one sequence of up to %d tokens at a time.\n\n",
           CLIENTS, NETWORK_LAYERS, network_bytes() >> 20, NETWORK_MAX_TOKENS);
    ck_info_free(info);
    ck_disconnect(ck);
}

int main(void)
{
    introduce();
    prepare_examples();
    start_clients();
    ck_client *ck = connect_to_first_device();
    warm_up(ck, CLIENTS);
    warm_up(ck, 1);
    warm_up(ck, CLIENTS);

    const tally alone = run_clients(1, timed_seconds / 4);
    ck_info *before = info_of(ck);
    const tally together = run_clients(CLIENTS, timed_seconds);
    ck_info *after = info_of(ck);
    stop_clients();

    const ck_device_info *was = before->devices[0], *is = after->devices[0];
    printf("throughput       %.0f requests/s (one process alone: %.0f)\n",
           (double)together.requests / together.seconds, (double)alone.requests / alone.seconds);
    printf("mean batch size  %.1f\n",
           (double)(is->runs - was->runs) / (double)(is->batches - was->batches));
    printf("memory saved     %" PRIu64 " MiB (%" PRIu64 " MiB stored)\n", is->constant_saved >> 20,
           is->constant_bytes >> 20);
    printf("results          all %" PRIu64 " agree with the network in fp64\n",
           alone.requests + together.requests);
    ck_info_free(before);
    ck_info_free(after);
    ck_disconnect(ck);
    free(model);
    return 0;
}
