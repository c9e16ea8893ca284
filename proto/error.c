#include "proto/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_set(ck_error *err, ck_status status, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    err->status = status;
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void error_prefix(ck_error *err, const char *format, ...)
{
    if (!err)
        return;
    char context[CK_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    const ck_error cause = *err;
    error_set(err, cause.status, "%s: %s", context, cause.message);
}

ck_status error_of_system(const char *doing, ck_error *err)
{
    const int cause = errno;
    const ck_status status = cause == ENOMEM || cause == ENOSPC   ? CK_ERR_NO_MEMORY
                             : cause == EMFILE || cause == ENFILE ? CK_ERR_LIMIT
                                                                  : CK_ERR_SYSTEM;
    return ck_fail(err, status, "cannot %s: %s%s", doing, strerror(cause),
                   cause == EMFILE
                       ? " (each constant buffer, and each shared one above 8 MiB, holds "
                         "a descriptor: raise ulimit -n, or put several tensors in one "
                         "buffer)"
                       : "");
}

const char *ck_status_name(ck_status status)
{
#define NAMED(status) [status] = #status
    static const char *const names[] = {
        NAMED(CK_OK),
        NAMED(CK_ERR_INVALID),
        NAMED(CK_ERR_RANGE),
        NAMED(CK_ERR_HANDLE),
        NAMED(CK_ERR_UNSUPPORTED),
        NAMED(CK_ERR_LIMIT),
        NAMED(CK_ERR_NO_MEMORY),
        NAMED(CK_ERR_CONNECT),
        NAMED(CK_ERR_PERMISSION),
        NAMED(CK_ERR_PROTOCOL),
        NAMED(CK_ERR_DISCONNECTED),
        NAMED(CK_ERR_TIMEOUT),
        NAMED(CK_ERR_DEVICE),
        NAMED(CK_ERR_LOST),
        NAMED(CK_ERR_DEPENDENCY),
        NAMED(CK_ERR_SYSTEM),
        NAMED(CK_ERR_DEADLINE),
        NAMED(CK_ERR_CANCELLED),
        NAMED(CK_ERR_NOT_FOUND),
        NAMED(CK_ERR_RESTARTED),
        NAMED(CK_ERR_QUARANTINED),
    };
#undef NAMED
    return (size_t)status < CK_COUNTOF(names) ? names[status] : "an unknown status";
}
