// Writes new rows into caches, each sequence's from its start on.
#pragma once
#include "tile/tokens.h"

namespace ops
{
template <class Cfg> CKD_INLINE void append(const abi_tokens &args)
{
    using T = typename Cfg::element;
    tile::each_token<Cfg>(args,
                          [](const abi_tokens_part &part, const tile::token &at, auto length) {
                              constexpr int run = decltype(length)::value;
                              if (at.start >= 0)
                                  at.run<T, run>(part.to, at.item * run, at.start) =
                                      at.run<T, run>(part.from, at.item * run);
                          });
}
} // namespace ops
