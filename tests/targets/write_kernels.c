/* Writes the source of a target's default kernels, and of some variants, to FOLDER/<name>.hip, and
 * lists them. */
#include "daemon/backend/hip/choice.h"
#include "daemon/backend/hip/family.h"
#include "proto/error.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PROCESSORS = 132 };

static void write_kernel(const target *chip, const kernel_spec *spec)
{
    char name[SPEC_NAME_SIZE], path[SPEC_NAME_SIZE + 8];
    spec_name(spec, name);
    snprintf(path, sizeof path, "%s.hip", name);
    char *source = source_generate(spec);
    FILE *file = fopen(path, "w");
    if (!source || !file || fputs(source, file) < 0 || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
    free(source);
    printf("%s %d %d\n", name, spec->lds_bytes, chip->wave_size);
}

/* With wgmma, layouts differ only in their descriptors, and f16 stands for the other types. Of the
 * tiles for small problems, which have registers to spare, one form will do. */
static bool is_redundant(const kernel_spec *spec)
{
    const bool is_first_type = spec->type == CK_F16;
    const bool is_first_layout = spec->a_layout == ABI_K_MAJOR && spec->b_layout == ABI_K_MAJOR;
    if (spec->kind != SPEC_HOPPER || spec->tile.waves_down)
        return false;
    return spec->tile.cluster_deep || spec->tile.resident > 1 ? !is_first_type || !is_first_layout
                                                              : !is_first_type && !is_first_layout;
}

static int area(const kernel_spec *spec)
{
    return spec->tile.rows * spec->tile.cols;
}

/* Variants are compiled only when a problem calls for them. This takes each problem's largest tile,
 * which has the fewest registers to spare. */
static void write_variants(const target *chip)
{
    static const abi_fusion plain = {.d = CK_BF16};
    static const abi_fusion layer = {
        CK_BF16,
        ABI_GELU,
        1,
        2,
        {{ABI_ADD, CK_BF16, ABI_BY_COL}, {ABI_ADD, CK_BF16, ABI_BY_ROW | ABI_BY_COL}}};
    static const abi_fusion scaled = {
        CK_BF16,
        ABI_IDENTITY,
        2,
        2,
        {{ABI_MULTIPLY, CK_F32, ABI_BY_ROW}, {ABI_MULTIPLY, CK_F32, ABI_BY_COL}}};
    static const struct {
        ck_type type;
        const abi_fusion *fusion;
        int exit, splits;
    } variants[] = {
        {CK_BF16, &plain, ABI_EXIT_ENGINE, ABI_ATOMIC}, /* the only one on other GPUs than Hopper */
        {CK_BF16, &plain, ABI_EXIT_ENGINE, ABI_ORDERED},
        {CK_BF16, &plain, ABI_EXIT_STAGED, ABI_NO_SPLITS},
        {CK_BF16, &plain, ABI_EXIT_LANES, ABI_NO_SPLITS},
        {CK_BF16, &layer, ABI_EXIT_ENGINE, ABI_NO_SPLITS},
        {CK_I8, &scaled, ABI_EXIT_ENGINE, ABI_NO_SPLITS},
        {CK_I8, &plain, ABI_EXIT_STAGED, ABI_ORDERED},
        {CK_E4M3, &scaled, ABI_EXIT_ENGINE, ABI_NO_SPLITS},
    };
    for (size_t i = 0; i < (chip->hopper.tiles ? CK_COUNTOF(variants) : 1); i++) {
        const gemm_problem problem = {
            .m = 256,
            .n = 256,
            .k = 65536,
            .layers = 1,
            .type = (int)variants[i].type,
            .b_type = (int)variants[i].type,
            .method = variants[i].type == CK_E4M3 ? METHOD_PROMOTING : METHOD_PLAIN,
            .a_layout = ABI_K_MAJOR,
            .b_layout = ABI_K_MAJOR,
            .fusion = *variants[i].fusion,
            .exit = variants[i].exit,
            .schedule =
                variants[i].splits == ABI_NO_SPLITS ? CK_SCHEDULE_PERSISTENT : CK_SCHEDULE_STREAM_K,
            .reduction = variants[i].splits == ABI_ATOMIC ? CK_REDUCTION_ATOMIC : 0};
        static gemm_choice found[CHOICE_MAX_CANDIDATES];
        const size_t count = choice_candidates(chip, PROCESSORS, &problem, found);
        const kernel_spec *largest = &found[0].spec;
        for (size_t j = 1; j < count; j++)
            if (area(&found[j].spec) > area(largest))
                largest = &found[j].spec;
        if (largest->splits != variants[i].splits)
            errx(EXIT_FAILURE, "variant %zu is not split as it should be", i);
        write_kernel(chip, largest);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_FAILURE, "expected TARGET FOLDER");
    if (chdir(argv[2]) != 0)
        err(EXIT_FAILURE, "%s", argv[2]);
    const target *chip = target_find(argv[1]);
    if (!chip)
        chip = target_portable(argv[1]);

    static kernel_spec specs[CHOICE_MAX_DEFAULTS];
    const size_t count = choice_default_kernels(chip, specs);
    for (size_t i = 0; i < count; i++)
        if (!is_redundant(&specs[i]))
            write_kernel(chip, &specs[i]);
    write_variants(chip);
    for (int kind = 0; kind < SPEC_KINDS; kind++) {
        const size_t samples = family_of(kind) ? family_of(kind)->samples(chip, specs) : 0;
        for (size_t i = 0; i < samples; i++)
            write_kernel(chip, &specs[i]);
    }
    return EXIT_SUCCESS;
}
