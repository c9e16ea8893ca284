#include "daemon/backend/hip/queue.h"

#include "daemon/backend/hip/choice.h"
#include "proto/error.h"

#include <sys/param.h>

_Static_assert(ABI_MAX_PARTS == BATCH_MAX_RUNS && ABI_MAX_RANK == CK_MAX_RANK,
               "kernel arguments must hold any batch");

ck_status queue_open(queue *launches, const gpu *on, ck_error *err)
{
    const driver *calls = on->vendor.driver;
    /* A kernel's check needs a few counters, however few processors there are. */
    const uint64_t count = 1 + MAX(on->properties.processors, 8) * CHOICE_COUNTERS_PER_PROCESSOR;
    launches->gpu = on;
    CK_TRY(calls->stream_create(&launches->stream, err));
    CK_TRY(calls->allocate(count * sizeof(uint32_t), &launches->counters, err));
    return calls->zero(launches->stream, launches->counters, count * sizeof(uint32_t), err);
}

void queue_close(queue *launches)
{
    if (!launches->stream)
        return;
    const driver *calls = launches->gpu->vendor.driver;
    queue_drain(launches, NULL);
    if (launches->counters)
        calls->release(launches->counters);
    calls->stream_destroy(launches->stream);
}

static abi_signal *held_signal(queue *launches)
{
    return launches->held->spec.kind == SPEC_COPY ? &launches->args.copy.signal
                                                  : &launches->args.gemm.signal;
}

ck_status queue_flush(queue *launches, ck_error *err)
{
    const kernel *code = launches->held;
    if (!code)
        return CK_OK;
    launches->held = NULL;
    const driver_launch launch = {
        .function = code->function,
        .blocks = launches->held_blocks,
        .threads = (uint32_t)code->spec.threads,
        .lds_bytes = (uint32_t)code->spec.lds_bytes,
        .cluster = (uint32_t)tile_cluster(&code->spec.tile),
        .early = launches->gpu->starts_early,
        .arguments = &launches->args,
        .argument_bytes = code->spec.kind == SPEC_COPY ? sizeof(abi_copy) : sizeof(abi_gemm),
    };
    const ck_status status = launches->gpu->vendor.driver->launch(launches->stream, &launch, err);
    if (status != CK_OK)
        error_prefix(err, "kernel %s", code->name);
    return status;
}

void queue_hold(queue *launches, const kernel *code, uint32_t blocks)
{
    launches->held = code;
    launches->held_blocks = blocks;
    held_signal(launches)->count = 0;
}

void queue_signal(queue *launches, const completion *words, uint32_t count, completion last)
{
    abi_signal *signal = held_signal(launches);
    signal->arrivals = launches->counters;
    signal->count = count + 1;
    for (uint32_t i = 0; i <= count; i++) {
        const completion *word = i < count ? &words[i] : &last;
        signal->stores[i].address = word->address;
        signal->stores[i].value = word->value;
    }
}

ck_status queue_drain(queue *launches, ck_error *err)
{
    launches->held = NULL;
    return launches->gpu->vendor.driver->stream_wait(launches->stream, err);
}
