#include "daemon/server/reload.h"

#include "daemon/log.h"
#include "proto/error.h"

ck_status reload_settings(options *running, ck_error *err)
{
    options fresh;
    CK_TRY(options_parse(running->argc, running->argv, &fresh, err));
    limits_apply(&fresh.set.limits);
    for (size_t i = 0; i < SETTINGS_COUNT; i++) {
        const setting_info about = settings_describe(i);
        if (!settings_differ(&running->set, &fresh.set, i))
            continue;
        if (about.needs_restart)
            log_line(LOG_WARNING, "%s has changed, but that needs a restart", about.name);
        else if (i >= SETTINGS_FIRST_LIMIT)
            log_line(LOG_INFO, "%s is now %s", about.name,
                     limit_format(limit_setting((limit_id)(i - SETTINGS_FIRST_LIMIT))).text);
    }
    running->set.limits = fresh.set.limits;
    running->set.metrics = fresh.set.metrics;
    if (fresh.config)
        log_line(LOG_INFO, "reloaded %s", fresh.config);
    else
        log_line(LOG_INFO, "reloaded, but there is no " OPTIONS_SYSTEM_CONFIG);
    return CK_OK;
}
