/* The emulator must expose what hardware may get away with. These kernels are plain C. */
#include "proto/error.h"
#include "tests/simt/machine/instructions.h"
#include "tests/simt/machine/machine.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { THREADS = 128, BOX_BYTES = 8 * 128, MBARRIER = 8192, LDS_BYTES = MBARRIER + 8 };
enum { F16_ONE = 0x3c00 };

static _Alignas(16) uint16_t tensor[8][64];
static const _Alignas(64) machine_tensor_map map = {
    MACHINE_TENSOR_MAP_MAGIC, (char *)tensor, {64, 8, 1}, {2, 128, BOX_BYTES}, {64, 8, 1}};
static const int origin[3];

/* Whether the kernel is to leave out its synchronisation, and whether it then saw a wrong value. */
static bool careless, saw_wrong;

static simt_u32 lds(simt_u32 offset)
{
    return simt_lds_address(simt_lds_base()) + offset;
}

static const char *run(machine *runner, void (*kernel)(void), uint32_t cluster)
{
    const machine_launch launch = {.kernel = kernel,
                                   .name = "test",
                                   .blocks = 4,
                                   .threads = THREADS,
                                   .cluster = cluster,
                                   .lds_bytes = LDS_BYTES,
                                   .wave_size = 32};
    return machine_run(runner, &launch);
}

static void start_load(simt_u32 to, simt_u32 expected_bytes)
{
    if (simt_thread() == 0) {
        simt_mbarrier_init(lds(MBARRIER), 1);
        simt_mbarrier_arrive(lds(MBARRIER), expected_bytes);
        simt_tma_load(lds(to), &map, origin, lds(MBARRIER), 0);
    }
    simt_barrier(0, 0);
}

static simt_wgmma_op product_of_first_tile(void)
{
    const simt_u64 descriptor = UINT64_C(1) << 62 | UINT64_C(64) << 32 | (lds(0) >> 4 & 0x3fff);
    return (simt_wgmma_op){
        .a = descriptor, .b = descriptor, .a_type = SIMT_F16, .b_type = SIMT_F16, .n = 8};
}

static void exchange_through_lds(void)
{
    simt_lds_base()[simt_thread()] = 1;
    if (!careless)
        simt_barrier(0, 0);
    saw_wrong |= simt_lds_base()[(simt_thread() + 32) % THREADS] != 1;
}

static void read_loaded_box(void)
{
    start_load(0, BOX_BYTES);
    if (!careless)
        simt_mbarrier_wait(lds(MBARRIER), 0);
    /* The swizzle moves the first piece of row 3 to its fourth place. */
    saw_wrong |= ((const uint16_t *)simt_lds_base())[3 * 64 + 3 * 8] != tensor[3][0];
    simt_mbarrier_wait(lds(MBARRIER), 0);
}

static void multiply_ones(bool read_early, bool overwrite_early)
{
    uint16_t *mine = (uint16_t *)simt_lds_base() + simt_thread() * 32;
    for (int i = 0; i < 32; i++)
        mine[i] = F16_ONE;
    simt_barrier(0, 0);
    float d[4] = {0};
    const simt_wgmma_op op = product_of_first_tile();
    simt_wgmma_fence();
    simt_wgmma(&op, d);
    simt_wgmma_commit();
    if (overwrite_early)
        memset(mine, 0, 64);
    simt_wgmma_wait(read_early ? 1 : 0);
    saw_wrong |= d[0] != 16;
    simt_wgmma_wait(0);
}

static void read_accumulators(void)
{
    multiply_ones(careless, false);
}

static void reuse_wgmma_operand(void)
{
    multiply_ones(false, careless);
}

static void missing_synchronisation_gives_wrong_values(void **state)
{
    static const struct {
        const char *name;
        void (*kernel)(void);
    } cases[] = {
        {"barrier", exchange_through_lds},
        {"wait for a load", read_loaded_box},
        {"wait before reading sums", read_accumulators},
        {"wait before reusing an operand", reuse_wgmma_operand},
    };
    for (size_t i = 0; i < sizeof tensor / sizeof **tensor; i++)
        tensor[i / 64][i % 64] = (uint16_t)i;
    for (size_t i = 0; i < 2 * CK_COUNTOF(cases); i++) {
        careless = i % 2;
        saw_wrong = false;
        const char *fault = run(*state, cases[i / 2].kernel, 1);
        if (fault || saw_wrong != careless)
            fail_msg("%s %s: %s", careless ? "without" : "with", cases[i / 2].name,
                     fault ? fault : "the wrong outcome");
    }
}

static void expect_too_many_bytes(void)
{
    start_load(0, BOX_BYTES + 16);
    simt_mbarrier_wait(lds(MBARRIER), 0);
}

static void exit_during_load(void)
{
    start_load(0, BOX_BYTES);
}

static void load_past_lds(void)
{
    start_load(MBARRIER - 128, BOX_BYTES);
}

static void load_misaligned(void)
{
    start_load(16, BOX_BYTES);
}

static void skip_mbarrier_init(void)
{
    simt_mbarrier_wait(lds(MBARRIER), 0);
}

static void arrive_in_exited_block(void)
{
    if (simt_thread() == 0)
        simt_mbarrier_init(lds(MBARRIER), THREADS);
    simt_cluster_arrive();
    simt_cluster_wait();
    simt_mbarrier_arrive(simt_lds_address_in(lds(MBARRIER), simt_cluster_rank() ^ 1), 0);
}

static void overwrite_store_source(void)
{
    if (simt_thread() == 0) {
        simt_tma_store(&map, origin, lds(0));
        simt_tma_commit();
    }
    simt_barrier(0, 0);
    simt_tma_wait(0, true);
    if (simt_thread() == THREADS - 1)
        simt_lds_base()[0] = 0;
}

static void exit_during_store(void)
{
    simt_tma_store(&map, origin, lds(0));
}

static void miscount_named_barrier(void)
{
    if (simt_thread() < 32)
        simt_barrier(3, 64);
}

static void diverge_at_shuffle(void)
{
    if (simt_thread() % 2)
        simt_shuffle(0, 1);
}

static void skip_wgmma_fence(void)
{
    float d[4];
    const simt_wgmma_op op = product_of_first_tile();
    simt_wgmma(&op, d);
}

static void mistakes_are_reported_with_their_cause(void **state)
{
    static const struct {
        void (*kernel)(void);
        uint32_t cluster;
        const char *says;
    } cases[] = {
        {expect_too_many_bytes, 1, "offset 8192 (parity 0 lacks 0 of 1 arrivals, and 16 bytes)"},
        {exit_during_load, 1, "exits while a tensor load into its LDS is in flight"},
        {load_past_lds, 1, "overruns LDS: 1024 bytes at offset 8064 of 8200"},
        {load_misaligned, 1, "offset 16 is no multiple of 128"},
        {skip_mbarrier_init, 1, "no initialised mbarrier at LDS offset 8192"},
        {arrive_in_exited_block, 2, "which has exited"},
        {overwrite_store_source, 1, "changed while a tensor store was reading them"},
        {exit_during_store, 1, "exits while a tensor store may still read its LDS"},
        {miscount_named_barrier, 1, "threads 0 to 31 wait for barrier 3"},
        {diverge_at_shuffle, 1, "wait for a shuffle"},
        {skip_wgmma_fence, 1, "before any wgmma.fence"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const char *fault = NULL;
        /* A race needs the right order of waves. */
        for (int attempt = 0; attempt < 20 && !fault; attempt++)
            fault = run(*state, cases[i].kernel, cases[i].cluster);
        if (!fault || !strstr(fault, cases[i].says))
            fail_msg("wanted \"%s\", got \"%s\"", cases[i].says, fault ? fault : "no fault");
    }
}

static uint64_t order;

static void note_order(void)
{
    if (simt_thread() % 32 == 0)
        order = order << 4 | simt_block() << 2 | simt_thread() / 32;
}

static uint64_t order_for(uint64_t seed)
{
    machine *runner = machine_create(seed);
    assert_null(run(runner, note_order, 1));
    machine_destroy(runner);
    return order;
}

static void the_seed_decides_the_order(void **state)
{
    (void)state;
    assert_int_equal(order_for(1), order_for(1));
    assert_int_not_equal(order_for(1), order_for(2));
}

int main(void)
{
    machine *runner = machine_create(1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(missing_synchronisation_gives_wrong_values, runner),
        cmocka_unit_test_prestate(mistakes_are_reported_with_their_cause, runner),
        cmocka_unit_test(the_seed_decides_the_order),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    machine_destroy(runner);
    return failed;
}
