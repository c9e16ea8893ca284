#include "daemon/backend/hip/cache.h"

#include "daemon/limits.h"
#include "daemon/log.h"

#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct cache {
    pthread_mutex_t lock;
    sqlite3 *db;
    bool is_stale;   /* the next use connects afresh */
    int last_logged; /* a failure, so that a full disk costs one line */
    char path[PATH_MAX];
};

/* `used` is a counter, and not a time, so that it orders any two uses. */
#define NEXT_USE "(SELECT coalesce(max(used), 0) + 1 FROM kernels)"

/* The query finds a file whose tables are some other program's. */
static int connect_to_file(cache *store)
{
    sqlite3_close(store->db);
    int result = sqlite3_open(store->path, &store->db);
    if (result == SQLITE_OK) {
        sqlite3_busy_timeout(store->db, 2000);
        result = sqlite3_exec(store->db,
                              "PRAGMA synchronous = OFF;"
                              "CREATE TABLE IF NOT EXISTS kernels"
                              " (key BLOB PRIMARY KEY, used INTEGER, checksum INTEGER, code BLOB);"
                              "CREATE TABLE IF NOT EXISTS choices (context BLOB, problem TEXT,"
                              " kernel TEXT, schedule TEXT, PRIMARY KEY (context, problem));"
                              "SELECT key, used, checksum, code, context, problem, kernel, schedule"
                              " FROM kernels, choices LIMIT 0",
                              NULL, NULL, NULL);
    }
    store->is_stale = result != SQLITE_OK;
    return result == SQLITE_ERROR ? SQLITE_CORRUPT : result;
}

/* Logs a failure, and starts afresh if the file is the cause. */
static void settle(cache *store, int result)
{
    if ((result == SQLITE_CORRUPT || result == SQLITE_NOTADB) && unlink(store->path) == 0) {
        log_line(LOG_WARNING, "the kernel cache %s is corrupt; replacing it", store->path);
        result = connect_to_file(store);
    }
    if (result == SQLITE_OK || result == SQLITE_DONE || result == SQLITE_ROW)
        return;
    if (result != store->last_logged)
        log_line(LOG_WARNING, "the kernel cache %s: %s", store->path, sqlite3_errstr(result));
    store->last_logged = result;
    store->is_stale = true;
}

/* Takes the lock, if the cache can be used. Another device's, or an operator, may have removed the
 * file. */
static bool enter(cache *store)
{
    if (!store)
        return false;
    pthread_mutex_lock(&store->lock);
    int has_moved = 0;
    if (!store->is_stale)
        sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (store->is_stale || has_moved)
        settle(store, connect_to_file(store));
    const bool is_usable = !store->is_stale;
    if (!is_usable)
        pthread_mutex_unlock(&store->lock);
    return is_usable;
}

cache *cache_open(const char *directory)
{
    cache *store = directory ? calloc(1, sizeof *store) : NULL;
    if (!store)
        return NULL;
    pthread_mutex_init(&store->lock, NULL);
    snprintf(store->path, sizeof store->path, "%s/kernels.sqlite", directory);
    settle(store, connect_to_file(store));
    return store;
}

void cache_close(cache *store)
{
    if (!store)
        return;
    sqlite3_close(store->db);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

/* SQLite accepts a NULL statement in the calls that follow, so only the outcome needs a test. */
static sqlite3_stmt *prepare(cache *store, const char *sql, const XXH128_hash_t *key)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL);
    if (key)
        sqlite3_bind_blob(statement, 1, key, sizeof *key, SQLITE_STATIC);
    return statement;
}

static void finish(cache *store, sqlite3_stmt *statement)
{
    settle(store, statement ? sqlite3_finalize(statement) : sqlite3_errcode(store->db));
}

/* SQLite does not notice damage inside a value, and a driver may crash on damaged code. */
static sqlite3_int64 checksum(const void *code, size_t bytes)
{
    return (sqlite3_int64)(XXH3_64bits(code, bytes) >> 1);
}

bool cache_get(cache *store, XXH128_hash_t key, void **code, size_t *bytes)
{
    *code = NULL;
    if (!enter(store))
        return false;
    sqlite3_stmt *query = prepare(store, "SELECT code, checksum FROM kernels WHERE key = ?", &key);
    if (sqlite3_step(query) == SQLITE_ROW) {
        const void *stored = sqlite3_column_blob(query, 0);
        *bytes = (size_t)sqlite3_column_bytes(query, 0);
        if (stored && checksum(stored, *bytes) == sqlite3_column_int64(query, 1))
            *code = malloc(*bytes);
        if (*code)
            memcpy(*code, stored, *bytes);
    }
    finish(store, query);
    if (*code && !sqlite3_db_readonly(store->db, "main")) {
        query = prepare(store, "UPDATE kernels SET used = " NEXT_USE " WHERE key = ?", &key);
        sqlite3_step(query);
        finish(store, query);
    }
    pthread_mutex_unlock(&store->lock);
    return *code != NULL;
}

void cache_put(cache *store, XXH128_hash_t key, const void *code, size_t bytes)
{
    if (!enter(store))
        return;
    sqlite3_stmt *change =
        prepare(store, "INSERT OR REPLACE INTO kernels VALUES (?, " NEXT_USE ", ?, ?)", &key);
    sqlite3_bind_int64(change, 2, checksum(code, bytes));
    sqlite3_bind_blob64(change, 3, code, bytes, SQLITE_STATIC);
    sqlite3_step(change);
    finish(store, change);

    change = prepare(store,
                     "DELETE FROM kernels WHERE key IN (SELECT key FROM"
                     " (SELECT key, sum(length(code)) OVER (ORDER BY used DESC) AS total"
                     "  FROM kernels) WHERE total > ?)",
                     NULL);
    sqlite3_bind_int64(change, 1, (sqlite3_int64)limit_get(LIMIT_CACHE_SIZE));
    sqlite3_step(change);
    finish(store, change);
    pthread_mutex_unlock(&store->lock);
}

static void execute(cache *store, const char *sql)
{
    settle(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

void cache_put_choices(cache *store, XXH128_hash_t context, const cache_choice *choices,
                       size_t count)
{
    if (!enter(store))
        return;
    execute(store, "BEGIN");
    sqlite3_stmt *change =
        prepare(store, "INSERT OR REPLACE INTO choices VALUES (?, ?, ?, ?)", &context);
    for (size_t i = 0; i < count; i++) {
        sqlite3_reset(change);
        sqlite3_bind_text(change, 2, choices[i].problem, -1, SQLITE_STATIC);
        sqlite3_bind_text(change, 3, choices[i].kernel, -1, SQLITE_STATIC);
        sqlite3_bind_text(change, 4, choices[i].schedule, -1, SQLITE_STATIC);
        if (sqlite3_step(change) != SQLITE_DONE)
            break;
    }
    finish(store, change);

    /* A row that is written again gets a new number, above all others. */
    change = prepare(store,
                     "DELETE FROM choices WHERE rowid IN"
                     " (SELECT rowid FROM choices ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                     NULL);
    sqlite3_bind_int(change, 1, CACHE_MAX_CHOICES);
    sqlite3_step(change);
    finish(store, change);
    execute(store, "COMMIT");
    if (!sqlite3_get_autocommit(store->db)) /* A commit that finds the file busy stays open. */
        execute(store, "ROLLBACK");
    pthread_mutex_unlock(&store->lock);
}

void cache_visit_choices(cache *store, XXH128_hash_t context,
                         void (*visit)(void *visitor, const cache_choice *choice), void *visitor)
{
    if (!enter(store))
        return;
    sqlite3_stmt *query = prepare(
        store, "SELECT problem, kernel, schedule FROM choices WHERE context = ? ORDER BY rowid",
        &context);
    while (sqlite3_step(query) == SQLITE_ROW) {
        const cache_choice row = {(const char *)sqlite3_column_text(query, 0),
                                  (const char *)sqlite3_column_text(query, 1),
                                  (const char *)sqlite3_column_text(query, 2)};
        if (row.problem && row.kernel && row.schedule)
            visit(visitor, &row);
    }
    finish(store, query);
    pthread_mutex_unlock(&store->lock);
}
