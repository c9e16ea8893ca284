/* A stage on the cpu, where the sanitizer sees every overrun of a buffer, and no run is long. */
#pragma once

#include "tests/fuzz/stage.h"

/* Always the same one, with a new client. End with stage_leave(). */
stage *strict_stage_join(void);
