#include "client/cli/plan.h"

#include <inttypes.h>

static void print_tensor(const ck_step_tensor *tensor)
{
    printf(" %s[", ck_type_name(tensor->view.type));
    for (uint32_t axis = 0; axis < tensor->view.rank; axis++)
        printf("%s%" PRId64, axis ? "," : "", tensor->view.shape[axis]);
    printf("]%s", strcmp(tensor->memory, "shared") == 0 ? "*" : "");
}

static void print_step(const ck_step *step)
{
    char origin[24] = "-";
    if (step->origin >= 0)
        snprintf(origin, sizeof origin, "%" PRId64, step->origin);
    printf("%9.2f %5s %-8s %s", step->us, origin, step->is_replayed ? "replayed" : "", step->op);
    if (*step->fused)
        printf(" (%s)", step->fused);
    if (step->layers > 1)
        printf(" %" PRIu64 " x", step->layers);
    for (size_t i = 0; i < step->operand_count + step->result_count; i++) {
        if (i == step->operand_count)
            fputs(" ->", stdout);
        print_tensor(&step->tensors[i]);
    }
    printf("  %s\n", step->kernel);
}

void plan_print(const ck_plan *plan)
{
    double total = 0;
    printf("%9s %5s %-8s %s\n", "us", "op", "", "step (* is in shared memory), and kernel");
    for (size_t i = 0; i < plan->step_count; i++) {
        print_step(plan->steps[i]);
        total += plan->steps[i]->us;
    }
    printf("%9.2f in %zu steps; a batch adds %.2f us, and a whole run took %.2f us\n", total,
           plan->step_count, plan->overhead_us, plan->run_us);
}

static json_t *tensors_json(const ck_step_tensor *tensors, size_t count)
{
    json_t *list = json_array();
    for (const ck_step_tensor *each = tensors; each < tensors + count; each++)
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:s, s:o, s:o}", "name", each->name, "memory", each->memory,
                            "type", ck_type_name(each->view.type), "shape",
                            cli_numbers(each->view.shape, each->view.rank), "strides",
                            cli_numbers(each->view.strides, each->view.rank)));
    return list;
}

static json_t *step_json(const ck_step *step)
{
    return json_pack("{s:s, s:o, s:s, s:s, s:b, s:I, s:f, s:I, s:o, s:o}", "op", step->op, "origin",
                     step->origin < 0 ? json_null() : json_integer(step->origin), "fused",
                     step->fused, "kernel", step->kernel, "is_replayed", step->is_replayed,
                     "layers", (json_int_t)step->layers, "us", step->us, "repeats",
                     (json_int_t)step->repeats, "operands",
                     tensors_json(step->tensors, step->operand_count), "results",
                     tensors_json(step->tensors + step->operand_count, step->result_count));
}

json_t *plan_json(const ck_plan *plan)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < plan->step_count; i++)
        json_array_append_new(steps, step_json(plan->steps[i]));
    return json_pack("{s:o, s:f, s:f}", "steps", steps, "overhead_us", plan->overhead_us, "run_us",
                     plan->run_us);
}
