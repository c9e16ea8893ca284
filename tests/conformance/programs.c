/* A two-layer network with a residual, as one program and as a chain of runs:
 *
 *     hidden = relu(x w1 + bias)        y = hidden w2 + x / 2
 *
 * The first layer's inputs are small integers, so `hidden` is exact. A run that keeps it inside the
 * daemon can then be judged by the one that an earlier run returned. */
#include "tests/conformance/specimen.h"

#include <inttypes.h>

enum { WIDTH = 72, HIDDEN = 136, MAX_ROWS = 4096 };

typedef struct network {
    specimen w1, bias, w2, x, hidden, y;
    ck_program showing_hidden, keeping_hidden;
} network;

FORMULA(small_integers, (row * row * 31 + column * 17 + row * column) % 101 % 3 - 1)

static ck_program build(const network *net, bool show_hidden)
{
    ck_builder *builder = ck_builder_create();
    const int64_t shape[] = {ck_builder_size(builder, "rows", MAX_ROWS), WIDTH};
    const ck_value x = ck_builder_input(builder, "x", CK_F16, 2, shape);

    ck_gemm_op first = ck_gemm_op_of(x, ck_builder_constant(builder, &net->w1.tensor));
    first.bias = ck_builder_constant(builder, &net->bias.tensor);
    first.activation = CK_RELU;
    const ck_value hidden = ck_builder_gemm(builder, &first);

    ck_gemm_op second = ck_gemm_op_of(hidden, ck_builder_constant(builder, &net->w2.tensor));
    second.c = x;
    second.beta = 0.5;
    ck_builder_output(builder, "y", ck_builder_gemm(builder, &second));
    if (show_hidden)
        ck_builder_output(builder, "hidden", ck_builder_copy(builder, hidden));

    ck_program program = 0;
    const ck_status status = ck_program_create(suite.client, builder, &program, &suite.err);
    ck_builder_free(builder);
    suite_must(status);
    return program;
}

static void check_hidden(network *net)
{
    specimen_fetch(&net->hidden, &net->hidden.tensor);
    specimen_judge((check_gemm){net->x.tensor.shape[0], HIDDEN, WIDTH,
                                .a = specimen_view(&net->x.tensor, net->x.before),
                                .b = specimen_view(&net->w1.tensor, net->w1.before),
                                .bias = specimen_view(&net->bias.tensor, net->bias.before),
                                .d = specimen_view(&net->hidden.tensor, net->hidden.after),
                                .alpha = 1, .activation = CK_RELU},
                   1);
    specimen_restore(&net->hidden);
}

static void check_y(network *net)
{
    specimen_fetch(&net->y, &net->y.tensor);
    specimen_judge((check_gemm){net->x.tensor.shape[0], WIDTH, HIDDEN,
                                .a = specimen_view(&net->hidden.tensor, net->hidden.after),
                                .b = specimen_view(&net->w2.tensor, net->w2.before),
                                .c = specimen_view(&net->x.tensor, net->x.before),
                                .d = specimen_view(&net->y.tensor, net->y.after), .alpha = 1,
                                .beta = 0.5},
                   1);
    specimen_restore(&net->y);
}

static void run_program(const network *net, ck_program program, size_t count)
{
    const ck_tensor tensors[] = {net->x.tensor, net->y.tensor, net->hidden.tensor};
    ck_ticket ticket = 0;
    suite_must(ck_submit(suite.client, program, tensors, count, &ticket, &suite.err));
    suite_wait(suite.client, ticket);
}

/* The second run reads what the first writes, and nothing waits in between. */
static void run_chain(const network *net)
{
    ck_gemm_desc first = ck_gemm_of(&net->x.tensor, &net->w1.tensor, &net->hidden.tensor);
    first.bias = &net->bias.tensor;
    first.activation = CK_RELU;
    ck_gemm_desc second = ck_gemm_of(&net->hidden.tensor, &net->w2.tensor, &net->y.tensor);
    second.c = &net->x.tensor;
    second.beta = 0.5;
    ck_ticket ticket = 0;
    suite_must(ck_gemm_submit(suite.client, &first, &ticket, &suite.err));
    suite_must(ck_gemm_submit(suite.client, &second, &ticket, &suite.err));
    suite_wait(suite.client, ticket);
}

static void attempt(void *context)
{
    network *net = context;
    run_chain(net);
    check_hidden(net);
    check_y(net);

    run_program(net, net->showing_hidden, 3);
    check_hidden(net);
    check_y(net);

    run_program(net, net->keeping_hidden, 2);
    check_y(net);
}

void test_programs(void)
{
    static const struct {
        int64_t rows;
        place place;
        scale from;
    } cases[] = {
        {72, IN_DEVICE, SCALE_SMALL},   {3, IN_SHARED, SCALE_SMALL},
        {0, IN_DEVICE, SCALE_SMALL},    {1, IN_DEVICE, SCALE_NORMAL},
        {257, IN_SHARED, SCALE_NORMAL}, {MAX_ROWS, IN_DEVICE, SCALE_NORMAL},
    };
    ck_client *client = suite.client;
    const form exact = {COLUMNS, IN_CONSTANT, .values = small_integers};
    suite_begin("building a network");
    network net = {
        .w1 = specimen_matrix(client, CK_F16, WIDTH, HIDDEN, exact),
        .bias = specimen_vector(client, CK_F16, HIDDEN, exact),
        .w2 = specimen_matrix(client, CK_F16, HIDDEN, WIDTH, (form){COLUMNS, .place = IN_CONSTANT}),
    };
    net.showing_hidden = build(&net, true);
    net.keeping_hidden = build(&net, false);

    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        if (cases[i].from > suite.scale)
            continue;
        const int64_t rows = cases[i].rows;
        suite_begin("a network over %" PRId64 " rows", rows);
        const form input = {ROWS, cases[i].place, .values = small_integers};
        const form output = {PADDED_ROWS, cases[i].place, .values = formula_nan};
        net.x = specimen_matrix(client, CK_F16, rows, WIDTH, input);
        net.hidden = specimen_matrix(client, CK_F16, rows, HIDDEN, output);
        net.y = specimen_matrix(client, CK_F16, rows, WIDTH, output);
        suite_on_each_kernel(attempt, &net);
        specimen_free(&net.x);
        specimen_free(&net.hidden);
        specimen_free(&net.y);
    }
    suite_must(ck_program_free(client, net.showing_hidden, &suite.err));
    suite_must(ck_program_free(client, net.keeping_hidden, &suite.err));
    specimen_free(&net.w1);
    specimen_free(&net.bias);
    specimen_free(&net.w2);
}
