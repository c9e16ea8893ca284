// A transposing copy. A tile goes into LDS as it lies in the source, and each chunk of the
// destination is gathered from there, so both sides move aligned chunks whatever their strides.
#pragma once
#include "abi/transpose.h"
#include "arch/typed.h"
#include "tile/signal.h"
#include "tile/walk.h"

namespace ops
{
// With Config::joins_columns, the tile's columns are whole, and are written as one.
template <class Config> class transposed_tile
{
    static constexpr int size = Config::size, width = ABI_CHUNK_BYTES / size;
    using element = arch::unsigned_of<size>;

    const abi_tiling &tiling;
    abi_address from, to; // of the first line that is held
    int lines, columns;   // that are held
    int halo;             // those of the lines that lie before the tile

    // Exact while the number times the divisor is under 2^31.
    static CKD_INLINE unsigned over(unsigned number, unsigned inverse)
    {
        return arch::u64(2 * number) * inverse >> 32;
    }

    // Spreads words that lie any power of two apart over the banks.
    static CKD_INLINE unsigned swizzled(unsigned offset)
    {
        return offset ^ ((offset >> 5 ^ offset >> 10) & 0x7c);
    }
    template <class T> static CKD_INLINE T &in_lds(unsigned offset)
    {
        return *reinterpret_cast<T *>(arch::lds() + offset);
    }
    static CKD_INLINE element held(unsigned offset)
    {
        const unsigned at = swizzled(offset);
        if constexpr (size == 8)
            return in_lds<unsigned>(at) | element(in_lds<unsigned>(at ^ 4)) << 32;
        else
            return in_lds<element>(at);
    }

    // Goes through LDS in the destination's order.
    struct cursor {
        unsigned offset, pitch;
        int left, lines;

        CKD_INLINE element next()
        {
            const element found = held(offset);
            offset += pitch;
            if (Config::joins_columns && --left == 0)
                left = lines, offset += size - lines * pitch;
            return found;
        }
    };

    CKD_INLINE cursor cursor_at(unsigned column, unsigned line) const
    {
        if (Config::joins_columns) {
            column = over(line, tiling.lines_inverse);
            line -= column * lines;
        }
        const unsigned pitch = tiling.pitch;
        return {unsigned(from) % ABI_CHUNK_BYTES + line * pitch + column * size, pitch,
                lines - int(line), lines};
    }

  public:
    CKD_INLINE transposed_tile(const abi_transpose &args, unsigned block) : tiling(args.tiling)
    {
        const tile::walk_part<Config::rank> part(args.walk, block);
        const auto place = part.locate(part.block);
        const int line = int(part.address(ABI_TILE_LINE, place));
        halo = arch::least(tiling.halo, line);
        lines = arch::least(tiling.lines, tiling.all_lines - line) + halo;
        columns = arch::least(tiling.columns,
                              tiling.all_columns - int(part.address(ABI_TILE_COLUMN, place)));
        from = part.address(ABI_TILE_FROM, place) - halo * tiling.line_stride;
        to = part.address(ABI_TILE_TO, place) - halo * size;
    }

    CKD_INLINE void read() const
    {
        const bool joins = tiling.joins_lines;
        const unsigned runs = joins ? 1 : lines, bytes = (joins ? lines : 1) * columns * size;
        arch::chunk chunks[ABI_TRANSPOSE_LOADS];
        int offsets[ABI_TRANSPOSE_LOADS];
        CKD_UNROLL
        for (int i = 0; i < ABI_TRANSPOSE_LOADS; ++i) {
            const unsigned item = i * Config::threads + arch::thread_index();
            const unsigned run = over(item, tiling.line_chunks_inverse);
            const unsigned along = (item - run * tiling.line_chunks) * ABI_CHUNK_BYTES;
            const abi_address start = from + run * tiling.line_stride;
            const unsigned behind = unsigned(start) % ABI_CHUNK_BYTES;
            offsets[i] = -1;
            if (run < runs && along < behind + bytes) {
                offsets[i] = unsigned(from) % ABI_CHUNK_BYTES + run * tiling.pitch - behind + along;
                chunks[i] = arch::load_chunk(arch::at<const char>(start - behind + along));
            }
        }
        CKD_UNROLL
        for (int i = 0; i < ABI_TRANSPOSE_LOADS; ++i) {
            CKD_UNROLL
            for (int j = 0; j < 4; ++j)
                if (offsets[i] >= 0)
                    in_lds<unsigned>(swizzled(offsets[i]) ^ 4 * j) = chunks[i].words[j];
        }
    }

    CKD_INLINE void write() const
    {
        const int length = Config::joins_columns ? lines * columns : lines;
        const unsigned items = tiling.column_chunks * (Config::joins_columns ? 1 : columns);
        CKD_NO_UNROLL
        for (unsigned item = arch::thread_index(); item < items; item += Config::threads) {
            const unsigned column =
                Config::joins_columns ? 0 : over(item, tiling.column_chunks_inverse);
            const abi_address start = to + column * tiling.column_stride;
            const int first = halo - (unsigned(start) + halo * size) % ABI_SECTOR_BYTES / size +
                              (item - column * tiling.column_chunks) * width;
            cursor source = cursor_at(column, arch::most(first, 0));
            if (first >= 0 && first + width <= length) {
                arch::chunk gathered{};
                CKD_UNROLL
                for (int i = 0; i < width; ++i)
                    gathered.put(i, source.next());
                arch::store_chunk(arch::at<element>(start) + first, gathered);
                continue;
            }
            CKD_NO_UNROLL
            for (int i = arch::most(first, 0); i < arch::least(first + width, length); ++i)
                arch::at<element>(start)[i] = source.next();
        }
    }
};

template <class Config> CKD_INLINE void transpose(const abi_transpose &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        const transposed_tile<Config> moved(args, block);
        arch::await_previous_kernel();
        moved.read();
        arch::barrier();
        moved.write();
    });
}
} // namespace ops
