/* A problem that the daemon met in the client's latest explained run. */
#include "client/lib/client.h"
#include "client/lib/problem.h"

#include <stdlib.h>

ck_status ck_problem_create_planned(size_t index, ck_problem **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = calloc(1, sizeof **out);
    Wire__CreateProgram *message = *out ? malloc(sizeof *message) : NULL;
    if (!message) {
        free(*out);
        *out = NULL;
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a problem");
    }
    wire__create_program__init(message);
    message->handle = index + 1;
    (*out)->message = message;
    return CK_OK;
}
