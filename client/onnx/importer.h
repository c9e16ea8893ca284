/* The state of one import. It owns all that the import makes, so a refusal can jump straight out
 * of any depth, and a translator reads like its operator's definition. */
#pragma once

#include "client/onnx/onnx.pb-c.h"
#include "proto/error.h"
#include "proto/ir/program.h"

#include <setjmp.h>

typedef struct onnx_value onnx_value;

typedef struct onnx_importer {
    ck_onnx_options options;
    const char *path;
    int64_t opset;
    jmp_buf refused;
    ck_error error;

    struct onnx_block *blocks;
    struct onnx_mapping *mappings;
    void *values; /* a search tree, by name */

    ck_builder *builder;
    /* What is known of each of the builder's sizes. */
    struct onnx_facts {
        double least, greatest;
        const struct onnx_quotient *quotient; /* or NULL */
    } sizes[IR_MAX_SIZES];

    int weights; /* a memfd, or -1 */
    uint64_t weight_bytes;
    ck_onnx_report report;

    /* The node that is being translated. */
    const Onnx__NodeProto *node;
    uint64_t attributes_read;
} onnx_importer;

_Noreturn void onnx_refuse(onnx_importer *self, ck_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define onnx_invalid(self, ...) onnx_refuse(self, CK_ERR_INVALID, __VA_ARGS__)
#define onnx_unsupported(self, ...) onnx_refuse(self, CK_ERR_UNSUPPORTED, __VA_ARGS__)

/* For a call that was given &self->error. */
void onnx_check(onnx_importer *self, ck_status status);

/* Zeroed, and kept until the import ends. */
void *onnx_allocate(onnx_importer *self, size_t count, size_t size);

/* A later definition hides an earlier one. */
void onnx_define(onnx_importer *self, const char *name, onnx_value *value);
onnx_value *onnx_find(onnx_importer *self, const char *name);

void onnx_free_memory(onnx_importer *self);

/* Any string of a file may be absent. */
static inline const char *onnx_text(const char *text)
{
    return text ? text : "";
}
