/* Tunes a published program: the daemon runs it step by step, and notes the problems that it meets.
 */
#include "client/cli/size_cases.h"
#include "client/cli/tuning.h"

#include <inttypes.h>

typedef struct subject {
    ck_program program;
    ck_signature *signature;
    bool has_choices; /* the cpu backend has none */
    size_cases cases;
} subject;

static ck_status count_problems(ck_client *client, const subject *model, const int64_t *sizes,
                                size_t *out, ck_error *err)
{
    const size_t count = model->signature->input_count + model->signature->output_count;
    ck_tensor tensors[RING_MAX_TENSORS] = {0};
    ck_plan *plan = NULL;
    ck_status status =
        run_tensors_create_zeros(client, model->program, model->signature, sizes, tensors, err);
    if (status == CK_OK)
        status = ck_program_explain(client, model->program, tensors, count, &plan, err);
    *out = plan ? plan->problem_count : 0;
    ck_plan_free(plan);
    for (size_t i = 0; i < count; i++)
        if (tensors[i].buffer)
            (void)ck_buffer_free(client, tensors[i].buffer, NULL);
    return status;
}

static ck_status tune_problem(tuning *self, size_t index, const char *title, json_t *entry,
                              ck_error *err)
{
    ck_problem *problem = NULL;
    CK_TRY(ck_problem_create_planned(index, &problem, err));
    const ck_status status = tuning_tune(self, problem, title, entry, err);
    ck_problem_free(problem);
    return status == CK_OK ? CK_OK : tuning_refuse(self, title, entry, err);
}

/* Such as "batch=8 length=128", and the same as JSON. */
static cli_safe_text describe(const ck_signature *signature, const int64_t *sizes, json_t *object)
{
    char text[CK_MESSAGE_SIZE] = "";
    for (size_t i = 0; i < signature->size_count; i++) {
        const size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, " %s=%" PRId64, signature->sizes[i].name,
                 sizes[i]);
        cli_set(object, signature->sizes[i].name, json_integer(sizes[i]));
    }
    return cli_escaped(text);
}

static ck_status tune_case(tuning *self, const subject *model, size_t index, json_t *report,
                           ck_error *err)
{
    int64_t sizes[IR_MAX_SIZES];
    size_cases_get(&model->cases, model->signature->size_count, index, sizes);
    json_t *named = json_object(), *problems = json_array();
    const cli_safe_text at = describe(model->signature, sizes, named);
    json_t *entry = json_pack("{s:o, s:o}", "sizes", named, "problems", problems);
    json_array_append_new(report, entry);

    char title[sizeof at.text + 64];
    const size_t length = (size_t)snprintf(title, sizeof title, "[%zu/%zu]%s", index + 1,
                                           model->cases.count, at.text);
    size_t count = 0;
    if (model->has_choices && count_problems(self->client, model, sizes, &count, err) != CK_OK)
        return tuning_refuse(self, title, entry, err);
    if (count == 0 && !cli.json)
        printf("%s: nothing to tune\n", title);

    size_t done = 0;
    const size_t later = count * (model->cases.count - index - 1); /* at a guess */
    for (; done < count && tuning_allot(self, count - done + later); done++) {
        snprintf(title + length, sizeof title - length, ", problem %zu of %zu", done + 1, count);
        json_array_append_new(problems, json_object());
        CK_TRY(tune_problem(self, done, title, json_array_get(problems, done), err));
    }
    self->untuned += done < count;
    return CK_OK;
}

static ck_status tune_cases(tuning *self, subject *model, const run_settings *sizes, json_t *report,
                            ck_error *err)
{
    CK_TRY(size_cases_choose(model->signature, sizes, &model->cases, err));
    ck_info *info;
    CK_TRY(ck_info_get(self->client, &info, err));
    model->has_choices = strcmp(info->devices[info->device]->backend, "cpu") != 0;
    ck_info_free(info);
    size_t done = 0;
    for (; done < model->cases.count && tuning_allot(self, 1); done++)
        CK_TRY(tune_case(self, model, done, report, err));
    self->untuned += model->cases.count - done;
    return CK_OK;
}

ck_status tuning_tune_program(tuning *self, const char *reference, const run_settings *sizes,
                              json_t *report, ck_error *err)
{
    subject model;
    CK_TRY(ck_program_open(self->client, reference, &model.program, err));
    CK_TRY(ck_program_signature(self->client, model.program, &model.signature, err));
    const ck_status status = tune_cases(self, &model, sizes, report, err);
    ck_signature_free(model.signature);
    return status;
}
