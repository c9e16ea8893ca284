/* From a model to the builder's ops. */
#pragma once

#include "client/onnx/importer.h"

void onnx_translate_model(onnx_importer *self, const Onnx__ModelProto *model);

/* Its initializers and its nodes. */
void onnx_translate_graph(onnx_importer *self, const Onnx__GraphProto *graph);
