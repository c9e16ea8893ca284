/* Nearest and linear resizing. */
#include "daemon/backend/hip/ops/filter.h"
#include "proto/error.h"

_Static_assert((int)ABI_HALF_DOWN == CK_RESIZE_HALF_DOWN && (int)ABI_CEIL == CK_RESIZE_CEIL,
               "kernels number these as the API does");

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)chip;
    return filter_specs(SPEC_RESIZE, types[0], op->type, out);
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const ck_resize_attributes *resize = &work->op->with.resize;
    const view x = image_view(work->operands[0].parts);
    abi_resize args;
    memset(&args, 0, sizeof args);
    const int which = filter_describe(work, &args.x, &args.result, &args.items);
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        const image_placement place = image_place(work, axis);
        args.axes[axis] = (abi_placement){place.shift, place.times, place.over, place.offset,
                                          (double)(x.shape[IR_IMAGE_SPACE + axis] - 1)};
    }
    args.is_linear = resize->mode == CK_RESIZE_LINEAR;
    args.rounding = (int)resize->rounding;
    args.single_precision = (int)resize->single_precision;

    kernel_spec specs[2];
    const kernel *code = NULL;
    filter_specs(SPEC_RESIZE, x.type, work->result.parts->type, specs);
    CK_TRY(stage_general(on, &specs[which], &code, err));
    return stage_launch(on, code, filter_blocks(on, args.items.count), &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    filter_name("resize", spec, out);
}

/* Doubling makes every weight exact. */
static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const ir_op op = {.kind = CK_OP_RESIZE,
                      .type = (ck_type)code->spec.b_type,
                      .with.resize.mode = CK_RESIZE_LINEAR};
    return filter_check(data, &code->spec, &op, 22, 26, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    return filter_specs(SPEC_RESIZE, CK_U8, CK_F16, out);
}

const kernel_family resize_family = {
    "resize", FAMILY_ARGUMENTS(abi_resize), name, filter_configure, check, samples};

const op_runner resize_runner = {.general = general, .run = run, .revisited = 1};
