#include "daemon/backend/backend.h"

#include "daemon/backend/cpu/cpu.h"
#include "proto/error.h"

ck_status backend_open(const backend_options *options, device_list *out, ck_error *err)
{
    if (options->choice == BACKEND_HIP)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "this build has no hip backend");
    out->count = 1;
    return cpu_open(&out->devices[0], err);
}
