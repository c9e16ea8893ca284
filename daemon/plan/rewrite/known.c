#include "daemon/plan/rewrite/known.h"

#include "daemon/backend/cpu/cpu.h"
#include "proto/number.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

static edge *intern(graph *g, block *home, const view *wanted)
{
    view key;
    memset(&key, 0, sizeof key);
    const bool is_empty = tensor_elements(wanted->rank, wanted->shape) == 0;
    key.address = is_empty ? (uintptr_t)home->data : wanted->address;
    key.residence = RESIDES_CONSTANT;
    key.type = wanted->type;
    key.rank = wanted->rank;
    memcpy(key.shape, wanted->shape, key.rank * sizeof *key.shape);
    memcpy(key.strides, wanted->strides, key.rank * sizeof *key.strides);

    constant *self;
    HASH_FIND(hh, g->constants, &key, sizeof key, self);
    if (self)
        return &self->value;
    self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    memcpy(&self->view, &key, sizeof key);
    self->block = home;
    self->value = (edge){.shape = {key.type, key.rank}, .constant = self};
    memcpy(self->value.shape.dims, key.shape, sizeof key.shape);
    HASH_ADD(hh, g->constants, view, sizeof key, self);
    if (TABLE_ADDED(self))
        return &self->value;
    free(self);
    return NULL;
}

static block *add_block(graph *g, const block *wanted)
{
    block *self = malloc(sizeof *self);
    if (self) {
        *self = *wanted;
        LL_PREPEND(g->blocks, self);
    }
    return self;
}

edge *known_of_original(graph *g, uint32_t index, const void *buffer)
{
    const ck_tensor *tensor = &g->original->constants[index];
    block *home = add_block(g, &(block){.data = (char *)buffer, .source = index});
    view whole = {(uintptr_t)buffer + tensor->offset, RESIDES_CONSTANT, tensor->type, tensor->rank};
    memcpy(whole.shape, tensor->shape, sizeof whole.shape);
    memcpy(whole.strides, tensor->strides, sizeof whole.strides);
    return home ? intern(g, home, &whole) : NULL;
}

edge *known_view(graph *g, const edge *of, const view *wanted)
{
    return intern(g, of->constant->block, wanted);
}

edge *known_create(graph *g, const ir_shape *shape, int64_t pitch)
{
    view whole = {.type = shape->type, .rank = shape->rank};
    int64_t elements = 1;
    for (uint32_t axis = shape->rank; axis-- > 0;) {
        whole.shape[axis] = shape->dims[axis];
        whole.strides[axis] = elements;
        const int64_t room = pitch && axis + 1 == shape->rank ? pitch : shape->dims[axis];
        if (__builtin_mul_overflow(elements, room, &elements))
            return NULL;
    }
    const size_t size = ck_type_size(shape->type);
    if (!size || (uint64_t)elements > g->bytes_left / size)
        return NULL;
    const uint64_t bytes = (uint64_t)elements * size;
    char *data = calloc(1, MAX(bytes, 1));
    block *home = data ? add_block(g, &(block){data, REWRITE_DERIVED, bytes}) : NULL;
    if (!home) {
        free(data);
        return NULL;
    }
    g->bytes_left -= bytes;
    whole.address = (uintptr_t)data;
    return intern(g, home, &whole);
}

edge *known_scalar(graph *g, ck_type type, double number)
{
    edge *self = known_create(g, &(ir_shape){.type = type}, 0);
    if (self)
        number_store(self->constant->block->data, type, 0, number);
    return self;
}

bool known_copy(const view *from, const view *to)
{
    const ir_op op = {.kind = IR_COPY, .type = to->type};
    return cpu_compute(&(step){.op = &op, .operands = {{from, 1}}, .result = {to, 1}}, NULL) ==
           CK_OK;
}

edge *known_dense(graph *g, const edge *of)
{
    edge *copy = known_create(g, &of->shape, 0);
    return copy && known_copy(&of->constant->view, &copy->constant->view) ? copy : NULL;
}

edge *known_shrunk(graph *g, edge *of)
{
    view shrunk = of->constant->view;
    for (uint32_t axis = 0; axis < shrunk.rank; axis++)
        if (shrunk.strides[axis] == 0)
            shrunk.shape[axis] = MIN(shrunk.shape[axis], 1);
    edge *made = known_view(g, of, &shrunk);
    return made ? made : of;
}

bool known_number(const edge *self, double *out)
{
    if (!self->constant || tensor_elements(self->shape.rank, self->shape.dims) != 1)
        return false;
    *out = number_load((const void *)(uintptr_t)self->constant->view.address, self->shape.type, 0);
    return number_is_float(self->shape.type) || fabs(*out) < 0x1p53;
}

uint64_t known_extent(const edge *self)
{
    const view *own = &self->constant->view;
    if (tensor_elements(own->rank, own->shape) == 0)
        return 0;
    uint64_t elements = 1;
    for (uint32_t axis = 0; axis < own->rank; axis++)
        elements += (uint64_t)(own->shape[axis] - 1) * (uint64_t)own->strides[axis];
    return own->type == CK_I4 ? howmany(elements, 2) : elements * ck_type_size(own->type);
}

bool known_spend(graph *g, uint64_t reads, uint64_t products)
{
    if (reads > g->reads_left || products > g->products_left)
        return false;
    g->reads_left -= reads;
    g->products_left -= products;
    return true;
}

void known_prune(graph *g)
{
    for (constant *self = g->constants, *next; self; self = next) {
        next = self->hh.next;
        self->packed = NULL;
        if (self->value.uses) {
            self->block->is_used = true;
        } else {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links.
            HASH_DEL(g->constants, self);
            free(self);
        }
    }
    for (block **link = &g->blocks; *link;) {
        block *first = *link;
        if (first->is_used) {
            first->is_used = false;
            link = &first->next;
            continue;
        }
        *link = first->next;
        if (first->source == REWRITE_DERIVED)
            free(first->data);
        free(first);
    }
}
