/* Asking the daemon to time a GEMM's candidates, and showing them. */
#pragma once

#include "client/cli/cli.h"

/* Shows progress after `title` if standard error is a terminal. */
ck_status ranking_get(ck_client *client, const ck_problem *problem, ck_tune_options options,
                      const char *title, ck_tuning **out, ck_error *err);

void ranking_print(const ck_tuning *ranking);
json_t *ranking_json(const ck_tuning *ranking);
