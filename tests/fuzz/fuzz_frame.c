/* Control frames, with descriptors, through the socket of a whole daemon. */
#include "proto/frame.h"
#include "tests/fuzz/inner_daemon.h"
#include "tests/fuzz/inputs.pb-c.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/target.h"
#include "tests/support/samples.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MOST_TURNS 12
#define MOST_FILE_BYTES (1 << 16)
#define ALL_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL | F_SEAL_FUTURE_WRITE)

const ProtobufCMessageDescriptor *const target_input = &fuzz__conversation__descriptor;

#define MESSAGE(Type, name, ...)                                                                   \
    &(Type)                                                                                        \
    {                                                                                              \
        PROTOBUF_C_MESSAGE_INIT(&name##__descriptor), __VA_ARGS__                                  \
    }
#define REQUEST(KIND, member, Type, name, ...)                                                     \
    MESSAGE(Wire__Request, wire__request, .kind_case = WIRE__REQUEST__KIND_##KIND,                 \
            .member = MESSAGE(Wire__##Type, wire__##name, __VA_ARGS__))
#define TURN(...) MESSAGE(Fuzz__Turn, fuzz__turn, REQUEST(__VA_ARGS__))
#define BUFFER_TURN(handle, KIND, seals)                                                           \
    MESSAGE(Fuzz__Turn, fuzz__turn,                                                                \
            REQUEST(CREATE_BUFFER, create_buffer, CreateBuffer, create_buffer, handle,             \
                    WIRE__CREATE_BUFFER__KIND__##KIND, SAMPLE_WEIGHT_BYTES),                       \
            (seals) != 0,                                                                          \
            (Fuzz__File *[]){MESSAGE(Fuzz__File, fuzz__file, SAMPLE_WEIGHT_BYTES, seals)})

static void keep_turns(void (*keep)(const ProtobufCMessage *input), Fuzz__Turn **turns)
{
    Fuzz__Turn *all[MOST_TURNS] = {
        TURN(HELLO, hello, Hello, hello, WIRE_VERSION, CK_ANY_DEVICE, .first_buffer = 9)};
    Fuzz__Conversation talk = FUZZ__CONVERSATION__INIT;
    talk.turns = all;
    for (talk.n_turns = 1; *turns; turns++)
        all[talk.n_turns++] = *turns;
    keep(&talk.base);
}

#define KEEP(...) keep_turns(keep, (Fuzz__Turn *[]){__VA_ARGS__, NULL})

static void seed_problem(void (*keep)(const ProtobufCMessage *input), ck_type type, char *target)
{
    const ck_tensor square = {1, 0, type, 2, {256, 256}, {256, 1}};
    ck_tensor operands[] = {square, square, square};
    ir_op op = {IR_GEMM, {1, 2}, .type = type, .gemm.alpha = 1};
    ir_output output = {"d", 4};
    const ir_program gemm = {.constant_count = CK_COUNTOF(operands),
                             .constants = operands,
                             .op_count = 1,
                             .ops = &op,
                             .output_count = 1,
                             .outputs = &output};
    Wire__CreateProgram *problem;
    REQUIRE(ir_program_encode(&gemm, &problem, NULL) == CK_OK);
    KEEP(TURN(GENERATE, generate, Generate, generate, problem, target));
    KEEP(TURN(TUNE, tune, Tune, tune, problem, 10), TURN(TUNING, tuning, Job, job, 1));
    free(problem);
}

void target_seed(void (*keep)(const ProtobufCMessage *input))
{
    enum { WEIGHT = 1, PROGRAM, OTHER };
    KEEP(BUFFER_TURN(1, SHARED, F_SEAL_SHRINK), BUFFER_TURN(2, DEVICE, 0),
         TURN(RELEASE, release, Release, release, 1), TURN(WAKE, wake, Empty, empty),
         TURN(INFO, info, Empty, empty), TURN(EXPLAIN, explain, Explain, explain, 1));
    KEEP(TURN(EXPORT_CHOICES, export_choices, Empty, empty),
         TURN(IMPORT_CHOICES, import_choices, Choices, choices));
    for (sample which = SAMPLE_COPY; which <= SAMPLE_TWO_OUTPUTS; which++) {
        Fuzz__Turn *weight = BUFFER_TURN(WEIGHT, CONSTANT, ALL_SEALS);
        Fuzz__Turn *create = TURN(CREATE_PROGRAM, create_program, CreateProgram, create_program);
        create->request->create_program = sample_program(which, PROGRAM, WEIGHT);
        KEEP(weight, create);
        KEEP(weight, create, TURN(PUBLISH, publish, Publish, publish, PROGRAM, "model"),
             TURN(OPEN, open, Open, open, "model", OTHER),
             TURN(LIST_PUBLISHED, list_published, Empty, empty),
             TURN(UNPUBLISH, unpublish, Unpublish, unpublish, "model"));
        free(create->request->create_program);
    }
    seed_problem(keep, CK_F16, "sm_90a");
    seed_problem(keep, CK_F32, "sm_80");
    seed_problem(keep, CK_BF16, "gfx942");
    seed_problem(keep, CK_I8, "gfx1100");
}

static int make_file(const Fuzz__File *wanted)
{
    if (!wanted->is_pipe)
        return sample_memfd(MIN(wanted->bytes, MOST_FILE_BYTES), (int)wanted->seals & ALL_SEALS);
    int ends[2];
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
    close(ends[1]);
    return ends[0];
}

/* False at the end of the stream. */
static bool hear_reply(int socket)
{
    frame_reader reader = {0};
    ck_status status = CK_OK;
    for (bool whole = false; status == CK_OK && !(whole && reader.length);) {
        if (whole)
            frame_reset(&reader);
        poll(&(struct pollfd){socket, POLLIN}, 1, -1);
        status = frame_read(&reader, socket, &whole, NULL);
    }
    REQUIRE(status == CK_OK || status == CK_ERR_DISCONNECTED);
    if (status == CK_OK) {
        Wire__Reply *reply;
        ck_error err;
        REQUIRE(frame_unpack(&reader, &wire__reply__descriptor, (ProtobufCMessage **)&reply,
                             NULL) == CK_OK);
        succeeded(ck_fail(&err, reply->status, "%s", reply->message), &err);
    }
    frame_reset(&reader);
    return status == CK_OK;
}

static bool take_turn(int socket, const Fuzz__Turn *turn)
{
    int fds[FRAME_MAX_FDS];
    const size_t count = MIN(turn->n_files, FRAME_MAX_FDS);
    for (size_t i = 0; i < count; i++)
        fds[i] = make_file(turn->files[i]);
    const Wire__Request *request = turn->request;
    const bool is_sent =
        frame_send(socket, request ? &request->base : NULL, fds, count, true, NULL) == CK_OK;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    const bool is_silent = request && (request->kind_case == WIRE__REQUEST__KIND_WAKE ||
                                       request->kind_case == WIRE__REQUEST__KIND_RELEASE);
    return is_sent && (is_silent || hear_reply(socket));
}

void target_try(const uint8_t *input, size_t bytes)
{
    Fuzz__Conversation *talk = fuzz__conversation__unpack(NULL, bytes, input);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", inner_daemon_socket());
    const int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(TEMP_FAILURE_RETRY(connect(line, (struct sockaddr *)&address, sizeof address)) == 0);

    for (size_t i = 0; talk && i < MIN(talk->n_turns, MOST_TURNS); i++)
        if (!take_turn(line, talk->turns[i]))
            break;
    const ProtobufCBinaryData rest =
        talk ? talk->last_words : (ProtobufCBinaryData){bytes, (uint8_t *)input};
    if (rest.len)
        send(line, rest.data, rest.len, MSG_NOSIGNAL);

    /* The daemon hangs up once it has let go of all that the client made. */
    shutdown(line, SHUT_WR);
    while (hear_reply(line)) {
    }
    close(line);
    fuzz__conversation__free_unpacked(talk, NULL);
}
