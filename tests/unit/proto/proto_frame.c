#include "proto/ckd.pb-c.h"
#include "proto/frame.h"
#include "tests/unit/proto/expect.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static int sender, receiver;
static frame_reader reader;
static bool whole;

static int set_up(void **state)
{
    (void)state;
    int ends[2] = {-1, -1};
    const int result = socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    sender = ends[0];
    receiver = ends[1];
    return result;
}

static int tear_down(void **state)
{
    (void)state;
    frame_reset(&reader);
    close(sender);
    return close(receiver);
}

static ck_status read_more(void)
{
    return frame_read(&reader, receiver, &whole, &last_error);
}

static void descriptors_stay_with_their_frame(void **state)
{
    (void)state;
    Wire__Release release = WIRE__RELEASE__INIT;
    release.handle = 42;
    const int fds[] = {STDERR_FILENO, STDERR_FILENO};
    EXPECT_OK(frame_send(sender, NULL, NULL, 0, true, &last_error));
    EXPECT_OK(frame_send(sender, &release.base, fds, 2, true, &last_error));

    EXPECT_OK(read_more());
    assert_true(whole && reader.length == 0 && reader.fd_count == 0);
    frame_reset(&reader);
    EXPECT_OK(read_more());
    assert_true(whole && reader.fd_count == 2);
    ProtobufCMessage *message;
    EXPECT_OK(frame_unpack(&reader, &wire__release__descriptor, &message, &last_error));
    assert_int_equal(((Wire__Release *)message)->handle, 42);

    const int received = reader.fds[1];
    assert_int_equal(fcntl(received, F_GETFD), FD_CLOEXEC);
    frame_reset(&reader);
    assert_int_equal(fcntl(received, F_GETFD), -1);
}

static void frame_may_arrive_bytewise(void **state)
{
    (void)state;
    const uint8_t bytes[] = {2, 0, 0, 0, 0xff, 0xff};
    for (size_t i = 0; i < sizeof bytes; i++) {
        assert_int_equal(write(sender, &bytes[i], 1), 1);
        EXPECT_OK(read_more());
        assert_int_equal(whole, i + 1 == sizeof bytes);
    }
    ProtobufCMessage *message;
    EXPECT(frame_unpack(&reader, &wire__request__descriptor, &message, &last_error),
           CK_ERR_PROTOCOL, "2 bytes are not a Request");
}

static void long_frame_is_refused(void **state)
{
    (void)state;
    assert_int_equal(write(sender, (uint8_t[]){1, 0, 0x40, 0}, 4), 4);
    EXPECT(read_more(), CK_ERR_PROTOCOL, "4194305 bytes is past the limit");
}

static void third_descriptor_is_refused(void **state)
{
    (void)state;
    const int fds[] = {STDERR_FILENO, STDERR_FILENO};
    /* A prefix that promises a body, and then a frame with descriptors as that body. */
    assert_int_equal(write(sender, (uint8_t[]){8, 0, 0, 0}, 4), 4);
    EXPECT_OK(frame_send(sender, NULL, fds, 2, true, &last_error));
    EXPECT_OK(frame_send(sender, NULL, fds, 1, true, &last_error));
    EXPECT(read_more(), CK_ERR_PROTOCOL, "more than 2 descriptors");
}

static void unpacking_is_capped(void **state)
{
    (void)state;
    /* Two bytes are an empty op, which takes about a hundred to hold. */
    reader.length = FRAME_MAX_BYTES;
    reader.body = calloc(1, reader.length);
    for (uint32_t i = 0; reader.body && i < reader.length; i += 2)
        reader.body[i] = 5 << 3 | 2;
    ProtobufCMessage *message;
    EXPECT(frame_unpack(&reader, &wire__create_program__descriptor, &message, &last_error),
           CK_ERR_PROTOCOL, "unpacks past the limit");
}

static void full_or_closed_socket_is_reported(void **state)
{
    (void)state;
    ck_status status;
    do
        status = frame_send(sender, NULL, NULL, 0, false, &last_error);
    while (status == CK_OK);
    EXPECT(status, CK_ERR_TIMEOUT, "not reading");
    shutdown(receiver, SHUT_RDWR);
    EXPECT(frame_send(sender, NULL, NULL, 0, true, &last_error), CK_ERR_DISCONNECTED, "closed");
    EXPECT(frame_read(&reader, sender, &whole, &last_error), CK_ERR_DISCONNECTED, "closed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(descriptors_stay_with_their_frame, set_up, tear_down),
        cmocka_unit_test_setup_teardown(frame_may_arrive_bytewise, set_up, tear_down),
        cmocka_unit_test_setup_teardown(long_frame_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(third_descriptor_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(unpacking_is_capped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(full_or_closed_socket_is_reported, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
