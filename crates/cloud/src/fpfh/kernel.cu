// Fast point feature histograms; see mod.rs. No list of neighbours is stored: each kernel searches the index.
#include "index.cuh"

constexpr int BINS = 11, LENGTH = 3 * BINS, MIDDLE = BINS / 2;

struct __align__(16) Histogram {
    float values[LENGTH + 3];
};

// The three bins of a pair. Points at one place, and a normal along the step, give the middle ones.
DEVICE int3 bins_of(float3 step, float3 own, float3 other) {
    const float shortening = rsqrtf(square(step)), first = dot(own, step) * shortening, second = dot(other, step) * shortening;
    const bool swapped = fabsf(first) < fabsf(second);
    const float phi = swapped ? -second : first, rest = swapped ? -first : second, widening = rsqrtf(1.0f - phi * phi);
    if (!(widening < infinity())) return {MIDDLE, MIDDLE, MIDDLE};
    const float x = dot(own, other), y = (rest - phi * x) * widening, cosine = x * rsqrtf(x * x + y * y);
    const int passed = (cosine < 0.959493f) + (cosine < 0.6548607f) + (cosine < 0.14231484f) + (cosine < -0.41541502f) + (cosine < -0.8412535f);
    const auto linear = [](float value) { return clamp(int(fmaf(value, 5.5f, 5.5f)), 0, BINS - 1); };
    return {y < 0.0f ? MIDDLE - passed : MIDDLE + passed, linear(dot(cross(step, own), other) * shortening * widening), linear(phi)};
}

KERNEL(SEARCH_THREADS) spfh(Tree tree, Tree queries, Reaches reaches, const Normal* __restrict__ normals, Histogram* simple) {
    // Each thread has a column, and so a bank, of its own.
    __shared__ u32 counts[LENGTH][SEARCH_THREADS];
    if (!queries.has_own()) return;
    const u32 own = queries.own();
    const float3 normal = normals[min(own, queries.len - 1)].direction;
    for (auto& bin : counts) bin[threadIdx.x] = 0;
    u32 pairs = 0;
    tree.neighbours(queries.own_point(), reaches.of(own), [&](u32 other, float3 step) {
        const Normal theirs = normals[other];
        const int3 bins = bins_of(step, normal, theirs.direction);
        const u32 counted = other != own;
        counts[bins.x][threadIdx.x] += counted, counts[BINS + bins.y][threadIdx.x] += counted, counts[2 * BINS + bins.z][threadIdx.x] += counted;
        pairs += counted;
    });
    const float share = 100.0f / max(pairs, 1u);
    Histogram histogram = {};
#pragma unroll
    for (int bin = 0; bin < LENGTH; ++bin) histogram.values[bin] = counts[bin][threadIdx.x] * share;
    if (own != NONE) simple[own] = histogram;
}

// All lanes take each histogram that any of them needs, so that it is read once.
KERNEL(SEARCH_THREADS) fpfh(Tree tree, Tree queries, Reaches reaches, const Histogram* __restrict__ simple, float own_share, Histogram* weighed) {
    if (!queries.has_own()) return;
    const u32 own = queries.own();
    const float3 query = queries.own_point();
    float reach = reaches.of(own), total = 0.0f;
    Histogram sums = {};
    tree.walk(query, reach, [&](u32 leaf) {
        const u32 inside = tree.leaves[leaf].within(query, reach);
        for (u32 wanted = warp_union(inside); wanted != 0; wanted &= wanted - 1) {
            const int lane = __ffs(wanted) - 1;
            const Histogram theirs = simple[leaf * WARP + lane];
            const float squared = square(tree.leaves[leaf].at(lane) - query);
            const float weight = inside >> lane & 1 && squared > 1e-30f ? reach * quick_reciprocal(squared) : 0.0f;
#pragma unroll
            for (int bin = 0; bin < LENGTH; ++bin) sums.values[bin] = fmaf(weight, theirs.values[bin], sums.values[bin]);
        }
    });
    if (own == NONE) return;
    // Each third has the same total.
#pragma unroll
    for (int bin = 0; bin < BINS; ++bin) total += sums.values[bin];
    const float scale = 100.0f / fmaxf(total, 1e-20f);
    const Histogram mine = simple[own];
#pragma unroll
    for (int bin = 0; bin < LENGTH; ++bin) sums.values[bin] = sums.values[bin] * scale + own_share * mine.values[bin];
    weighed[own] = sums;
}
