/* One line to standard error, with its priority when that is the journal. Any thread may log. */
#pragma once

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING, LOG_INFO and so on. */
void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
