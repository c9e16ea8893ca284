/* What the manual's fragments of C take for granted. given/PAGE.h declares a page's own names. */
#pragma once

#include <ckclient.h>
#include <err.h>

/* A fragment that declares an `err` of its own checks that itself. */
#define GIVEN_CHECK(line)                                                                          \
    if (reported->status != CK_OK)                                                                 \
        errx(1, "the example at line %d: %s", line, reported->message);

#define GIVEN_TO_ALL                                                                               \
    ck_client *client;                                                                             \
    ck_error err = {0};                                                                            \
    const ck_error *const reported = &err;                                                         \
    ck_status status = ck_connect(NULL, &client, &err);                                            \
    GIVEN_CHECK(0)

static inline ck_tensor given_zeros(ck_client *client, ck_type type, uint32_t rank,
                                    const int64_t *shape)
{
    ck_tensor made;
    ck_error failure;
    if (ck_tensor_create(client, CK_SHARED, type, rank, shape, &made, &failure))
        errx(1, "%s", failure.message);
    return made;
}

#define ZEROS(type, ...)                                                                           \
    given_zeros(client, type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                  \
                (int64_t[]){__VA_ARGS__})
