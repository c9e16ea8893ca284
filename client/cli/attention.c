/* ckctl attention. */
#include "client/cli/timing.h"

#include <math.h>
#include <sys/param.h>

enum { BATCH, HEADS, KV_HEADS, QUERIES, KEYS, DIM, WINDOW, NUMBERS };
enum { AXIS_BATCH, AXIS_HEAD, AXIS_ROW, AXIS_DIM, RANK };

typedef struct attention_options {
    timing_options timing;
    int64_t numbers[NUMBERS]; /* 0 for a default that follows from another */
    ck_type type;
    ck_causal causal;
    bool heads_inside;
} attention_options;

enum { OPTION_NUMBER = 0x400, OPTION_TYPE = OPTION_NUMBER + NUMBERS, OPTION_CAUSAL, OPTION_LAYOUT };

/* The numbers come first, in their order. */
static const struct argp_option option_list[] = {
    {"batch", OPTION_NUMBER + BATCH, "N", 0, "Sequences (default: 1)", 1},
    {"heads", OPTION_NUMBER + HEADS, "N", 0, "Of q (default: 16)", 1},
    {"kv-heads", OPTION_NUMBER + KV_HEADS, "N", 0, "Of k and v (default: as many)", 1},
    {"queries", OPTION_NUMBER + QUERIES, "N", 0, "In each sequence (default: 1024)", 1},
    {"keys", OPTION_NUMBER + KEYS, "N", 0, "In each sequence (default: as many)", 1},
    {"dim", OPTION_NUMBER + DIM, "N", 0, "Of a head (default: 64)", 1},
    {"window", OPTION_NUMBER + WINDOW, "N", 0, "The most keys that a causal query sees", 3},
    {"type", OPTION_TYPE, "TYPE", 0, "f16 (default), bf16 or f32", 2},
    {"layout", OPTION_LAYOUT, "LAYOUT", 0,
     "bhsd (default) or bshd: the order of the axes in memory", 2},
    {"causal", OPTION_CAUSAL, "CORNER", 0, "none (default), top-left or bottom-right", 3},
    {0},
};

static const char *const corners[] = {"none", "top-left", "bottom-right", NULL};
static const char *const layouts[] = {"bhsd", "bshd", NULL};

static error_t parse(int key, char *text, struct argp_state *state)
{
    attention_options *options = state->input;
    if (key >= OPTION_NUMBER && key < OPTION_NUMBER + NUMBERS) {
        char option[16];
        snprintf(option, sizeof option, "--%s", option_list[key - OPTION_NUMBER].name);
        options->numbers[key - OPTION_NUMBER] = cli_number(state, option, text, 1, INT32_MAX);
    } else if (key == OPTION_TYPE) {
        options->type = timing_type(state, text);
    } else if (key == OPTION_CAUSAL) {
        options->causal = cli_choice(state, "--causal", text, corners);
    } else if (key == OPTION_LAYOUT) {
        options->heads_inside = cli_choice(state, "--layout", text, layouts);
    } else if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->timing;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

typedef struct span {
    int64_t first, end;
} span;

static span keys_seen(const trial_op *attention, int64_t query)
{
    const ck_attention_attributes *with = &attention->op.with.attention;
    const int64_t queries = attention->tensors[CK_ATTENTION_Q].shape[AXIS_ROW];
    const int64_t keys = attention->tensors[CK_ATTENTION_K].shape[AXIS_ROW];
    if (with->causal == CK_CAUSAL_NONE)
        return (span){0, keys};
    const int64_t end = query + 1 + (with->causal == CK_CAUSAL_BOTTOM_RIGHT ? keys - queries : 0);
    const int64_t first = with->window ? MAX(end - with->window, 0) : 0;
    return (span){first, MAX(MIN(end, keys), first)};
}

/* Of the pairs that count. */
static double count_flops(const trial_op *attention)
{
    const int64_t *q = attention->tensors[CK_ATTENTION_Q].shape;
    double pairs = 0;
    for (int64_t query = 0; query < q[AXIS_ROW]; query++) {
        const span seen = keys_seen(attention, query);
        pairs += (double)(seen.end - seen.first);
    }
    return 4 * pairs * (double)q[AXIS_BATCH] * (double)q[AXIS_HEAD] * (double)q[AXIS_DIM];
}

/* A kernel may round the weights to the operands' type, and its exponential is approximate. */
static trial_due expect(const trial_op_run *run, const int64_t *index)
{
    const ck_tensor *q = &run->op->tensors[CK_ATTENTION_Q], *k = &run->op->tensors[CK_ATTENTION_K];
    const int64_t dim = q->shape[AXIS_DIM], group = q->shape[AXIS_HEAD] / k->shape[AXIS_HEAD];
    const span seen = keys_seen(run->op, index[AXIS_ROW]);
    int64_t in_q[RANK] = {index[AXIS_BATCH], index[AXIS_HEAD], index[AXIS_ROW]};
    int64_t in_kv[RANK] = {index[AXIS_BATCH], index[AXIS_HEAD] / group};
    double total = 0, sum = 0, magnitude = 0;
    for (in_kv[AXIS_ROW] = seen.first; in_kv[AXIS_ROW] < seen.end; in_kv[AXIS_ROW]++) {
        double score = 0;
        for (int64_t i = 0; i < dim; i++) {
            in_q[AXIS_DIM] = in_kv[AXIS_DIM] = i;
            score += trial_op_load(run, CK_ATTENTION_Q, in_q) *
                     trial_op_load(run, CK_ATTENTION_K, in_kv);
        }
        in_kv[AXIS_DIM] = index[AXIS_DIM];
        const double weight = exp(score / sqrt((double)dim)); /* made-up data keeps it small */
        const double value = trial_op_load(run, CK_ATTENTION_V, in_kv);
        total += weight;
        sum += weight * value;
        magnitude += weight * fabs(value);
    }
    if (total == 0)
        return (trial_due){0};
    return (trial_due){sum / total, (trial_op_rounding(q->type) + 0x1p-16) * magnitude / total};
}

int attention_command(int argc, char **argv)
{
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Time softmax(q k^T / sqrt(dim)) v.",
                                .children = timing_children};
    attention_options options = {
        .numbers = {[BATCH] = 1, [HEADS] = 16, [QUERIES] = 1024, [DIM] = 64}, .type = CK_F16};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);

    const int64_t *n = options.numbers;
    const int64_t q[RANK] = {n[BATCH], n[HEADS], n[QUERIES], n[DIM]};
    const int64_t kv[RANK] = {n[BATCH], n[KV_HEADS] ? n[KV_HEADS] : n[HEADS],
                              n[KEYS] ? n[KEYS] : n[QUERIES], n[DIM]};
    trial_op attention = {
        ck_op_of(CK_OP_ATTENTION), .order = options.heads_inside ? TRIAL_SWAPPED : TRIAL_ROW_MAJOR,
        .flops = count_flops, .expect = expect, .oracle_cost = (double)n[DIM] / 2};
    attention.op.with.attention.causal = options.causal;
    attention.op.with.attention.window = n[WINDOW];
    for (int which = CK_ATTENTION_Q; which <= CK_ATTENTION_V; which++)
        attention.tensors[which] =
            trial_op_tensor(options.type, RANK, which == CK_ATTENTION_Q ? q : kv, attention.order);
    return timing_command(&options.timing, &attention,
                          json_pack("{s:s, s:I, s:s}", "causal", corners[options.causal], "window",
                                    (json_int_t)n[WINDOW], "layout",
                                    layouts[options.heads_inside]));
}
