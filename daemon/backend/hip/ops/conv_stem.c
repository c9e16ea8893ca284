/* Convolution of few channels, such as a network's first. */
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"

#include <sys/param.h>

#define MAX_CHANNELS 7
#define MAX_LDS_BYTES (48 << 10)
#define WAVES 4
#define PIECE 8      /* filters that a lane stores at once */
#define ATOM_DEPTH 4 /* chunks; no matrix atom is deeper */

enum { CHANNELS = CONV_DETAILS };

static int lds_bytes(const kernel_spec *spec)
{
    const int *detail = spec->detail;
    const int channels = ABI_STEM_CHANNELS(detail[CHANNELS], detail[CONV_COL_STRIDE]);
    const int groups = howmany(detail[CONV_WINDOW_COLS] * channels, 2 * ATOM_DEPTH);
    const int chunks = roundup(detail[CONV_WINDOW_ROWS] * groups, 4);
    const int lines = (ABI_STEM_ROWS - 1) * detail[CONV_ROW_STRIDE] + detail[CONV_WINDOW_ROWS];
    const int line = (ABI_STEM_COLS - 1) * detail[CONV_COL_STRIDE] + detail[CONV_WINDOW_COLS];
    const int patch = lines * (howmany(line * channels, 2) + ATOM_DEPTH) * 4;
    return chunks * spec->tile.cols * ABI_CHUNK_BYTES + roundup(patch, ABI_CHUNK_BYTES) +
           ABI_PLANE_TERMS * spec->tile.cols * (int)sizeof(float);
}

/* False if the GPU has no such kernel. */
static bool complete(const target *chip, int64_t channels, int64_t filters, kernel_spec *spec)
{
    const spec_atom atom = target_family(chip, (ck_type)spec->type)->atom;
    spec->kind = SPEC_STEM;
    spec->atom = (int)atom;
    spec->threads = WAVES * chip->wave_size;
    spec->detail[CHANNELS] = (int)channels;
    spec->tile = (tile_shape){.cols = 64};
    /* WMMA's operands take twice the registers. */
    if (filters <= 32 || atom == ATOM_WMMA || lds_bytes(spec) > MAX_LDS_BYTES)
        spec->tile.cols = 32;
    spec->lds_bytes = lds_bytes(spec);
    /* Filters and patch take about as much of the registers as of LDS. */
    spec->tile.resident = spec->lds_bytes > 16 << 10 ? 2 : spec->tile.cols == 32 ? 4 : 3;
    return ck_type_size((ck_type)spec->type) == 2 && atom != ATOM_FMA && atom != ATOM_DOT &&
           spec->lds_bytes <= MAX_LDS_BYTES;
}

ck_status conv_stem(stage *on, const convolution *job, bool *done, ck_error *err)
{
    const int64_t *shape = job->filters.shape;
    kernel_spec spec;
    if (shape[CONV_GROUPS] != 1 || shape[CONV_CHANNELS] > MAX_CHANNELS ||
        job->windows.places[1] == 1 ||
        MAX(job->x.strides[IMAGE_RANK - 2], job->filters.strides[CONV_FILTERS]) >
            ABI_PLANE_MAX_PITCH ||
        !conv_specialise(job, PIECE, &spec) ||
        !complete(on->target, shape[CONV_CHANNELS], shape[CONV_FILTERS], &spec))
        return CK_OK;
    const kernel *code = stage_specialised(on, &spec);
    if (!code)
        return CK_OK;
    *done = true;

    abi_conv args;
    CK_TRY(conv_arguments(on, job, &args, err));
    abi_schedule *plan = &args.gemm.schedule;
    plan->tile_rows = (unsigned)howmany(job->windows.places[1], ABI_STEM_ROWS);
    plan->tile_cols = (unsigned)howmany(job->windows.places[2], ABI_STEM_COLS);
    plan->layers = (unsigned)howmany(shape[CONV_FILTERS], code->spec.tile.cols);
    plan->steps = (unsigned)job->x.shape[IR_IMAGE_N] * plan->tile_rows * plan->tile_cols;
    return conv_launch(on, code, &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    conv_name("stem", spec, out);
    fprintf(out, "_%dto%d", spec->detail[CHANNELS], spec->tile.cols);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    conv_configure(spec, out);
    source_constant(out, "channels", spec->detail[CHANNELS]);
    fprintf(out, "    using atom = arch::%s_atom<element>;\n",
            spec_atom_name((spec_atom)spec->atom));
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    return conv_check(data, &code->spec, code->spec.detail[CHANNELS], code->spec.tile.cols - PIECE,
                      1, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    out[0] = conv_sample(CK_F16, 7, 2);
    return complete(chip, 3, 64, out);
}

const kernel_family stem_family = {"stem", CONV_ARGUMENTS, name, configure, check, samples};
