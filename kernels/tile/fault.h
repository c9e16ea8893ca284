// Failing a run over a bad value.
#pragma once
#include "arch/atomic.h"

namespace tile
{
// The run's first fault stands. The word lies in host memory, so few threads should call this.
CKD_INLINE void report_fault(const abi_word &fault)
{
    unsigned long long *const word = arch::at<unsigned long long>(fault.address);
    if (arch::load_relaxed(word) == 0)
        arch::store_relaxed(word, fault.value);
}
} // namespace tile
