/* The step goes down the real launch path, to a driver that writes down what it is given. */
#include "daemon/backend/hip/generate.h"

#include "daemon/backend/hip/gemm_run.h"
#include "daemon/backend/hip/source.h"
#include "daemon/fail.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_LAUNCHES 16
#define MAX_POINTERS 64
#define MAX_PROCESSORS 4096
#define USUAL_PROCESSORS 64
#define MAP_MARK UINT64_MAX /* opens a tensor map's place, and its description follows */

enum { SCRATCH = IR_MAX_OPERANDS + 1, COUNTERS, MEMORIES };
_Static_assert(MEMORIES <= BACKEND_IMAGINARY_BUFFERS, "each has an address");

typedef struct recorder {
    queue queue;
    const char *const *names;
    bundle *room;
    Wire__Source *out;
} recorder;

static const struct {
    const char *target;
    uint32_t processors;
} typical_gpus[] = {
    {"sm_90a", 132}, {"sm_80", 108},  {"sm_86", 82},   {"sm_89", 128},  {"gfx908", 120},
    {"gfx90a", 104}, {"gfx942", 304}, {"gfx1100", 48}, {"gfx1030", 36},
};

static ck_status note_tensor_map(const driver_tensor_map *map, void *out, ck_error *err)
{
    (void)err;
    _Static_assert(sizeof(uint64_t) + sizeof *map <= DRIVER_TENSOR_MAP_BYTES, "it fits");
    memcpy(out, &(uint64_t){MAP_MARK}, sizeof(uint64_t));
    memcpy((char *)out + sizeof(uint64_t), map, sizeof *map);
    return CK_OK;
}

/* If a pointer starts at `place`, describes it and clears it. */
static bool lift_pointer(recorder *self, uint8_t *place, Wire__Pointer *out)
{
    driver_tensor_map map = {0};
    memcpy(&map.address, place, sizeof map.address);
    const bool is_map = map.address == MAP_MARK;
    if (is_map)
        memcpy(&map, place + sizeof(uint64_t), sizeof map);
    unsigned memory = MEMORIES;
    while (memory > 0 && map.address < backend_imaginary_address(memory - 1))
        memory--;
    if (memory-- == 0)
        return false;
    memset(place, 0, is_map ? DRIVER_TENSOR_MAP_BYTES : sizeof map.address);
    out->memory = (char *)(memory == SCRATCH    ? "scratch"
                           : memory == COUNTERS ? "counters"
                                                : self->names[memory]);
    out->offset = map.address - backend_imaginary_address(memory);
    driver_tensor_map *kept = is_map ? bundle_copy(self->room, &map, sizeof map) : NULL;
    if (kept) {
        out->element_bytes = kept->element_bytes;
        out->shape = kept->shape;
        out->stride_bytes = kept->stride_bytes;
        out->box = kept->box;
        out->n_shape = out->n_box = CK_COUNTOF(kept->shape);
        out->n_stride_bytes = CK_COUNTOF(kept->stride_bytes);
    }
    return true;
}

static ck_status note_launch(driver_stream *stream, const driver_launch *launch, ck_error *err)
{
    recorder *self = (recorder *)stream;
    const kernel *code = (const kernel *)launch->function;
    if (self->out->n_launches == MAX_LAUNCHES)
        return ck_fail(err, CK_ERR_LIMIT, "it takes more than %d launches", MAX_LAUNCHES);
    if (spec_is_gemm(&code->spec))
        self->out->main_launch = (uint32_t)self->out->n_launches;
    Wire__Launch *to = self->out->launches[self->out->n_launches++];
    const Wire__Pointer blank = WIRE__POINTER__INIT;
    char *source = source_generate(&code->spec);
    to->source = source ? bundle_text(self->room, source) : NULL;
    free(source);
    to->name = bundle_text(self->room, code->name);
    to->blocks = launch->blocks;
    to->threads = launch->threads;
    to->lds_bytes = launch->lds_bytes;
    to->cluster = launch->cluster;
    to->argument.len = launch->argument_bytes;
    to->argument.data = bundle_copy(self->room, launch->arguments, launch->argument_bytes);
    to->pointers = bundle_list(self->room, MAX_POINTERS, &blank, sizeof blank);
    if (!to->source || self->room->exhausted)
        return fail_no_host_memory(err);
    for (uint32_t at = 0; at < to->argument.len; at += sizeof(uint64_t)) {
        if (to->n_pointers == MAX_POINTERS)
            return ck_fail(err, CK_ERR_LIMIT, "it has %d pointers or more", MAX_POINTERS);
        to->pointers[to->n_pointers]->position = at;
        to->n_pointers += lift_pointer(self, to->argument.data + at, to->pointers[to->n_pointers]);
    }
    /* So that the next launch shows nothing of this one in the fields that it leaves alone. */
    memset(&self->queue.args, 0, sizeof self->queue.args);
    return self->room->exhausted ? fail_no_host_memory(err) : CK_OK;
}

static void imagine_kernel(kernel *out, kernel_spec spec)
{
    *out = (kernel){.spec = spec, .function = (driver_function *)out};
    spec_name(&spec, out->name);
}

static ck_status find_target(const char *name, const target **out, ck_error *err)
{
    const size_t length = strlen(name), prefix = 3;
    const bool plausible =
        length > prefix && length < 16 &&
        (strncmp(name, "gfx", prefix) == 0 || strncmp(name, "sm_", prefix) == 0) &&
        isdigit((unsigned char)name[prefix]) &&
        strspn(name + prefix, "0123456789abcdef") == length - prefix;
    if (!plausible)
        return ck_fail(err, CK_ERR_INVALID, "\"%.40s\" is not a target such as gfx942 or sm_90a",
                       name);
    *out = target_find(name) ? target_find(name) : target_portable(name);
    return CK_OK;
}

ck_status hip_generate(const char *target_name, uint32_t processors, const step *work,
                       const char *const names[IR_MAX_OPERANDS + 1], bundle *room,
                       Wire__Source *out, ck_error *err)
{
    const target *path = NULL;
    CK_TRY(find_target(target_name, &path, err));
    if (processors > MAX_PROCESSORS)
        return ck_fail(err, CK_ERR_LIMIT, "%u processors are more than the limit of %d", processors,
                       MAX_PROCESSORS);
    for (size_t i = 0; processors == 0 && i < CK_COUNTOF(typical_gpus); i++)
        if (strcmp(target_name, typical_gpus[i].target) == 0)
            processors = typical_gpus[i].processors;
    processors = processors ? processors : USUAL_PROCESSORS;

    gemm_plan plan;
    CK_TRY(gemm_plan_make(path, work, GEMM_FASTEST, &plan, err));
    const gemm_choice best = choice_best(path, processors, &plan.problem);
    const Wire__Launch blank = WIRE__LAUNCH__INIT;
    out->target = bundle_text(room, target_name);
    out->processors = processors;
    out->scratch_bytes = gemm_scratch_bytes(&plan, &best.spec, &best.schedule);
    out->counter_bytes = QUEUE_COUNTER_BYTES;
    out->launches = bundle_list(room, MAX_LAUNCHES, &blank, sizeof blank);
    if (room->exhausted)
        return fail_no_host_memory(err);

    static const driver notes = {.launch = note_launch, .encode_tensor_map = note_tensor_map};
    const gpu absent = {.vendor.driver = &notes, .properties.processors = processors};
    recorder self = {.names = names, .room = room, .out = out};
    self.queue = (queue){.gpu = &absent,
                         .stream = (driver_stream *)&self,
                         .counters = backend_imaginary_address(COUNTERS)};
    memset(&self.queue.args, 0, sizeof self.queue.args);
    kernel copy, convert, multiply;
    imagine_kernel(&copy, spec_copy());
    imagine_kernel(&convert, spec_convert());
    imagine_kernel(&multiply, best.spec);
    const gemm_tools tools = {&self.queue, &copy, &convert};
    CK_TRY(gemm_run(&tools, &plan, backend_imaginary_address(SCRATCH), &multiply, &best.schedule,
                    err));
    return queue_flush(&self.queue, err);
}
