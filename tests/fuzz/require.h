/* Checks that abort, which is what makes libFuzzer keep the input. */
#pragma once

#include "proto/error.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Whether the call succeeded. If not, it must have said why. */
static inline bool succeeded(ck_status status, const ck_error *err)
{
    REQUIRE(status == CK_OK || (err->status == status && *err->message));
    if (status != CK_OK && getenv("CKD_TEST_VERBOSE"))
        fprintf(stderr, "%s: %s\n", ck_status_name(status), err->message);
    return status == CK_OK;
}
