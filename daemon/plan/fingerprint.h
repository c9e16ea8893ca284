/* What tells a program from others across restarts. */
#pragma once

#include "daemon/plan/program.h"

/* Hashes the client's description and its constants' bytes. Call it before any rewriting. */
ck_status fingerprint_program(program *self, ck_error *err);
