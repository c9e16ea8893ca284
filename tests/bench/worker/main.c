/* A worker: makes the data, keeps the time and checks the results, for whichever side it links. */
#include "tests/bench/worker/device.h"
#include "tests/bench/worker/host.h"

#include <err.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_SAMPLES = 1 << 20 };

static problem job;
static float timings[MAX_SAMPLES];

static ck_status serve(const request *asked, reply *answer)
{
    ck_error *error = &answer->error;
    if (asked->verb == OPEN)
        job = asked->problem;
    const bool on_device = job.residency == ALL_ON_DEVICE;
    switch (asked->verb) {
    case OPEN:
        return on_device ? device_open(&job, error) : host_open(&job, error);
    case QUEUE:
        CK_TRY(device_queue(asked, &timings[0], error));
        answer->sample_count = 1;
        return CK_OK;
    case LOOP:
        return host_loop(asked->seconds, timings, MAX_SAMPLES, answer);
    case TUNE:
        CK_TRY(on_device ? device_tune(asked->seconds, error) : host_tune(asked->seconds, error));
        break;
    case CHECK: /* reading the results back would replace the kernel's name */
        CK_TRY(side_describe(&answer->status, error));
        return on_device ? device_check(&answer->status.error, error) : host_check(error);
    case STATUS:
        break;
    }
    return side_describe(&answer->status, error);
}

int main(void)
{
    FILE *replies = fdopen(dup(STDIN_FILENO), "w"); /* libraries may print to standard output */
    if (!replies || isatty(STDIN_FILENO))
        errx(2, "ckd-bench runs this program");
    ck_error start = {0};
    start.status = side_start(&start);
    for (request asked; fread(&asked, sizeof asked, 1, stdin) == 1;) {
        reply answer = {.error = start};
        if (start.status == CK_OK)
            answer.error.status = serve(&asked, &answer);
        fwrite(&answer, sizeof answer, 1, replies);
        fwrite(timings, sizeof timings[0], answer.sample_count, replies);
        fflush(replies);
    }
    side_close();
    return 0;
}
