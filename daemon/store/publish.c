/* Adding and removing versions. A file is written as a draft, and one rename makes it a version. */
#include "daemon/fail.h"
#include "daemon/limits.h"
#include "daemon/store/contents.h"
#include "daemon/store/file.h"
#include "daemon/store/index.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

static ck_status check_owner(const store_version *current, uid_t user, ck_error *err)
{
    if (!current || user == 0 || user == current->label.owner)
        return CK_OK;
    return ck_fail(err, CK_ERR_PERMISSION, "the name %s belongs to another user",
                   current->label.name);
}

static ck_status check_room(const store *self, const store_version *draft, ck_error *err)
{
    const uid_t owner = draft->label.owner;
    uint64_t bytes = 0, own = 0, all = 0;
    const store_version *const lists[] = {self->versions, self->drafts};
    for (size_t i = 0; i < CK_COUNTOF(lists); i++) {
        for (const store_version *each = lists[i]; each; each = each->next, all++) {
            own += each->label.owner == owner;
            bytes += each->label.owner == owner ? each->bytes : 0;
        }
    }
    const uint64_t limit = limit_get(LIMIT_USER_PUBLISHED);
    if (bytes + draft->bytes > limit) {
        error_set(err, CK_ERR_LIMIT,
                  "user %u asks for %" PRIu64 " more, and has %" PRIu64 " stored; unpublish some",
                  owner, draft->bytes, bytes);
        return limit_refuse(LIMIT_USER_PUBLISHED, limit, err);
    }
    if (own >= STORE_MAX_USER_VERSIONS || all >= STORE_MAX_VERSIONS)
        return ck_fail(err, CK_ERR_LIMIT,
                       "at most %d versions may be published by one user, and %d in all",
                       STORE_MAX_USER_VERSIONS, STORE_MAX_VERSIONS);
    return CK_OK;
}

/* A name that root replaces keeps its owner. */
static ck_status reserve(store *self, store_version *draft, uid_t user, Wire__Manifest *manifest,
                         ck_error *err)
{
    const store_version *current = index_find(self, draft->label.name, "");
    CK_TRY(check_owner(current, user, err));
    manifest->owner = draft->label.owner = current ? current->label.owner : user;
    draft->bytes = store_file_bytes(manifest);
    CK_TRY(check_room(self, draft, err));
    LL_PREPEND(self->drafts, draft);
    return CK_OK;
}

static ck_status write_draft(store_version *draft, const char *path, Wire__Manifest *manifest,
                             const int *sources, ck_error *err)
{
    const int file = openat(draft->home->folder, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno(err, "cannot create its file");
    ck_status status = store_file_write(file, manifest, sources, err);
    if (status == CK_OK)
        status = index_read_version(draft, file, err);
    close(file);
    return status;
}

static ck_status sync_folder(const store *self, ck_error *err)
{
    return fsync(self->folder) == 0 ? CK_OK : fail_errno(err, "cannot write the state folder");
}

static ck_status remove_file(const store *self, const store_label *label, ck_error *err)
{
    if (unlinkat(self->folder, store_path_of(label).text, 0) == 0 || errno == ENOENT)
        return CK_OK;
    return fail_errno(err, "cannot remove a file of %s", label->name);
}

static ck_status remove_version(store *self, store_version *version, ck_error *err)
{
    CK_TRY(remove_file(self, &version->label, err));
    pthread_mutex_lock(&self->lock);
    index_remove(version);
    pthread_mutex_unlock(&self->lock);
    return CK_OK;
}

static void prune(store *self, const store_version *current)
{
    size_t place = 1;
    for (store_version *each = index_older(current), *next; each; each = next) {
        next = index_older(each);
        pthread_mutex_lock(&self->lock);
        const bool is_held = each->references > 0;
        pthread_mutex_unlock(&self->lock);
        if (++place > STORE_KEPT_VERSIONS && !is_held)
            (void)remove_version(self, each, NULL); /* the next publication tries again */
    }
}

/* Gives a reference to the entry of a draft whose file is in place. If its contents were published
 * before, that version takes the file, so that old and new handles share one program. */
static store_version *list_draft(store *self, store_version *draft)
{
    store_version *twin = index_find(self, draft->label.name, draft->hash);
    if (twin && remove_file(self, &twin->label, NULL) != CK_OK)
        twin = NULL; /* it stays listed, or unpublishing would leave its file behind */
    store_version *listed = store_retain(twin ? twin : draft);
    pthread_mutex_lock(&self->lock);
    if (twin) {
        index_remove(twin);
        twin->label.sequence = draft->label.sequence;
        twin->readers = draft->readers;
        twin->group = draft->group;
        twin->published_at = draft->published_at;
        twin->bytes = draft->bytes;
        twin->damage = draft->damage;
    }
    index_insert(listed);
    pthread_mutex_unlock(&self->lock);
    return listed;
}

static ck_status commit(store *self, store_version *draft, const char *path, store_version **out,
                        ck_error *err)
{
    const store_version *current = index_find(self, draft->label.name, "");
    if (current && current->label.owner != draft->label.owner)
        return ck_fail(err, CK_ERR_PERMISSION, "another user has taken the name meanwhile");
    draft->label.sequence = current ? current->label.sequence + 1 : 1;
    if (renameat(self->folder, path, self->folder, store_path_of(&draft->label).text) != 0)
        return fail_errno(err, "cannot name its file");
    const ck_status status = sync_folder(self, err);
    if (status != CK_OK) {
        (void)remove_file(self, &draft->label, NULL);
        return status;
    }
    *out = list_draft(self, draft);
    prune(self, *out);
    return CK_OK;
}

static ck_status add_version(store *self, store_version *draft, uid_t user,
                             Wire__Manifest *manifest, const int *sources, store_version **out,
                             ck_error *err)
{
    pthread_mutex_lock(&self->changing);
    ck_status status = reserve(self, draft, user, manifest, err);
    pthread_mutex_unlock(&self->changing);
    CK_TRY(status);

    char path[64];
    snprintf(path, sizeof path, INDEX_DRAFT_PREFIX "%" PRIu64, ++self->last_draft);
    status = write_draft(draft, path, manifest, sources, err);

    pthread_mutex_lock(&self->changing);
    LL_DELETE(self->drafts, draft);
    if (status == CK_OK)
        status = commit(self, draft, path, out, err);
    if (status != CK_OK)
        (void)unlinkat(self->folder, path, 0);
    pthread_mutex_unlock(&self->changing);
    return status;
}

static ck_status check_request(store *self, const Wire__Publish *wanted, ck_error *err)
{
    CK_TRY(store_check_name(wanted->name, err));
    if (wanted->readers > CK_READERS_ALL)
        return ck_fail(err, CK_ERR_INVALID, "readers is %u, which is no ck_readers",
                       wanted->readers);
    if (wanted->readers == CK_READERS_GROUP && wanted->group == UINT32_MAX)
        return ck_fail(err, CK_ERR_INVALID, "readers is CK_READERS_GROUP, but no group is given");
    return store_ensure_open(self, err);
}

ck_status store_publish(store *self, uid_t user, const Wire__Publish *wanted, program *code,
                        uint32_t device_index, store_version **out, ck_error *err)
{
    CK_TRY(check_request(self, wanted, err));
    store_label label = {0};
    snprintf(label.name, sizeof label.name, "%s", wanted->name);
    Wire__Manifest manifest = WIRE__MANIFEST__INIT;
    manifest.name = label.name;
    manifest.readers = wanted->readers;
    manifest.group = wanted->readers == CK_READERS_GROUP ? wanted->group : 0;
    manifest.published_at = time(NULL);

    bundle room = {0};
    int *sources = NULL;
    store_version *draft = index_new_version(self, &label);
    ck_status status =
        draft ? contents_of(code, &room, &manifest, &sources, err) : fail_no_host_memory(err);
    if (status == CK_OK)
        status = add_version(self, draft, user, &manifest, sources, out, err);
    store_release(draft);
    bundle_clear(&room);
    if (status != CK_OK) {
        error_prefix(err, "cannot publish %s", label.name);
        return status;
    }
    pthread_mutex_lock(&self->lock);
    if (!(*out)->loaded[device_index])
        (*out)->loaded[device_index] = program_retain(code);
    pthread_mutex_unlock(&self->lock);
    return CK_OK;
}

/* The oldest go first, so that a kill in the middle brings no replaced version back. */
static ck_status remove_versions(store *self, const store_reference *wanted, ck_error *err)
{
    for (;;) {
        store_version *oldest = NULL;
        for (store_version *each = index_find(self, wanted->name, ""); each;
             each = index_older(each))
            if (!*wanted->hash || strcmp(each->hash, wanted->hash) == 0)
                oldest = each;
        if (!oldest)
            return CK_OK;
        CK_TRY(remove_version(self, oldest, err));
        CK_TRY(sync_folder(self, err));
    }
}

ck_status store_unpublish(store *self, uid_t user, const char *reference, ck_error *err)
{
    store_reference wanted;
    CK_TRY(store_parse_reference(reference, &wanted, err));
    CK_TRY(store_ensure_open(self, err));
    pthread_mutex_lock(&self->changing);
    ck_status status = check_owner(index_find(self, wanted.name, ""), user, err);
    if (status == CK_OK)
        status = index_find(self, wanted.name, wanted.hash) ? remove_versions(self, &wanted, err)
                                                            : index_refuse_unknown(reference, err);
    pthread_mutex_unlock(&self->changing);
    return status;
}
