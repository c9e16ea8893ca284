#include "daemon/backend/hip/chore.h"

#include "daemon/fault/blame.h"
#include "proto/clock.h"

#include <xxhash.h>

suspect chore_suspect(const void *key, size_t bytes)
{
    return (suspect){XXH3_64bits(key, bytes), VITALS_NO_USER};
}

void chore_begin(const gpu *on, int post, suspect who, uint64_t allowance_ns)
{
    on->vitals->posts[post].users[0] = who.user;
    vitals_occupy(&on->vitals->posts[post], who.fingerprint, 1, clock_ns(), allowance_ns);
}

void chore_end(const gpu *on, int post)
{
    vitals_vacate(&on->vitals->posts[post]);
}

void chore_exit_if_lost(const gpu *on, driver_stream *stream)
{
    ck_error err;
    if (blame_has_started() && gpu_use(on, NULL) == CK_OK &&
        on->vendor.driver->stream_check(stream, &err) != CK_OK)
        blame_lost_device(on->vitals, on->properties.name, err.message);
}
