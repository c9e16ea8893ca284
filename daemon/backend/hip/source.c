#include "daemon/backend/hip/source.h"

#include <stdio.h>
#include <stdlib.h>

/* Every file of kernels/, in one text, which the build generates. */
extern const char source_library[];

static void constant(FILE *out, const char *name, int value)
{
    fprintf(out, "    static constexpr int %s = %d;\n", name, value);
}

static void write_hopper(FILE *out, const kernel_spec *spec)
{
    constant(out, "groups", spec->tile.groups);
    constant(out, "cluster_down", spec->tile.cluster_down);
    constant(out, "cluster_across", spec->tile.cluster_across);
    constant(out, "swapped", spec->tile.swapped);
    constant(out, "stages", spec->stages);
    constant(out, "staging_bytes", spec->staging_bytes);
    constant(out, "splits", spec->splits);
    constant(out, "boxed_result", spec->boxed_result);
    const abi_fusion *fusion = &spec->fusion;
    if (spec->boxed_result)
        fprintf(out,
                "    static CKD_INLINE abi_fusion fusion(const abi_gemm &) "
                "{ return {%d, %d, %d, %d, %d}; }\n",
                fusion->activation, fusion->c, fusion->bias, fusion->d, fusion->bias_by_row);
    else
        fputs("    static CKD_INLINE abi_fusion fusion(const abi_gemm &args) "
              "{ return args.fusion; }\n",
              out);
}

static void write_portable(FILE *out, const kernel_spec *spec)
{
    fprintf(out, "    using atom = arch::%s_atom<element>;\n",
            spec_atom_name((spec_atom)spec->atom));
    constant(out, "threads", spec->threads);
    constant(out, "depth", spec->tile.depth);
    constant(out, "waves_down", spec->tile.waves_down);
    constant(out, "waves_across", spec->tile.waves_across);
}

static void write_gemm(FILE *out, const kernel_spec *spec, const char *name)
{
    const bool hopper = spec->kind == SPEC_HOPPER;
    fprintf(out, "struct config {\n    using element = arch::%s;\n",
            ck_type_name((ck_type)spec->type));
    constant(out, "rows", spec->tile.rows);
    constant(out, "cols", spec->tile.cols);
    constant(out, "a_layout", spec->a_layout);
    constant(out, "b_layout", spec->b_layout);
    constant(out, "lds_bytes", spec->lds_bytes);
    if (hopper)
        write_hopper(out, spec);
    else
        write_portable(out, spec);
    fprintf(out,
            "};\nCKD_KERNEL(%s, abi_gemm, %d, 1) { ops::gemm<tile::%s_pipeline<config>>(args); }\n",
            name, spec->threads, hopper ? "hopper" : "portable");
}

char *source_generate(const kernel_spec *spec)
{
    char *text = NULL, name[SPEC_NAME_SIZE];
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    spec_name(spec, name);
    fprintf(out, "%s#line 1 \"%s\"\n", source_library, name);
    if (spec->kind == SPEC_COPY)
        fprintf(out, "CKD_KERNEL(%s, abi_copy, %d, 1) { ops::copy<%d>(args); }\n", name,
                spec->threads, spec->threads);
    else
        write_gemm(out, spec, name);
    const bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
