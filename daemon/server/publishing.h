/* The requests about published programs. */
#pragma once

#include "daemon/server/request.h"

ck_status publishing_publish(request *self, const caller *from, ck_error *err);
ck_status publishing_open(request *self, const caller *from, ck_error *err);
ck_status publishing_unpublish(const request *self, const caller *from, ck_error *err);
ck_status publishing_list(request *self, const caller *from, ck_error *err);
