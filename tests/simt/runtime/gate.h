/* Lets a test hold the emulator up for as long as it likes. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

/* Waits while the file that the variable names exists. */
static inline void gate_pass(const char *variable)
{
    const char *path = getenv(variable);
    while (path && access(path, F_OK) == 0)
        usleep(5000);
}
