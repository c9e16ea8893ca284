// Threads that work on a tile together, and how teams of different blocks meet.
#pragma once
#include "arch/base.h"

namespace tile
{
template <int Threads> struct block_team {
    static constexpr int size = Threads;
    CKD_INLINE int rank() const { return arch::thread_index(); }
    CKD_INLINE void sync() const { arch::barrier(); }
};

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
struct wave_team {
    static constexpr int size = arch::wave_size;
    CKD_INLINE int rank() const { return arch::thread_index() % size; }
    CKD_INLINE void sync() const { ptx::warp_barrier(); }
};

// Threads [first, first + Threads) of a block.
template <int Threads> struct named_team {
    static constexpr int size = Threads;
    int name, first;
    CKD_INLINE int rank() const { return arch::thread_index() - first; }
    CKD_INLINE void sync() const { ptx::named_barrier(name, Threads); }
};
#endif

// Publishes the team's writes, and counts it at `counter`. The last of `expected` teams gets true,
// sees what the others wrote, and leaves the counter at zero. Nobody waits for another team, which
// may not have started. `verdict` is a word of LDS.
template <class Team>
CKD_INLINE bool arrives_last(Team team, unsigned *counter, unsigned expected, unsigned *verdict)
{
    team.sync();
    if (team.rank() == 0) {
        *verdict = arch::count_arrival(counter) + 1 == expected;
        if (*verdict)
            *counter = 0;
    }
    team.sync();
    return *verdict;
}
} // namespace tile
