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

// Publishes the team's writes, and counts it at `counter`. The last of `expected` teams gets true,
// sees what the others wrote, and leaves the counter at zero. Nobody waits for another team, which
// may not have started. `verdict` is a word of LDS.
template <class Team>
CKD_INLINE bool arrives_last(Team team, unsigned *counter, unsigned expected, unsigned *verdict)
{
    team.sync();
    if (team.rank() == 0) {
        arch::fence_device();
        *verdict = arch::increment(counter) + 1 == expected;
        if (*verdict) {
            *counter = 0;
            arch::fence_device();
        }
    }
    team.sync();
    return *verdict;
}

// Ends a kernel: tells the host once every block has come here.
template <class Team> CKD_INLINE void signal(Team team, const abi_signal &done, unsigned *verdict)
{
    if (done.count == 0)
        return;
    if (arch::block_count() == 1)
        team.sync();
    else if (!arrives_last(team, arch::at<unsigned>(done.arrivals), arch::block_count(), verdict))
        return;
    const auto store = [&](int i) {
        arch::fence_system();
        *arch::at<volatile unsigned long long>(done.stores[i].address) = done.stores[i].value;
    };
    if (team.rank() + 1 < int(done.count))
        store(team.rank());
    // The daemon's own word goes last: on seeing it, the daemon wakes clients to read theirs.
    team.sync();
    if (team.rank() == 0)
        store(done.count - 1);
}
} // namespace tile
