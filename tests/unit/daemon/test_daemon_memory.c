#include "daemon/memory/constant.h"
#include "proto/error.h"
#include "tests/unit/daemon/rig.h"

#include <fcntl.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)

static pool_block *allocate(pool *from, uint64_t bytes)
{
    pool_block *block = NULL;
    ck_error err;
    if (pool_allocate(from, bytes, &block, &err) != CK_OK)
        fail_msg("%s", err.message);
    return block;
}

static void small_blocks_share_a_chunk_and_coalesce(void **state)
{
    rig *r = *state;
    pool *p = &r->memory.pool;
    assert_int_equal(p->reserved, 0);
    pool_block *blocks[] = {allocate(p, 0), allocate(p, 256), allocate(p, 257), allocate(p, 1)};
    assert_int_equal(p->used, 5 * POOL_ALIGNMENT);
    static const size_t order[] = {2, 0, 3, 1};
    for (size_t i = 0; i < CK_COUNTOF(order); i++)
        pool_free(p, blocks[order[i]]);
    pool_free(p, allocate(p, POOL_CHUNK_BYTES));
    assert_int_equal(r->dev->allocations, 1);
}

static void live_blocks_never_overlap(void **state)
{
    pool *p = &((rig *)*state)->memory.pool;
    pool_block *live[64] = {0};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        pool_block **slot = &live[(size_t)rand_r(&seed) % CK_COUNTOF(live)];
        if (*slot)
            pool_free(p, *slot);
        const uint64_t bytes = (uint64_t)rand_r(&seed) >> (8 + rand_r(&seed) % 20);
        const pool_block *made = *slot = allocate(p, bytes);
        assert_true(made->bytes >= bytes && made->address % POOL_ALIGNMENT == 0);
        for (size_t i = 0; i < CK_COUNTOF(live); i++)
            assert_true(!live[i] || live[i] == made ||
                        live[i]->address + live[i]->bytes <= made->address ||
                        made->address + made->bytes <= live[i]->address);
    }
    for (size_t i = 0; i < CK_COUNTOF(live); i++)
        pool_free(p, live[i]);
    assert_int_equal(p->used, 0);
}

static void refusals_name_their_cause(void **state)
{
    static const struct {
        const char *name;
        uint64_t cap, capacity, held, wanted;
        ck_status want;
        const char *says;
    } cases[] = {
        {"exactly the cap", MIB, 8 * MIB, 0, MIB, CK_OK, ""},
        {"one byte over", MIB, 8 * MIB, 0, MIB + 1, CK_ERR_NO_MEMORY, "pool cap is 1048576"},
        {"rounding wraps", MIB, 8 * MIB, 0, UINT64_MAX, CK_ERR_NO_MEMORY, "pool cap"},
        {"the rest is in use", MIB, 8 * MIB, MIB - 256, 257, CK_ERR_NO_MEMORY,
         "1048320 are in use"},
        {"no room for a usual chunk", 900 * MIB, 8 * MIB, 0, MIB, CK_OK, ""},
        {"the device is full", 900 * MIB, 8 * MIB, 0, 9 * MIB, CK_ERR_NO_MEMORY, "device is full"},
    };
    rig *r = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        pool p;
        pool_init(&p, &r->dev->base, &r->memory.reaper, cases[i].cap);
        r->dev->capacity = cases[i].capacity;
        pool_block *held = cases[i].held ? allocate(&p, cases[i].held) : NULL, *block = NULL;
        ck_error err = {0};
        const ck_status got = pool_allocate(&p, cases[i].wanted, &block, &err);
        if (got != cases[i].want || !strstr(err.message, cases[i].says))
            fail_msg("%s: got %s: %s", cases[i].name, ck_status_name(got), err.message);
        if (held)
            pool_free(&p, held);
        if (block)
            pool_free(&p, block);
        pool_destroy(&p);
        assert_int_equal(p.reserved, 0);
    }
}

static void empty_chunks_make_way_and_few_stay(void **state)
{
    rig *r = *state;
    pool *p = &r->memory.pool;
    pool_block *blocks[10];
    for (size_t i = 0; i < CK_COUNTOF(blocks); i++)
        blocks[i] = allocate(p, POOL_CHUNK_BYTES);
    for (size_t i = 0; i < CK_COUNTOF(blocks); i++)
        pool_free(p, blocks[i]);
    reaper_flush(&r->memory.reaper);
    assert_in_range(r->dev->allocated, POOL_CHUNK_BYTES, p->idle_cap);
    pool_free(p, allocate(p, p->cap - MIB));
}

static void a_released_buffer_makes_room_at_once(void **state)
{
    memory *home = &((rig *)*state)->memory;
    for (int round = 0; round < 200; round++) {
        buffer *most = NULL;
        assert_int_equal(buffer_create_device(home, home->pool.cap - MIB, &most, NULL), CK_OK);
        buffer_release(most);
    }
}

static buffer *weight(memory *home, uid_t user, float scale)
{
    int fd = sample_weight(scale);
    buffer *made = NULL;
    assert_int_equal(constant_create(home, user, &fd, SAMPLE_WEIGHT_BYTES, &made, NULL), CK_OK);
    return made;
}

static void constants_merge_within_one_user(void **state)
{
    memory *home = &((rig *)*state)->memory;
    buffer *made[] = {weight(home, 1, 2), weight(home, 1, 2), weight(home, 2, 2),
                      weight(home, 1, 3)};
    assert_ptr_equal(made[0], made[1]);
    assert_int_equal(home->constant_bytes, 3 * SAMPLE_WEIGHT_BYTES);
    for (size_t i = 0; i < CK_COUNTOF(made); i++)
        buffer_release(made[i]);
}

#define LARGE_BYTES (20 * MIB + 3)

static void *send_large_constant(void *home)
{
    int fd = sample_memfd(LARGE_BYTES, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
    buffer *made = NULL;
    if (constant_create(home, 1, &fd, LARGE_BYTES, &made, NULL) != CK_OK)
        return NULL;
    residency_prefetch((constant_list){&made, 1});
    return made;
}

static void send_together(memory *home, void **made, size_t count)
{
    pthread_t threads[16];
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, send_large_constant, home), 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], &made[i]);
}

static void simultaneous_constants_are_uploaded_once(void **state)
{
    rig *r = *state;
    void *made[16];
    send_together(&r->memory, made, CK_COUNTOF(made));
    assert_int_equal(r->dev->uploaded, LARGE_BYTES);
    for (size_t i = 0; i < CK_COUNTOF(made); i++) {
        assert_true(made[i] && made[i] == made[0]);
        buffer_release(made[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(small_blocks_share_a_chunk_and_coalesce),
        RIG_TEST(live_blocks_never_overlap),
        RIG_TEST(refusals_name_their_cause),
        RIG_TEST(empty_chunks_make_way_and_few_stay),
        RIG_TEST(a_released_buffer_makes_room_at_once),
        RIG_TEST(constants_merge_within_one_user),
        RIG_TEST(simultaneous_constants_are_uploaded_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
