/* What ckctl's commands share. Each returns the process's exit status. */
#pragma once

#include "proto/error.h"
#include "proto/text.h"

#include <argp.h>
#include <jansson.h>

enum { CLI_FAILED = 1, CLI_MISUSED = 2 };

/* The options that every command takes, before or after its name. */
typedef struct cli_options {
    ck_connect_options connect;
    bool json;
} cli_options;

extern cli_options cli;
extern const struct argp cli_common_parser;
extern const struct argp_child cli_common[];

int status_command(int argc, char **argv);
int top_command(int argc, char **argv);
int gemm_command(int argc, char **argv);
int conv_command(int argc, char **argv);
int attention_command(int argc, char **argv);
int tune_command(int argc, char **argv);
int kernel_command(int argc, char **argv);
int run_command(int argc, char **argv);
int publish_command(int argc, char **argv);
int unpublish_command(int argc, char **argv);
int doctor_command(int argc, char **argv);

/* `choices` ends with NULL. A flag is 0 or 1, a word for them, or BLAS's N or T. */
ck_status cli_read_number(const char *option, const char *text, int64_t least, int64_t most,
                          int64_t *out, ck_error *err);
ck_status cli_read_choice(const char *option, const char *text, const char *const *choices,
                          unsigned *out, ck_error *err);
ck_status cli_read_flag(const char *option, const char *text, bool *out, ck_error *err);

/* These exit with a message if the text will not do. */
uint32_t cli_milliseconds(const struct argp_state *state, const char *option, const char *seconds,
                          uint32_t most_ms);
int64_t cli_number(const struct argp_state *state, const char *option, const char *text,
                   int64_t least, int64_t most);
unsigned cli_choice(const struct argp_state *state, const char *option, const char *text,
                    const char *const *choices);

/* The end of a parser, for a command that takes one program's name. */
error_t cli_parse_name(int key, char *text, const struct argp_state *state, const char **out);

/* Connects for as long as it takes to ask. The caller frees *out with ck_info_free(). */
ck_status cli_get_info(ck_info **out, ck_error *err);

/* Prints the error, as JSON too if that was asked for, and returns CLI_FAILED. */
int cli_fail(const ck_error *err);

/* Prints `value` if JSON was asked for, and releases it. */
void cli_emit(json_t *value);

/* Makes a JSON string of any bytes, such as a path or a message that was cut short. Those that
 * are not UTF-8 become U+FFFD. */
json_t *cli_string(const char *text);

/* As json_object_set_new(), for a key of any bytes. */
void cli_set(json_t *object, const char *key, json_t *value);

json_t *cli_numbers(const int64_t *values, uint32_t count);

/* For a terminal, of text that another user may have chosen: see text_escape(). It has room for any
 * message, and cuts longer text short. */
typedef struct cli_safe_text {
    char text[TEXT_ESCAPED_SIZE(CK_MESSAGE_SIZE)];
    int columns;
} cli_safe_text;
cli_safe_text cli_escaped(const char *text);

/* "1.5 GiB". */
typedef struct cli_text {
    char text[96];
} cli_text;
cli_text cli_bytes(uint64_t bytes);
