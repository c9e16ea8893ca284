/* Filling in a ck_error. */
#pragma once

#include <ckclient.h>

#define CK_COUNTOF(array) (sizeof(array) / sizeof((array)[0]))

/* `err` may be NULL in all of these. */
void error_set(ck_error *err, ck_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "context: " before the message that `err` already holds. */
void error_prefix(ck_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reports errno, as "cannot <doing>: ...". */
ck_status error_of_system(const char *doing, ck_error *err);

/* Sets `err` and yields `status`. A macro, so that analysers see which status is returned. */
#define ck_fail(err, status, ...) (error_set((err), (status), __VA_ARGS__), (status))

/* Returns a failure to the caller. For functions that have nothing to clean up. */
#define CK_TRY(call)                                                                               \
    do {                                                                                           \
        ck_status tried_ = (call);                                                                 \
        if (tried_ != CK_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)
