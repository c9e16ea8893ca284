#include "tests/bench/mps.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTROL "nvidia-cuda-mps-control"

enum { TIMEOUT_S = 30, OUTPUT_SIZE = 1024 };

/* Runs the control program on one command. Its input and output are files, not pipes, which the
 * daemon that it leaves behind would hold open. */
static ck_status control(const mps *service, const char *option, const char *command,
                         char output[OUTPUT_SIZE], ck_error *error)
{
    const int in = memfd_create("command", MFD_CLOEXEC), out = memfd_create("output", MFD_CLOEXEC);
    if (in < 0 || out < 0 || pwrite(in, command, strlen(command), 0) < 0)
        err(1, "memfd");
    const pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        for (char *const *entry = service->env; *entry; entry++)
            putenv(*entry);
        alarm(TIMEOUT_S); /* survives the exec, but not the daemon's fork */
        if (dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
            dup2(out, STDERR_FILENO) >= 0)
            execlp(CONTROL, CONTROL, option, (char *)NULL);
        warn("cannot run it");
        _exit(127);
    }
    int status = -1;
    waitpid(pid, &status, 0);
    const ssize_t length = pread(out, output, OUTPUT_SIZE - 1, 0);
    output[length > 0 ? length : 0] = '\0';
    close(in);
    close(out);
    if (status != 0)
        return ck_fail(error, CK_ERR_SYSTEM, CONTROL " failed (wait status %#x): %s", status,
                       output);
    return CK_OK;
}

ck_status mps_start(mps *service, const char *folder, ck_error *error)
{
    *service = (mps){.env = {service->pipes, service->logs, NULL}};
    snprintf(service->pipes, sizeof service->pipes, "CUDA_MPS_PIPE_DIRECTORY=%s/mps", folder);
    snprintf(service->logs, sizeof service->logs, "CUDA_MPS_LOG_DIRECTORY=%s/mps-log", folder);
    for (char *const *entry = service->env; *entry; entry++)
        if (mkdir(strchr(*entry, '=') + 1, 0700) != 0)
            return ck_fail(error, CK_ERR_SYSTEM, "cannot create %s", *entry);
    char output[OUTPUT_SIZE];
    return control(service, "-d", "", output, error);
}

/* Returns the next process id in a list of them, or 0 at its end. */
static long next_pid(char **list)
{
    return strtol(*list, list, 10);
}

size_t mps_count_clients(const mps *service)
{
    char servers[OUTPUT_SIZE], clients[OUTPUT_SIZE], command[64];
    if (control(service, NULL, "get_server_list\n", servers, NULL) != CK_OK)
        return 0;
    size_t count = 0;
    char *server = servers;
    for (long pid; (pid = next_pid(&server)) > 0;) {
        snprintf(command, sizeof command, "get_client_list %ld\n", pid);
        if (control(service, NULL, command, clients, NULL) == CK_OK)
            for (char *client = clients; next_pid(&client) > 0;)
                count++;
    }
    return count;
}

ck_status mps_stop(const mps *service, ck_error *error)
{
    char output[OUTPUT_SIZE];
    return control(service, NULL, "quit\n", output, error);
}
