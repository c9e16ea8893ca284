#include "client/cli/shapes.h"

#include <csv.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_COLUMNS 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Columns that are not options: BLAS's flags, which describe matrices that lie by columns. */
enum { A_TRANSPOSED = -1, B_TRANSPOSED = -2 };

typedef struct table {
    const gemm_form *defaults;
    shape_list *shapes;
    size_t line;
    char *cells[MAX_COLUMNS];
    size_t cell_count;
    int keys[MAX_COLUMNS]; /* 0 for a column to ignore */
    size_t columns;        /* 0 until the header has come */
    ck_error failure;
} table;

static int key_of(const char *name)
{
    return strcasecmp(name, "a_t") == 0   ? A_TRANSPOSED
           : strcasecmp(name, "b_t") == 0 ? B_TRANSPOSED
                                          : form_option_key(name);
}

static bool is_size(int key)
{
    return key == 'm' || key == 'n' || key == 'k';
}

/* Lines above the header, such as a title, are passed over. */
static ck_status read_header(table *self, ck_error *err)
{
    size_t sizes = 0;
    for (size_t i = 0; i < self->cell_count; i++) {
        self->keys[i] = key_of(self->cells[i]);
        sizes += is_size(self->keys[i]);
    }
    if (sizes < 3)
        return CK_OK;
    self->columns = self->cell_count;
    for (size_t i = 0; i < self->columns; i++) {
        for (size_t earlier = 0; self->keys[i] && earlier < i; earlier++)
            if (self->keys[earlier] == self->keys[i])
                return ck_fail(err, CK_ERR_INVALID, "column %s comes twice", self->cells[i]);
        if (!self->keys[i] && *self->cells[i])
            fprintf(stderr, "ckctl: ignoring column \"%s\"\n", cli_escaped(self->cells[i]).text);
    }
    return CK_OK;
}

static ck_status read_cell(gemm_form *form, int key, const char *text, ck_error *err)
{
    if (key > 0)
        return form_set(form, key, text, err);
    bool transposed = false;
    CK_TRY(cli_read_flag(key == A_TRANSPOSED ? "a_t" : "b_t", text, &transposed, err));
    (key == A_TRANSPOSED ? &form->a : &form->b)->layout =
        transposed ? FORM_BY_ROWS : FORM_BY_COLUMNS;
    if (!form->d.layout)
        form->d.layout = FORM_BY_COLUMNS;
    return CK_OK;
}

/* A spreadsheet's last row, whose sums are no shape. */
static bool is_total(const table *self)
{
    return !self->keys[0] &&
           (strcasecmp(self->cells[0], "total") == 0 || strcasecmp(self->cells[0], "sum") == 0);
}

static ck_status read_row(table *self, ck_error *err)
{
    size_t filled = self->cell_count;
    while (filled > 0 && !*self->cells[filled - 1])
        filled--;
    if (filled == 0 || self->cells[0][0] == '#' || is_total(self))
        return CK_OK;
    if (filled > self->columns)
        return ck_fail(err, CK_ERR_INVALID, "it has %zu cells, and the header %zu", filled,
                       self->columns);
    gemm_form form = *self->defaults;
    for (size_t i = 0; i < self->columns; i++) {
        const char *text = i < filled ? self->cells[i] : "";
        if (self->keys[i] && (*text || is_size(self->keys[i])))
            CK_TRY(read_cell(&form, self->keys[i], text, err));
    }
    shape_list *shapes = self->shapes;
    gemm_form *grown = reallocarray(shapes->forms, shapes->count + 1, sizeof form);
    if (!grown)
        return ck_fail(err, CK_ERR_NO_MEMORY, "out of memory");
    shapes->forms = grown;
    grown[shapes->count++] = form;
    return CK_OK;
}

static void on_cell(void *text, size_t length, void *context)
{
    table *self = context;
    char *cell = self->cell_count < MAX_COLUMNS ? strndup(length ? text : "", length) : NULL;
    if (cell)
        self->cells[self->cell_count++] = cell;
    else if (self->failure.status == CK_OK)
        error_set(&self->failure, CK_ERR_LIMIT, "a row has more than %d cells", MAX_COLUMNS);
}

static void on_row(int terminator, void *context)
{
    (void)terminator;
    table *self = context;
    if (self->failure.status == CK_OK &&
        (self->columns ? read_row : read_header)(self, &self->failure) != CK_OK)
        error_prefix(&self->failure, "line %zu", self->line);
    while (self->cell_count > 0)
        free(self->cells[--self->cell_count]);
}

static void parse(table *self, const char *text, char delimiter)
{
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)delimiter);
    for (size_t length; *text; text += length) { /* a line at a time, to number them */
        length = (size_t)(strchrnul(text, '\n') - text);
        length += text[length] != '\0';
        self->line++;
        if (csv_parse(&parser, text, length, on_cell, on_row, self) != length)
            error_set(&self->failure, CK_ERR_INVALID, "line %zu: %s", self->line,
                      csv_strerror(csv_error(&parser)));
    }
    csv_fini(&parser, on_cell, on_row, self);
    csv_free(&parser);
}

static ck_status read_table(const char *text, const gemm_form *defaults, shape_list *out,
                            ck_error *err)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        table self = {.defaults = defaults, .shapes = out};
        parse(&self, text, *delimiter);
        if (!self.columns)
            continue;
        if (self.failure.status != CK_OK)
            return ck_fail(err, self.failure.status, "%s", self.failure.message);
        return out->count ? CK_OK : ck_fail(err, CK_ERR_INVALID, "it has a header, but no shapes");
    }
    return ck_fail(err, CK_ERR_INVALID, "no line names the columns m, n and k");
}

ck_status shapes_read(const char *path, const gemm_form *defaults, shape_list *out, ck_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        return ck_fail(err, CK_ERR_SYSTEM, "cannot open %s: %s", path, strerror(errno));
    char *text = NULL;
    size_t capacity = 0;
    const ssize_t length = getdelim(&text, &capacity, '\0', file);
    const ck_status status =
        ferror(file) ? ck_fail(err, CK_ERR_SYSTEM, "%s", strerror(errno))
        : length > 0 && text[length - 1] == '\0'
            ? ck_fail(err, CK_ERR_INVALID, "it is not UTF-8 text; save it as \"CSV UTF-8\"")
            : read_table(length > 0 ? text : "", defaults, out, err);
    if (status != CK_OK)
        error_prefix(err, "%s", path);
    free(text);
    if (file != stdin)
        fclose(file);
    return status;
}
