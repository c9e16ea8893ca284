#include "client/python/native/ops.h"

#include <stdio.h>

/* Each list ends with NULL. */
static const char *const activations[] = {[CK_IDENTITY] = "identity", [CK_RELU] = "relu",
                                          [CK_GELU] = "gelu",         [CK_GELU_TANH] = "gelu_tanh",
                                          [CK_SILU] = "silu",         [CK_SIGMOID] = "sigmoid",
                                          [CK_TANH] = "tanh",         NULL};
static const char *const precisions[] = {[CK_PRECISION_FULL] = "full",
                                         [CK_PRECISION_TF32] = "tf32",
                                         [CK_PRECISION_SPLIT] = "split",
                                         NULL};
static const char *const schedules[] = {[CK_SCHEDULE_AUTO] = "auto",
                                        [CK_SCHEDULE_DATA_PARALLEL] = "data_parallel",
                                        [CK_SCHEDULE_PERSISTENT] = "persistent",
                                        [CK_SCHEDULE_SPLIT_K] = "split_k",
                                        [CK_SCHEDULE_STREAM_K] = "stream_k",
                                        NULL};
static const char *const reductions[] = {
    [CK_REDUCTION_ORDERED] = "ordered", [CK_REDUCTION_ATOMIC] = "atomic", NULL};
static const char *const combinations[] = {[CK_ADD] = "add", [CK_MULTIPLY] = "multiply", NULL};

/* Stores the index of the name `given`, unless that is None or NULL. */
static bool choose(PyObject *given, const char *what, const char *const *names, unsigned *out)
{
    if (!given || given == Py_None)
        return true;
    for (*out = 0; names[*out]; ++*out)
        if (PyUnicode_Check(given) && PyUnicode_CompareWithASCIIString(given, names[*out]) == 0)
            return true;
    char choices[128];
    for (int i = 0, at = 0; names[i]; i++)
        at += snprintf(choices + at, sizeof choices - (size_t)at, "%s%s", i ? ", " : "", names[i]);
    return module_fail(CK_ERR_INVALID, "%s is %R; it must be one of %s", what, given, choices);
}

static bool add_extras(call *job, PyObject *extras, ck_gemm_desc *desc)
{
    const Py_ssize_t count = extras ? PyTuple_Size(extras) : 0;
    if (count > CK_MAX_EXTRAS)
        return module_fail(CK_ERR_INVALID, "there are %zd extras; the most is %d", count,
                           CK_MAX_EXTRAS);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *how, *extra;
        if (!PyArg_ParseTuple(PyTuple_GetItem(extras, i), "OO", &how, &extra) ||
            !choose(how, "an extra's operation", combinations, &desc->combine[i]) ||
            !call_add_input(job, extra, "an extra", &desc->extras[i]))
            return false;
    }
    return true;
}

/* The fields that most calls leave out. */
static bool add_options(call *job, PyObject *options, ck_gemm_desc *desc)
{
    PyObject *a_scale, *b_scale, *gate, *gate_scale, *gate_bias, *extras;
    PyObject *precision, *schedule, *reduction;
    int splits;
    if (!PyArg_ParseTuple(options, "OO(ll)(ll)OOOO!OOOi", &a_scale, &b_scale, &desc->a_block[0],
                          &desc->a_block[1], &desc->b_block[0], &desc->b_block[1], &gate,
                          &gate_scale, &gate_bias, &PyTuple_Type, &extras, &precision, &schedule,
                          &reduction, &splits))
        return false;
    if (splits < 0)
        return module_fail(CK_ERR_INVALID, "splits is %d; it cannot be negative", splits);
    desc->splits = (uint32_t)splits;
    return choose(precision, "precision", precisions, &desc->precision) &&
           choose(schedule, "schedule", schedules, &desc->schedule) &&
           choose(reduction, "reduction", reductions, &desc->reduction) &&
           call_add_input(job, a_scale, "a_scale", &desc->a_scale) &&
           call_add_input(job, b_scale, "b_scale", &desc->b_scale) &&
           call_add_input(job, gate, "gate", &desc->gate) &&
           call_add_input(job, gate_scale, "gate_scale", &desc->gate_scale) &&
           call_add_input(job, gate_bias, "gate_bias", &desc->gate_bias) &&
           add_extras(job, extras, desc);
}

bool ops_parse_gemm(call *job, PyObject *fields, ck_gemm_desc *desc, ops_target *target)
{
    PyObject *a, *b, *c, *bias, *activation, *options;
    *desc = ck_gemm_of(NULL, NULL, NULL);
    return PyArg_ParseTuple(fields, "OOOddOOOiO", &a, &b, &c, &desc->alpha, &desc->beta, &bias,
                            &activation, &target->out, &target->type, &options) &&
           choose(activation, "activation", activations, &desc->activation) &&
           call_add_input(job, a, "a", &desc->a) && call_add_input(job, b, "b", &desc->b) &&
           call_add_input(job, c, "c", &desc->c) &&
           call_add_input(job, bias, "bias", &desc->bias) &&
           (options == Py_None || add_options(job, options, desc));
}

static bool add_gemm(call *job, PyObject *fields, ck_gemm_desc *desc)
{
    ops_target target;
    ck_tensor result;
    ck_error err;
    return ops_parse_gemm(job, fields, desc, &target) &&
           module_check(ck_gemm_result(desc, &result, &err), &err) &&
           call_add_result(job, target.out, result, target.type, &desc->d);
}

static ck_status submit_gemm(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    return ck_gemm_submit(client, op, out, err);
}

PyObject *ops_gemm(PyObject *owner, PyObject *fields)
{
    operand operands[OPS_GEMM_OPERANDS];
    call job = call_begin(owner, operands);
    ck_gemm_desc desc;
    return call_end(&job, add_gemm(&job, fields, &desc) && call_run(&job, submit_gemm, &desc),
                    false);
}

typedef struct grouped {
    ck_gemm_desc *groups;
    size_t count;
} grouped;

static ck_status submit_grouped(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    const grouped *all = op;
    return ck_gemm_grouped_submit(client, all->groups, all->count, out, err);
}

/* Says which group the raised ckclient.Error is about. */
static void blame_group(size_t index)
{
    if (!PyErr_ExceptionMatches(lent.error))
        return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyObject *message = PyUnicode_FromFormat("group %zu: %S", index, error);
    PyObject *args = Py_BuildValue("(N)", message);
    if (args)
        PyObject_SetAttrString(error, "args", args);
    Py_XDECREF(args);
    PyErr_Restore(type, error, traceback);
}

PyObject *ops_gemm_grouped(PyObject *owner, PyObject *groups)
{
    const size_t count = (size_t)PyTuple_Size(groups);
    call job = call_begin(owner, PyMem_Malloc(count * OPS_GEMM_OPERANDS * sizeof(operand)));
    const grouped all = {PyMem_Malloc(count * sizeof(ck_gemm_desc)), count};
    job.may_be_split = true;
    bool ok = job.operands && all.groups;
    if (!ok)
        PyErr_NoMemory();
    for (size_t i = 0; ok && i < count; i++)
        if (!(ok = add_gemm(&job, PyTuple_GetItem(groups, (Py_ssize_t)i), &all.groups[i])))
            blame_group(i);
    PyObject *results = call_end(&job, ok && call_run(&job, submit_grouped, &all), true);
    PyMem_Free(all.groups);
    PyMem_Free(job.operands);
    return results;
}

static ck_status submit_einsum(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    return ck_einsum_submit(client, op, out, err);
}

bool ops_parse_einsum(call *job, PyObject *args, ck_einsum_desc *desc, ops_target *target)
{
    PyObject *a, *b, *precision;
    *desc = ck_einsum_of(NULL, NULL, NULL, NULL);
    return PyArg_ParseTuple(args, "sOOOiO", &desc->subscripts, &a, &b, &target->out, &target->type,
                            &precision) &&
           choose(precision, "precision", precisions, &desc->precision) &&
           call_add_input(job, a, "a", &desc->a) && call_add_input(job, b, "b", &desc->b);
}

PyObject *ops_einsum(PyObject *owner, PyObject *args)
{
    operand operands[3];
    call job = call_begin(owner, operands);
    ck_einsum_desc desc;
    ops_target target;
    ck_tensor result;
    ck_error err;
    const bool ok = ops_parse_einsum(&job, args, &desc, &target) &&
                    module_check(ck_einsum_result(&desc, &result, &err), &err) &&
                    call_add_result(&job, target.out, result, target.type, &desc.d) &&
                    call_run(&job, submit_einsum, &desc);
    return call_end(&job, ok, false);
}

PyObject *ops_can_multiply(PyObject *Py_UNUSED(module), PyObject *args)
{
    int a_type, b_type;
    if (!PyArg_ParseTuple(args, "ii", &a_type, &b_type))
        return NULL;
    const int64_t shape[] = {2, 2};
    const ck_tensor a = ck_tensor_view(0, 0, (ck_type)a_type, 2, shape);
    const ck_tensor b = ck_tensor_view(0, 0, (ck_type)b_type, 2, shape);
    const ck_gemm_desc desc = ck_gemm_of(&a, &b, NULL);
    ck_tensor result;
    return PyBool_FromLong(ck_gemm_result(&desc, &result, NULL) == CK_OK);
}

PyObject *ops_accepts_gemm(PyObject *Py_UNUSED(module), PyObject *fields)
{
    operand operands[OPS_GEMM_OPERANDS];
    call job = {NULL, operands};
    ck_gemm_desc desc;
    ops_target target;
    ck_tensor result;
    const bool parsed = ops_parse_gemm(&job, fields, &desc, &target);
    for (operand *each = operands; each < operands + job.count; each++)
        for (uint32_t axis = 0; axis < each->tensor.rank; axis++)
            each->tensor.shape[axis] = 1; /* a builder's values may have no numbers there */
    const bool accepted = parsed && ck_gemm_result(&desc, &result, NULL) == CK_OK;
    call_end(&job, false, false);
    return parsed ? PyBool_FromLong(accepted) : NULL;
}
