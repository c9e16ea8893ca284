/* A private ckd on the cpu, whole, on threads of this process: so its coverage, its allocations and
 * its faults are the test's. */
#pragma once

/* The daemon's main(), which the build renames. */
int ckd_main(int argc, char **argv);

/* The first call starts it. It is stopped when the process exits, and must stop cleanly. */
const char *inner_daemon_socket(void);

/* A fresh one, in which a test may keep its own files. */
const char *inner_daemon_folder(void);
