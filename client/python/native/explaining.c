#include "client/python/native/explaining.h"

static PyObject *tensor_fields(const void *item)
{
    const ck_step_tensor *each = item;
    return Py_BuildValue("sssNN", each->name, each->memory, ck_type_name(each->view.type),
                         module_shape_tuple(&each->view),
                         module_numbers(each->view.strides, each->view.rank));
}

static PyObject *step_fields(const void *item)
{
    const ck_step *each = *(const ck_step *const *)item;
    const ck_step_tensor *results = each->tensors + each->operand_count;
    return Py_BuildValue(
        "sNssNKdINN", each->op,
        each->origin < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(each->origin), each->fused,
        each->kernel, PyBool_FromLong(each->is_replayed), (unsigned long long)each->layers,
        each->us, each->repeats,
        module_tuple(each->tensors, each->operand_count, sizeof *results, tensor_fields),
        module_tuple(results, each->result_count, sizeof *results, tensor_fields));
}

PyObject *explaining_run(const program *code, const ck_tensor *tensors, size_t count)
{
    ck_plan *plan;
    connection_call asking;
    if (!connection_begin(code->owner, &asking) ||
        !connection_end(&asking, ck_program_explain(code->owner->client, code->handle, tensors,
                                                    count, &plan, &asking.err)))
        return NULL;
    PyObject *fields = Py_BuildValue(
        "Ndd",
        module_tuple((const void *)plan->steps, plan->step_count, sizeof(void *), step_fields),
        plan->overhead_us, plan->run_us);
    ck_plan_free(plan);
    return fields;
}
