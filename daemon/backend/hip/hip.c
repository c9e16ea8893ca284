#include "daemon/backend/hip/hip.h"

#include "daemon/backend/hip/device.h"
#include "daemon/log.h"
#include "proto/error.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_FOUND 64

static const struct vendor {
    const char *name, *title;
    const char *device_file;
    /* Cards that count as GPUs even without a driver. For AMD those are its accelerators only: its
     * display adapters are in many machines that will never compute on them. */
    const char *pci_vendor, *pci_classes[3];
    const char *visibility[3];
} vendors[] = {
    {"nvidia", "NVIDIA", "/dev/nvidiactl", "0x10de", {"0x03"}, {"CUDA_VISIBLE_DEVICES"}},
    {"amd",
     "AMD",
     "/dev/kfd",
     "0x1002",
     {"0x0380", "0x12"},
     {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}},
};

/* GPUs are numbered through all platforms, in the order of `vendors`. */
typedef struct census {
    platform platforms[CK_COUNTOF(vendors)];
    size_t platform_count;
    struct found_gpu {
        const platform *vendor;
        int ordinal;
        bool integrated;
    } gpus[MAX_FOUND];
    size_t count, discrete;
} census;

static bool attribute_starts_with(const char *folder, const char *name, const char *prefix)
{
    char path[PATH_MAX], text[16] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool starts =
        fgets(text, sizeof text, file) && strncmp(text, prefix, strlen(prefix)) == 0;
    fclose(file);
    return starts;
}

/* At boot, a card is on the bus before its driver has made a device file. */
static bool is_on_bus(const struct vendor *maker)
{
    glob_t devices = {0};
    bool found = false;
    glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        for (const char *const *class = maker->pci_classes; *class && !found; class ++)
            found = attribute_starts_with(devices.gl_pathv[i], "vendor", maker->pci_vendor) &&
                    attribute_starts_with(devices.gl_pathv[i], "class", *class);
    globfree(&devices);
    return found;
}

static bool has_gpu(const struct vendor *maker)
{
    for (const char *const *variable = maker->visibility; *variable; variable++) {
        const char *visible = getenv(*variable);
        if (visible && (!*visible || strcmp(visible, "-1") == 0))
            return false;
    }
    return access(maker->device_file, F_OK) == 0 || is_on_bus(maker);
}

static ck_status add_platform(census *seen, const char *name, ck_error *err)
{
    platform *vendor = &seen->platforms[seen->platform_count++];
    CK_TRY(platform_open(name, vendor, err));
    for (int i = 0; i < vendor->device_count && seen->count < MAX_FOUND; i++) {
        driver_properties properties;
        CK_TRY(vendor->driver->describe(i, &properties, err));
        seen->gpus[seen->count++] = (struct found_gpu){vendor, i, properties.integrated};
        seen->discrete += !properties.integrated;
    }
    return CK_OK;
}

static ck_status take_census(census *seen, ck_error *err)
{
    const char *named = getenv("CKD_PLATFORM");
    if (named && *named)
        return add_platform(seen, named, err);

    ck_status failure = CK_OK;
    for (const struct vendor *maker = vendors; maker < vendors + CK_COUNTOF(vendors); maker++) {
        if (!has_gpu(maker))
            continue;
        const size_t before = seen->count;
        ck_error why;
        ck_status status = add_platform(seen, maker->name, &why);
        if (status == CK_OK && seen->count == before)
            status = ck_fail(&why, CK_ERR_DEVICE, "its runtime lists no device");
        if (status == CK_OK)
            continue;
        failure =
            ck_fail(err, status, "this machine has an %s GPU, but %s", maker->title, why.message);
        /* Beside working GPUs of the other make, this is typically a CPU's built-in graphics. */
        log_line(LOG_WARNING, "not using the %s GPU: %s", maker->title, why.message);
    }
    /* Built-in graphics must not quietly stand in for a card that failed to open. */
    return seen->discrete > 0 ? CK_OK : failure;
}

static bool is_wanted(const census *seen, const backend_options *options, size_t index)
{
    for (size_t i = 0; i < options->ordinal_count; i++)
        if ((size_t)options->ordinals[i] == index)
            return true;
    return options->ordinal_count == 0 && (!seen->gpus[index].integrated || seen->discrete == 0);
}

ck_status hip_open(const backend_options *options, device_list *out, ck_error *err)
{
    census seen = {0};
    CK_TRY(take_census(&seen, err));
    for (size_t i = 0; i < options->ordinal_count; i++)
        if ((size_t)options->ordinals[i] >= seen.count)
            return ck_fail(err, CK_ERR_INVALID, "there is no device %d: %zu %s visible",
                           options->ordinals[i], seen.count,
                           seen.count == 1 ? "GPU is" : "GPUs are");
    for (size_t i = 0; i < seen.count; i++) {
        if (!is_wanted(&seen, options, i))
            continue;
        if (out->count == BACKEND_MAX_DEVICES)
            return ck_fail(err, CK_ERR_LIMIT,
                           "one daemon serves at most %d GPUs; name them with --device",
                           BACKEND_MAX_DEVICES);
        const ck_status status =
            hip_device_open(seen.gpus[i].vendor, seen.gpus[i].ordinal, options->cache_dir,
                            &out->devices[out->count], err);
        if (status != CK_OK) {
            error_prefix(err, "device %zu", i);
            return status;
        }
        out->count++;
    }
    return CK_OK;
}
