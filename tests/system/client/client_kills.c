/* The daemon is killed again and again under 16 busy processes, which check every result.
 * $CKD_TEST_KILLS says how often. */
#include "tests/system/client/fixture.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PROCESSES = 16, MOST_THREADS = 3, SIDE = 64, CHAIN = 6, HUNG_MS = 120000 };

typedef struct tally {
    _Atomic uint64_t right;
    _Atomic uint64_t failures[CK_ERR_RESTARTED + 1];
    atomic_bool stopping, has_erred;
    _Atomic uint64_t rounds[PROCESSES][MOST_THREADS]; /* that went right */
} tally;

static tally *score; /* shared by all the processes */
static ck_tensor identity;

/* Every result is x plus a whole number, so a run that is skipped, repeated or torn shows. */
typedef struct worker {
    ck_status (*work)(struct worker *self, ck_error *err);
    _Atomic uint64_t *rounds;
    ck_tensor links[CHAIN + 1], ones, on_device, tall;
    int base;
} worker;

static float element(int base, int index)
{
    return (float)((base + index) % 1000);
}

static void fill(const worker *self, const ck_tensor *tensor)
{
    float *data = ck_tensor_data(client, tensor);
    for (int i = 0; i < SIDE * SIDE; i++)
        data[i] = element(self->base, i);
}

static ck_status compare(const worker *self, const ck_tensor *tensor, int added, ck_error *err)
{
    const float *data = ck_tensor_data(client, tensor);
    for (int i = 0; i < SIDE * SIDE; i++)
        if (data[i] != element(self->base, i) + (float)added)
            return ck_fail(err, CK_ERR_DEVICE, "wrong: element %d is %g, not %g + %d", i, data[i],
                           element(self->base, i), added);
    return CK_OK;
}

static ck_status check(const worker *self, const ck_tensor *tensor, int added, ck_error *err)
{
    CK_TRY(compare(self, tensor, added, err));
    score->right++;
    return CK_OK;
}

static ck_status add_one(const worker *self, const ck_tensor *matrix, const ck_tensor *from,
                         const ck_tensor *to, ck_ticket *out, ck_error *err)
{
    ck_gemm_desc desc = ck_gemm_of(from, matrix, to);
    desc.c = &self->ones;
    desc.beta = 1;
    return ck_gemm_submit(client, &desc, out, err);
}

static ck_status add_and_wait(const worker *self, const ck_tensor *matrix, const ck_tensor *from,
                              const ck_tensor *to, ck_error *err)
{
    ck_ticket ticket;
    CK_TRY(add_one(self, matrix, from, to, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}

static ck_status plain(worker *self, ck_error *err)
{
    const ck_status status = add_and_wait(self, &identity, &self->links[0], &self->links[1], err);
    if (status != CK_OK && !strstr(err->message, "died twice") && !strstr(err->message, "3 times"))
        return CK_ERR_DEVICE; /* no other failure is allowed, since it can be repeated */
    CK_TRY(status);
    return check(self, &self->links[1], 1, err);
}

static ck_status in_place(worker *self, ck_error *err)
{
    for (int run = 0; run < CHAIN; run++)
        CK_TRY(add_and_wait(self, &identity, &self->links[0], &self->links[0], err));
    return check(self, &self->links[0], CHAIN, err);
}

static ck_status wait_in_loop(ck_ticket ticket, ck_error *err)
{
    struct pollfd news = {.events = POLLIN};
    CK_TRY(ck_poll_fd(client, &news.fd, err));
    ck_status status;
    while ((status = ck_wait(client, ticket, 0, err)) == CK_ERR_TIMEOUT)
        poll(&news, 1, -1);
    return status;
}

/* Only the last run is waited for, so it must fail if any did. `stride` 0 works in place. */
static ck_status pipeline(worker *self, int stride, bool in_loop, ck_error *err)
{
    ck_ticket tickets[CHAIN];
    ck_status status = CK_OK;
    int count = 0;
    for (const ck_tensor *link = self->links; count < CHAIN; count++, link += stride)
        if ((status = add_one(self, &identity, link, link + stride, &tickets[count], err)) != CK_OK)
            break;
    if (status == CK_OK)
        status = in_loop ? wait_in_loop(tickets[CHAIN - 1], err)
                         : ck_wait(client, tickets[CHAIN - 1], CK_FOREVER, err);
    if (status == CK_OK)
        return check(self, &self->links[stride ? CHAIN : 0], CHAIN, err);
    for (int run = 0; run < count; run++) /* before the tensors are filled again */
        ck_wait(client, tickets[run], CK_FOREVER, NULL);
    return status;
}

static ck_status chain(worker *self, ck_error *err)
{
    return pipeline(self, 1, false, err);
}

static ck_status chain_in_place(worker *self, ck_error *err)
{
    return pipeline(self, 0, false, err);
}

static ck_status event_loop(worker *self, ck_error *err)
{
    return pipeline(self, 1, true, err);
}

static ck_status create(ck_memory memory, ck_tensor *out, ck_error *err)
{
    return ck_tensor_create(client, memory, CK_F32, 2, (int64_t[]){SIDE, SIDE}, out, err);
}

/* A run this long is often killed with only some of its elements written. */
static ck_status long_in_place(worker *self, ck_error *err)
{
    enum { TILES = 128 };
    const int64_t shape[] = {(int64_t)TILES * SIDE, SIDE};
    if (!self->tall.buffer)
        CK_TRY(ck_tensor_create(client, CK_SHARED, CK_F32, 2, shape, &self->tall, err));
    const uint64_t tile_bytes = sizeof(float[SIDE][SIDE]);
    ck_tensor tile = self->links[0];
    tile.buffer = self->tall.buffer;
    for (tile.offset = 0; tile.offset < TILES * tile_bytes; tile.offset += tile_bytes)
        fill(self, &tile);
    ck_tensor column = self->ones;
    column.shape[0] = shape[0];
    column.strides[0] = 0;
    const ck_tensor row = {self->ones.buffer, 0, CK_F32, 2, {1, SIDE}};
    ck_gemm_desc desc = ck_gemm_of(&column, &row, &self->tall);
    desc.c = &self->tall;
    desc.beta = 1;
    for (int run = 0; run < CHAIN; run++)
        CK_TRY(ck_gemm(client, &desc, err));
    for (tile.offset = 0; tile.offset < TILES * tile_bytes; tile.offset += tile_bytes)
        CK_TRY(compare(self, &tile, CHAIN, err));
    score->right++;
    return CK_OK;
}

static ck_status through_device(worker *self, ck_error *err)
{
    if (!self->on_device.buffer)
        CK_TRY(create(CK_DEVICE, &self->on_device, err));
    ck_status status = add_and_wait(self, &identity, &self->links[0], &self->on_device, err);
    if (status == CK_OK)
        status = add_and_wait(self, &identity, &self->on_device, &self->links[1], err);
    if (status == CK_ERR_LOST) {
        ck_buffer_free(client, self->on_device.buffer, NULL);
        self->on_device.buffer = 0;
    }
    CK_TRY(status);
    return check(self, &self->links[1], 2, err);
}

static ck_status create_identity(ck_tensor *out, ck_error *err)
{
    float values[SIDE][SIDE] = {{0}};
    for (int i = 0; i < SIDE; i++)
        values[i][i] = 1;
    return ck_tensor_create_constant(client, values, CK_F32, 2, (int64_t[]){SIDE, SIDE}, out, err);
}

static ck_status requests(worker *self, ck_error *err)
{
    ck_info *info;
    ck_tensor own;
    CK_TRY(ck_info_get(client, &info, err));
    ck_info_free(info);
    CK_TRY(create_identity(&own, err));
    const ck_status status = add_and_wait(self, &own, &self->links[0], &self->links[1], err);
    ck_buffer_free(client, own.buffer, NULL);
    CK_TRY(status);
    return check(self, &self->links[1], 1, err);
}

static void must(ck_status status, const ck_error *err)
{
    if (status == CK_OK)
        return;
    fprintf(stderr, "%s: %s\n", ck_status_name(status), err->message);
    score->has_erred = true;
    _exit(1);
}

static void *work(void *argument)
{
    worker *self = argument;
    ck_error err;
    for (int link = 0; link <= CHAIN; link++)
        must(create(CK_SHARED, &self->links[link], &err), &err);
    must(ck_tensor_create(client, CK_SHARED, CK_F32, 2, (int64_t[]){1, 1}, &self->ones, &err),
         &err);
    *(float *)ck_tensor_data(client, &self->ones) = 1;
    while (!score->stopping) {
        self->base = (self->base + 37) % 1000;
        fill(self, &self->links[0]);
        const ck_status status = self->work(self, &err);
        if (status == CK_ERR_RESTARTED || status == CK_ERR_DEPENDENCY || status == CK_ERR_LOST) {
            score->failures[status]++;
        } else {
            must(status, &err);
            ++*self->rounds;
        }
    }
    return NULL;
}

static int thread_count(int process)
{
    return process < PROCESSES / 2 ? 1 : MOST_THREADS;
}

static _Noreturn void be_client(int process)
{
    static ck_status (*const kinds[])(worker *, ck_error *) = {
        event_loop,     plain,          in_place, chain,
        chain_in_place, through_device, requests, long_in_place};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    worker workers[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    for (int i = 0; i < thread_count(process); i++) {
        workers[i] = (worker){kinds[(size_t)(process + 2 * i) % CK_COUNTOF(kinds)],
                              &score->rounds[process][i], .base = 17 * process + 300 * i};
        if (pthread_create(&threads[i], NULL, work, &workers[i]) != 0)
            abort();
    }
    for (int i = 0; i < thread_count(process); i++)
        pthread_join(threads[i], NULL);
    ck_disconnect(client);
    _exit(0);
}

/* The first round that ends may be one that the last daemon served. */
static void await_every_thread(void)
{
    uint64_t before[PROCESSES][MOST_THREADS];
    for (int process = 0; process < PROCESSES; process++)
        for (int i = 0; i < MOST_THREADS; i++)
            before[process][i] = score->rounds[process][i];
    for (int process = 0; process < PROCESSES; process++)
        for (int i = 0; i < thread_count(process); i++)
            for (int naps = 0; score->rounds[process][i] < before[process][i] + 2; naps++) {
                assert_false(score->has_erred);
                if (naps == HUNG_MS)
                    fail_msg("thread %d of client %d hangs", i, process);
                poll(NULL, 0, 1);
            }
}

/* So that the next kill finds the others still replaying. */
static void await_first_result(void)
{
    const uint64_t before = score->right;
    for (int naps = 0; score->right == before && naps < HUNG_MS && !score->has_erred; naps++)
        poll(NULL, 0, 1);
}

static void no_result_is_wrong_and_no_call_hangs(void **state)
{
    (void)state;
    const char *wanted = getenv("CKD_TEST_KILLS");
    const long kills = wanted ? strtol(wanted, NULL, 10) : 8;
    score = mmap(NULL, sizeof *score, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(score, MAP_FAILED);
    EXPECT_OK(create_identity(&identity, &last_error));
    pid_t pids[PROCESSES];
    for (int process = 0; process < PROCESSES; process++)
        if ((pids[process] = fork()) == 0)
            be_client(process);

    for (long round = 0; round < kills; round++) {
        if (round % 4 == 3)
            await_first_result();
        else
            await_every_thread();
        end_daemon(SIGKILL);
        launch_daemon(-1);
    }
    await_every_thread();
    score->stopping = true;
    for (int process = 0; process < PROCESSES; process++) {
        int status;
        assert_int_equal(waitpid(pids[process], &status, 0), pids[process]);
        assert_int_equal(status, 0);
    }
    print_message("%ld kills: %" PRIu64 " results right; refused: %" PRIu64
                  " not repeatable, %" PRIu64 " dependants, %" PRIu64 " on device buffers\n",
                  kills, score->right, score->failures[CK_ERR_RESTARTED],
                  score->failures[CK_ERR_DEPENDENCY], score->failures[CK_ERR_LOST]);
    assert_true(score->failures[CK_ERR_LOST] > 0);
}

int main(void)
{
    reconnect_ms = CK_FOREVER;
    const struct CMUnitTest tests[] = {DAEMON_TEST(no_result_is_wrong_and_no_call_hangs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
