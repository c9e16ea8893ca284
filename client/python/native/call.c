#include "client/python/native/call.h"

#include "client/python/native/pending.h"
#include "client/python/native/scheduling.h"

call call_begin(PyObject *caller, operand *operands)
{
    pending *later = Py_IS_TYPE(caller, pending_class) ? (pending *)caller : NULL;
    return (call){later ? later->job.owner : (connection *)caller, operands, .later = later};
}

/* Of the operand that was added last. Only a builder's calls have no owner. */
static bool check_is_real(const call *self, const char *name)
{
    return !self->owner || self->operands[self->count - 1].tensor.offset != OPERAND_OF_BUILDER ||
           module_fail(CK_ERR_INVALID, "%s belongs to a builder: call the op on that", name);
}

bool call_add_input(call *self, PyObject *object, const char *name, const ck_tensor **out)
{
    *out = NULL;
    if (!object || object == Py_None)
        return true;
    if (!operand_open(&self->operands[self->count], object, name, false))
        return false;
    *out = &self->operands[self->count++].tensor;
    return check_is_real(self, name);
}

bool call_updates_last(call *self, const char *name)
{
    operand *last = &self->operands[self->count - 1];
    last->is_updated = true;
    return !last->host.obj || !last->host.readonly ||
           module_fail(CK_ERR_INVALID, "%s is read-only", name);
}

bool call_add_result(call *self, PyObject *out, ck_tensor result, int type, const ck_tensor **d)
{
    if (type)
        result.type = (ck_type)type;
    if (!operand_open_result(&self->operands[self->count], out, &result))
        return false;
    *d = &self->operands[self->count++].tensor;
    return check_is_real(self, "out");
}

static ck_status move_staged(const call *self, const staging *through, bool back, ck_error *err)
{
    ck_status status = CK_OK;
    for (size_t i = 0; status == CK_OK && i < self->count; i++) {
        const operand *each = &self->operands[i];
        if (each->staged && (back ? operand_is_written(each) : !each->is_result))
            status = operand_move(each, self->owner->client, through, back, err);
    }
    return status;
}

static bool writes_an_array_in_place(const call *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (operand_is_written(&self->operands[i]) && self->operands[i].host.obj &&
            !self->operands[i].staged)
            return true;
    return false;
}

/* Without the GIL, which it takes to run signal handlers. CK_ERR_TIMEOUT means that one raised. */
static ck_status await(const call *self, ck_ticket ticket, PyThreadState *thread, ck_error *err)
{
    for (;;) {
        const ck_status status =
            ck_wait(self->owner->client, ticket, CONNECTION_SIGNAL_PERIOD_MS, err);
        if (status != CK_ERR_TIMEOUT)
            return status;
        PyEval_RestoreThread(thread);
        const bool raised = PyErr_CheckSignals() < 0;
        PyEval_SaveThread();
        if (raised)
            return status;
    }
}

/* A run cannot be taken back, so an exception is held while one may still write the user's array.
 * A second exception ends that, lest a stopped daemon hold the process for ever. */
static bool outwait(const call *self, ck_ticket ticket)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyThreadState *thread = PyEval_SaveThread();
    const bool finished = await(self, ticket, thread, NULL) != CK_ERR_TIMEOUT;
    PyEval_RestoreThread(thread);
    PyErr_Restore(type, value, traceback);
    return finished;
}

static ck_status stage_and_submit(const call *self, call_submit *submit, const void *op,
                                  staging *through, ck_ticket *ticket, ck_error *err)
{
    const ck_status status = move_staged(self, through, false, err);
    return status == CK_OK ? submit(self->owner->client, op, ticket, err) : status;
}

/* The GIL is released once, since taking it back can cost a whole time slice. */
static bool execute(const call *self, call_submit *submit, const void *op, staging *through)
{
    ck_error err;
    ck_ticket ticket = 0;
    PyThreadState *thread = PyEval_SaveThread();
    ck_status status = stage_and_submit(self, submit, op, through, &ticket, &err);
    if (status == CK_OK)
        status = await(self, ticket, thread, &err);
    if (status == CK_OK)
        status = move_staged(self, through, true, &err);
    PyEval_RestoreThread(thread);
    if (!PyErr_Occurred())
        return module_check(status, &err);
    if (!writes_an_array_in_place(self) || !outwait(self, ticket))
        through->abandoned = ticket;
    return false;
}

/* On success, self->later has the operands' memory and the staging buffer. A full ring is
 * CK_ERR_TIMEOUT at once, if the call can then be tried again. */
static bool start(call *self, call_submit *submit, const void *op, staging *through)
{
    operand *kept = PyMem_Calloc(self->count + 1, sizeof *kept);
    if (!kept) {
        PyErr_NoMemory();
        return false;
    }
    if (!self->may_be_split && !scheduling_forbid_waiting(self->owner)) {
        PyMem_Free(kept);
        return false;
    }
    ck_error err;
    ck_ticket ticket = 0;
    PyThreadState *thread = PyEval_SaveThread();
    ck_status status = stage_and_submit(self, submit, op, through, &ticket, &err);
    ck_set_thread_policy(NULL, NULL);
    PyEval_RestoreThread(thread);
    if (status != CK_OK) {
        PyMem_Free(kept);
        return module_check(status, &err);
    }
    for (size_t i = 0; i < self->count; i++) {
        kept[i] = self->operands[i];
        Py_INCREF(kept[i].object);
        self->operands[i].host.obj = NULL;
    }
    pending *later = self->later;
    later->job = (call){self->owner, kept, self->count};
    later->through = *through;
    later->ticket = later->through.abandoned = ticket;
    *through = (staging){0};
    return true;
}

bool call_finish(const call *self, ck_ticket ticket, staging *through)
{
    ck_error err;
    PyThreadState *thread = PyEval_SaveThread();
    ck_status status = ck_wait(self->owner->client, ticket, 0, &err);
    if (status == CK_OK) {
        through->abandoned = 0;
        status = move_staged(self, through, true, &err);
    }
    PyEval_RestoreThread(thread);
    return module_check(status, &err);
}

static bool stage_and_execute(call *self, call_submit *submit, const void *op)
{
    connection *owner = self->owner;
    uint64_t bytes = 0;
    bool any_staged = false;
    for (size_t i = 0; i < self->count; i++) {
        operand_place(&self->operands[i], owner->client, &bytes);
        any_staged |= self->operands[i].staged;
    }
    staging through = {0};
    if (any_staged && !staging_take(&owner->staging, owner->client, bytes, &through))
        return false;
    for (size_t i = 0; i < self->count; i++)
        if (self->operands[i].staged)
            self->operands[i].tensor.buffer = through.buffer;
    const bool ok =
        self->later ? start(self, submit, op, &through) : execute(self, submit, op, &through);
    if (through.buffer)
        staging_give_back(&owner->staging, owner->client, &through);
    return ok;
}

bool call_run(call *self, call_submit *submit, const void *op)
{
    if (self->later && (!self->later->job.owner || self->later->ticket))
        return module_fail(CK_ERR_HANDLE, "a Pending takes one call");
    if (!scheduling_adopt_policy() || !connection_enter(self->owner))
        return false;
    const bool ok = stage_and_execute(self, submit, op);
    connection_leave(self->owner);
    return ok;
}

static ck_status submitted_earlier(ck_client *client, const void *op, ck_ticket *out, ck_error *err)
{
    (void)client, (void)err;
    *out = *(const ck_ticket *)op;
    return CK_OK;
}

bool call_wait(connection *owner, ck_ticket ticket)
{
    return call_run(&(call){owner}, submitted_earlier, &ticket);
}

PyObject *call_results(const call *self)
{
    PyObject *results = PyList_New(0);
    for (size_t i = 0; results && i < self->count; i++)
        if (self->operands[i].is_result && PyList_Append(results, self->operands[i].object) < 0)
            Py_CLEAR(results);
    return results;
}

PyObject *call_end(call *self, bool ok, bool as_list)
{
    PyObject *results = ok && as_list ? call_results(self) : NULL;
    for (size_t i = 0; i < self->count; i++) {
        operand *each = &self->operands[i];
        if (each->is_result && ok && !as_list)
            results = Py_NewRef(each->object);
        operand_close(each);
    }
    return results;
}
