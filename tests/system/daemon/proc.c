#include "tests/system/daemon/proc.h"

#include <err.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static glob_t find(pid_t pid, const char *pattern)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, pattern);
    glob_t found;
    if (glob(path, GLOB_NOSORT, NULL, &found) != 0)
        errx(1, "nothing matches %s", path);
    return found;
}

static uint64_t sum_over_lines(pid_t pid, const char *pattern, uint64_t (*value)(const char *line))
{
    glob_t found = find(pid, pattern);
    uint64_t sum = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        if (!file)
            continue; /* a thread that has ended */
        for (char line[1024]; fgets(line, sizeof line, file);)
            sum += value(line);
        fclose(file);
    }
    globfree(&found);
    return sum;
}

size_t proc_descriptors(pid_t pid)
{
    glob_t found = find(pid, "fd/*");
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static uint64_t is_memfd(const char *line)
{
    return strstr(line, "/memfd:") != NULL;
}

size_t proc_shared_mappings(pid_t pid)
{
    return sum_over_lines(pid, "maps", is_memfd);
}

static uint64_t anonymous_bytes(const char *line)
{
    return strstr(line, "RssAnon:") ? strtoull(strchr(line, ':') + 1, NULL, 10) << 10 : 0;
}

uint64_t proc_heap_bytes(pid_t pid)
{
    return sum_over_lines(pid, "status", anonymous_bytes);
}

static uint64_t switches(const char *line)
{
    return strstr(line, "ctxt_switches:") ? strtoull(strchr(line, ':') + 1, NULL, 10) : 0;
}

/* A thread that spins may never be switched out, but its time grows. */
static uint64_t clock_ticks(const char *line)
{
    enum { FIELDS_BEFORE_USER_TIME = 12 };
    char *field = strrchr(line, ')');
    for (int i = 0; field && i < FIELDS_BEFORE_USER_TIME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    const uint64_t user = strtoull(field, &field, 10);
    return user + strtoull(field, NULL, 10);
}

uint64_t proc_activity(pid_t pid)
{
    return sum_over_lines(pid, "task/*/status", switches) +
           sum_over_lines(pid, "stat", clock_ticks);
}
