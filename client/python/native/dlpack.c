#include "client/python/native/dlpack.h"

/* The starts of DLPack's DLManagedTensor and DLManagedTensorVersioned. */
typedef struct dlpack_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t type_code, bits;
    uint16_t lanes;
} dlpack_tensor;

typedef struct dlpack_versioned {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
    dlpack_tensor tensor;
} dlpack_versioned;

#define DLPACK_UNSIGNED 1

/* NULL for anything unknown, which NumPy then refuses. */
static dlpack_tensor *tensor_in(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return PyCapsule_GetPointer(capsule, "dltensor");
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return NULL;
    dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    return versioned->major == 1 ? &versioned->tensor : NULL;
}

PyObject *dlpack_disguise(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    static const struct {
        uint8_t code, bits;
        const char *name;
    } types[] = {{4, 16, "bfloat16"},
                 {10, 8, "float8_e4m3fn"},
                 {11, 8, "float8_e4m3fnuz"},
                 {12, 8, "float8_e5m2"},
                 {13, 8, "float8_e5m2fnuz"}};
    dlpack_tensor *tensor = tensor_in(capsule);
    for (size_t i = 0; tensor && i < sizeof types / sizeof *types; i++) {
        if (tensor->type_code == types[i].code && tensor->bits == types[i].bits) {
            tensor->type_code = DLPACK_UNSIGNED;
            return PyUnicode_FromString(types[i].name);
        }
    }
    return Py_NewRef(Py_None);
}
