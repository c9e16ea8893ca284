/* Programs inside programs. The inner one's constants may have no handle any more, so a builder
 * names each by that program and its place there. */
#pragma once

#include "client/lib/buffer.h"

/* As buffer_find_view(), for a builder's constant. */
ck_status compose_find_constant(ck_client *client, const ck_tensor *tensor, const char *name,
                                buffer **out, ck_error *err);
