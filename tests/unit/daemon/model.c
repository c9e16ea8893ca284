#include "tests/unit/daemon/model.h"

#include "daemon/memory/constant.h"

#include <fcntl.h>
#include <math.h>
#include <sys/param.h>

#define TICK_NS (2 * US)
#define PROCESSORS 132
#define LAYERS 12
#define WIDTH 2560
#define TOKENS 128
#define SIDE 8192
#define MATRIX_BYTES (UINT64_C(2) * SIDE * SIDE)

enum { MEMORY = 100, WEIGHTS, PROGRAMS };

/* Whole waves of tiles for a large GEMM. A network's layers are mostly overhead. */
static uint64_t step_ns(const step *work)
{
    if (work->op->kind != IR_GEMM)
        return 0;
    const int64_t *shape = work->result.parts->shape, k = work->operands[IR_GEMM_A].parts->shape[1];
    if (k == WIDTH)
        return 34000 + 28 * (uint64_t)shape[0];
    const int64_t waves = howmany(howmany(shape[0], 128) * howmany(shape[1], 256), PROCESSORS);
    return 3000 + 95 * US * (uint64_t)waves;
}

static uint64_t batch_ns(const batch *work)
{
    uint64_t sum = 0;
    for (const step *each = work->steps; each < work->steps + work->step_count; each++)
        for (uint32_t i = 0; i < (each->routine ? each->routine->step_count : 1); i++)
            sum += step_ns(each->routine ? &each->routine->steps[i] : each);
    return sum;
}

int model_set_up(void **state)
{
    model *self = calloc(1, sizeof *self);
    assert_non_null(self);
    rig_set_up(state);
    self->rig = *state;
    self->rig->dev->capacity = self->rig->memory.pool.cap = UINT64_C(80) << 30;
    self->rig->dev->base.processors = PROCESSORS;
    self->rig->dev->duration = batch_ns;
    self->random = 1;
    *state = self;
    return 0;
}

int model_tear_down(void **state)
{
    model *self = *state;
    *state = self->rig;
    free(self);
    return rig_tear_down(state);
}

static void add_program(rig *r, handle_table *handles, bool is_network)
{
    ir_size rows = {"rows", SIDE};
    ir_input inputs[] = {{"a", {CK_F16, 2, {-1, is_network ? WIDTH : SIDE}}},
                         {"b", {CK_F16, 2, {SIDE, SIDE}}}};
    ck_tensor weights[LAYERS];
    ir_op ops[LAYERS];
    for (ck_value i = 0; i < LAYERS; i++) {
        weights[i] = ck_tensor_view(WEIGHTS, 256 * i, CK_F16, 2, (int64_t[]){WIDTH, WIDTH});
        ops[i] = (ir_op){IR_GEMM, {i ? 1 + LAYERS + i : 1, 2 + i}, .gemm = {.alpha = 1}};
    }
    ir_output output = {"d", is_network ? 1 + 2 * LAYERS : 3};
    const ir_program described = {.size_count = 1,
                                  .input_count = is_network ? 1 : 2,
                                  .constant_count = is_network ? LAYERS : 0,
                                  .op_count = is_network ? LAYERS : 1,
                                  .output_count = 1,
                                  .sizes = &rows,
                                  .inputs = inputs,
                                  .constants = weights,
                                  .ops = ops,
                                  .outputs = &output};
    Wire__CreateProgram *message = NULL;
    assert_int_equal(ir_program_encode(&described, &message, NULL), CK_OK);
    rig_add_program(r, handles, 1, PROGRAMS, message);
}

/* Reading a constant takes time, so all actors name the first one's. */
static buffer *find_weights(model *self)
{
    const uint64_t bytes = 2 * WIDTH * WIDTH + 256 * LAYERS;
    buffer *weights = NULL;
    if (self->count > 1) {
        handle_table *first = &self->actors[0].who->inner->handles;
        assert_int_equal(handles_find_buffer(first, WEIGHTS, "", &weights, NULL), CK_OK);
        return weights;
    }
    int fd = sample_memfd(bytes, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
    assert_int_equal(constant_create(&self->rig->memory, 1, &fd, bytes, &weights, NULL), CK_OK);
    return weights;
}

actor *model_add(model *self, workload what, ck_priority priority, uint32_t depth,
                 uint64_t interval_ns)
{
    actor *added = &self->actors[self->count++];
    *added = (actor){rig_join(self->rig, 1), what, depth, interval_ns, rig_now_ns};
    added->who->priority = priority;
    handle_table *handles = &added->who->inner->handles;
    buffer *data = NULL;
    assert_int_equal(buffer_create_device(&self->rig->memory, 3 * MATRIX_BYTES, &data, NULL),
                     CK_OK);
    assert_int_equal(handles_add(handles, MEMORY, data, NULL, NULL), CK_OK);
    assert_int_equal(handles_add(handles, WEIGHTS, find_weights(self), NULL, NULL), CK_OK);
    add_program(self->rig, handles, what == MODEL_NETWORK);
    return added;
}

static ck_tensor matrix(uint64_t offset, int64_t rows, int64_t columns)
{
    return ck_tensor_view(MEMORY, offset, CK_F16, 2, (int64_t[]){rows, columns});
}

static void submit(model *self, actor *who)
{
    const int64_t rows = who->what == MODEL_CUBE ? SIDE : SIDE / 4;
    const uint64_t slot = who->who->submitted % 64 * 2 * TOKENS * WIDTH;
    ck_tensor network[] = {matrix(0, TOKENS, WIDTH), matrix(MATRIX_BYTES + slot, TOKENS, WIDTH)};
    ck_tensor product[] = {matrix(0, rows, SIDE), matrix(MATRIX_BYTES, SIDE, SIDE),
                           matrix(2 * MATRIX_BYTES, rows, SIDE)};
    const bool is_network = who->what == MODEL_NETWORK;
    const ck_ticket ticket = rig_submit_program(self->rig, who->who, PROGRAMS,
                                                is_network ? network : product, is_network ? 2 : 3);
    who->submitted_ns[ticket % RING_DEPTH] = rig_now_ns;
}

static uint64_t exponential(model *self, uint64_t mean_ns)
{
    self->random = self->random * 6364136223846793005u + 1442695040888963407u;
    return (uint64_t)(-log((double)((self->random >> 11) + 1) / 0x1p53) * (double)mean_ns);
}

static void act(model *self, actor *who)
{
    while (rig_outcome(who->who, who->answered + 1) != CK_ERR_TIMEOUT) {
        const ck_ticket ticket = ++who->answered;
        assert_int_equal(rig_outcome(who->who, ticket), CK_OK);
        who->latencies[(ticket - 1) % MODEL_MAX_LATENCIES] =
            rig_now_ns - who->submitted_ns[ticket % RING_DEPTH];
        if (who->depth)
            who->next_ns = rig_now_ns + exponential(self, who->interval_ns);
    }
    if (rig_now_ns < who->next_ns ||
        (who->depth && who->who->submitted - who->answered == who->depth))
        return;
    submit(self, who);
    if (!who->depth)
        who->next_ns += exponential(self, who->interval_ns);
}

static void run_device(model *self)
{
    const uint64_t start_up_ns = 8 * US;
    fake_device *dev = self->rig->dev;
    self->most_in_flight = MAX(self->most_in_flight, dev->launched - dev->finished);
    if (dev->finished == dev->launched) {
        self->started_ns = rig_now_ns + start_up_ns;
        return;
    }
    const uint64_t ns = dev->batches[dev->finished % FAKE_MAX_BATCHES].ns;
    self->longest_ns = MAX(self->longest_ns, ns);
    if (rig_now_ns >= self->started_ns + ns) {
        fake_device_finish(dev);
        self->started_ns += ns + (dev->finished == dev->launched ? start_up_ns : 0);
    }
}

void model_pass(model *self, uint64_t ns)
{
    for (const uint64_t end_ns = rig_now_ns + ns; rig_now_ns < end_ns; rig_now_ns += TICK_NS) {
        run_device(self);
        for (actor *each = self->actors; each < self->actors + self->count; each++)
            if (each->who->inner)
                act(self, each);
        dispatcher_step(&self->rig->dispatcher);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

uint64_t model_percentile(actor *self, unsigned percent)
{
    const size_t count = MIN(self->answered, MODEL_MAX_LATENCIES);
    assert_true(count > 0);
    qsort(self->latencies, count, sizeof *self->latencies, ascending);
    return self->latencies[(count - 1) * percent / 100];
}
