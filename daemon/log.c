#include "daemon/log.h"

#include "proto/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define LINE_BYTES 2048

static bool is_journal;

/* A shell that a service started inherits JOURNAL_STREAM, so it counts only if it names ours. */
__attribute__((constructor)) static void examine_stream(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream = {0};
    char own[48];
    (void)fstat(STDERR_FILENO, &stream);
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    is_journal = journal && strcmp(journal, own) == 0;
    (void)setlocale(LC_CTYPE, "C.UTF-8"); /* the journal's and the metrics', whatever $LANG says */
}

/* One write, so that the lines of several threads do not mix. */
static void put(int priority, const char *text)
{
    const char marker[] = {'<', (char)('0' + priority), '>', '\0'};
    const char *prefix = is_journal ? marker : "ckd: ";
    const struct iovec parts[] = {
        {(char *)prefix, strlen(prefix)}, {(char *)text, strlen(text)}, {(char *)"\n", 1}};
    (void)!writev(STDERR_FILENO, parts, 3);
}

void log_line(int priority, const char *format, ...)
{
    char text[LINE_BYTES], safe[TEXT_ESCAPED_SIZE(LINE_BYTES)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_escape(text, safe, sizeof safe);
    put(priority, safe);
}

void log_from_signal(int priority, const char *text)
{
    put(priority, text);
}
