// Every matrix atom. Each exists only on the targets that have its instructions; the host's table
// of targets names the one to use.
#pragma once
#include "arch/dot.h"
#include "arch/fma.h"
#include "arch/mfma.h"
#include "arch/mma.h"
#include "arch/wmma.h"
