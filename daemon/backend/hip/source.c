#include "daemon/backend/hip/source.h"

#include "daemon/backend/hip/family.h"
#include "proto/error.h"

#include <stdlib.h>
#include <xxhash.h>

#define MAX_FILES 256

void source_constant(FILE *out, const char *name, int value)
{
    fprintf(out, "    static constexpr int %s = %d;\n", name, value);
}

void source_type(FILE *out, const char *name, int type)
{
    if (type == CK_I32)
        fprintf(out, "    using %s = int;\n", name);
    else
        fprintf(out, "    using %s = arch::%s;\n", name,
                type == CK_BOOL ? "boolean" : ck_type_name((ck_type)type));
}

void source_fusion(FILE *out, const abi_fusion *fusion)
{
    source_type(out, "result", fusion->d);
    fprintf(out, "    static CKD_INLINE constexpr abi_fusion fusion() { return {%d, %d, %d, %d, {",
            fusion->d, fusion->activation, fusion->early, fusion->count);
    for (int i = 0; i < fusion->count; i++)
        fprintf(out, "{%d, %d, %d}, ", fusion->terms[i].combine, fusion->terms[i].type,
                fusion->terms[i].varies);
    fputs("}}; }\n", out);
}

static void write_hopper(FILE *out, const kernel_spec *spec)
{
    source_type(out, "b_element",
                spec->b_type == CK_I4 ? CK_I8 : spec->b_type); /* moved as bytes */
    source_constant(out, "resident", spec->tile.resident);
    source_constant(out, "groups", spec->tile.groups);
    source_constant(out, "cluster_down", spec->tile.cluster_down);
    source_constant(out, "cluster_across", spec->tile.cluster_across);
    source_constant(out, "cluster_deep", spec->tile.cluster_deep ? spec->tile.cluster_deep : 1);
    source_constant(out, "lined_term", spec->lined_term - 1);
    source_constant(out, "swapped", spec->tile.swapped);
    source_constant(out, "stages", spec->tile.stages);
    source_constant(out, "staging_bytes", spec->staging_bytes);
    source_constant(out, "promotes", spec->promotes);
    source_constant(out, "exit", spec->exit);
    if (spec->exit != ABI_EXIT_STAGED)
        source_fusion(out, &spec->fusion);
}

static void write_gemm(FILE *out, const kernel_spec *spec, const char *name)
{
    static const char *const pipelines[] = {
        [SPEC_PORTABLE] = "portable", [SPEC_STREAMING] = "streaming", [SPEC_HOPPER] = "hopper"};
    fputs("struct config {\n", out);
    source_type(out, "element", spec->type);
    source_constant(out, "rows", spec->tile.rows);
    source_constant(out, "cols", spec->tile.cols);
    source_constant(out, "a_layout", spec->a_layout);
    source_constant(out, "b_layout", spec->b_layout);
    source_constant(out, "splits", spec->splits);
    source_constant(out, "lds_bytes", spec->lds_bytes);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "depth", spec->tile.depth);
    source_constant(out, "waves_down", spec->tile.waves_down);
    source_constant(out, "waves_across", spec->tile.waves_across);
    if (spec->tile.waves_down)
        fprintf(out, "    using atom = arch::%s_atom<element>;\n",
                spec_atom_name((spec_atom)spec->atom));
    if (spec->scale_type) {
        source_type(out, "scale", spec->scale_type);
        source_constant(out, "scale_group", spec->scale_group);
    }
    if (spec->kind == SPEC_HOPPER)
        write_hopper(out, spec);
    fprintf(
        out,
        "};\nCKD_KERNEL(%s, abi_gemm, %d, %d) { ops::gemm<tile::%s_pipeline<config>>(args); }\n",
        name, spec->threads, spec->tile.resident, pipelines[spec->kind]);
}

/* Writes a file after those that it includes, unless it is `written` already. */
// NOLINTNEXTLINE(misc-no-recursion)
static void write_file(FILE *out, const char *name, size_t length, bool written[MAX_FILES])
{
    static const char include[] = "#include \"", once[] = "#pragma once";
    size_t index = 0;
    while (source_files[index].name && (strlen(source_files[index].name) != length ||
                                        strncmp(source_files[index].name, name, length) != 0))
        index++;
    const source_file *file = &source_files[index];
    if (!file->name || index >= MAX_FILES) {
        fprintf(out, "#error kernels/%.*s is missing\n", (int)length, name);
        return;
    }
    if (written[index])
        return;
    written[index] = true;
    for (const char *at = file->text; (at = strstr(at, include));) {
        at += strlen(include);
        write_file(out, at, strcspn(at, "\""), written);
    }
    fprintf(out, "#line 1 \"kernels/%s\"\n", file->name);
    for (const char *line = file->text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const bool dropped =
            strncmp(line, include, strlen(include)) == 0 || strncmp(line, once, strlen(once)) == 0;
        fprintf(out, "%.*s\n", dropped ? 0 : (int)(end - line), line);
    }
}

uint64_t source_fingerprint(void)
{
    uint64_t hash = 0;
    for (const source_file *file = source_files; file->name; file++)
        hash = XXH3_64bits_withSeed(file->text, strlen(file->text), hash);
    return hash;
}

static void write_family(FILE *out, const kernel_family *family, const kernel_spec *spec,
                         const char *name)
{
    fputs("struct config {\n", out);
    family->configure(spec, out);
    fprintf(out, "};\nCKD_KERNEL(%s, %s, %d, %d) { ops::%s<config>(args); }\n", name,
            family->arguments, spec->threads, spec->tile.resident, family->header);
}

char *source_generate(const kernel_spec *spec)
{
    char *text = NULL, name[SPEC_NAME_SIZE];
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    spec_name(spec, name);
    const kernel_family *family = family_of(spec->kind);
    char header[SPEC_NAME_SIZE + 8];
    snprintf(header, sizeof header, "ops/%s.h",
             family               ? family->header
             : spec_is_gemm(spec) ? "gemm"
                                  : name);
    write_file(out, header, strlen(header), (bool[MAX_FILES]){false});
    fprintf(out, "#line 1 \"%s\"\n", name);
    if (family)
        write_family(out, family, spec, name);
    else if (spec_is_gemm(spec))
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
