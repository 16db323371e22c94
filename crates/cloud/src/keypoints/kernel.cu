// Whether a point has a more salient neighbour. Of equals, the later one wins.
#include "index.cuh"

KERNEL(SEARCH_THREADS) beaten(Tree tree, Tree queries, Reaches reaches, const float* salience, u8* beaten) {
    if (!queries.has_own_leaf()) return;
    const u32 own = thread_in_grid();
    const float to_beat = salience[min(own, queries.len - 1)];
    bool lost = false;
    tree.neighbours(queries.at(own), reaches.own(),
                    [&](u32 other, float3) { lost |= salience[other] > to_beat || salience[other] == to_beat && other > own; });
    if (own < queries.len) beaten[own] = lost;
}
