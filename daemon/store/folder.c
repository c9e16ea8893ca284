/* Taking the store's folder, and finding what an earlier daemon left in it. */
#include "daemon/fail.h"
#include "daemon/log.h"
#include "daemon/store/index.h"
#include "daemon/store/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static ck_status take_folder(store *self, const char *path, ck_error *err)
{
    if (!*path)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "none is set: give ckd a --state-dir");
    char programs[PATH_MAX + 16];
    snprintf(programs, sizeof programs, "%s/programs", path);
    int folder;
    CK_TRY(path_open_folder(programs, &folder, err));
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(folder);
        return ck_fail(err, CK_ERR_SYSTEM, "another ckd is using it");
    }
    self->folder = folder;
    return CK_OK;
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
                pthread_mutex_lock(&self->lock);
                index_insert(version);
                pthread_mutex_unlock(&self->lock);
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

static ck_status try_to_open(store *self, ck_error *err)
{
    ck_status status = take_folder(self, self->path, err);
    if (status == CK_OK)
        status = scan(self, err);
    self->is_open = status == CK_OK;
    if (status != CK_OK) {
        store_close(self);
        error_prefix(err, "publishing is off: the state folder%s%s", *self->path ? " " : "",
                     self->path);
    }
    return status;
}

ck_status store_ensure_open(store *self, ck_error *err)
{
    if (self->is_open)
        return CK_OK;
    pthread_mutex_lock(&self->changing);
    const ck_status status = self->is_open ? CK_OK : try_to_open(self, err);
    pthread_mutex_unlock(&self->changing);
    return status;
}

void store_open(store *self, const char *path, quota_book *memory_quotas)
{
    *self = (store){.path = path,
                    .folder = -1,
                    .memory_quotas = memory_quotas,
                    .changing = PTHREAD_MUTEX_INITIALIZER,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    ck_error err;
    if (store_ensure_open(self, &err) != CK_OK)
        log_line(LOG_WARNING, "%s", err.message);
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
