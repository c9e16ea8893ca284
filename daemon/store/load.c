/* Making a version's program on a device. It is made as its owner's, who pays for its constants. */
#include "daemon/fail.h"
#include "daemon/log.h"
#include "daemon/memory/constant.h"
#include "daemon/plan/handles.h"
#include "daemon/store/contents.h"
#include "daemon/store/file.h"
#include "daemon/store/store.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct loader {
    store_version *version;
    program_table *table;
    Wire__CreateProgram *message;
    handle_table handles;
} loader;

/* The devices then share one host copy, and the file may have gone. */
static ck_status copy_buffers(loader *self, const program *sibling, ck_error *err)
{
    for (size_t i = 0; i < self->message->n_constants; i++) {
        const uint64_t id = self->message->constants[i]->buffer;
        if (handles_has(&self->handles, id))
            continue;
        buffer *copy;
        CK_TRY(constant_copy(contents_buffer(sibling, i), self->table->home, self->handles.account,
                             &copy, err));
        CK_TRY(handles_add(&self->handles, id, copy, NULL, err));
    }
    return CK_OK;
}

static void note_damage(store_version *version, const ck_error *damage)
{
    log_line(LOG_WARNING, "%s@%s is damaged: %s", version->label.name, version->hash,
             damage->message);
    pthread_mutex_lock(&version->home->lock);
    version->damage = *damage;
    pthread_mutex_unlock(&version->home->lock);
}

static ck_status read_buffers(loader *self, int file, ck_error *err)
{
    const Wire__Manifest *manifest = self->version->manifest;
    uint64_t position = 0;
    for (size_t i = 0; i < manifest->n_buffer_bytes; i++) {
        int fd;
        buffer *made;
        const ck_status status = store_file_read_buffer(file, manifest, i, &position, &fd, err);
        if (status == CK_ERR_INVALID)
            note_damage(self->version, err);
        CK_TRY(status);
        CK_TRY(constant_derive(self->table->home, manifest->owner, self->handles.account, fd,
                               manifest->buffer_bytes[i], &made, err));
        CK_TRY(handles_add(&self->handles, i + 1, made, NULL, err));
    }
    return CK_OK;
}

static ck_status read_file(loader *self, ck_error *err)
{
    store *home = self->version->home;
    pthread_mutex_lock(&home->changing);
    const int file =
        self->version->is_listed
            ? openat(home->folder, store_path_of(&self->version->label).text, O_RDONLY | O_CLOEXEC)
            : -1;
    ck_status status = CK_OK;
    if (file < 0)
        status = self->version->is_listed
                     ? fail_errno(err, "cannot open its file")
                     : ck_fail(err, CK_ERR_NOT_FOUND, "it has just been unpublished");
    pthread_mutex_unlock(&home->changing);
    CK_TRY(status);
    status = read_buffers(self, file, err);
    close(file);
    return status;
}

static ck_status make(store_version *version, program_table *table, const program *sibling,
                      program **out, ck_error *err)
{
    const Wire__Manifest *manifest = version->manifest;
    loader self = {
        version, table,
        wire__create_program__unpack(NULL, manifest->description.len, manifest->description.data)};
    if (!self.message)
        return ck_fail(err, CK_ERR_INVALID, "its description cannot be unpacked");
    handles_init(&self.handles);
    ck_status status = quota_open(version->home->memory_quotas, manifest->owner, getpid(),
                                  &self.handles.account, err);
    if (status == CK_OK)
        status = sibling ? copy_buffers(&self, sibling, err) : read_file(&self, err);
    if (status == CK_OK)
        status = program_create(table, manifest->owner, &self.handles, self.message, out, err);
    handles_destroy(&self.handles);
    quota_close(self.handles.account);
    wire__create_program__free_unpacked(self.message, NULL);
    return status;
}

/* Borrows the program on that device, or else on any: a held version keeps them all. */
static program *nearest(store_version *version, uint32_t device_index)
{
    pthread_mutex_lock(&version->home->lock);
    program *found = version->loaded[device_index];
    for (size_t i = 0; !found && i < BACKEND_MAX_DEVICES; i++)
        found = version->loaded[i];
    pthread_mutex_unlock(&version->home->lock);
    return found;
}

static ck_status load_once(store_version *version, program_table *table, uint32_t device_index,
                           ck_error *err)
{
    const program *sibling = nearest(version, device_index);
    if (sibling && sibling->table == table)
        return CK_OK;
    program *made;
    CK_TRY(make(version, table, sibling, &made, err));
    pthread_mutex_lock(&version->home->lock);
    if (version->loaded[device_index])
        program_release(made); /* it has been published again meanwhile */
    else
        version->loaded[device_index] = made;
    pthread_mutex_unlock(&version->home->lock);
    return CK_OK;
}

ck_status store_load(store_version *version, program_table *table, uint32_t device_index,
                     program **out, ck_error *err)
{
    const program *found = nearest(version, device_index);
    if (!found || found->table != table) {
        pthread_mutex_lock(&version->loading);
        const ck_status status = load_once(version, table, device_index, err);
        pthread_mutex_unlock(&version->loading);
        if (status != CK_OK) {
            error_prefix(err, "cannot load %s@%s", version->label.name, version->hash);
            return status;
        }
    }
    *out = program_retain(nearest(version, device_index));
    return CK_OK;
}
