/* The request for the plan of a timed run. */
#pragma once

#include "daemon/server/request.h"

ck_status explain_run(request *self, const caller *from, ck_error *err);
