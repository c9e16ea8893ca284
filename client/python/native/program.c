#include "client/python/native/program.h"

#include "client/python/native/call.h"
#include "client/python/native/explaining.h"
#include "client/python/native/pending.h"
#include "client/python/native/publishing.h"
#include "client/python/native/scheduling.h"

PyTypeObject *program_class;

program *program_allocate(connection *owner)
{
    program *self = (program *)PyType_GenericAlloc(program_class, 0);
    if (self)
        self->owner = (connection *)Py_NewRef((PyObject *)owner);
    return self;
}

PyObject *program_create(connection *owner, const ck_builder *draft)
{
    program *self = program_allocate(owner);
    connection_call making;
    if (self && !(connection_begin(owner, &making) &&
                  connection_end(&making, ck_program_create(owner->client, draft, &self->handle,
                                                            &making.err))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void destroy(PyObject *object)
{
    program *self = (program *)object;
    if (self->handle && self->owner->client)
        ck_program_free(self->owner->client, self->handle, NULL);
    Py_DECREF((PyObject *)self->owner);
    module_free_instance(object);
}

typedef struct run {
    ck_program handle;
    ck_tensor *tensors;
    size_t count;
    call job; /* of no operands if the tensors are complete */
} run;

static ck_status submit_run(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    const run *self = op;
    for (size_t i = 0; i < self->job.count; i++)
        self->tensors[i] = self->job.operands[i].tensor;
    return ck_submit(client, self->handle, self->tensors, self->count, out, err);
}

/* An input is its name, its array, and whether the program writes it. */
static bool add_input(run *self, PyObject *fields)
{
    const char *name;
    PyObject *object;
    int written;
    const ck_tensor *tensor;
    if (!PyArg_ParseTuple(fields, "sOp", &name, &object, &written) ||
        !call_add_input(&self->job, object, name, &tensor))
        return false;
    if (!tensor)
        return module_fail(CK_ERR_INVALID, "input %s is None", name);
    self->tensors[self->job.count - 1] = *tensor;
    return !written || call_updates_last(&self->job, name);
}

/* Adds the inputs, and describes the outputs after them in `tensors`. End with close_run(). */
static bool open_run(run *self, const program *code, PyObject *inputs, PyObject *outs)
{
    const Py_ssize_t input_count = PyTuple_Size(inputs);
    const size_t count = (size_t)(input_count + PyTuple_Size(outs));
    *self = (run){code->handle,
                  PyMem_Calloc(count, sizeof(ck_tensor)),
                  count,
                  {code->owner, PyMem_Calloc(count, sizeof(operand))}};
    if (!self->tensors || !self->job.operands) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t i = 0; i < input_count; i++)
        if (!add_input(self, PyTuple_GetItem(inputs, i)))
            return false;
    if (!connection_enter(code->owner))
        return false;
    ck_error err;
    const ck_status status =
        ck_program_outputs(code->owner->client, code->handle, self->tensors, count, &err);
    connection_leave(code->owner);
    return module_check(status, &err);
}

static bool add_outputs(run *self, PyObject *outs)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(outs); i++) {
        const ck_tensor *added;
        if (!call_add_result(&self->job, PyTuple_GetItem(outs, i), self->tensors[self->job.count],
                             0, &added))
            return false;
    }
    return true;
}

/* If `ok`, returns the results. */
static PyObject *close_run(run *self, bool ok)
{
    PyObject *results = call_end(&self->job, ok, true);
    PyMem_Free(self->job.operands);
    PyMem_Free(self->tensors);
    return results;
}

static bool parse_run(PyObject *args, PyObject **inputs, PyObject **outs)
{
    return PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, inputs, &PyTuple_Type, outs);
}

static PyObject *call_program(PyObject *object, PyObject *args)
{
    PyObject *inputs, *outs;
    pending *later = NULL;
    run one;
    if (!PyArg_ParseTuple(args, "O!O!|O!", &PyTuple_Type, &inputs, &PyTuple_Type, &outs,
                          pending_class, &later))
        return NULL;
    const bool ok = open_run(&one, (program *)object, inputs, outs) && add_outputs(&one, outs);
    one.job.later = later;
    return close_run(&one, ok && call_run(&one.job, submit_run, &one));
}

static PyObject *describe_outputs(PyObject *object, PyObject *args)
{
    PyObject *inputs, *outs;
    run one;
    if (!parse_run(args, &inputs, &outs))
        return NULL;
    PyObject *shapes = open_run(&one, (program *)object, inputs, outs) ? PyList_New(0) : NULL;
    for (size_t i = one.job.count; shapes && i < one.count; i++) {
        PyObject *shape = module_shape_tuple(&one.tensors[i]);
        if (!shape || PyList_Append(shapes, shape) < 0)
            Py_CLEAR(shapes);
        Py_XDECREF(shape);
    }
    close_run(&one, false);
    return shapes;
}

static bool place_all(run *self)
{
    connection *owner = self->job.owner;
    if (!connection_enter(owner))
        return false;
    size_t at = 0;
    for (uint64_t staged_bytes = 0; at < self->count; at++) {
        operand *each = &self->job.operands[at];
        operand_place(each, owner->client, &staged_bytes);
        if (each->staged)
            break;
        self->tensors[at] = each->tensor;
    }
    connection_leave(owner);
    return at == self->count ||
           module_fail(CK_ERR_INVALID,
                       "tensor %zu is an ordinary array, which each run would have to copy: bind a "
                       "Tensor or a shared array",
                       at);
}

static PyObject *bind(PyObject *object, PyObject *args)
{
    PyObject *inputs, *outs, *bound = NULL;
    run one;
    if (!parse_run(args, &inputs, &outs))
        return NULL;
    if (open_run(&one, (program *)object, inputs, outs) && add_outputs(&one, outs) &&
        place_all(&one))
        bound = PyBytes_FromStringAndSize((const char *)one.tensors,
                                          (Py_ssize_t)(one.count * sizeof *one.tensors));
    close_run(&one, false);
    return bound;
}

static bool read_bound(const program *code, PyObject *bound, run *out)
{
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bound, &bytes, &size) < 0)
        return false;
    *out = (run){code->handle, (ck_tensor *)bytes, (size_t)size / sizeof(ck_tensor), {code->owner}};
    return true;
}

static PyObject *run_bound(PyObject *object, PyObject *bound)
{
    run one;
    return read_bound((program *)object, bound, &one) && call_run(&one.job, submit_run, &one)
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *start_bound(PyObject *object, PyObject *args)
{
    PyObject *bound;
    pending *later;
    run one;
    if (!PyArg_ParseTuple(args, "OO!", &bound, pending_class, &later) ||
        !read_bound((program *)object, bound, &one))
        return NULL;
    one.job.later = later;
    return call_run(&one.job, submit_run, &one) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *submit_bound(PyObject *object, PyObject *bound)
{
    run one;
    if (!read_bound((program *)object, bound, &one) || !scheduling_adopt_policy() ||
        !connection_enter(one.job.owner))
        return NULL;
    ck_ticket ticket;
    ck_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const ck_status status = submit_run(one.job.owner->client, &one, &ticket, &err);
    PyEval_RestoreThread(thread);
    connection_leave(one.job.owner);
    return module_check(status, &err) ? PyLong_FromUnsignedLongLong(ticket) : NULL;
}

static PyObject *explain_bound(PyObject *object, PyObject *bound)
{
    run one;
    return read_bound((program *)object, bound, &one)
               ? explaining_run((program *)object, one.tensors, one.count)
               : NULL;
}

static PyObject *wait_for(PyObject *object, PyObject *number)
{
    const ck_ticket ticket = PyLong_AsUnsignedLongLong(number);
    return !PyErr_Occurred() && call_wait(((program *)object)->owner, ticket) ? Py_NewRef(Py_None)
                                                                              : NULL;
}

static PyMethodDef methods[] = {{"call", call_program, METH_VARARGS},
                                {"shapes", describe_outputs, METH_VARARGS},
                                {"bind", bind, METH_VARARGS},
                                {"run", run_bound, METH_O},
                                {"start", start_bound, METH_VARARGS},
                                {"submit", submit_bound, METH_O},
                                {"wait", wait_for, METH_O},
                                {"explain", explain_bound, METH_O},
                                {"publish", publishing_publish, METH_VARARGS},
                                {"signature", publishing_signature, METH_NOARGS},
                                {NULL}};

static PyType_Slot slots[] = {{Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec program_spec = {"ckclient._native.Program", sizeof(program), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
