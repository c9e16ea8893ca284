#include "client/python/native/apply.h"

/* An integer is one word, bytes are as many as they fill, and None leaves one at its default. */
static bool read_words(PyObject *given, ck_attributes *out)
{
    size_t at = 0;
    for (Py_ssize_t i = 0; i < PyTuple_Size(given); i++) {
        PyObject *item = PyTuple_GetItem(given, i);
        const size_t bytes = PyBytes_Check(item) ? (size_t)PyBytes_Size(item) : sizeof(int64_t);
        if (bytes % sizeof(int64_t) || at + bytes / sizeof(int64_t) > CK_OP_WORDS)
            return module_fail(CK_ERR_LIMIT, "the attributes do not fit %d words", CK_OP_WORDS);
        int overflow = 0;
        if (PyBytes_Check(item))
            memcpy(&out->words[at], PyBytes_AsString(item), bytes);
        else if (item != Py_None)
            out->words[at] = PyLong_AsLongLongAndOverflow(item, &overflow);
        if (overflow)
            return module_fail(CK_ERR_RANGE, "the attribute %S overflows 64 bits", item);
        if (PyErr_Occurred())
            return false;
        at += bytes / sizeof(int64_t);
    }
    return true;
}

bool apply_parse(call *job, PyObject *args, application *out)
{
    int kind, type;
    PyObject *words, *operands, *outs;
    if (!PyArg_ParseTuple(args, "iO!O!O!i", &kind, &PyTuple_Type, &operands, &PyTuple_Type, &words,
                          &PyTuple_Type, &outs, &type))
        return false;
    *out = (application){ck_op_of((ck_op_kind)kind), .outs = outs};
    out->op.type = (ck_type)type;
    const Py_ssize_t count = PyTuple_Size(operands);
    if (count > CK_MAX_OPERANDS)
        return module_fail(CK_ERR_LIMIT, "there are %zd operands; the most is %d", count,
                           CK_MAX_OPERANDS);
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!call_add_input(job, PyTuple_GetItem(operands, i), "an operand", &out->operands[i]))
            return false;
        if (kind == CK_OP_APPEND && i == CK_APPEND_CACHE && out->operands[i] &&
            !call_updates_last(job, "the cache"))
            return false;
    }
    return read_words(words, &out->op.with);
}

static bool add_results(call *job, application *self)
{
    ck_tensor results[CK_MAX_RESULTS];
    ck_error err;
    if (!module_check(ck_op_results(&self->op, self->operands, CK_MAX_OPERANDS, results,
                                    &self->result_count, &err),
                      &err))
        return false;
    const size_t given = (size_t)PyTuple_Size(self->outs);
    if (given && given != self->result_count)
        return module_fail(CK_ERR_INVALID, "out holds %zu arrays, but there are %zu results", given,
                           self->result_count);
    for (size_t i = 0; i < self->result_count; i++)
        if (!call_add_result(job, given ? PyTuple_GetItem(self->outs, (Py_ssize_t)i) : Py_None,
                             results[i], 0, &self->results[i]))
            return false;
    return true;
}

static ck_status submit_op(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    const application *self = op;
    ck_tensor results[CK_MAX_RESULTS];
    for (size_t i = 0; i < self->result_count; i++)
        results[i] = *self->results[i];
    return ck_apply_submit(client, &self->op, self->operands, CK_MAX_OPERANDS, results,
                           self->result_count, out, err);
}

PyObject *apply_op(PyObject *owner, PyObject *args)
{
    operand operands[CK_MAX_OPERANDS + CK_MAX_RESULTS];
    call job = call_begin(owner, operands);
    application op;
    const bool ok =
        apply_parse(&job, args, &op) && add_results(&job, &op) && call_run(&job, submit_op, &op);
    return call_end(&job, ok, true);
}

static ck_status submit_copy(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    const operand *operands = op;
    return ck_copy_submit(client, &operands[0].tensor, &operands[1].tensor, out, err);
}

PyObject *apply_copy(PyObject *owner, PyObject *args)
{
    operand operands[2];
    call job = call_begin(owner, operands);
    PyObject *x, *out;
    const ck_tensor *from, *to;
    const bool ok = PyArg_ParseTuple(args, "OO", &x, &out) && call_add_input(&job, x, "x", &from) &&
                    (from || PyErr_BadArgument()) &&
                    call_add_result(&job, out, operands[0].tensor, 0, &to) &&
                    call_run(&job, submit_copy, operands);
    return call_end(&job, ok, false);
}
