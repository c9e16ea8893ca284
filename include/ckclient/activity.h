/* The part of ckclient.h that shows what the devices and the other clients are doing. */
#include "../ckclient.h"

#ifndef CKCLIENT_ACTIVITY_H
#define CKCLIENT_ACTIVITY_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ck_device_activity {
    const char *name;
    double load; /* the part of the time for which it had a batch, from 0 to 1 */
    uint64_t runs;
    double rate;       /* runs a second */
    double batch_size; /* runs over batches; 0 without runs */
    uint64_t pool_used, pool_cap;
} ck_device_activity;

typedef struct ck_client_activity {
    uint64_t id;       /* of its connection, which this daemon gives to no other */
    const char *label; /* any bytes that the client chose */
    uint32_t pid;      /* as the daemon sees it: 0 if that is outside the daemon's namespace */
    uint32_t user;
    uint32_t device;
    int priority;      /* the ck_priority of its latest run */
    uint64_t runs;     /* that left the device */
    uint64_t failures; /* runs that ended with an error, launched or not */
    double rate;       /* runs a second */
    /* From the daemon's reading a run until it has left the device, to 7% or a microsecond. These
     * three are 0 without runs. */
    double p50_us, p99_us;
    double batch_size;                                   /* the mean over its runs */
    uint64_t device_bytes, constant_bytes, shared_bytes; /* that it holds now */
} ck_client_activity;

/* A program that gives one user CK_ERR_QUARANTINED. This struct keeps its size. */
typedef struct ck_quarantined {
    uint64_t fingerprint; /* as in that error's message */
    uint32_t user;
    uint32_t faults;
    int64_t until; /* as time() gives it */
} ck_quarantined;

typedef struct ck_activity {
    double seconds;       /* that it covers */
    bool lists_all_users; /* for root and the daemon's own user; others see their own user's */
    size_t device_count;
    const ck_device_activity *const *devices;
    size_t client_count;
    const ck_client_activity *const *clients; /* connected now, the oldest first; not this one */
    size_t quarantined_count;
    const ck_quarantined *quarantined;
} ck_activity;

/* What has happened since an earlier result was taken. If `since` is NULL, or from before a
 * restart, it is since the daemon started. The caller frees *out with ck_activity_free(). The
 * activity structs may gain fields at their ends. */
CK_API ck_status ck_activity_get(ck_client *client, const ck_activity *since, ck_activity **out,
                                 ck_error *err);
CK_API void ck_activity_free(ck_activity *activity);

#ifdef __cplusplus
}
#endif

#endif
