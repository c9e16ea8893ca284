#include "daemon/server/config.h"

#include "daemon/fail.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_BYTES (1 << 20)
#define SECTION "ckd"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t"

typedef struct reader {
    settings *into;
    char *rest; /* of the file */
    char *line;
    int number, device_line;
    ck_error mistake; /* in line `number` */
} reader;

/* Text that was copied from a web page has them. Quotes keep them. */
static void replace_no_break_spaces(char *line)
{
    for (; *line && *line != '"' && *line != '\''; line++)
        if (strncmp(line, NO_BREAK_SPACE, 2) == 0)
            line[0] = line[1] = ' ';
}

/* inih's lines are short, and it takes an indented one to continue the last. So it gets only the
 * start of each, without indentation, and the value comes from the whole line. */
static char *next_line(char *head, int size, void *stream)
{
    reader *self = stream;
    if (!*self->rest || self->mistake.status != CK_OK)
        return NULL;
    char *start = self->rest, *end = start + strcspn(start, "\r\n");
    self->rest = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
    *end = '\0';
    replace_no_break_spaces(start);
    self->line = start + strspn(start, BLANKS);
    self->number++;
    snprintf(head, (size_t)size - 1, "%s", self->line);
    return head;
}

static bool is_comment(const char *text)
{
    return *text == '#' || *text == ';';
}

/* Cuts quotes and a comment from what follows the sign. */
static ck_status bare_value(char *text, const char **out, ck_error *err)
{
    text += strspn(text, BLANKS);
    const bool is_quoted = *text == '"' || *text == '\'';
    char *end = is_quoted ? strchr(text + 1, *text) : text;
    if (!end)
        return ck_fail(err, CK_ERR_INVALID, "the quote is not closed");
    if (is_quoted) {
        const char *after = end + 1 + strspn(end + 1, BLANKS);
        if (*after && !is_comment(after))
            return ck_fail(err, CK_ERR_INVALID, "'%.60s' follows the closing quote", after);
    } else {
        while (*end && !(is_comment(end) && isblank((unsigned char)end[-1])))
            end++;
        while (end > text && isblank((unsigned char)end[-1]))
            end--;
    }
    *end = '\0';
    *out = text + is_quoted;
    return CK_OK;
}

static ck_status take_pair(reader *self, const char *section, const char *name, ck_error *err)
{
    if (*section && strcasecmp(section, SECTION) != 0)
        return ck_fail(err, CK_ERR_INVALID, "%.60s is under [%s], but the only section is [%s]",
                       name, section, SECTION);
    size_t index = 0;
    const char *value = NULL;
    CK_TRY(settings_find(name, &index, err));
    CK_TRY(bare_value(strpbrk(self->line, "=:") + 1, &value, err));
    const setting_info about = settings_describe(index);
    if (about.is_path && *value && *value != '/')
        return ck_fail(err, CK_ERR_INVALID, "%s is '%.120s', not an absolute path", about.name,
                       value);
    const size_t devices = self->into->devices.count;
    CK_TRY(settings_set(self->into, index, value, err));
    if (self->into->devices.count > devices)
        self->device_line = self->number;
    return CK_OK;
}

static int on_pair(void *user, const char *section, const char *name, const char *cut_value)
{
    (void)cut_value;
    reader *self = user;
    return take_pair(self, section, name, &self->mistake) == CK_OK;
}

static ck_status parse(const char *path, char *text, settings *into, ck_error *err)
{
    reader self = {.into = into};
    self.rest = text;
    int line = ini_parse_stream(next_line, &self, on_pair, &self);
    if (line != 0 && (line != self.number || self.mistake.status == CK_OK))
        error_set(&self.mistake, CK_ERR_INVALID, "this is neither NAME = VALUE nor a comment");
    if (line == 0 && into->backend == BACKEND_CPU && (line = self.device_line) != 0)
        error_set(&self.mistake, CK_ERR_INVALID, "device chooses a GPU, but the backend is cpu");
    if (line == 0)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID, "%s:%d: %s", path, line, self.mistake.message);
}

/* `text` has room for MAX_FILE_BYTES and one more. */
static ck_status load(const char *path, int file, char *text, ck_error *err)
{
    struct stat about;
    if (fstat(file, &about) == 0 && S_ISFIFO(about.st_mode))
        return ck_fail(err, CK_ERR_INVALID, "%s is a pipe, which a reload could not read", path);
    const ssize_t length = read(file, text, MAX_FILE_BYTES + 1);
    if (length < 0)
        return fail_errno(err, "cannot read %s", path);
    if (length > MAX_FILE_BYTES)
        return ck_fail(err, CK_ERR_INVALID, "%s has more than %d bytes", path, MAX_FILE_BYTES);
    if (memchr(text, '\0', (size_t)length))
        return ck_fail(err, CK_ERR_INVALID, "%s has zero bytes, as UTF-16 does: save it as UTF-8",
                       path);
    text[length] = '\0';
    return CK_OK;
}

ck_status config_read(const char *path, settings *into, ck_error *err)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return fail_errno(err, "cannot read %s", path);
    char *text = malloc(MAX_FILE_BYTES + 1);
    ck_status status = text ? load(path, file, text, err) : fail_no_host_memory(err);
    close(file);
    if (status == CK_OK)
        status = parse(path, text, into, err);
    free(text);
    return status;
}
