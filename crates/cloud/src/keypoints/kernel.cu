// Whether a point has a more salient neighbour. Of equals, the later one wins.
#include "index.cuh"

KERNEL(SEARCH_THREADS) beaten(Tree tree, Tree queries, Reaches reaches, const float* salience, u8* beaten) {
    if (!queries.has_own()) return;
    const u32 own = queries.own();
    const float to_beat = salience[min(own, queries.len - 1)];
    bool lost = false;
    tree.neighbours(queries.own_point(), reaches.of(own),
                    [&](u32 other, float3) { lost |= salience[other] > to_beat || salience[other] == to_beat && other > own; });
    if (own != NONE) beaten[own] = lost;
}
