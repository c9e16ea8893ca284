/* What ckctl doctor can see without a daemon. */
#include "client/cli/doctor.h"
#include "client/lib/address.h"

#include <glob.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVICE_GROUP "ckd"
#define INSTALL_FIX "Run ./dev install in ckd's source folder"

/* Returns how many there are. Clients never open them, so a closed one is only a warning. */
static size_t examine_device_files(doctor_report *report, const char *pattern, bool service_wanted)
{
    glob_t found;
    const size_t count = glob(pattern, GLOB_BRACE, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = found.gl_pathv[i];
        struct stat file;
        if (stat(path, &file) != 0)
            continue;
        const address_name group = address_group_name(file.st_gid);
        const bool in_the_way = !service_wanted && access(path, R_OK | W_OK) != 0;
        char fix[256];
        snprintf(fix, sizeof fix,
                 "To run ckd as this user: sudo usermod -aG %s %s, then log in again", group.text,
                 address_user_name(geteuid()).text);
        doctor_note(report, in_the_way ? DOCTOR_WARNING : DOCTOR_OK, "gpu", in_the_way ? fix : NULL,
                    "%s, mode %04o, group %s", path, file.st_mode & 07777, group.text);
    }
    globfree(&found);
    return count;
}

static void examine_gpus(doctor_report *report, bool service_wanted)
{
    const size_t amd = examine_device_files(report, "/dev/kfd", service_wanted);
    if (amd && !examine_device_files(report, "/dev/dri/renderD*", service_wanted))
        doctor_note(report, DOCTOR_WARNING, "gpu", "In a container, pass in /dev/dri as well",
                    "there is /dev/kfd, but no /dev/dri/renderD*");
    report->machine_has_gpu =
        amd + examine_device_files(report, "/dev/nvidia{ctl,[0-9]*}", service_wanted) > 0;
    if (!report->machine_has_gpu)
        doctor_note(report, DOCTOR_OK, "gpu", NULL,
                    "none here: neither /dev/kfd (AMD) nor /dev/nvidiactl (NVIDIA) exists");
}

static void examine_group(doctor_report *report, bool service_wanted)
{
    const doctor_level level = service_wanted ? DOCTOR_WARNING : DOCTOR_OK;
    const address_name user = address_user_name(geteuid());
    const struct group *group = getgrnam(SERVICE_GROUP);
    if (!group) {
        doctor_note(report, level, "group", service_wanted ? INSTALL_FIX : NULL,
                    "there is no group " SERVICE_GROUP ", which only the system service needs");
        return;
    }
    if (geteuid() == 0 || getegid() == group->gr_gid || group_member(group->gr_gid)) {
        doctor_note(report, DOCTOR_OK, "group", NULL, "%s may use the system service", user.text);
        return;
    }
    bool listed = false;
    for (char **member = group->gr_mem; *member; member++)
        listed |= strcmp(*member, user.text) == 0;
    char fix[256] = "Log in again, or run newgrp " SERVICE_GROUP;
    if (!listed)
        snprintf(fix, sizeof fix, "sudo usermod -aG " SERVICE_GROUP " %s, then log in again",
                 user.text);
    doctor_note(report, level, "group", service_wanted ? fix : NULL,
                "%s %s group " SERVICE_GROUP ", which the system service needs", user.text,
                listed ? "logged in before joining" : "is not in");
}

static bool unit_exists(const char *name)
{
    char pattern[256];
    snprintf(pattern, sizeof pattern, "{/etc,/run,/usr/local/lib,/usr/lib,/lib}/systemd/system/%s",
             name);
    glob_t found;
    const bool exists = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return exists;
}

static void examine_units(doctor_report *report, bool service_wanted)
{
    const char *text = "ckd.service and ckd.socket are installed and enabled", *fix = NULL;
    if (access("/run/systemd/system", F_OK) != 0) {
        text = "not running here, so the daemon is started by hand: ckd --socket PATH";
    } else if (!unit_exists("ckd.service") || !unit_exists("ckd.socket")) {
        text = "ckd.service and ckd.socket are not both installed";
        fix = INSTALL_FIX;
    } else if (!unit_exists("*.wants/ckd.{socket,service}")) {
        text = "ckd.service and ckd.socket are installed, but will not start at boot";
        fix = "sudo systemctl enable --now ckd.socket";
    }
    if (!service_wanted)
        fix = NULL;
    doctor_note(report, fix ? DOCTOR_WARNING : DOCTOR_OK, "systemd", fix, "%s", text);
}

void doctor_examine_machine(doctor_report *report, bool service_wanted)
{
    examine_gpus(report, service_wanted);
    examine_group(report, service_wanted);
    examine_units(report, service_wanted);
}
