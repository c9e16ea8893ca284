#include "proto/ring.h"
#include "tests/unit/proto/expect.h"

static ring shared;
static ck_tensor popped[RING_MAX_TENSORS];

static void entries_survive_wrapping_and_filling(void **state)
{
    (void)state;
    memset(&shared, 0, sizeof shared);
    ck_tensor tensors[] = {{7, 64, CK_F16, 2, {3, 5}, {8, 1}}, {9, 0, CK_U8, 0, {0}, {0}}};
    const uint64_t entry_words = 5 + 8 + 4;
    ck_ticket created[] = {5, 6}, popped_created[RING_MAX_TENSORS];
    uint64_t head = 0, pushed = 0, taken = 0;
    for (int lap = 0; lap < 3; lap++) {
        while (ring_push(&shared, &(ring_entry){pushed, pushed + 1, 2, tensors, created, -1, pushed,
                                                pushed % 2}))
            pushed++;
        assert_int_equal(pushed - taken, RING_WORDS / entry_words);
        for (; head != shared.tail; taken++) {
            ring_entry entry = {.tensors = popped, .created_after = popped_created};
            EXPECT_OK(ring_pop(&shared, &head, &entry, &last_error));
            assert_int_equal(entry.program, taken);
            assert_int_equal(entry.failure_seen, taken + 1);
            assert_int_equal(entry.priority, -1);
            assert_int_equal(entry.deadline_ns, taken);
            assert_int_equal(entry.alone, taken % 2);
            assert_int_equal(entry.count, 2);
            assert_memory_equal(popped, tensors, sizeof tensors);
            assert_memory_equal(popped_created, created, sizeof created);
        }
    }
}

static void bad_framing_is_refused(void **state)
{
    (void)state;
    static const struct {
        uint64_t tail, words[8];
        const char *says;
    } cases[] = {
        {RING_WORDS + 1, {0}, "8193 words past its head"},
        {UINT64_MAX, {0}, "past its head"},
        {2, {0}, "entry of 5 words runs past the tail"},
        {3, {RING_MAX_TENSORS + 1}, "129 tensors"},
        {3, {UINT64_C(1) << 33}, "8589934592 tensors"},
        {100, {1, 0, 0, 0, 0, 0, 0, 9}, "rank 9"},
        {9, {1, 0, 0, 0, 0, 0, 0, 2}, "entry of 13 words runs past the tail"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        shared.tail = cases[i].tail;
        for (size_t word = 0; word < CK_COUNTOF(cases[i].words); word++)
            shared.words[word] = cases[i].words[word];
        uint64_t head = 0;
        EXPECT(ring_pop(&shared, &head, &(ring_entry){.tensors = popped}, &last_error),
               CK_ERR_PROTOCOL, cases[i].says);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_survive_wrapping_and_filling),
        cmocka_unit_test(bad_framing_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
