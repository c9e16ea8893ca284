#include "client/python/native/publishing.h"

#include "client/python/native/program.h"

PyObject *publishing_open(PyObject *object, PyObject *args)
{
    connection *owner = (connection *)object;
    const char *reference;
    program *self = PyArg_ParseTuple(args, "s", &reference) ? program_allocate(owner) : NULL;
    connection_call asking;
    if (self && !(connection_begin(owner, &asking) &&
                  connection_end(&asking, ck_program_open(owner->client, reference, &self->handle,
                                                          &asking.err))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *publishing_unpublish(PyObject *object, PyObject *args)
{
    connection *owner = (connection *)object;
    const char *reference;
    connection_call asking;
    return PyArg_ParseTuple(args, "s", &reference) && connection_begin(owner, &asking) &&
                   connection_end(&asking, ck_unpublish(owner->client, reference, &asking.err))
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *version_fields(const void *item)
{
    const ck_version *each = *(const ck_version *const *)item;
    return Py_BuildValue("sssNNIiILKK", each->name, each->hash, each->damage,
                         PyBool_FromLong(each->is_current), PyBool_FromLong(each->is_loaded),
                         each->owner, each->readers, each->group, (long long)each->published_at,
                         (unsigned long long)each->bytes, (unsigned long long)each->handles);
}

PyObject *publishing_list(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    connection *owner = (connection *)object;
    ck_version_list *list;
    connection_call asking;
    if (!connection_begin(owner, &asking) ||
        !connection_end(&asking, ck_published_list(owner->client, &list, &asking.err)))
        return NULL;
    PyObject *items =
        module_tuple((const void *)list->items, list->count, sizeof(void *), version_fields);
    ck_version_list_free(list);
    return items;
}

PyObject *publishing_publish(PyObject *object, PyObject *args)
{
    const program *self = (program *)object;
    const char *name;
    int readers;
    ck_publish_options options = ck_publish_defaults();
    if (!PyArg_ParseTuple(args, "siI", &name, &readers, &options.group))
        return NULL;
    options.readers = (ck_readers)readers;
    ck_reference made;
    connection_call asking;
    return connection_begin(self->owner, &asking) &&
                   connection_end(&asking, ck_program_publish(self->owner->client, self->handle,
                                                              name, &options, &made, &asking.err))
               ? PyUnicode_FromString(made.text)
               : NULL;
}

static PyObject *size_fields(const void *item)
{
    const ck_named_size *size = item;
    return Py_BuildValue("NL", PyUnicode_DecodeFSDefault(size->name), (long long)size->max);
}

static PyObject *length_object(const void *item)
{
    const int64_t length = *(const int64_t *)item;
    return length == CK_LENGTH_DERIVED ? Py_NewRef(Py_None) : PyLong_FromLongLong(length);
}

static PyObject *port_fields(const void *item)
{
    const ck_port *port = item;
    return Py_BuildValue("NiNN", PyUnicode_DecodeFSDefault(port->name), port->type,
                         module_tuple(port->shape, port->rank, sizeof *port->shape, length_object),
                         PyBool_FromLong(port->is_written));
}

PyObject *publishing_signature(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const program *self = (program *)object;
    ck_signature *found;
    connection_call asking;
    if (!connection_begin(self->owner, &asking) ||
        !connection_end(
            &asking, ck_program_signature(self->owner->client, self->handle, &found, &asking.err)))
        return NULL;
    PyObject *fields = Py_BuildValue(
        "sNNN", found->reference,
        module_tuple(found->sizes, found->size_count, sizeof(ck_named_size), size_fields),
        module_tuple(found->inputs, found->input_count, sizeof(ck_port), port_fields),
        module_tuple(found->outputs, found->output_count, sizeof(ck_port), port_fields));
    ck_signature_free(found);
    return fields;
}
