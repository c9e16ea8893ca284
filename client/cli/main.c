/* ckctl: finds the command, and hands it the rest of the arguments. */
#include "client/cli/cli.h"

#include <errno.h>
#include <locale.h>

typedef struct command {
    const char *name;
    int (*run)(int argc, char **argv);
} command;

static const command commands[] = {
    {"status", status_command},       {"top", top_command},
    {"gemm", gemm_command},           {"conv", conv_command},
    {"attention", attention_command}, {"tune", tune_command},
    {"kernel", kernel_command},       {"run", run_command},
    {"publish", publish_command},     {"unpublish", unpublish_command},
    {"doctor", doctor_command},
};

static const char summary[] =
    "Inspect, time and check a ckd daemon.\n\n"
    "  status     Show the devices, their work, and the published programs\n"
    "  top        Show what each device and each client is doing\n"
    "  run        Run a published program or an ONNX model, or show its plan\n"
    "  publish    Publish an ONNX model under a name\n"
    "  unpublish  Remove a published program\n"
    "  gemm       Time a matrix product, and check its result\n"
    "  conv       The same for a convolution\n"
    "  attention  The same for attention\n"
    "  tune       Find the fastest kernels for shapes; export and import them\n"
    "  kernel     Print a kernel's source and how to launch it; needs no GPU\n"
    "  doctor     Say what is wrong with this set-up, and how to fix it"
    "\v`ckctl COMMAND --help` lists a command's options.";

static int dispatch(struct argp_state *state, const char *name)
{
    for (size_t i = 0; i < CK_COUNTOF(commands); i++) {
        if (strcmp(name, commands[i].name) != 0)
            continue;
        static char title[32];
        snprintf(title, sizeof title, "ckctl %s", name);
        const int first = state->next - 1;
        state->argv[first] = title;
        state->next = state->argc;
        return commands[i].run(state->argc - first, state->argv + first);
    }
    argp_error(state, "there is no command \"%s\"", name);
    return CLI_MISUSED;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_HELP ^ ARGP_HELP_EXIT_OK);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    *(int *)state->input = dispatch(state, text);
    return 0;
}

int main(int argc, char **argv)
{
    const struct argp parser = {
        .parser = parse, .args_doc = "COMMAND [OPTION...]", .doc = summary, .children = cli_common};
    int exit_status = argp_err_exit_status = CLI_MISUSED;
    (void)setlocale(LC_CTYPE, ""); /* says which characters the terminal shows */
    cli.connect = ck_connect_defaults();
    cli.connect.reconnect_ms = 0; /* a check or a timing must not hide a crash */
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &exit_status);
    if (fflush(stdout) == 0)
        return exit_status;
    fprintf(stderr, "ckctl: cannot write the output: %s\n", strerror(errno));
    return CLI_FAILED;
}
