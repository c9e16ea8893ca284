/* The program ckd-<platform>-compile, in terms of hipRTC. It is a process of its own because
 * run-time compilers can abort. */
#include "daemon/backend/hip/driver/compiler.h"

#include <hip/hiprtc.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MAX_OPTIONS = 64 };

static void check(hiprtcResult result, const char *doing)
{
    if (result != HIPRTC_SUCCESS)
        errx(EXIT_FAILURE, "%s: %s", doing, hiprtcGetErrorString(result));
}

static char *allocate(size_t bytes)
{
    char *memory = calloc(1, bytes);
    if (!memory)
        err(EXIT_FAILURE, "allocating %zu bytes", bytes);
    return memory;
}

static hiprtcProgram read_program(void)
{
    char *source = NULL;
    size_t capacity = 0;
    if (getdelim(&source, &capacity, '\0', stdin) <= 0)
        errx(EXIT_FAILURE, "no source on standard input");
    hiprtcProgram program;
    const hiprtcResult result = hiprtcCreateProgram(&program, source, "kernel.hip", 0, NULL, NULL);
    free(source);
    check(result, "reading the source");
    return program;
}

static hiprtcResult compile(hiprtcProgram program, const char *target, char **further)
{
    char target_option[128];
    snprintf(target_option, sizeof target_option, "%s%s", platform_target_option, target);
    const char *options[MAX_OPTIONS] = {target_option};
    int count = 1;
    for (const char *const *option = platform_options; *option; option++)
        options[count++] = *option;
    for (; *further; further++) {
        if (count == MAX_OPTIONS)
            errx(EXIT_USAGE, "more than %d options", MAX_OPTIONS);
        options[count++] = *further;
    }
    return hiprtcCompileProgram(program, count, options);
}

static void print_log(hiprtcProgram program)
{
    size_t bytes = 0;
    if (hiprtcGetProgramLogSize(program, &bytes) != HIPRTC_SUCCESS || bytes == 0)
        return;
    char *text = allocate(bytes + 1); /* hipRTC does not end it with a null. */
    if (hiprtcGetProgramLog(program, text) == HIPRTC_SUCCESS && text[0])
        fprintf(stderr, "%s\n", text);
    free(text);
}

static void write_code(hiprtcProgram program)
{
    size_t bytes = 0;
    check(hiprtcGetCodeSize(program, &bytes), "measuring the code");
    if (bytes == 0)
        errx(EXIT_FAILURE, "the compiler produced no machine code");
    char *code = allocate(bytes);
    check(hiprtcGetCode(program, code), "fetching the code");
    if (fwrite(code, 1, bytes, stdout) != bytes || fflush(stdout) != 0)
        err(EXIT_FAILURE, "writing the code");
    free(code);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        char version[256];
        if (!platform_compiler_version(version, sizeof version))
            errx(EXIT_FAILURE, "the compiler does not tell its version");
        puts(version);
        return EXIT_SUCCESS;
    }
    if (argc < 2 || argv[1][0] == '-')
        errx(EXIT_USAGE, "expected TARGET [OPTION...] <source >code, or --version");

    hiprtcProgram program = read_program();
    const hiprtcResult result = compile(program, argv[1], argv + 2);
    print_log(program);
    if (result == HIPRTC_SUCCESS)
        write_code(program);
    else
        warnx("compiling for %s: %s", argv[1], hiprtcGetErrorString(result));
    hiprtcDestroyProgram(&program);
    return result == HIPRTC_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
