/* cmocka, and assertions on a status with its message. */
#pragma once

#include "proto/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* For calls in the test's own thread: pass &last_error. */
static ck_error last_error;

static inline void expect_status(const char *name, ck_status got, ck_status want, const char *says)
{
    if (got == want &&
        (got == CK_OK || (last_error.status == got && strstr(last_error.message, says))))
        return;
    fail_msg("%s: wanted %s \"%s\", got %s \"%s\"", name, ck_status_name(want), says,
             ck_status_name(got), got == CK_OK ? "" : last_error.message);
    abort(); /* not reached, which analysers cannot tell from cmocka's header */
}

#define EXPECT(call, want, says) expect_status(#call, (call), (want), (says))
#define EXPECT_OK(call) EXPECT(call, CK_OK, "")
