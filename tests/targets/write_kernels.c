/* Writes the source of each of a target's default kernels to FOLDER/<name>.hip, and lists them. */
#include "daemon/backend/hip/choice.h"
#include "daemon/backend/hip/source.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void write_source(const kernel_spec *spec, const char *name)
{
    char path[SPEC_NAME_SIZE + 8];
    snprintf(path, sizeof path, "%s.hip", name);
    char *source = source_generate(spec);
    FILE *file = fopen(path, "w");
    if (!source || !file || fputs(source, file) < 0 || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
    free(source);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_FAILURE, "expected TARGET FOLDER");
    if (chdir(argv[2]) != 0)
        err(EXIT_FAILURE, "%s", argv[2]);
    const target *gpu = target_find(argv[1]);
    if (!gpu)
        gpu = target_portable(argv[1]);

    static kernel_spec specs[CHOICE_MAX_DEFAULTS];
    const size_t count = choice_default_kernels(gpu, specs);
    for (size_t i = 0; i < count; i++) {
        char name[SPEC_NAME_SIZE];
        spec_name(&specs[i], name);
        write_source(&specs[i], name);
        printf("%s %d %d\n", name, specs[i].lds_bytes, gpu->wave_size);
    }
    return EXIT_SUCCESS;
}
