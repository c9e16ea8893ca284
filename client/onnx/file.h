/* A model's file and its external data, which are mapped and never copied. */
#pragma once

#include "client/onnx/importer.h"

typedef struct onnx_span {
    const uint8_t *data;
    uint64_t bytes;
} onnx_span;

/* Each raw_data of the result holds an onnx_span of the real one. */
const Onnx__ModelProto *onnx_read_model(onnx_importer *self);

/* All of a file that lies in the model's folder, or below it. */
onnx_span onnx_read_external(onnx_importer *self, const char *location);

/* Lets pages that have been read leave this process's memory. Other memory is left alone. */
void onnx_release_pages(onnx_importer *self, onnx_span span);

void onnx_close_files(onnx_importer *self);
