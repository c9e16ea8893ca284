/* Failures that any part of the daemon can meet. */
#pragma once

#include "proto/error.h"

#include <errno.h>

#define fail_no_host_memory(err) ck_fail(err, CK_ERR_NO_MEMORY, "the daemon is out of host memory")

/* Follows a printf-style message with what errno says. */
#define fail_errno(err, ...)                                                                       \
    (error_set(err, CK_ERR_SYSTEM, "%s", strerror(errno)), error_prefix(err, __VA_ARGS__),         \
     CK_ERR_SYSTEM)
