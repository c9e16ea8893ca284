#include "client/python/native/builder.h"

#include "client/python/native/apply.h"
#include "client/python/native/buffer.h"
#include "client/python/native/ops.h"
#include "client/python/native/program.h"

PyTypeObject *builder_class;

typedef struct builder {
    PyObject ob_base;
    ck_builder *draft; /* NULL once the program is built */
} builder;

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    int reproducible;
    if (!PyArg_ParseTuple(args, "p", &reproducible))
        return NULL;
    builder *self = (builder *)PyType_GenericAlloc(type, 0);
    if (self)
        self->draft = ck_builder_create();
    if (self && reproducible)
        ck_builder_reproducible(self->draft);
    return (PyObject *)self;
}

static void destroy(PyObject *self)
{
    ck_builder_free(((builder *)self)->draft);
    module_free_instance(self);
}

static ck_builder *draft_of(PyObject *self)
{
    return ((builder *)self)->draft;
}

static PyObject *fields_of(ck_value value, ck_tensor shape)
{
    shape.buffer = value;
    shape.offset = OPERAND_OF_BUILDER;
    return Py_BuildValue("IiNy#", value, (int)shape.type, module_shape_tuple(&shape),
                         (const char *)&shape, (Py_ssize_t)sizeof shape);
}

/* Describes `first` and the values after it, or raises the builder's mistake. */
static PyObject *describe(PyObject *self, ck_value first)
{
    ck_tensor shape;
    ck_error err;
    if (!module_check(ck_builder_shape(draft_of(self), first, &shape, &err), &err))
        return NULL;
    PyObject *all = PyList_New(0);
    for (ck_value value = first; all && !ck_builder_shape(draft_of(self), value, &shape, NULL);
         value++) {
        PyObject *one = fields_of(value, shape);
        if (!one || PyList_Append(all, one) < 0)
            Py_CLEAR(all);
        Py_XDECREF(one);
    }
    return all;
}

static PyObject *end_op(PyObject *self, call *job, bool ok, ck_value first)
{
    call_end(job, false, false);
    return ok ? describe(self, first) : NULL;
}

static ck_value value_of(const ck_tensor *tensor)
{
    return tensor ? (ck_value)tensor->buffer : 0;
}

static PyObject *add_size(PyObject *self, PyObject *args)
{
    const char *name;
    long long max;
    if (!PyArg_ParseTuple(args, "sL", &name, &max))
        return NULL;
    return PyLong_FromLongLong(ck_builder_size(draft_of(self), name, max));
}

static PyObject *add_size_of(PyObject *self, PyObject *args)
{
    int function;
    long long a, b;
    if (!PyArg_ParseTuple(args, "iLL", &function, &a, &b))
        return NULL;
    return PyLong_FromLongLong(
        ck_builder_size_of(draft_of(self), (ck_size_function)function, a, b));
}

static PyObject *add_input(PyObject *self, PyObject *args)
{
    const char *name;
    PyObject *fields;
    ck_tensor like;
    if (!PyArg_ParseTuple(args, "sO!", &name, &PyTuple_Type, &fields) ||
        !buffer_parse_view(fields, &like))
        return NULL;
    return describe(self, ck_builder_input(draft_of(self), name, like.type, like.rank, like.shape));
}

static PyObject *add_weight(PyObject *self, PyObject *args)
{
    ck_tensor view;
    return buffer_parse_view(args, &view)
               ? describe(self, ck_builder_constant(draft_of(self), &view))
               : NULL;
}

static PyObject *add_constant(PyObject *self, PyObject *tensor)
{
    operand opened;
    if (!operand_open(&opened, tensor, "the constant", false))
        return NULL;
    operand_close(&opened);
    return describe(self, ck_builder_constant(draft_of(self), &opened.tensor));
}

static ck_value declare_gemm(ck_builder *draft, const ck_gemm_desc *desc, int type)
{
    ck_gemm_op op = {sizeof op,
                     value_of(desc->a),
                     value_of(desc->b),
                     value_of(desc->c),
                     value_of(desc->bias),
                     desc->alpha,
                     desc->beta,
                     desc->activation,
                     (ck_type)type,
                     value_of(desc->a_scale),
                     value_of(desc->b_scale),
                     {desc->a_block[0], desc->a_block[1]},
                     {desc->b_block[0], desc->b_block[1]},
                     .gate = value_of(desc->gate),
                     value_of(desc->gate_scale),
                     value_of(desc->gate_bias),
                     desc->precision,
                     desc->schedule,
                     desc->reduction,
                     desc->splits};
    for (unsigned i = 0; i < CK_MAX_EXTRAS; i++) {
        op.extras[i] = value_of(desc->extras[i]);
        op.combine[i] = desc->combine[i];
    }
    return ck_builder_gemm(draft, &op);
}

static PyObject *add_gemm(PyObject *self, PyObject *fields)
{
    operand operands[OPS_GEMM_OPERANDS];
    call job = {NULL, operands};
    ck_gemm_desc desc;
    ops_target target;
    const bool ok = ops_parse_gemm(&job, fields, &desc, &target);
    return end_op(self, &job, ok, ok ? declare_gemm(draft_of(self), &desc, target.type) : 0);
}

static PyObject *add_einsum(PyObject *self, PyObject *args)
{
    operand operands[2];
    call job = {NULL, operands};
    ck_einsum_desc desc;
    ops_target target;
    if (!ops_parse_einsum(&job, args, &desc, &target))
        return end_op(self, &job, false, 0);
    ck_einsum_op op = ck_einsum_op_of(desc.subscripts, value_of(desc.a), value_of(desc.b));
    op.type = (ck_type)target.type;
    op.precision = desc.precision;
    return end_op(self, &job, true, ck_builder_einsum(draft_of(self), &op));
}

static PyObject *add_op(PyObject *self, PyObject *args)
{
    operand operands[CK_MAX_OPERANDS];
    call job = {NULL, operands};
    application given;
    if (!apply_parse(&job, args, &given))
        return end_op(self, &job, false, 0);
    ck_value values[CK_MAX_OPERANDS];
    for (unsigned i = 0; i < CK_MAX_OPERANDS; i++)
        values[i] = value_of(given.operands[i]);
    return end_op(self, &job, true,
                  ck_builder_op(draft_of(self), &given.op, values, CK_MAX_OPERANDS));
}

static PyObject *add_copy(PyObject *self, PyObject *args)
{
    ck_value from;
    if (!PyArg_ParseTuple(args, "I", &from))
        return NULL;
    return describe(self, ck_builder_copy(draft_of(self), from));
}

static PyObject *describe_one(PyObject *self, PyObject *args)
{
    ck_value value;
    ck_tensor shape;
    ck_error err;
    return PyArg_ParseTuple(args, "I", &value) &&
                   module_check(ck_builder_shape(draft_of(self), value, &shape, &err), &err)
               ? fields_of(value, shape)
               : NULL;
}

/* `values` is a writable array of ck_value, as ck_builder_call() takes. */
static PyObject *add_call(PyObject *self, PyObject *args)
{
    const program *called;
    Py_buffer values;
    if (!PyArg_ParseTuple(args, "O!w*", program_class, &called, &values))
        return NULL;
    bool ok = connection_enter(called->owner);
    if (ok) {
        ck_error err;
        const size_t count = (size_t)values.len / sizeof(ck_value);
        const ck_status status = ck_builder_call(draft_of(self), called->owner->client,
                                                 called->handle, values.buf, count, &err);
        connection_leave(called->owner);
        ok = module_check(status, &err);
    }
    PyBuffer_Release(&values);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *add_output(PyObject *self, PyObject *args)
{
    const char *name;
    ck_value value;
    if (!PyArg_ParseTuple(args, "sI", &name, &value))
        return NULL;
    ck_builder_output(draft_of(self), name, value);
    return Py_NewRef(Py_None);
}

/* The draft is taken first, since another thread may run while the daemon is asked. */
static PyObject *build(PyObject *self, PyObject *args)
{
    PyObject *owner, *weights;
    if (!PyArg_ParseTuple(args, "O!O", connection_class, &owner, &weights))
        return NULL;
    ck_builder *draft = draft_of(self);
    ((builder *)self)->draft = NULL;
    if (PyObject_TypeCheck(weights, buffer_class))
        ck_builder_place_constants(draft, ((buffer *)weights)->handle);
    PyObject *made = program_create((connection *)owner, draft);
    ck_builder_free(draft);
    return made;
}

static PyMethodDef methods[] = {
    {"size", add_size, METH_VARARGS},     {"size_of", add_size_of, METH_VARARGS},
    {"input", add_input, METH_VARARGS},   {"weight", add_weight, METH_VARARGS},
    {"constant", add_constant, METH_O},   {"gemm", add_gemm, METH_O},
    {"einsum", add_einsum, METH_VARARGS}, {"apply", add_op, METH_VARARGS},
    {"copy", add_copy, METH_VARARGS},     {"output", add_output, METH_VARARGS},
    {"call", add_call, METH_VARARGS},     {"describe", describe_one, METH_VARARGS},
    {"build", build, METH_VARARGS},       {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec builder_spec = {"ckclient._native.Builder", sizeof(builder), 0, Py_TPFLAGS_DEFAULT,
                            slots};
