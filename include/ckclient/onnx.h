/* Programs from ONNX files. Part of ckclient.h, whose rules hold here. */
#ifndef CKCLIENT_ONNX_H
#define CKCLIENT_ONNX_H

#ifdef __cplusplus
extern "C" {
#endif

/* The most that a dynamic axis may be, unless the options say otherwise. It reserves nothing. */
#define CK_ONNX_DEFAULT_MAX (INT64_C(1) << 24)

/* A dynamic axis, by its name in the file. One that has none is "INPUT.AXIS", as in "image.0". */
typedef struct ck_onnx_axis {
    const char *name;
    int64_t length; /* the most that it may be */
    bool is_fixed;  /* it is always that long */
} ck_onnx_axis;

typedef struct ck_onnx_options {
    size_t size;
    /* CK_F16 or CK_BF16 converts f32 weights, and what is computed from them; 0 converts nothing.
     * Inputs and outputs keep their types. */
    ck_type float_type;
    const ck_onnx_axis *axes;
    size_t axis_count;
    bool reproducible; /* as ck_builder_reproducible() says */
} ck_onnx_options;

static inline ck_onnx_options ck_onnx_defaults(void)
{
    ck_onnx_options options = {sizeof options, (ck_type)0, NULL, 0, false};
    return options;
}

/* What converting the weights cost. */
typedef struct ck_onnx_report {
    double weight_error; /* the largest change of a weight, over its tensor's largest magnitude */
    uint64_t clipped;    /* weights past the type's range, which took its largest value */
} ck_onnx_report;

/* Translates a model, uploads its weights and creates its program. ck_program_signature() tells
 * what that takes and gives. `options` and `report` may be NULL.
 *
 * Errors: CK_ERR_UNSUPPORTED lists every operator that is unknown, or else names the first node
 *   that cannot be translated. A damaged file is CK_ERR_INVALID. */
CK_API ck_status ck_program_load_onnx(ck_client *client, const char *path,
                                      const ck_onnx_options *options, ck_program *out,
                                      ck_onnx_report *report, ck_error *err);

#ifdef __cplusplus
}
#endif

#endif
