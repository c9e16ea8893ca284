#include "client/onnx/file.h"

#include "client/onnx/skeleton.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LFS_POINTER "version https://git-lfs"

typedef struct onnx_mapping {
    struct onnx_mapping *next;
    const char *location; /* NULL for the model */
    onnx_span span;
} onnx_mapping;

static _Noreturn void refuse_file(onnx_importer *self, const char *location, int cause)
{
    onnx_refuse(self, CK_ERR_SYSTEM, "cannot read %s: %s", location ? location : "it",
                strerror(cause));
}

static onnx_span map_file(onnx_importer *self, const char *path, const char *location)
{
    const char *name = location ? location : "it";
    onnx_mapping *mapping = onnx_allocate(self, 1, sizeof *mapping);
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (fd < 0)
        refuse_file(self, location, errno);
    struct stat file;
    const bool is_plain = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    const size_t bytes = is_plain ? (size_t)file.st_size : 0;
    const void *data = bytes ? mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    const int cause = errno;
    close(fd);
    if (!is_plain)
        onnx_invalid(self, "%s is not a regular file", name);
    if (data == MAP_FAILED)
        refuse_file(self, location, cause);
    *mapping = (onnx_mapping){self->mappings, location, {data, bytes}};
    self->mappings = mapping;
    if (bytes >= strlen(LFS_POINTER) && memcmp(data, LFS_POINTER, strlen(LFS_POINTER)) == 0)
        onnx_invalid(self, "%s is a Git LFS pointer: fetch the real file with `git lfs pull`",
                     name);
    return mapping->span;
}

static void *allocate(void *self, size_t bytes)
{
    return onnx_allocate(self, 1, bytes);
}

static void keep(void *self, void *memory)
{
    (void)self, (void)memory;
}

const Onnx__ModelProto *onnx_read_model(onnx_importer *self)
{
    const onnx_span file = map_file(self, self->path, NULL);
    if (!file.bytes)
        onnx_invalid(self, "it is empty");
    const onnx_span skeleton = onnx_skeleton(self, file);
    const Onnx__ModelProto *model = onnx__model_proto__unpack(
        &(ProtobufCAllocator){allocate, keep, self}, skeleton.bytes, skeleton.data);
    if (!model)
        onnx_invalid(self, "it is damaged, or not an ONNX model");
    if (!model->graph)
        onnx_invalid(self, "it has no graph: it is truncated, or not an ONNX model");
    return model;
}

static bool climbs(const char *location)
{
    for (const char *dots = location; (dots = strstr(dots, "..")); dots += 2)
        if ((dots == location || dots[-1] == '/') && (!dots[2] || dots[2] == '/'))
            return true;
    return *location == '/';
}

static bool is_inside(const char *real, const char *folder)
{
    char root[PATH_MAX];
    if (!realpath(folder, root))
        return false;
    const size_t length = strlen(root);
    return strncmp(real, root, length) == 0 && (real[length] == '/' || length == 1);
}

onnx_span onnx_read_external(onnx_importer *self, const char *location)
{
    for (const onnx_mapping *each = self->mappings; each; each = each->next)
        if (each->location && strcmp(each->location, location) == 0)
            return each->span;

    char model[PATH_MAX], joined[PATH_MAX], real[PATH_MAX], linked[PATH_MAX];
    snprintf(model, sizeof model, "%s", self->path);
    const char *folder = dirname(model);
    if (snprintf(joined, sizeof joined, "%s/%s", folder, location) >= (int)sizeof joined)
        refuse_file(self, location, ENAMETOOLONG);
    if (!climbs(location) && !realpath(joined, real))
        refuse_file(self, location, errno);
    /* In the hub's cache, a model and its data are both links into one other folder. */
    if (climbs(location) || !(is_inside(real, folder) ||
                              (realpath(self->path, linked) && is_inside(real, dirname(linked)))))
        onnx_invalid(self, "its external data %s lies outside the model's folder", location);
    return map_file(self, real, location);
}

void onnx_release_pages(onnx_importer *self, onnx_span span)
{
    const uintptr_t start = (uintptr_t)span.data, before = start % (uintptr_t)getpagesize();
    for (const onnx_mapping *each = self->mappings; each; each = each->next)
        if (start - (uintptr_t)each->span.data < each->span.bytes)
            madvise((void *)(span.data - before), before + span.bytes, MADV_DONTNEED);
}

void onnx_close_files(onnx_importer *self)
{
    for (const onnx_mapping *each = self->mappings; each; each = each->next)
        if (each->span.bytes)
            munmap((void *)each->span.data, each->span.bytes);
}
