#include "client/python/native/onnx.h"

#include "client/python/native/program.h"

/* Their names point into the tuple. */
static ck_onnx_axis *parse_axes(PyObject *tuple)
{
    ck_onnx_axis *axes = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *axes);
    if (!axes)
        return (ck_onnx_axis *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        long long length;
        int is_fixed;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "sLp", &axes[i].name, &length,
                              &is_fixed)) {
            PyMem_Free(axes);
            return NULL;
        }
        axes[i].length = length;
        axes[i].is_fixed = is_fixed;
    }
    return axes;
}

PyObject *onnx_load_model(PyObject *object, PyObject *args)
{
    connection *owner = (connection *)object;
    const char *path;
    int type, reproducible;
    PyObject *tuple;
    if (!PyArg_ParseTuple(args, "yiO!p", &path, &type, &PyTuple_Type, &tuple, &reproducible))
        return NULL;
    ck_onnx_axis *axes = parse_axes(tuple);
    const ck_onnx_options options = {sizeof options, (ck_type)type, axes,
                                     (size_t)PyTuple_Size(tuple), reproducible};
    program *self = axes ? program_allocate(owner) : NULL;
    ck_onnx_report report = {0};
    connection_call asking;
    if (self &&
        !(connection_begin(owner, &asking) &&
          connection_end(&asking, ck_program_load_onnx(owner->client, path, &options, &self->handle,
                                                       &report, &asking.err))))
        Py_CLEAR(self);
    PyMem_Free(axes);
    return self
               ? Py_BuildValue("NdK", self, report.weight_error, (unsigned long long)report.clipped)
               : NULL;
}
