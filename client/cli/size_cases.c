#include "client/cli/size_cases.h"

#include <sys/param.h>

#define TYPICAL_LENGTH 128

static const int64_t typical_batches[] = {1, 8, 32};

static void add(struct size_values *to, int64_t value)
{
    for (size_t i = 0; i < to->count; i++)
        if (to->items[i] == value)
            return;
    to->items[to->count++] = value;
}

static ck_status read_list(const ck_named_size *size, const char *list, struct size_values *to,
                           ck_error *err)
{
    do {
        if (to->count == SIZE_CASES_MAX)
            return ck_fail(err, CK_ERR_INVALID, "%s has more than %d values", size->name,
                           SIZE_CASES_MAX);
        char word[32];
        int64_t value = 0;
        const int length = (int)strcspn(list, ",");
        snprintf(word, sizeof word, "%.*s", length, list);
        CK_TRY(cli_read_number(size->name, word, 1, size->max, &value, err));
        add(to, value);
        list += length;
    } while (*list++);
    return CK_OK;
}

/* The first size that is some input's first axis, or size_count. */
static size_t find_batch(const ck_signature *signature)
{
    for (const ck_port *each = signature->inputs; each < signature->inputs + signature->input_count;
         each++)
        if (each->rank > 0 && each->shape[0] < 0 && each->shape[0] != CK_LENGTH_DERIVED)
            return (size_t)(-1 - each->shape[0]);
    return signature->size_count;
}

ck_status size_cases_choose(const ck_signature *signature, const run_settings *given,
                            size_cases *out, ck_error *err)
{
    *out = (size_cases){.count = 1};
    for (const run_setting *each = given->items; each < given->items + given->count; each++) {
        size_t i = 0;
        CK_TRY(run_find_size(signature, each->name, &i, err));
        CK_TRY(read_list(&signature->sizes[i], each->value, &out->of[i], err));
    }
    for (size_t i = 0; i < signature->size_count; i++) {
        struct size_values *values = &out->of[i];
        if (values->count == 0 && i == find_batch(signature))
            for (size_t step = 0; step < CK_COUNTOF(typical_batches); step++)
                add(values, MIN(typical_batches[step], signature->sizes[i].max));
        else if (values->count == 0)
            add(values, MIN(TYPICAL_LENGTH, signature->sizes[i].max));
        out->count *= values->count;
        if (out->count > SIZE_CASES_MAX)
            return ck_fail(err, CK_ERR_INVALID, "the sizes have more than %d combinations",
                           SIZE_CASES_MAX);
    }
    return CK_OK;
}

void size_cases_get(const size_cases *self, size_t size_count, size_t index, int64_t *sizes)
{
    for (size_t i = size_count; i-- > 0; index /= self->of[i].count)
        sizes[i] = self->of[i].items[index % self->of[i].count];
}
