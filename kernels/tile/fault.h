// Failing a run over a bad value.
#pragma once
#include "arch/base.h"

namespace tile
{
// The run's first fault stands. The word lies in host memory, so few threads should call this.
CKD_INLINE void report_fault(const abi_word &fault)
{
    volatile unsigned long long *const word = arch::at<volatile unsigned long long>(fault.address);
    if (*word == 0)
        *word = fault.value;
}
} // namespace tile
