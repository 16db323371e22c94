// For each point, the mean over its neighbours of its spacing divided by theirs; see mod.rs.
#include "index.cuh"

KERNEL(SEARCH_THREADS) spacing_ratios(Tree tree, Tree queries, Reaches reaches, const float* spacings, float cap, float* ratios) {
    if (!queries.has_own()) return;
    const u32 own = queries.own();
    const float spacing = spacings[min(own, queries.len - 1)];
    float sum = 0.0f, count = 0.0f;
    tree.neighbours(queries.own_point(), reaches.of(own),
                    [&](u32 other, float3) { sum += fminf(spacing / spacings[other], cap), count += 1.0f; });
    // The point is its own neighbour, with a ratio of 1.
    if (own != NONE) ratios[own] = (sum - 1.0f) / fmaxf(count - 1.0f, 1.0f);
}
