#include "client/cli/npy.h"

#include "proto/error.h"
#include "proto/ir/tensor.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define MAX_HEADER 4096
#define ALIGNMENT 64

static const char *const codes[] = {
    [CK_F16] = "f2", [CK_F32] = "f4", [CK_F64] = "f8", [CK_I8] = "i1",
    [CK_I16] = "i2", [CK_I32] = "i4", [CK_I64] = "i8", [CK_U8] = "u1",
    [CK_U16] = "u2", [CK_U32] = "u4", [CK_U64] = "u8", [CK_BOOL] = "b1"};

bool npy_has_type(ck_type type)
{
    return (size_t)type < CK_COUNTOF(codes) && codes[type];
}

static ck_status read_header(FILE *file, char *text, ck_error *err)
{
    uint8_t start[MAGIC_BYTES + 2];
    uint32_t length = 0;
    if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return ck_fail(err, CK_ERR_INVALID, "it is not a .npy file");
    const unsigned version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "it has version %u of the format, not 1 to 3",
                       version);
    if (fread(&length, version == 1 ? 2 : 4, 1, file) != 1 || length >= MAX_HEADER ||
        fread(text, 1, length, file) != length)
        return ck_fail(err, CK_ERR_INVALID, "its header is cut short, or longer than %d bytes",
                       MAX_HEADER);
    text[length] = '\0';
    return CK_OK;
}

/* The header is a Python dictionary. Gives "" if the key is missing. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static ck_status parse_type(const char *text, ck_type *out, ck_error *err)
{
    char order, code[4];
    if (sscanf(text, "%*1['\"]%c%3[a-z0-9]", &order, code) == 2 && strchr("<|=", order))
        for (*out = CK_F16; (size_t)*out < CK_COUNTOF(codes); ++*out)
            if (codes[*out] && strcmp(codes[*out], code) == 0)
                return CK_OK;
    return ck_fail(err, CK_ERR_UNSUPPORTED,
                   "its type is %.*s, not a little-endian float, integer or bool",
                   (int)strcspn(text, ",\n"), text);
}

static ck_status parse_shape(const char *text, ck_tensor *out, ck_error *err)
{
    if (*text++ != '(')
        return ck_fail(err, CK_ERR_INVALID, "its header has no shape");
    for (char *end; *(text += strspn(text, " ,")) != ')'; text = end) {
        if (out->rank == CK_MAX_RANK)
            return ck_fail(err, CK_ERR_LIMIT, "it has more than %d axes", CK_MAX_RANK);
        errno = 0;
        out->shape[out->rank++] = strtoll(text, &end, 10);
        if (!isdigit((unsigned char)*text) || errno)
            return ck_fail(err, CK_ERR_INVALID, "axis %u of its shape is no length", out->rank - 1);
    }
    return CK_OK;
}

static ck_status parse_header(const char *header, ck_tensor *out, uint64_t *bytes, ck_error *err)
{
    ck_tensor found = {0};
    CK_TRY(parse_type(value_of(header, "descr"), &found.type, err));
    CK_TRY(parse_shape(value_of(header, "shape"), &found, err));
    CK_TRY(tensor_dense_bytes(found.type, found.rank, found.shape, "the array", bytes, err));
    *out = ck_tensor_view(0, 0, found.type, found.rank, found.shape);
    if (*bytes && *value_of(header, "fortran_order") == 'T')
        for (uint32_t axis = 0; axis < out->rank; axis++)
            out->strides[axis] = axis ? out->strides[axis - 1] * out->shape[axis - 1] : 1;
    return CK_OK;
}

static ck_status read_array(FILE *file, npy_array *out, ck_error *err)
{
    char header[MAX_HEADER];
    uint64_t bytes;
    CK_TRY(read_header(file, header, err));
    CK_TRY(parse_header(header, &out->view, &bytes, err));
    struct stat facts;
    const bool may_fit = fstat(fileno(file), &facts) != 0 || !S_ISREG(facts.st_mode) ||
                         bytes <= (uint64_t)facts.st_size;
    if (may_fit && !(out->data = malloc(bytes + 1)))
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for its %" PRIu64 " bytes", bytes);
    if (may_fit && fread(out->data, 1, bytes, file) == bytes)
        return CK_OK;
    free(out->data);
    out->data = NULL;
    return ck_fail(err, CK_ERR_INVALID, "it ends before the %" PRIu64 " bytes that its shape needs",
                   bytes);
}

ck_status npy_read(const char *path, npy_array *out, ck_error *err)
{
    *out = (npy_array){0};
    FILE *file = fopen(path, "rbe");
    const ck_status status = file ? read_array(file, out, err) : error_of_system("open it", err);
    if (file)
        fclose(file);
    if (status != CK_OK)
        error_prefix(err, "%s", path);
    return status;
}

static bool write_array(FILE *file, const npy_array *array)
{
    const ck_tensor *view = &array->view;
    const size_t size = ck_type_size(view->type), prefix = MAGIC_BYTES + 4;
    char text[MAX_HEADER];
    int used = sprintf(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                       size == 1 ? '|' : '<', codes[view->type]);
    for (uint32_t axis = 0; axis < view->rank; axis++)
        used += sprintf(text + used, "%" PRId64 ", ", view->shape[axis]);
    used += sprintf(text + used, ")}");
    const int length = (int)(((prefix + (size_t)used) / ALIGNMENT + 1) * ALIGNMENT - prefix);
    const size_t count = tensor_elements(view->rank, view->shape);
    return fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 255, length >> 8, length - 1,
                   text) > 0 &&
           fwrite(array->data, size, count, file) == count;
}

ck_status npy_write(const char *path, const npy_array *array, ck_error *err)
{
    FILE *file = fopen(path, "wbe");
    bool written = file && write_array(file, array);
    if (file && fclose(file) != 0)
        written = false;
    if (written)
        return CK_OK;
    const ck_status status = error_of_system("write it", err);
    error_prefix(err, "%s", path);
    return status;
}
