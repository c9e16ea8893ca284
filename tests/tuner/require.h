/* What the tuner's tests share. */
#pragma once

#include "tests/simt/cases/rig.h"

static ck_error err;

/* For a call that is given &err. */
#define REQUIRE(call)                                                                              \
    do {                                                                                           \
        if ((call) != CK_OK)                                                                       \
            fail_msg("%s", err.message);                                                           \
    } while (0)
