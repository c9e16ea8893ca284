#include "daemon/server/service.h"

#include "daemon/fail.h"
#include "daemon/plan/recipe.h"
#include "proto/clock.h"

#define CLIENT_LOAD 0.25 /* a client that is quiet now may not stay so */

static uint64_t spare_bytes(void *owner)
{
    const pool *from = owner;
    return from->cap - from->used;
}

static ck_status lend(void *owner, uint64_t bytes, loan *out, ck_error *err)
{
    pool_block *block = NULL;
    CK_TRY(pool_allocate(owner, bytes, &block, err));
    *out = (loan){block->address, block};
    return CK_OK;
}

static void take_back(void *owner, loan lent)
{
    pool_free(owner, lent.receipt);
}

static ck_status start_threads(service *self, pool_choice cap, ck_error *err)
{
    const uint64_t pool_cap = cap.bytes + self->dev->memory_total / 100 * cap.percent;
    CK_TRY(memory_open(&self->memory, self->dev, pool_cap, err));
    program_table_init(&self->programs, &self->memory);
    const ck_status status = scheduler_start(&self->scheduler, &self->memory, err);
    if (status != CK_OK)
        memory_close(&self->memory);
    return status;
}

static ck_status add_service(service_list *list, device *dev, const settings *chosen,
                             uv_loop_t *loop, ck_error *err)
{
    service *self = calloc(1, sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    self->dev = dev;
    self->index = list->count;
    const ck_status status = start_threads(self, chosen->pool_cap, err);
    if (status != CK_OK) {
        free(self);
        return status;
    }
    list->items[list->count++] = self;
    CK_TRY(spares_start(&self->spares, loop, &self->memory, err));
    const lender loans = {&self->memory.pool, spare_bytes, lend, take_back};
    return dev->tuning ? dev->tuning->start(dev, &loans, chosen->tune_after_ns, err) : CK_OK;
}

ck_status services_open(service_list *list, const device_list *devices, const settings *chosen,
                        uv_loop_t *loop, ck_error *err)
{
    ck_status status = CK_OK;
    list->count = 0;
    list->started_ns = clock_ns();
    roster_init(&list->roster);
    quota_book_init(&list->quotas);
    store_open(&list->store, chosen->state_dir, &list->quotas);
    for (size_t i = 0; i < devices->count; i++) {
        device *dev = devices->devices[i];
        if (status == CK_OK)
            status = add_service(list, dev, chosen, loop, err);
        if (i >= list->count)
            dev->ops->close(dev);
        else
            list->items[i]->has_siblings = devices->count > 1;
    }
    return status;
}

void services_stop(service_list *list)
{
    balancer_stop(&list->balancer);
    for (uint32_t i = 0; i < list->count; i++) {
        service *each = list->items[i];
        spares_stop(&each->spares);
        if (each->dev->ops->stop_compiling)
            each->dev->ops->stop_compiling(each->dev);
    }
}

void services_close(service_list *list)
{
    /* A client of one device may hold a published program that is loaded on others. */
    for (uint32_t i = 0; i < list->count; i++) {
        scheduler_stop(&list->items[i]->scheduler);
        reaper_flush(&list->items[i]->memory.reaper);
    }
    store_close(&list->store);
    for (uint32_t i = 0; i < list->count; i++) {
        service *self = list->items[i];
        if (self->dev->tuning)
            self->dev->tuning->stop(self->dev);
        spares_destroy(&self->spares);
        memory_close(&self->memory);
        self->dev->ops->close(self->dev);
        free(self);
    }
    list->count = 0;
}

static double expected_load(const service *self)
{
    return self->load + CLIENT_LOAD * (double)self->clients;
}

ck_status services_choose(const service_list *list, int index, service **out, ck_error *err)
{
    if (index == CK_ANY_DEVICE) {
        *out = list->items[0];
        for (uint32_t i = 1; i < list->count; i++)
            if (expected_load(list->items[i]) < expected_load(*out))
                *out = list->items[i];
        return CK_OK;
    }
    if ((uint32_t)index >= list->count)
        return ck_fail(err, CK_ERR_INVALID, "there is no device %d: the daemon has %u", index,
                       list->count);
    *out = list->items[index];
    return CK_OK;
}

void service_describe(service *self, Wire__DeviceInfo *out)
{
    device *dev = self->dev;
    const device_state state = dev->ops->state(dev);
    const launcher *launches = &self->scheduler.dispatcher.launcher;
    reaper_flush(&self->memory.reaper); /* so that what a client has just freed does not count */

    wire__device_info__init(out);
    out->name = dev->name;
    out->backend = (char *)dev->backend;
    out->target = dev->target;
    out->driver = dev->driver;
    out->compiler = dev->compiler;
    out->warning = dev->warning;
    out->clients = self->clients;
    out->memory_total = dev->memory_total;
    out->memory_free = state.memory_free;
    out->pool_cap = self->memory.pool.cap;
    out->pool_reserved = self->memory.pool.reserved;
    out->pool_used = self->memory.pool.used;
    out->shared_bytes = self->memory.shared_bytes;
    out->constant_bytes = self->memory.constant_bytes;
    out->constant_saved = self->memory.constant_saved;
    out->programs = self->programs.count;
    out->runs = launches->total_runs;
    out->batches = launches->total_batches;
    out->compiling = state.compiling;
}

ck_status service_make_program(service *self, const peer *owner, handle_table *handles,
                               Wire__CreateProgram *message, holding *out, ck_error *err)
{
    CK_TRY(recipe_create(handles, message, self->has_siblings, &out->recipe, err));
    return program_create(&self->programs, owner->user, handles, message, &out->program, err);
}
