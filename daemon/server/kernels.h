/* The requests about kernels: tuning, choices and source. All belong on a worker thread. */
#pragma once

#include "daemon/server/request.h"

ck_status kernels_tune(request *self, const caller *from, ck_error *err);
ck_status kernels_report(request *self, const caller *from, ck_error *err);
ck_status kernels_export(request *self, const caller *from, ck_error *err);
ck_status kernels_import(request *self, const caller *from, ck_error *err);
ck_status kernels_generate(request *self, const caller *from, ck_error *err);
