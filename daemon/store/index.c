#include "daemon/store/index.h"

#include "daemon/fail.h"
#include "daemon/store/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

store_version *index_new_version(store *self, const store_label *label)
{
    store_version *version = malloc(sizeof *version);
    if (version)
        *version = (store_version){
            .home = self, .label = *label, .loading = PTHREAD_MUTEX_INITIALIZER, .references = 1};
    return version;
}

ck_status index_read_version(store_version *version, int file, ck_error *err)
{
    Wire__Manifest *manifest;
    CK_TRY(store_file_read_manifest(file, &manifest, err));
    if (strcmp(manifest->name, version->label.name) != 0 ||
        manifest->owner != version->label.owner) {
        wire__manifest__free_unpacked(manifest, NULL);
        return ck_fail(err, CK_ERR_INVALID, "its file was written for another name or owner");
    }
    version->manifest = manifest;
    version->readers = (ck_readers)manifest->readers;
    version->group = manifest->group;
    version->published_at = manifest->published_at;
    snprintf(version->hash, sizeof version->hash, "%016" PRIx64, store_file_hash(manifest));
    return CK_OK;
}

static bool has_same_name(const store_version *a, const store_version *b)
{
    return strcmp(a->label.name, b->label.name) == 0;
}

static bool is_current(const store_version *version)
{
    return version->is_listed &&
           (version == version->home->versions || !has_same_name(version, version->prev));
}

store_version *index_older(const store_version *version)
{
    return version->next && has_same_name(version, version->next) ? version->next : NULL;
}

store_version *index_find(const store *self, const char *name, const char *hash)
{
    store_version *each = self->versions;
    while (each && strcmp(each->label.name, name) != 0)
        each = each->next;
    while (each && *hash && strcmp(each->hash, hash) != 0)
        each = index_older(each);
    return each;
}

/* Lets go of what is no longer needed. */
static void settle(store_version *version)
{
    if (version->references > 0 || is_current(version))
        return;
    for (size_t i = 0; i < BACKEND_MAX_DEVICES; i++) {
        program_release(version->loaded[i]);
        version->loaded[i] = NULL;
    }
    if (!version->is_listed) {
        wire__manifest__free_unpacked(version->manifest, NULL);
        free(version);
    }
}

static int compare(const store_version *a, const store_version *b)
{
    const int by_name = strcmp(a->label.name, b->label.name);
    return by_name ? by_name : a->label.sequence > b->label.sequence ? -1 : 1;
}

void index_insert(store_version *version)
{
    DL_INSERT_INORDER(version->home->versions, version, compare);
    version->is_listed = true;
    store_version *replaced = index_older(version);
    if (replaced)
        settle(replaced);
}

void index_remove(store_version *version)
{
    DL_DELETE(version->home->versions, version);
    version->is_listed = false;
    settle(version);
}

store_version *store_retain(store_version *version)
{
    if (version) {
        pthread_mutex_lock(&version->home->lock);
        version->references++;
        pthread_mutex_unlock(&version->home->lock);
    }
    return version;
}

void store_release(store_version *version)
{
    if (!version)
        return;
    store *self = version->home;
    pthread_mutex_lock(&self->lock);
    version->references--;
    settle(version);
    pthread_mutex_unlock(&self->lock);
}

static bool admits(const store_version *version, const store_user *user)
{
    if (user->id == 0 || user->id == version->label.owner || version->readers == CK_READERS_ALL)
        return true;
    for (size_t i = 0; version->readers == CK_READERS_GROUP && i < user->group_count; i++)
        if (user->groups[i] == version->group)
            return true;
    return false;
}

/* So a replacement can shut readers out of the older versions, but lets no new ones in to them. */
static bool may_read(const store_version *version, const store_version *current,
                     const store_user *user)
{
    return admits(version, user) && admits(current, user);
}

ck_status index_refuse_unknown(const char *reference, ck_error *err)
{
    return ck_fail(err, CK_ERR_NOT_FOUND, "no program that this user may read is published as %s",
                   reference);
}

ck_status store_find(store *self, const store_user *user, const char *reference,
                     store_version **out, ck_error *err)
{
    store_reference wanted;
    CK_TRY(store_parse_reference(reference, &wanted, err));
    CK_TRY(store_ensure_open(self, err));
    ck_status status = CK_OK;
    pthread_mutex_lock(&self->lock);
    store_version *found = index_find(self, wanted.name, wanted.hash);
    if (!found || !may_read(found, index_find(self, wanted.name, ""), user)) {
        status = index_refuse_unknown(reference, err);
    } else if (!found->manifest) {
        status = ck_fail(err, found->damage.status, "cannot load %s: %s", reference,
                         found->damage.message);
    } else {
        found->references++;
        *out = found;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static Wire__Version *describe(const store_version *version, bundle *room)
{
    Wire__Version out = WIRE__VERSION__INIT;
    out.name = bundle_text(room, version->label.name);
    out.hash = bundle_text(room, version->hash);
    out.damage = bundle_text(room, version->damage.message);
    out.is_current = is_current(version);
    for (size_t i = 0; i < BACKEND_MAX_DEVICES; i++)
        out.is_loaded |= version->loaded[i] != NULL;
    out.owner = version->label.owner;
    out.readers = version->readers;
    out.group = version->group;
    out.published_at = version->published_at;
    out.bytes = version->bytes;
    out.handles = version->references;
    return bundle_copy(room, &out, sizeof out);
}

static ck_status answer(Wire__Version **items, size_t count, const bundle *room, Wire__Reply *reply,
                        ck_error *err)
{
    if (room->exhausted)
        return fail_no_host_memory(err);
    reply->versions = items;
    reply->n_versions = count;
    return CK_OK;
}

ck_status store_list(store *self, const store_user *user, bundle *room, Wire__Reply *reply,
                     ck_error *err)
{
    const store_version *each, *current = NULL;
    size_t total, count = 0;
    (void)store_ensure_open(self, NULL); /* or it has nothing to list */
    pthread_mutex_lock(&self->lock);
    DL_COUNT(self->versions, each, total);
    Wire__Version **items = bundle_take(room, total * sizeof(void *));
    for (each = self->versions; items && each; each = each->next) {
        if (!current || !has_same_name(each, current))
            current = each;
        if (may_read(each, current, user))
            items[count++] = describe(each, room);
    }
    pthread_mutex_unlock(&self->lock);
    return answer(items, count, room, reply, err);
}

ck_status store_describe(store_version *version, bundle *room, Wire__Reply *reply, ck_error *err)
{
    pthread_mutex_lock(&version->home->lock);
    Wire__Version *item = describe(version, room);
    pthread_mutex_unlock(&version->home->lock);
    return answer(bundle_copy(room, (void *)&item, sizeof(void *)), 1, room, reply, err);
}
