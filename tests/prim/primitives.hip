// Follows ckd/prim.h. Each kernel checks primitives against closed forms, and faults if one
// differs.
using namespace ckd;

#define EXPECT(condition) ((condition) ? (void)0 : simt_fault("line %d: %s", __LINE__, #condition))
#define TEST(name) extern "C" __global__ void name()

constexpr int threads = 192, items = 4, wave = arch::wave_size, count = threads * items;
using blocked = prim::blocked<threads>;
using striped = prim::striped<threads>;

template <class T> T &in_lds()
{
    arch::barrier();
    return *reinterpret_cast<T *>(arch::lds());
}

template <class Arrangement> void number(int (&own)[items])
{
    for (int i = 0; i < items; ++i)
        own[i] = Arrangement::template place<items>(i);
}

template <class Arrangement> bool is_numbered(const int (&own)[items])
{
    int places[items];
    number<Arrangement>(places);
    return __builtin_memcmp(own, places, sizeof own) == 0;
}

// Joining them does not commute, and shows any gap or swap.
struct span {
    long long first, end;
};
span join(span a, span b)
{
    EXPECT(a.first < 0 || b.first < 0 || a.end == b.first);
    return a.first < 0 ? b : b.first < 0 ? a : span{a.first, b.end};
}

TEST(lanes)
{
    const int lane = arch::lane_index();
    EXPECT(arch::from_lane(lane + 0.5, 7) == 7.5);
    EXPECT(arch::from_lane_xor(arch::u8(lane), wave - 1) == wave - 1 - lane);
    EXPECT(arch::from_lane_below(lane, 3) == (lane < 3 ? lane : lane - 3));
    EXPECT(arch::from_lane_above(lane, 3) == (lane + 3 < wave ? lane + 3 : lane));
    EXPECT(arch::count_below(arch::ballot(lane % 2)) == lane / 2);
    EXPECT(arch::lowest_bit(arch::lanes_matching<2>(lane)) == lane % 4);
    EXPECT(arch::highest_bit(arch::lanes_matching<2>(lane)) == wave - 4 + lane % 4);
}

TEST(reductions)
{
    const int lane = arch::lane_index(), thread = arch::thread_index();
    EXPECT(prim::wave_reduce(lane, prim::sum{}) == wave * (wave - 1) / 2);
    EXPECT(prim::wave_reduce<8>(lane, prim::minimum{}) == lane / 8 * 8);
    EXPECT(prim::wave_reduce_in_order<16>(lane, [](int a, int) { return a; }) == lane / 16 * 16);
    using storage = prim::block_storage<float, threads>;
    EXPECT(prim::block_reduce(float(thread), prim::sum{}, in_lds<storage>()) ==
           threads * (threads - 1) / 2);
    const float spoilt = thread == 77 ? __builtin_nanf("") : thread;
    EXPECT(__builtin_isnan(prim::block_reduce(spoilt, prim::maximum{}, in_lds<storage>())));
    EXPECT(prim::block_reduce(spoilt, prim::maximum_number{}, in_lds<storage>()) == threads - 1);
}

TEST(scans)
{
    const int thread = arch::thread_index();
    const auto eight = prim::wave_scan<8>(1, prim::sum{}, 0);
    EXPECT(eight.before == thread % 8 && eight.total == 8);
    const auto spans = prim::block_scan(span{thread, thread + 1}, join, span{-1, 0},
                                        in_lds<prim::block_storage<span, threads>>());
    EXPECT(spans.before.end == thread && spans.total.first == 0 && spans.total.end == threads);

    using storage = prim::block_storage<int, threads>;
    int before[items] = {1, 1, 1, 1}, through[items] = {thread > 0, 1, 1, 1};
    EXPECT(prim::block_exclusive_scan(before, prim::sum{}, 0, in_lds<storage>()) == count);
    EXPECT(prim::block_inclusive_scan(through, prim::sum{}, 0, in_lds<storage>()) == count - 1);
    EXPECT(is_numbered<blocked>(before) && is_numbered<blocked>(through));
}

TEST(loads)
{
    for (int shift = 0; shift < 2; ++shift) {
        int own[items], *const tile = &in_lds<int>() + shift;
        number<blocked>(own);
        prim::store<blocked>(tile, own);
        arch::barrier();
        prim::load<prim::wave_striped>(own, tile);
        EXPECT(is_numbered<prim::wave_striped>(own));
        prim::load<blocked>(own, tile);
        EXPECT(is_numbered<blocked>(own));
        arch::barrier();
        prim::store<striped>(tile, {-5, -5, -5, -5}, 10);
        arch::barrier();
        prim::load<blocked>(own, tile, 13, -1);
        for (int i = 0, place = arch::thread_index() * items; i < items; ++i, ++place)
            EXPECT(own[i] == (place < 10 ? -5 : place < 13 ? place : -1));
    }
}

TEST(exchanges)
{
    using storage = prim::exchange_storage<int, threads, items>;
    int own[items], ranks[items];
    number<blocked>(own);
    prim::exchange<blocked, striped>(own, in_lds<storage>());
    EXPECT(is_numbered<striped>(own));
    for (int i = 0; i < items; ++i)
        own[i] = ranks[i] = count - 1 - own[i];
    prim::scatter<blocked>(own, ranks, in_lds<storage>());
    EXPECT(is_numbered<blocked>(own));

    number<prim::striped<wave>>(own);
    prim::exchange<prim::striped<wave>, prim::blocked<wave>>(
        own, (&in_lds<prim::exchange_storage<int, wave, items>>())[arch::wave_index()]);
    EXPECT(is_numbered<prim::blocked<wave>>(own));
}

TEST(histograms)
{
    const int thread = arch::thread_index(), own[] = {thread % 3, 3, -1, 5};
    unsigned *const counts = &in_lds<unsigned>();
    prim::histogram<threads>(own, counts, 5);
    EXPECT(counts[thread % 3] == threads / 3 && counts[3] == threads && counts[4] == 0);
}

TEST(discontinuities)
{
    using storage = prim::block_storage<int, threads>;
    const auto differ = [](int a, int b) { return a / 5 != b / 5; };
    int own[items];
    bool heads[items], tails[items], wave_heads[items], wave_tails[items];
    number<blocked>(own);
    prim::block_flag_heads(heads, own, differ, in_lds<storage>());
    prim::block_flag_tails(tails, own, differ, in_lds<storage>());
    prim::wave_flag_heads(wave_heads, own, differ);
    prim::wave_flag_tails(wave_tails, own, differ);
    for (int i = 0; i < items; ++i) {
        EXPECT(heads[i] == (own[i] % 5 == 0));
        EXPECT(tails[i] == (own[i] % 5 == 4 || own[i] == count - 1));
        EXPECT(wave_heads[i] == (heads[i] || own[i] % (wave * items) == 0));
        EXPECT(wave_tails[i] == (tails[i] || (own[i] + 1) % (wave * items) == 0));
    }
}

TEST(sorts)
{
    // Multiplying by 5 permutes the places, and each key comes twice.
    float keys[items];
    short origins[items];
    for (int i = 0; i < items; ++i) {
        origins[i] = prim::wave_striped::place<items>(i);
        keys[i] = origins[i] * 5 % (count / 2) - 100;
    }
    prim::block_sort(keys, origins, in_lds<prim::sort_storage<float, short, threads, items>>());
    for (int i = 0; i < items; ++i) {
        const int place = prim::wave_striped::place<items>(i);
        EXPECT(keys[i] == place / 2 - 100 && origins[i] * 5 % (count / 2) == place / 2);
        EXPECT(origins[i] / (count / 2) == place % 2);
    }

    int own[items];
    for (int i = 0; i < items; ++i)
        own[i] = prim::wave_striped::place<items>(i) * 5 % count << 3 | i | i << 13;
    prim::block_sort(own, in_lds<prim::sort_storage<int, prim::no_value, threads, items>>(), 3, 13);
    for (int &each : own)
        each = each >> 3 & 1023;
    EXPECT(is_numbered<prim::wave_striped>(own));

    for (int span = 1; span <= wave * items; span *= 2) {
        number<blocked>(own);
        for (int &each : own)
            each = each / span * span + (each * 5 + 3) % span;
        prim::wave_sort(own, prim::less{}, span);
        EXPECT(is_numbered<blocked>(own));
    }

    EXPECT(prim::radix_code(-0.0) == prim::radix_code(0.0));
    EXPECT(prim::radix_code(-__builtin_nanf("")) > prim::radix_code(__builtin_inff()));
    EXPECT(prim::radix_code(arch::i8(-1)) < prim::radix_code(arch::i8(0)));
}
