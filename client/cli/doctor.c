/* ckctl doctor. */
#include "client/cli/doctor.h"

#include "client/lib/address.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>

#define PATIENCE_MS 15000

enum { OPTION_SELF_TEST = 0x200 };

void doctor_note(doctor_report *report, doctor_level level, const char *topic, const char *fix,
                 const char *format, ...)
{
    static const char *const levels[] = {"ok", "warning", "error"};
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    report->errors += level == DOCTOR_ERROR;
    json_array_append_new(report->findings,
                          json_pack("{s:s, s:s, s:o, s:s*}", "level", levels[level], "topic", topic,
                                    "text", cli_string(text), "fix", fix));
    if (cli.json)
        return;
    printf("%-8s %-10s %s\n", levels[level], topic, cli_escaped(text).text);
    if (fix)
        printf("%-8s %-10s %s\n", "", "fix:", fix);
    fflush(stdout);
}

static void examine_socket(doctor_report *report, const address *where)
{
    const char *path = where->socket.sun_path;
    struct stat file;
    if (stat(path, &file) != 0)
        return; /* connecting will say why */
    if (!S_ISSOCK(file.st_mode)) {
        doctor_note(report, DOCTOR_ERROR, "socket", "Remove the file, or name another path",
                    "%s (%s) is not a socket", path, where->origin);
        return;
    }
    const bool open_to_all = file.st_mode & S_IWOTH;
    doctor_note(report, open_to_all ? DOCTOR_WARNING : DOCTOR_OK, "socket",
                open_to_all ? "Every user can use the daemon: give the socket mode 0660" : NULL,
                "%s (%s), mode %04o, owner %s, group %s", path, where->origin, file.st_mode & 07777,
                address_user_name(file.st_uid).text, address_group_name(file.st_gid).text);
}

static void examine_device(doctor_report *report, uint32_t index, const ck_device_info *device)
{
    char topic[32];
    snprintf(topic, sizeof topic, "device %u", index);
    doctor_note(report, DOCTOR_OK, topic, NULL, "%s (%s%s%s), %s free of %s", device->name,
                device->backend, *device->target ? ", " : "", device->target,
                cli_bytes(device->memory_free).text, cli_bytes(device->memory_total).text);
    doctor_note(report, DOCTOR_OK, "driver", NULL, "%s", device->driver);
    if (*device->compiler)
        doctor_note(report, DOCTOR_OK, "compiler", NULL, "%s", device->compiler);
    if (*device->warning)
        doctor_note(report, DOCTOR_WARNING, topic,
                    "The daemon's log has the details (journalctl -u ckd); check the results with "
                    "ckctl doctor --self-test",
                    "%s", device->warning);
    if (report->machine_has_gpu && strcmp(device->backend, "cpu") == 0)
        doctor_note(report, DOCTOR_WARNING, topic,
                    "Start it with --backend hip, which uses the GPU or says why it cannot",
                    "this machine has a GPU, but the daemon computes on the CPU");
}

static void examine_daemon(doctor_report *report, bool self_test)
{
    ck_info *info;
    ck_error err;
    if (cli_get_info(&info, &err) != CK_OK) {
        doctor_note(report, DOCTOR_ERROR, "daemon", NULL, "%s", err.message);
        return;
    }

    const bool differs = strcmp(info->version, CKD_VERSION) != 0;
    doctor_note(report, differs ? DOCTOR_WARNING : DOCTOR_OK, "daemon",
                differs ? "This ckctl is " CKD_VERSION ": after an upgrade, restart the daemon"
                        : NULL,
                "ckd %s, pid %" PRIu64, info->version, info->pid);
    for (uint32_t i = 0; i < info->device_count; i++) {
        if (cli.connect.device != CK_ANY_DEVICE && cli.connect.device != (int)i)
            continue;
        examine_device(report, i, info->devices[i]);
        if (self_test)
            doctor_self_test(report, (int)i);
    }
    ck_info_free(info);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    (void)text;
    if (key != OPTION_SELF_TEST)
        return ARGP_ERR_UNKNOWN;
    *(bool *)state->input = true;
    return 0;
}

int doctor_command(int argc, char **argv)
{
    const struct argp_option options[] = {
        {"self-test", OPTION_SELF_TEST, NULL, 0, "Also check and time every op on each device", 0},
        {0},
    };
    const struct argp parser = {.options = options,
                                .parser = parse,
                                .doc = "Say what was found, what is wrong, and how to fix it.",
                                .children = cli_common};
    bool self_test = false;
    argp_parse(&parser, argc, argv, 0, NULL, &self_test);
    cli.connect.timeout_ms = PATIENCE_MS;

    address where;
    ck_error err;
    if (address_choose(cli.connect.socket, &where, &err) != CK_OK)
        return cli_fail(&err);
    doctor_report report = {.findings = json_array(), .tests = json_array()};
    doctor_examine_machine(&report, strcmp(where.socket.sun_path, ADDRESS_SYSTEM_PATH) == 0);
    examine_socket(&report, &where);
    examine_daemon(&report, self_test);

    if (!cli.json && report.errors)
        printf("\nErrors: %u.\n", report.errors);
    else if (!cli.json)
        puts("\nNo errors.");
    cli_emit(json_pack("{s:b, s:o, s:o}", "healthy", !report.errors, "findings", report.findings,
                       "self_test", report.tests));
    return report.errors ? CLI_FAILED : 0;
}
