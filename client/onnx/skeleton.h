/* protobuf-c recurses as deep as a file nests, and copies every weight. So it is given a skeleton
 * of the file instead. */
#pragma once

#include "client/onnx/file.h"

/* The model's encoding without unknown fields, and with an onnx_span in place of each raw_data.
 * Refuses a file that is cut short or nested too deeply. */
onnx_span onnx_skeleton(onnx_importer *self, onnx_span file);
