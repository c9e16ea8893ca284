/* Clients that move between two GPUs, and work in slices. */
#include "client/check/check.h"
#include "tests/simt/cases/rig.h"

#include <pthread.h>
#include <stdatomic.h>

enum { SIDE = 32, DEPTH = 4 };

/* A client that keeps its device busy with a program over a constant, and checks every result. */
typedef struct worker {
    ck_client *client;
    ck_program program;
    float weights[SIDE * SIDE];
    ck_tensor runs[DEPTH][2];
    pthread_t thread;
    _Atomic bool stops;
    ck_error failure;
} worker;

static ck_status finish(worker *self, const ck_tensor *run, ck_ticket ticket, ck_error *err)
{
    CK_TRY(ck_wait(self->client, ticket, CK_FOREVER, err));
    const check_gemm check = {SIDE,
                              SIDE,
                              SIDE,
                              check_matrix_of(&run[0], ck_tensor_data(self->client, &run[0])),
                              check_matrix_of(&run[0], self->weights),
                              .d = check_matrix_of(&run[1], ck_tensor_data(self->client, &run[1])),
                              .alpha = 1};
    return check_gemm_result(&check, NULL, err) ? CK_OK : CK_ERR_DEVICE;
}

static ck_status keep_busy(worker *self, ck_error *err)
{
    ck_ticket tickets[DEPTH] = {0};
    for (uint64_t round = 0; !self->stops; round++) {
        const ck_tensor *run = self->runs[round % DEPTH];
        ck_ticket *ticket = &tickets[round % DEPTH];
        if (*ticket)
            CK_TRY(finish(self, run, *ticket, err));
        check_fill(ck_tensor_data(self->client, run), CK_F32, SIDE * SIDE, round);
        CK_TRY(ck_submit(self->client, self->program, run, 2, ticket, err));
    }
    return CK_OK;
}

static void *work(void *argument)
{
    worker *self = argument;
    self->failure.status = keep_busy(self, &self->failure);
    self->stops = true;
    return NULL;
}

/* Another device then has no file to load it from. */
static void swap_for_published(worker *self)
{
    assert_int_equal(ck_program_publish(self->client, self->program, "m", NULL, NULL, NULL), CK_OK);
    assert_int_equal(ck_program_free(self->client, self->program, NULL), CK_OK);
    assert_int_equal(ck_program_open(self->client, "m", &self->program, NULL), CK_OK);
    assert_int_equal(ck_unpublish(self->client, "m", NULL), CK_OK);
}

static void start(worker *self, ck_client *client, bool opens)
{
    const int64_t shape[] = {SIDE, SIDE};
    ck_tensor w;
    *self = (worker){.client = client};
    check_fill(self->weights, CK_F32, SIDE * SIDE, 1);
    assert_int_equal(ck_tensor_create_constant(client, self->weights, CK_F32, 2, shape, &w, NULL),
                     CK_OK);
    ck_builder *builder = ck_builder_create();
    const ck_value x = ck_builder_input(builder, "x", CK_F32, 2, shape);
    const ck_gemm_op op = ck_gemm_op_of(x, ck_builder_constant(builder, &w));
    ck_builder_output(builder, "y", ck_builder_gemm(builder, &op));
    assert_int_equal(ck_program_create(client, builder, &self->program, NULL), CK_OK);
    ck_builder_free(builder);
    if (opens)
        swap_for_published(self);
    for (size_t i = 0; i < 2 * DEPTH; i++)
        assert_int_equal(
            ck_tensor_create(client, CK_SHARED, CK_F32, 2, shape, &self->runs[i / 2][i % 2], NULL),
            CK_OK);
    assert_int_equal(pthread_create(&self->thread, NULL, work, self), 0);
}

static void stop(worker *self)
{
    self->stops = true;
    pthread_join(self->thread, NULL);
    if (self->failure.status != CK_OK)
        fail_msg("%s", self->failure.message);
}

static void check_moving(void **state, bool opens)
{
    enum { PINNED, HAS_A_BUFFER, FREE, WORKERS };
    ck_client *clients[WORKERS] = {rig_start(*state, NULL, RIG_LIST("CKD_SIMT_DEVICES=dd"))};
    ck_client *idlers[WORKERS]; /* so that all start on the first device */
    ck_buffer anchor;
    for (int i = 0; i < WORKERS; i++)
        idlers[i] = rig_connect(*state, 1);
    clients[HAS_A_BUFFER] = rig_connect(*state, CK_ANY_DEVICE);
    clients[FREE] = rig_connect(*state, CK_ANY_DEVICE);
    assert_int_equal(ck_buffer_create(clients[HAS_A_BUFFER], CK_DEVICE, 1, &anchor, NULL), CK_OK);
    assert_int_equal(rig_info(clients[FREE])->device, 0);
    assert_int_equal(rig_info(clients[FREE])->devices[1]->constant_bytes, 0);

    static worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        start(&workers[i], clients[i], opens);
    while (rig_info(idlers[0])->devices[1]->runs < 4 * DEPTH && !workers[FREE].stops)
        sched_yield();
    for (int i = 0; i < WORKERS; i++) {
        stop(&workers[i]);
        assert_int_equal(rig_info(clients[i])->device, i == FREE);
    }
    const ck_device_info *second = rig_info(clients[FREE])->devices[1];
    assert_int_equal(second->constant_bytes, sizeof workers->weights);
    assert_int_equal(second->clients, WORKERS + 1);
    rig_gemm(clients[FREE], 33, 17, 9);

    for (int i = 0; i < WORKERS; i++)
        ck_disconnect(clients[i]);
    for (uint64_t held = 1; held > 0; sched_yield()) {
        const ck_device_info *const *devices = rig_info(idlers[0])->devices;
        held = devices[0]->shared_bytes + devices[0]->constant_bytes + devices[1]->constant_bytes;
    }
    ck_disconnect(idlers[2]);
    ck_disconnect(idlers[1]);
    rig_stop(*state, idlers[0]);
}

static void only_a_free_client_moves_to_the_idle_gpu(void **state)
{
    check_moving(state, false);
}

static void an_opened_program_moves_with_its_client(void **state)
{
    check_moving(state, true);
}

static void interactive_runs_go_between_slices(void **state)
{
    ck_client *bulk = rig_start(*state, NULL, RIG_LIST("CKD_SIMT_PROCESSORS=1"));
    ck_client *urgent = rig_connect(*state, 0);
    ck_policy policy = ck_policy_defaults();
    policy.priority = CK_PRIORITY_BACKGROUND;
    assert_int_equal(ck_set_policy(bulk, &policy, NULL), CK_OK);
    policy.priority = CK_PRIORITY_INTERACTIVE;
    assert_int_equal(ck_set_policy(urgent, &policy, NULL), CK_OK);

    rig_product large;
    assert_int_equal(rig_submit(bulk, 700, 1100, 600, &large, NULL), CK_OK);
    do
        rig_gemm(urgent, 33, 17, 9);
    while (ck_wait(bulk, large.ticket, 0, NULL) == CK_ERR_TIMEOUT);
    assert_int_equal(rig_finish(&large, NULL), CK_OK);
    ck_disconnect(urgent);
    rig_stop(*state, bulk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(only_a_free_client_moves_to_the_idle_gpu),
        RIG_TEST(an_opened_program_moves_with_its_client),
        RIG_TEST(interactive_runs_go_between_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
