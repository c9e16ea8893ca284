/* One line to standard error, with its priority when that is the journal. Any thread may log. */
#pragma once

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING, LOG_INFO and so on. The line is escaped as text_escape()
 * does, so it may quote a client. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For a signal handler, and a short text of the daemon's own. */
void log_from_signal(int priority, const char *text);
