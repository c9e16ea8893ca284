#include "daemon/backend/hip/source.h"

#include <stdio.h>
#include <stdlib.h>

static void constant(FILE *out, const char *name, int value)
{
    fprintf(out, "    static constexpr int %s = %d;\n", name, value);
}

static void type(FILE *out, const char *name, int value)
{
    if (value == CK_I32)
        fprintf(out, "    using %s = int;\n", name);
    else
        fprintf(out, "    using %s = arch::%s;\n", name, ck_type_name((ck_type)value));
}

static void write_fusion(FILE *out, const abi_fusion *fusion)
{
    type(out, "result", fusion->d);
    fprintf(out, "    static CKD_INLINE constexpr abi_fusion fusion() { return {%d, %d, %d, %d, {",
            fusion->d, fusion->activation, fusion->early, fusion->count);
    for (int i = 0; i < fusion->count; i++)
        fprintf(out, "{%d, %d, %d}, ", fusion->terms[i].combine, fusion->terms[i].type,
                fusion->terms[i].varies);
    fputs("}}; }\n", out);
}

static void write_hopper(FILE *out, const kernel_spec *spec)
{
    type(out, "b_element", spec->b_type == CK_I4 ? CK_I8 : spec->b_type); /* moved as bytes */
    constant(out, "groups", spec->tile.groups);
    constant(out, "cluster_down", spec->tile.cluster_down);
    constant(out, "cluster_across", spec->tile.cluster_across);
    constant(out, "swapped", spec->tile.swapped);
    constant(out, "stages", spec->tile.stages);
    constant(out, "staging_bytes", spec->staging_bytes);
    constant(out, "promotes", spec->promotes);
    constant(out, "exit", spec->exit);
    if (spec->exit != ABI_EXIT_STAGED)
        write_fusion(out, &spec->fusion);
}

static void write_gemm(FILE *out, const kernel_spec *spec, const char *name)
{
    static const char *const pipelines[] = {
        [SPEC_PORTABLE] = "portable", [SPEC_STREAMING] = "streaming", [SPEC_HOPPER] = "hopper"};
    fputs("struct config {\n", out);
    type(out, "element", spec->type);
    constant(out, "rows", spec->tile.rows);
    constant(out, "cols", spec->tile.cols);
    constant(out, "a_layout", spec->a_layout);
    constant(out, "b_layout", spec->b_layout);
    constant(out, "splits", spec->splits);
    constant(out, "lds_bytes", spec->lds_bytes);
    constant(out, "threads", spec->threads);
    constant(out, "depth", spec->tile.depth);
    constant(out, "waves_down", spec->tile.waves_down);
    constant(out, "waves_across", spec->tile.waves_across);
    if (spec->tile.waves_down)
        fprintf(out, "    using atom = arch::%s_atom<element>;\n",
                spec_atom_name((spec_atom)spec->atom));
    if (spec->scale_type) {
        type(out, "scale", spec->scale_type);
        constant(out, "scale_group", spec->scale_group);
    }
    if (spec->kind == SPEC_HOPPER)
        write_hopper(out, spec);
    fprintf(
        out,
        "};\nCKD_KERNEL(%s, abi_gemm, %d, %d) { ops::gemm<tile::%s_pipeline<config>>(args); }\n",
        name, spec->threads, spec->tile.resident, pipelines[spec->kind]);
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
    if (spec_is_gemm(spec))
        write_gemm(out, spec, name);
    else
        fprintf(out, "CKD_KERNEL(%s, abi_%s, %d, %d) { ops::%s<%d>(args); }\n", name, name,
                spec->threads, spec->tile.resident, name, spec->threads);
    const bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
