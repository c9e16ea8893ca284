#include "daemon/backend/hip/queue.h"

#include "daemon/backend/hip/family.h"
#include "proto/error.h"

#include <sys/param.h>

_Static_assert(ABI_MAX_PARTS == BATCH_MAX_RUNS && ABI_MAX_RANK == CK_MAX_RANK,
               "kernel arguments must hold any batch");

ck_status queue_open(queue *launches, const gpu *on, ck_error *err)
{
    const driver *calls = on->vendor.driver;
    const uint64_t bytes = QUEUE_COUNTER_BYTES;
    launches->gpu = on;
    CK_TRY(calls->stream_create(&launches->stream, err));
    CK_TRY(calls->allocate(bytes, &launches->counters, err));
    return calls->zero(launches->stream, launches->counters, bytes, err);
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

static const kernel_family *arguments_of(const kernel *code)
{
    static const kernel_family copy = {FAMILY_ARGUMENTS(abi_copy)},
                               convert = {FAMILY_ARGUMENTS(abi_convert)},
                               gemm = {FAMILY_ARGUMENTS(abi_gemm)};
    return code->spec.kind == SPEC_COPY      ? &copy
           : code->spec.kind == SPEC_CONVERT ? &convert
           : spec_is_gemm(&code->spec)       ? &gemm
                                             : family_of(code->spec.kind);
}

static abi_signal *held_signal(queue *launches)
{
    return (abi_signal *)(launches->args.bytes + arguments_of(launches->held)->signal_offset);
}

ck_status queue_flush(queue *launches, ck_error *err)
{
    const kernel *code = launches->held;
    if (!code)
        return CK_OK;
    driver_launch launch = {
        .function = code->function,
        .blocks = launches->held_blocks,
        .threads = (uint32_t)code->spec.threads,
        .lds_bytes = (uint32_t)code->spec.lds_bytes,
        .cluster = (uint32_t)MAX(MAX(code->spec.cluster, tile_cluster(&code->spec.tile)), 1),
        .early = launches->gpu->starts_early,
        .arguments = &launches->args,
        .argument_bytes = arguments_of(code)->argument_bytes,
    };
    abi_signal *signal = held_signal(launches);
    launches->held = NULL;
    if (launches->recorder)
        return launches->recorder->note(launches->recorder, code, &launch, err);
    if (launches->owed.count) {
        memcpy(signal, &launches->owed,
               offsetof(abi_signal, words) + launches->owed.count * sizeof(abi_word));
        signal->inherited = launch.cluster;
        if (code->spec.kind != SPEC_HOPPER && !code->spec.has_spare_wave)
            launch.blocks += launch.cluster;
    }
    const ck_status status = launches->gpu->vendor.driver->launch(launches->stream, &launch, err);
    if (status == CK_OK)
        launches->owed.count = 0;
    else
        error_prefix(err, "kernel %s", code->name);
    return status;
}

void queue_hold(queue *launches, const kernel *code, uint32_t blocks)
{
    launches->held = code;
    launches->held_blocks = blocks;
    launches->holds++;
    abi_signal *signal = held_signal(launches);
    signal->arrivals = launches->counters;
    signal->count = signal->inherited = 0;
}

static void list_words(abi_signal *signal, const completion *words, uint32_t count, completion last)
{
    for (uint32_t i = 0; i < count; i++)
        signal->words[i] = (abi_word){words[i].address, words[i].value};
    signal->words[count] = (abi_word){last.address, last.value};
    signal->count = count + 1;
}

void queue_signal(queue *launches, const completion *words, uint32_t count, completion last)
{
    list_words(held_signal(launches), words, count, last);
}

ck_status queue_flush_owing(queue *launches, const completion *words, uint32_t count,
                            completion last, ck_error *err)
{
    CK_TRY(queue_flush(launches, err));
    list_words(&launches->owed, words, count, last);
    return CK_OK;
}

ck_status queue_drain(queue *launches, ck_error *err)
{
    launches->held = NULL;
    return launches->gpu->vendor.driver->stream_wait(launches->stream, err);
}
