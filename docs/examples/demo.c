/* Several processes each multiply a row at a time by the same weight. None knows of the others, yet
 * ckd stores the weight once and runs their rows as batches. */
#include "client/check/check.h"
#include "proto/clock.h"

#include <ckclient.h>
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 8, ROWS = 2, CHECKED = 200, COMPARED = 8 };

static const double warm_up_seconds = 0.25, timed_seconds = 2;

static ck_error error;
static int64_t n, k;

typedef struct tally {
    uint64_t requests;
    double seconds;
    char kernel[128];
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

/* ---- A client process ---- */

typedef struct worker {
    ck_client *ck;
    uint16_t *weight;
    uint16_t *checked[ROWS];    /* each row's last result that was held against fp64 */
    ck_tensor w, rows[ROWS], y; /* the rows take turns, so that a stale result is a wrong one */
} worker;

static void load(worker *self, uint64_t seed)
{
    ck_client *ck = self->ck = connect_to_first_device();
    self->weight = malloc((size_t)(n * k) * sizeof *self->weight);
    if (!self->weight)
        err(1, "the weight");
    check_fill(self->weight, CK_BF16, (size_t)(n * k), 0);

    ck_tensor stored; /* as [n, k], like a linear layer's */
    must(ck_tensor_create_constant(ck, self->weight, CK_BF16, 2, (int64_t[]){n, k}, &stored,
                                   &error));
    self->w = ck_tensor_transposed(&stored);
    for (uint64_t i = 0; i < ROWS; i++) {
        must(
            ck_tensor_create(ck, CK_SHARED, CK_BF16, 2, (int64_t[]){1, k}, &self->rows[i], &error));
        check_fill(ck_tensor_data(ck, &self->rows[i]), CK_BF16, (size_t)k, seed * ROWS + i);
        self->checked[i] = calloc((size_t)n, sizeof *self->checked[i]);
        if (!self->checked[i])
            err(1, "a result");
    }
    must(ck_tensor_create(ck, CK_SHARED, CK_BF16, 2, (int64_t[]){1, n}, &self->y, &error));
}

/* fp64 takes longer than a GPU's request, so a result that repeats a checked one is spared it. */
static void check(const worker *self, uint64_t request)
{
    const ck_tensor *x = &self->rows[request % ROWS];
    const uint16_t *y = ck_tensor_data(self->ck, &self->y);
    uint16_t *checked = self->checked[request % ROWS];
    bool repeats = request >= ROWS;
    for (uint64_t i = 0; i < COMPARED; i++) {
        const uint64_t at = (request + i * (uint64_t)n / COMPARED) % (uint64_t)n;
        repeats &= y[at] == checked[at];
    }
    if (repeats)
        return;
    memcpy(checked, y, (size_t)n * sizeof *y);
    const check_gemm gemm = {
        .m = 1,
        .n = n,
        .k = k,
        .a = check_matrix_of(x, ck_tensor_data(self->ck, x)),
        .b = check_matrix_of(&self->w, self->weight),
        .d = check_matrix_of(&self->y, ck_tensor_data(self->ck, &self->y)),
        .alpha = 1,
        .samples = CHECKED,
        .seed = request,
    };
    if (!check_gemm_result(&gemm, NULL, &error))
        errx(1, "wrong result: %s", error.message);
}

static tally work(const worker *self, double seconds)
{
    tally done = {0};
    const uint64_t start = clock_ns();
    while (done.seconds < seconds) {
        const ck_tensor *x = &self->rows[done.requests % ROWS];
        const ck_gemm_desc product = ck_gemm_of(x, &self->w, &self->y);
        must(ck_gemm(self->ck, &product, &error));
        done.seconds = (double)(clock_ns() - start) / 1e9;
        check(self, done.requests++);
    }
    ck_info *info = info_of(self->ck);
    snprintf(done.kernel, sizeof done.kernel, "%s", info->last_kernel);
    ck_info_free(info);
    return done;
}

/* Works for as long as the parent says, each time that it says so. */
static _Noreturn void be_client(int parent, uint64_t seed)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    worker self;
    load(&self, seed);
    for (double seconds; read(parent, &seconds, sizeof seconds) == sizeof seconds;) {
        const tally done = work(&self, seconds);
        if (write(parent, &done, sizeof done) != sizeof done)
            err(1, "write");
    }
    ck_disconnect(self.ck);
    free(self.weight);
    for (int i = 0; i < ROWS; i++)
        free(self.checked[i]);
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
            be_client(ends[1], (uint64_t)i + 1);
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
        if (i == 0)
            memcpy(total.kernel, done.kernel, sizeof total.kernel);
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
    n = on_cpu ? 4096 : 28672;
    k = on_cpu ? 1024 : 4096;
    printf("Running on the %s: %s (%s backend, %s)\n", on_cpu ? "CPU" : "GPU", device->name,
           device->backend, device->driver);
    if (*device->warning)
        printf("Warning: %s\n", device->warning);
    printf("%d processes each load the same %" PRId64 " x %" PRId64
           " bf16 weight, and send a row at a time.\n\n",
           CLIENTS, n, k);
    ck_info_free(info);
    ck_disconnect(ck);
}

int main(void)
{
    introduce();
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
    printf("kernel           %s\n", together.kernel);
    printf("throughput       %.0f requests/s (one process alone: %.0f)\n",
           (double)together.requests / together.seconds, (double)alone.requests / alone.seconds);
    printf("mean batch size  %.1f\n",
           (double)(is->runs - was->runs) / (double)(is->batches - was->batches));
    printf("memory saved     %" PRIu64 " MiB (%" PRIu64 " MiB stored)\n", is->constant_saved >> 20,
           is->constant_bytes >> 20);
    printf("results          all %" PRIu64
           " agree, at sampled elements, with results checked in fp64\n",
           alone.requests + together.requests);
    ck_info_free(before);
    ck_info_free(after);
    ck_disconnect(ck);
    return 0;
}
