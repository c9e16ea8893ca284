/* How a batch borrows its memory, on a driver that only counts launches. */
#include "daemon/backend/hip/steps.h"
#include "daemon/backend/hip/tuner/tuner.h"
#include "tests/unit/hip/sample.h"
#include "tests/unit/proto/expect.h"

static hip_device hip;
static unsigned launches, loans;
static uint64_t spare_bytes, lent_bytes;

/* These two stand in for the library's. No specialised kernel is ever loaded. */
const gemm_choice *tuner_choose(struct tuner *self, const step *gemm, const gemm_problem *problem)
{
    static const gemm_choice any;
    (void)self, (void)gemm, (void)problem;
    return &any;
}

const kernel *library_request(library *kernels, const kernel_spec *spec, uint64_t serial)
{
    (void)kernels, (void)spec, (void)serial;
    return NULL;
}

static ck_status count_launch(driver_stream *stream, const driver_launch *launch, ck_error *err)
{
    (void)stream, (void)launch, (void)err;
    launches++;
    return CK_OK;
}

static ck_status lend(batch *work, uint64_t bytes, uint64_t *address, ck_error *err)
{
    (void)work;
    if (bytes > spare_bytes)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no room");
    loans++;
    lent_bytes = bytes;
    *address = 5ULL << 40;
    return CK_OK;
}

/* Two GEMMs that need no memory, then `count` of `last`. */
static ck_status launch(sample_shape last, uint32_t count, uint64_t spare)
{
    static const driver counter = {.launch = count_launch};
    static kernel copy, convert, general;
    static step steps[100];
    hip = (hip_device){.gpu = {.vendor.driver = &counter, .properties.processors = 4},
                       .target = target_find("gfx942"),
                       .copy = &copy,
                       .convert = &convert,
                       .general = {[CK_F16] = &general, [CK_BF16] = &general},
                       .queue.gpu = &hip.gpu};
    copy.spec = spec_copy();
    convert.spec = spec_convert();
    general.spec = target_general_gemm(hip.target, CK_F16);
    launches = loans = 0;
    spare_bytes = spare;

    sample rooms[2];
    steps[0] = steps[1] = sample_step((sample_shape){8, 8, 8}, &rooms[0]);
    for (uint32_t i = 0; i < count; i++)
        steps[2 + i] = sample_step(last, &rooms[1]);
    CK_TRY(steps_launch(&hip, &(batch){steps, 2 + count, .borrow = lend}, &last_error));
    return queue_flush(&hip.queue, &last_error);
}

static const sample_shape converted = {64, 64, 64, CK_E4M3};

static void a_batch_that_lacks_memory_launches_nothing(void **state)
{
    (void)state;
    EXPECT(launch(converted, 1, 0), CK_ERR_NO_MEMORY, "no room");
    assert_int_equal(launches, 0);
}

static void steps_share_one_loan(void **state)
{
    (void)state;
    EXPECT_OK(launch(converted, 90, UINT64_MAX));
    assert_int_equal(launches, 2 + 90 * 3);
    assert_int_equal(loans, 1);
    assert_int_equal(lent_bytes, sizeof(uint16_t) * 2 * 64 * 64);
}

static void repacking_gives_way_when_memory_is_short(void **state)
{
    static const sample_shape odd = {64, 64, 4001};
    (void)state;
    EXPECT_OK(launch(odd, 1, UINT64_MAX));
    assert_int_equal(launches, 4);
    EXPECT_OK(launch(odd, 1, 0));
    assert_int_equal(launches, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_that_lacks_memory_launches_nothing),
        cmocka_unit_test(steps_share_one_loan),
        cmocka_unit_test(repacking_gives_way_when_memory_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
