#include "client/cli/patience.h"

#include "client/cli/cli.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

/* Written beforehand, since a signal handler cannot format. */
static char complaint[128], report[192];

static void give_up(int number)
{
    (void)number;
    (void)!write(STDERR_FILENO, complaint, strlen(complaint));
    (void)!write(STDOUT_FILENO, report, strlen(report));
    _exit(CLI_FAILED);
}

void patience_begin(uint32_t ms)
{
    char message[96];
    snprintf(message, sizeof message, "the daemon did not answer within %g s: it may be starting",
             ms / 1e3);
    snprintf(complaint, sizeof complaint, "ckctl: %s\n", message);
    if (cli.json)
        snprintf(report, sizeof report, "{\"error\": \"%s\", \"message\": \"%s\"}\n",
                 ck_status_name(CK_ERR_TIMEOUT), message);
    signal(SIGALRM, give_up);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {ms / 1000, ms % 1000 * 1000L}}, NULL);
}

void patience_end(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}
