#include "client/python/native/module.h"

#include "client/python/native/buffer.h"
#include "client/python/native/builder.h"
#include "client/python/native/dlpack.h"
#include "client/python/native/operand.h"
#include "client/python/native/ops.h"
#include "client/python/native/pending.h"
#include "client/python/native/program.h"
#include "client/python/native/scheduling.h"

module_lent lent;

static bool raise_error(ck_status status, PyObject *message)
{
    PyObject *error = PyObject_CallFunction(lent.error, "Ns", message, ck_status_name(status));
    if (error)
        PyErr_SetObject(lent.error, error);
    Py_XDECREF(error);
    return false;
}

bool module_check(ck_status status, const ck_error *err)
{
    /* A message may hold a path, or be cut short within a character. */
    return status == CK_OK || raise_error(status, PyUnicode_DecodeFSDefault(err->message));
}

bool module_fail(ck_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    return raise_error(status, message);
}

void module_free_instance(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

PyObject *module_tuple(const void *items, size_t count, size_t item_bytes,
                       PyObject *(*convert)(const void *item))
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = convert((const char *)items + i * item_bytes);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *length_object(const void *item)
{
    return PyLong_FromLongLong(*(const int64_t *)item);
}

PyObject *module_numbers(const int64_t *values, size_t count)
{
    return module_tuple(values, count, sizeof *values, length_object);
}

PyObject *module_shape_tuple(const ck_tensor *tensor)
{
    return module_numbers(tensor->shape, tensor->rank);
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *args)
{
    module_lent given;
    if (!PyArg_ParseTuple(args, "OOOO", &given.error, &given.types, &given.dtypes, &given.ndarray))
        return NULL;
    Py_INCREF(args); /* keeps all four for good */
    lent = given;
    return Py_NewRef(Py_None);
}

static PyObject *type_name(PyObject *Py_UNUSED(module), PyObject *args)
{
    int type;
    if (!PyArg_ParseTuple(args, "i", &type))
        return NULL;
    return ck_type_bits((ck_type)type) ? PyUnicode_FromString(ck_type_name((ck_type)type))
                                       : Py_NewRef(Py_None);
}

static bool add_class(PyObject *module, PyType_Spec *spec, PyTypeObject **out)
{
    *out = (PyTypeObject *)PyType_FromSpec(spec);
    return *out && PyModule_AddType(module, *out) == 0;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"configure", configure, METH_VARARGS},
                                      {"type_name", type_name, METH_VARARGS},
                                      {"can_multiply", ops_can_multiply, METH_VARARGS},
                                      {"accepts_gemm", ops_accepts_gemm, METH_O},
                                      {"dlpack_disguise", dlpack_disguise, METH_O},
                                      {"follow_policy", scheduling_follow_policy, METH_O},
                                      {"poll_fd", pending_poll_fd, METH_VARARGS},
                                      {"has_finished", pending_has_finished, METH_VARARGS},
                                      {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ckclient._native", NULL, -1,
                                     functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (!operand_init() || !add_class(module, &connection_spec, &connection_class) ||
                   !add_class(module, &buffer_spec, &buffer_class) ||
                   !add_class(module, &builder_spec, &builder_class) ||
                   !add_class(module, &pending_spec, &pending_class) ||
                   !add_class(module, &program_spec, &program_class) ||
                   PyModule_AddStringConstant(module, "VERSION", CKD_VERSION) < 0 ||
                   PyModule_AddIntConstant(module, "SHARED", CK_SHARED) < 0 ||
                   PyModule_AddIntConstant(module, "DEVICE", CK_DEVICE) < 0))
        Py_CLEAR(module);
    return module;
}
