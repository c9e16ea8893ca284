#include "client/lib/client.h"
#include "client/onnx/file.h"
#include "client/onnx/graph.h"
#include "client/onnx/weights.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static ck_status check_options(const ck_onnx_options *options, ck_error *err)
{
    CK_TRY(client_check_size(options->size, sizeof *options, "ck_onnx_defaults", err));
    if (options->float_type && options->float_type != CK_F16 && options->float_type != CK_BF16)
        return ck_fail(err, CK_ERR_INVALID, "a model converts to f16 or bf16, not to %s",
                       ck_type_name(options->float_type));
    for (size_t i = 0; i < options->axis_count; i++) {
        CLIENT_REQUIRE(options->axes, err);
        CLIENT_REQUIRE(options->axes[i].name, err);
        if (options->axes[i].length < 0)
            return ck_fail(err, CK_ERR_INVALID, "axis %s has the negative length %" PRId64,
                           options->axes[i].name, options->axes[i].length);
    }
    return CK_OK;
}

static ck_status translate(onnx_importer *self)
{
    if (setjmp(self->refused) == 0) {
        onnx_translate_model(self, onnx_read_model(self));
        return CK_OK;
    }
    const Onnx__NodeProto *node = self->node;
    if (node)
        error_prefix(&self->error, "node %.120s (%s)",
                     *onnx_text(node->name) || !node->n_output ? onnx_text(node->name)
                                                               : node->output[0],
                     node->op_type);
    return self->error.status;
}

static ck_status load(onnx_importer *self, ck_client *client, ck_program *out)
{
    if (self->options.reproducible)
        ck_builder_reproducible(self->builder);
    ck_status status = translate(self);
    onnx_close_files(self);
    onnx_free_memory(self);
    ck_buffer weights = 0;
    if (status == CK_OK)
        status = onnx_upload_weights(self, client, &weights);
    if (status == CK_OK)
        status = ck_program_create(client, self->builder, out, &self->error);
    if (weights)
        ck_buffer_free(client, weights, NULL);
    if (self->weights >= 0)
        close(self->weights);
    return status;
}

ck_status ck_program_load_onnx(ck_client *client, const char *path, const ck_onnx_options *options,
                               ck_program *out, ck_onnx_report *report, ck_error *err)
{
    CLIENT_REQUIRE(client, err);
    CLIENT_REQUIRE(path, err);
    CLIENT_REQUIRE(out, err);
    *out = 0;
    if (options)
        CK_TRY(check_options(options, err));
    onnx_importer self = {options ? *options : ck_onnx_defaults(), path, .weights = -1,
                          .builder = ck_builder_create()};
    const ck_status status = load(&self, client, out);
    ck_builder_free(self.builder);
    if (status != CK_OK)
        return ck_fail(err, status, "%s: %s", path, self.error.message);
    if (report)
        *report = self.report;
    return CK_OK;
}
