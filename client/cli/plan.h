/* Showing a program's plan. */
#pragma once

#include "client/cli/cli.h"

void plan_print(const ck_plan *plan);
json_t *plan_json(const ck_plan *plan);
