/* A limit on the time for which ckctl waits for the daemon, in whatever call. */
#pragma once

#include <stdint.h>

/* Unless patience_end() comes first, the process fails after so long, as cli_fail() does. */
void patience_begin(uint32_t ms);
void patience_end(void);
