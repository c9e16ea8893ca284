#include "daemon/store/name.h"

#include "proto/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define HEX "0123456789abcdef"

static ck_status check_name(const char *name, size_t length, ck_error *err)
{
    if (length == 0 || length > CK_MAX_NAME)
        return ck_fail(err, CK_ERR_INVALID, "the name has %zu bytes; it must have 1 to %d", length,
                       CK_MAX_NAME);
    const size_t good = strspn(name, ALPHANUMERIC) ? strspn(name, ALPHANUMERIC "._-/") : 0;
    if (good < length)
        return ck_fail(err, CK_ERR_INVALID,
                       "the name has byte 0x%02x at position %zu; it must start with a letter or a "
                       "digit, and go on with those or any of ._-/",
                       (unsigned char)name[good], good);
    return CK_OK;
}

ck_status store_check_name(const char *name, ck_error *err)
{
    return check_name(name, strlen(name), err);
}

ck_status store_parse_reference(const char *text, store_reference *out, ck_error *err)
{
    const size_t length = strcspn(text, "@");
    CK_TRY(check_name(text, length, err));
    *out = (store_reference){0};
    memcpy(out->name, text, length);
    if (!text[length])
        return CK_OK;
    const char *hash = text + length + 1;
    if (strspn(hash, HEX) != CK_HASH_DIGITS || hash[CK_HASH_DIGITS])
        return ck_fail(err, CK_ERR_INVALID,
                       "what follows %s@ must be a hash of %d lower-case hexadecimal digits",
                       out->name, CK_HASH_DIGITS);
    memcpy(out->hash, hash, CK_HASH_DIGITS);
    return CK_OK;
}

store_path store_path_of(const store_label *label)
{
    store_path path;
    size_t at = 0;
    for (const char *each = label->name; *each; each++) {
        path.text[at++] = HEX[*each >> 4 & 15];
        path.text[at++] = HEX[*each & 15];
    }
    snprintf(path.text + at, sizeof path.text - at, "-%u-%" PRIu64 ".ckp", label->owner,
             label->sequence);
    return path;
}

bool store_parse_path(const char *path, store_label *out)
{
    *out = (store_label){0};
    const size_t digits = strspn(path, HEX);
    if (digits / 2 > CK_MAX_NAME || path[digits] != '-')
        return false;
    for (size_t i = 0; i < digits / 2; i++)
        out->name[i] = (char)strtoul((char[]){path[2 * i], path[2 * i + 1], 0}, NULL, 16);
    char *rest;
    out->owner = (uid_t)strtoul(path + digits + 1, &rest, 10);
    out->sequence = *rest ? strtoull(rest + 1, NULL, 10) : 0;
    return store_check_name(out->name, NULL) == CK_OK && out->sequence < INT64_MAX &&
           strcmp(store_path_of(out).text, path) == 0;
}
