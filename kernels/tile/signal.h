// Telling the host that runs have finished.
#pragma once
#include "tile/team.h"

namespace tile
{
template <class Team> CKD_INLINE void store_words(Team team, const abi_signal &done)
{
    const auto store = [&](int i) {
        arch::fence_system();
        *arch::at<volatile unsigned long long>(done.words[i].address) = done.words[i].value;
    };
    CKD_NO_UNROLL
    for (int i = team.rank(); i + 1 < int(done.count); i += Team::size)
        store(i);
    // The daemon's own word goes last: on seeing it, the daemon wakes clients to read theirs.
    team.sync();
    if (team.rank() == 0)
        store(done.count - 1);
}

// For a team that has nothing else to do, if the words are inherited.
template <class Team> CKD_INLINE void signal_previous(Team team, const abi_signal &done)
{
    arch::await_previous_kernel();
    store_words(team, done);
}

CKD_INLINE bool signals_itself(const abi_signal &done)
{
    return done.count != 0 && !done.inherited;
}

// Ends a kernel: stores its own words once every block has come here.
template <class Team> CKD_INLINE void signal(Team team, const abi_signal &done, unsigned *verdict)
{
    if (!signals_itself(done))
        return;
    if (arch::block_count() == 1)
        team.sync();
    else if (!arrives_last(team, arch::at<unsigned>(done.arrivals), arch::block_count(), verdict))
        return;
    store_words(team, done);
}

// The frame of a kernel whose waves all work: calls `body` with the block's number, and signals.
template <int Threads, class Body> CKD_INLINE void run_block(const abi_signal &done, Body body)
{
    const block_team<Threads> team;
    if (arch::block_index() < done.inherited)
        return signal_previous(team, done);
    body(arch::block_index() - done.inherited);
    signal(team, done, reinterpret_cast<unsigned *>(arch::lds()));
}
} // namespace tile
