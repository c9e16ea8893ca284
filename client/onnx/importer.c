#include "client/onnx/importer.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct onnx_block {
    struct onnx_block *next;
    max_align_t data[];
} onnx_block;

typedef struct definition {
    const char *name;
    onnx_value *value;
} definition;

void onnx_refuse(onnx_importer *self, ck_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->error.message, sizeof self->error.message, format, arguments);
    va_end(arguments);
    self->error.status = status;
    longjmp(self->refused, 1);
}

void onnx_check(onnx_importer *self, ck_status status)
{
    if (status != CK_OK)
        longjmp(self->refused, 1);
}

void *onnx_allocate(onnx_importer *self, size_t count, size_t size)
{
    size_t bytes;
    const bool fits = !__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2;
    onnx_block *block = fits ? calloc(1, sizeof *block + bytes) : NULL;
    if (!block)
        onnx_refuse(self, CK_ERR_NO_MEMORY, "no memory for %zu items of %zu bytes", count, size);
    block->next = self->blocks;
    self->blocks = block;
    return block->data;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const definition *)one)->name, ((const definition *)other)->name);
}

void onnx_define(onnx_importer *self, const char *name, onnx_value *value)
{
    definition *added = onnx_allocate(self, 1, sizeof *added);
    added->name = onnx_text(name);
    definition **kept = tsearch(added, &self->values, compare_names);
    if (!kept)
        onnx_refuse(self, CK_ERR_NO_MEMORY, "no memory for the name %s", added->name);
    (*kept)->value = value;
}

onnx_value *onnx_find(onnx_importer *self, const char *name)
{
    definition **found = tfind(&(definition){onnx_text(name)}, &self->values, compare_names);
    return found ? (*found)->value : NULL;
}

static void leave_to_blocks(void *unused)
{
    (void)unused;
}

void onnx_free_memory(onnx_importer *self)
{
    tdestroy(self->values, leave_to_blocks);
    for (onnx_block *next; self->blocks; self->blocks = next) {
        next = self->blocks->next;
        free(self->blocks);
    }
}
