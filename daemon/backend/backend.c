#include "daemon/backend/backend.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/backend/hip/generate.h"
#include "daemon/backend/hip/hip.h"
#include "proto/error.h"

ck_status backend_open(const backend_options *options, device_list *out, ck_error *err)
{
    out->count = 0;
    const ck_status status = options->choice == BACKEND_CPU ? CK_OK : hip_open(options, out, err);
    if (status != CK_OK) {
        for (; out->count > 0; out->count--)
            out->devices[out->count - 1]->ops->close(out->devices[out->count - 1]);
        error_prefix(err, "cannot use the GPU (--backend cpu does without it)");
        return status;
    }
    if (out->count > 0) {
        cpu_stand_back();
        return CK_OK;
    }
    if (options->choice == BACKEND_HIP)
        return ck_fail(err, CK_ERR_DEVICE,
                       "backend hip: no GPU is visible on this machine; to use the CPU, give "
                       "--backend cpu, or set backend = cpu in /etc/ckd/ckd.conf");
    CK_TRY(cpu_open(&out->devices[0], err));
    out->count = 1;
    return CK_OK;
}

ck_status backend_generate(const char *target, uint32_t processors, const step *work,
                           const char *const names[IR_MAX_OPERANDS + 1], bundle *room,
                           Wire__Source *out, ck_error *err)
{
    return hip_generate(target, processors, work, names, room, out, err);
}
