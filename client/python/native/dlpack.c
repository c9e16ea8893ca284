#include "client/python/native/dlpack.h"

/* The start of DLPack's DLManagedTensor, which is frozen. */
typedef struct dlpack_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t type_code, bits;
    uint16_t lanes;
} dlpack_tensor;

#define DLPACK_UNSIGNED 1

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
    dlpack_tensor *tensor = PyCapsule_GetPointer(capsule, "dltensor");
    if (!tensor)
        return NULL;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (tensor->type_code == types[i].code && tensor->bits == types[i].bits) {
            tensor->type_code = DLPACK_UNSIGNED;
            return PyUnicode_FromString(types[i].name);
        }
    }
    return Py_NewRef(Py_None);
}
