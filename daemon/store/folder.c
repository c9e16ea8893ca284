/* Taking the store's folder, and finding what an earlier daemon left in it. */
#include "daemon/fail.h"
#include "daemon/log.h"
#include "daemon/store/index.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each folder that it creates is on the disk before anything is put in it. */
static ck_status enter(int *folder, const char *part, ck_error *err)
{
    if (mkdirat(*folder, part, 0700) == 0) {
        const int parent = openat(*folder, ".", O_RDONLY | O_CLOEXEC);
        if (parent >= 0) {
            (void)fsync(parent);
            close(parent);
        }
    } else if (faccessat(*folder, part, F_OK, 0) != 0 && errno == ENOENT) {
        return ck_fail(err, CK_ERR_SYSTEM, "cannot create %s", part);
    }
    const int inner = openat(*folder, part, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (inner < 0)
        return fail_errno(err, "cannot open %s", part);
    close(*folder);
    *folder = inner;
    return CK_OK;
}

static ck_status take_folder(store *self, const char *path, ck_error *err)
{
    if (!*path)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "none is set: give ckd a --state-dir");
    char parts[PATH_MAX + 16], *rest = parts;
    snprintf(parts, sizeof parts, "%s/programs", path);
    int at = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    ck_status status = CK_OK;
    for (const char *part; status == CK_OK && (part = strtok_r(rest, "/", &rest));)
        status = enter(&at, part, err);
    const int folder = status == CK_OK ? openat(at, ".", O_RDONLY | O_CLOEXEC) : -1;
    if (status == CK_OK && folder < 0)
        status = fail_errno(err, "cannot open programs");
    close(at);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(folder);
        return ck_fail(err, CK_ERR_SYSTEM, "another ckd is using it");
    }
    self->folder = folder;
    return status;
}

static void examine(store_version *version, const char *path)
{
    ck_error *damage = &version->damage;
    const int file = openat(version->home->folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat facts;
    if (file < 0 || fstat(file, &facts) != 0) {
        (void)fail_errno(damage, "cannot open its file");
    } else {
        version->bytes = (uint64_t)facts.st_size;
        (void)index_read_version(version, file, damage);
    }
    if (file >= 0)
        close(file);
    if (!version->manifest)
        log_line(LOG_WARNING, "a version of %s cannot be opened: %s (%s)", version->label.name,
                 damage->message, path);
}

static ck_status scan(store *self, ck_error *err)
{
    struct dirent **entries;
    const int count = scandirat(self->folder, ".", &entries, NULL, NULL);
    if (count < 0)
        return fail_errno(err, "cannot list it");
    ck_status status = CK_OK;
    for (int i = 0; i < count; i++) {
        const char *path = entries[i]->d_name;
        store_label label;
        if (strncmp(path, INDEX_DRAFT_PREFIX, strlen(INDEX_DRAFT_PREFIX)) == 0) {
            (void)unlinkat(self->folder, path, 0);
        } else if (store_parse_path(path, &label)) {
            store_version *version = index_new_version(self, &label);
            if (version) {
                examine(version, path);
                index_insert(version);
                store_release(version);
            } else {
                status = fail_no_host_memory(err);
            }
        }
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

void store_open(store *self, const char *path, quota_book *memory_quotas)
{
    *self = (store){.folder = -1,
                    .memory_quotas = memory_quotas,
                    .changing = PTHREAD_MUTEX_INITIALIZER,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    if (take_folder(self, path, &self->defect) == CK_OK && scan(self, &self->defect) == CK_OK)
        return;
    store_close(self);
    error_prefix(&self->defect, "publishing is off: the state folder%s%s", *path ? " " : "", path);
    log_line(LOG_WARNING, "%s", self->defect.message);
}

void store_close(store *self)
{
    pthread_mutex_lock(&self->lock);
    while (self->versions)
        index_remove(self->versions);
    pthread_mutex_unlock(&self->lock);
    if (self->folder >= 0)
        close(self->folder);
    self->folder = -1;
}
