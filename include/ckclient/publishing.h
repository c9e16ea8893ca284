/* The part of ckclient.h that deals with published programs, and with what a program takes. */
#include "../ckclient.h"

#ifndef CKCLIENT_PUBLISHING_H
#define CKCLIENT_PUBLISHING_H

#ifdef __cplusplus
extern "C" {
#endif

/* A name has 1 to CK_MAX_NAME letters, digits and characters of "._-/", and starts with a letter or
 * a digit. A reference is a name, for its current version, or name@hash for one version. */
#define CK_MAX_NAME 96
#define CK_HASH_DIGITS 16
#define CK_REFERENCE_SIZE (CK_MAX_NAME + 1 + CK_HASH_DIGITS + 1)

typedef struct ck_reference {
    char text[CK_REFERENCE_SIZE]; /* name@hash */
} ck_reference;

/* Who may open a program, besides its owner and root. */
typedef enum ck_readers {
    CK_READERS_OWNER = 0,
    CK_READERS_GROUP = 1,
    CK_READERS_ALL = 2
} ck_readers;

typedef struct ck_publish_options {
    size_t size;
    ck_readers readers;
    uint32_t group; /* a gid, for CK_READERS_GROUP */
} ck_publish_options;

static inline ck_publish_options ck_publish_defaults(void)
{
    ck_publish_options options = {sizeof options, CK_READERS_OWNER, UINT32_MAX};
    return options;
}

/* Stores a program and its constants as the current version of `name`. After success it is on disk;
 * after a refusal nothing has changed. Only a name's owner, or root, may replace it. `options` and
 * `out` may be NULL. */
CK_API ck_status ck_program_publish(ck_client *client, ck_program program, const char *name,
                                    const ck_publish_options *options, ck_reference *out,
                                    ck_error *err);

/* Gives a handle, for ck_program_free(), that keeps this version whatever is published later. What
 * this user may not read is CK_ERR_NOT_FOUND, as is what does not exist. */
CK_API ck_status ck_program_open(ck_client *client, const char *reference, ck_program *out,
                                 ck_error *err);

/* Removes every version of a name, or the one that name@hash gives. Open handles go on working. */
CK_API ck_status ck_unpublish(ck_client *client, const char *reference, ck_error *err);

typedef struct ck_version {
    const char *name;
    const char *hash;   /* empty if its file is too damaged to tell */
    const char *damage; /* why it cannot be opened; usually empty */
    bool is_current;
    bool is_loaded;
    uint32_t owner; /* a uid */
    ck_readers readers;
    uint32_t group;
    int64_t published_at; /* in seconds since 1970 */
    uint64_t bytes;       /* on disk */
    uint64_t handles;     /* that are open */
} ck_version;

typedef struct ck_version_list {
    size_t count;
    const ck_version *const *items; /* by name, and then the newest first */
} ck_version_list;

/* The versions that this user may read. ck_version may gain fields at its end. */
CK_API ck_status ck_published_list(ck_client *client, ck_version_list **out, ck_error *err);
CK_API void ck_version_list_free(ck_version_list *list);

typedef struct ck_named_size {
    const char *name;
    int64_t max;
} ck_named_size;

/* A length that follows from the named sizes, without being one of them. */
#define CK_LENGTH_DERIVED INT64_MIN

/* An input or an output. */
typedef struct ck_port {
    const char *name;
    ck_type type;
    uint32_t rank;
    int64_t shape[CK_MAX_RANK]; /* a number, -1 - i for sizes[i], or CK_LENGTH_DERIVED */
    bool is_written;            /* every output, and an input that is a cache */
} ck_port;

typedef struct ck_signature {
    const char *reference; /* name@hash; empty for a program that was built */
    size_t size_count, input_count, output_count;
    const ck_named_size *sizes;
    const ck_port *inputs, *outputs; /* the outputs follow the inputs, as a run's tensors do */
} ck_signature;

/* What a program takes and gives. The second does not load it. */
CK_API ck_status ck_program_signature(ck_client *client, ck_program program, ck_signature **out,
                                      ck_error *err);
CK_API ck_status ck_published_signature(ck_client *client, const char *reference,
                                        ck_signature **out, ck_error *err);
CK_API void ck_signature_free(ck_signature *signature);

#ifdef __cplusplus
}
#endif

#endif
