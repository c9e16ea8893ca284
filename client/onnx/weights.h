/* A model's constants go straight from its files into the memfd that the daemon keeps. */
#pragma once

#include "client/onnx/value.h"

/* Declares a constant of the value's type and shape. */
ck_value onnx_store_weight(onnx_importer *self, const onnx_value *value, const uint8_t *data);

/* Creates their buffer, and tells the builder. It is 0 if there are none. */
ck_status onnx_upload_weights(onnx_importer *self, ck_client *client, ck_buffer *out);
