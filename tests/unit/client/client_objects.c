/* What the library asks of the daemon, and when. */
#include "client/check/random.h"
#include "client/lib/address.h"
#include "tests/unit/client/fixture.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void free_tensor(const ck_tensor *tensor)
{
    EXPECT_OK(ck_buffer_free(client, tensor->buffer, &last_error));
}

static void finish_and_wait(ck_ticket ticket)
{
    mock_finish(&server, ticket, CK_OK);
    EXPECT_OK(ck_wait(client, ticket, CK_FOREVER, &last_error));
}

static unsigned releases(void)
{
    catch_up();
    return server.releases;
}

static ck_tensor constant_bytes(int64_t count)
{
    static const char zeros[1024];
    ck_tensor tensor;
    EXPECT_OK(ck_tensor_create_constant(client, zeros, CK_U8, 1, &count, &tensor, &last_error));
    return tensor;
}

static void free_waits_for_submitted_runs(void **state)
{
    (void)state;
    const ck_tensor device = bytes_in(CK_DEVICE, 16);
    const void *memory = ck_tensor_data(client, &from);
    const ck_ticket first = submit_copy(&from, &device), second = submit_copy(&device, &to);
    free_tensor(&from);
    free_tensor(&device);
    const ck_tensor other = bytes_in(CK_SHARED, 16);
    assert_ptr_not_equal(ck_tensor_data(client, &other), memory);
    finish_and_wait(second);
    assert_int_equal(releases(), 0);

    finish_and_wait(first);
    assert_int_equal(releases(), 1);
    const ck_tensor recycled = bytes_in(CK_SHARED, 16);
    assert_ptr_equal(ck_tensor_data(client, &recycled), memory);
    assert_null(ck_tensor_data(client, &from));
}

static void constant_goes_with_its_last_program(void **state)
{
    (void)state;
    const ck_tensor constant = constant_bytes(16);
    finish_and_wait(submit_copy(&constant, &to));
    ck_builder *builder = ck_builder_create();
    ck_builder_output(builder, "y",
                      ck_builder_copy(builder, ck_builder_constant(builder, &constant)));
    ck_program program;
    EXPECT_OK(ck_program_create(client, builder, &program, &last_error));
    ck_builder_free(builder);

    free_tensor(&constant);
    assert_int_equal(releases(), 1); /* the cached copy */
    EXPECT_OK(ck_program_free(client, program, &last_error));
    assert_int_equal(releases(), 3);
}

static void one_op_programs_are_a_capped_lru(void **state)
{
    (void)state;
    enum { KEPT = 512, MADE = 600 };
    ck_tensor constant = constant_bytes(1024);
    constant.shape[0] = 16;
    for (constant.offset = 0; constant.offset < MADE; constant.offset++) {
        ck_tensor source = from, target = to;
        source.shape[0] = target.shape[0] = (int64_t)constant.offset % 17;
        finish_and_wait(submit_copy(&source, &target));
        finish_and_wait(submit_copy(&constant, &to));
        assert_int_equal(mock_take(&server).count, 2);
        assert_int_equal(mock_take(&server).count, 1);
    }
    assert_int_equal(releases(), MADE + 1 - KEPT);
    assert_int_equal(server.programs, MADE + 1);
}

static void shared_blocks_are_zeroed_apart_and_returned(void **state)
{
    (void)state;
    ck_tensor live[64] = {0};
    for (uint64_t step = 0; step < 3000; step++) {
        const uint8_t mark = (uint8_t)(random_at(1, step) % CK_COUNTOF(live));
        ck_tensor *slot = &live[mark];
        const bool fresh = !slot->buffer;
        if (fresh)
            *slot = bytes_in(CK_SHARED, (int64_t)(random_at(2, step) % (4u << step % 19)) + 1);
        uint8_t *data = ck_tensor_data(client, slot);
        const size_t bytes = (size_t)slot->shape[0];
        assert_int_equal((uintptr_t)data % 256, 0);
        assert_true(data[0] == (fresh ? 0 : mark + 1) && memcmp(data, data + 1, bytes - 1) == 0);
        memset(data, mark + 1, bytes);
        if (!fresh) {
            free_tensor(slot);
            slot->buffer = 0;
        }
    }
    const ck_tensor large = bytes_in(CK_SHARED, 9 << 20);
    assert_in_range(server.buffers, 2, 12);
    free_tensor(&large);
    free_tensor(&from);
    free_tensor(&to);
    for (size_t i = 0; i < CK_COUNTOF(live); i++)
        if (live[i].buffer)
            free_tensor(&live[i]);
    assert_int_equal(releases(), server.buffers); /* which leaves one, since the first was a gift */
}

static void shared_sizes_have_64_bits(void **state)
{
    (void)state;
    const ck_tensor huge = bytes_in(CK_SHARED, (INT64_C(1) << 32) + 1);
    EXPECT_OK(ck_buffer_write(client, huge.buffer, UINT64_C(1) << 32, "x", 1, &last_error));
    assert_int_equal(server.buffers, 1);
}

static void failed_connection_says_why(void **state)
{
    (void)state;
    mock_listen(&server);
    EXPECT(connect_to_mock(5), CK_ERR_CONNECT, "did not answer within 5 ms");
    EXPECT(connect_to_mock(5), CK_ERR_CONNECT, "did not answer within 5 ms"); /* a full backlog */
    mock_stop(&server);
    EXPECT(connect_to_mock(5), CK_ERR_CONNECT, server.path);
    assert_non_null(strstr(last_error.message, "Start one with `ckd --socket"));

    mock_listen(&server);
    server.version = 9;
    mock_serve(&server);
    EXPECT(connect_to_mock(CK_FOREVER), CK_ERR_PROTOCOL, "version 9");
    assert_null(client);
    mock_stop(&server);
}

static void socket_is_chosen_in_order(void **state)
{
    (void)state;
    mock_listen(&server);
    char own[80], line[200];
    snprintf(own, sizeof own, "%s/ckd.sock", server.folder);
    address where;
    unsetenv("CKD_SOCKET");
    setenv("XDG_RUNTIME_DIR", server.folder, 1);
    EXPECT_OK(address_choose(NULL, &where, &last_error));
    assert_string_equal(where.socket.sun_path, "/run/ckd/ckd.sock");
    assert_int_equal(link(server.path, own), 0);
    EXPECT_OK(address_choose(NULL, &where, &last_error));
    assert_string_equal(where.socket.sun_path, own);
    unlink(own);
    setenv("CKD_SOCKET", server.path, 1);
    EXPECT_OK(address_choose(NULL, &where, &last_error));
    assert_string_equal(where.socket.sun_path, server.path);

    memset(line, 'x', 108);
    line[108] = 0;
    EXPECT(address_choose(line, &where, &last_error), CK_ERR_INVALID, "has 108");
    mock_stop(&server);
}

static void joining_a_group_is_advised_only_where_it_is_right(void **state)
{
    (void)state;
    mock_listen(&server);
    address where;
    EXPECT_OK(address_choose(server.path, &where, &last_error));
    assert_int_equal(chmod(server.path, 0660), 0);
    if (chown(server.path, (uid_t)-1, 0) == 0)
        EXPECT(address_explain(&where, EACCES, &last_error), CK_ERR_PERMISSION, "of your own");

    const gid_t group = getegid() ? getegid() : 65534;
    char line[200];
    snprintf(line, sizeof line, "log in again:\n  sudo usermod -aG %s %s",
             address_group_name(group).text, address_user_name(geteuid()).text);
    assert_int_equal(chown(server.path, (uid_t)-1, group), 0);
    EXPECT(address_explain(&where, EACCES, &last_error), CK_ERR_PERMISSION, line);
    assert_int_equal(chmod(server.path, 0600), 0);
    EXPECT(address_explain(&where, EACCES, &last_error), CK_ERR_PERMISSION, "of your own");
    mock_stop(&server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MOCK_TEST(free_waits_for_submitted_runs),
        MOCK_TEST(constant_goes_with_its_last_program),
        MOCK_TEST(one_op_programs_are_a_capped_lru),
        MOCK_TEST(shared_blocks_are_zeroed_apart_and_returned),
        MOCK_TEST(shared_sizes_have_64_bits),
        cmocka_unit_test(failed_connection_says_why),
        cmocka_unit_test(socket_is_chosen_in_order),
        cmocka_unit_test(joining_a_group_is_advised_only_where_it_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
