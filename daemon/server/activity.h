/* The request behind `ckctl top`. It belongs on a worker thread. */
#pragma once

#include "daemon/server/request.h"

ck_status activity_report(request *self, const caller *from, ck_error *err);
