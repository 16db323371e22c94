// Building the neighbour index, and its plain searches.
#include "index.cuh"

// A warp for each child of a level, including those that only fill its last node.
DEVICE void store_box(Box box, Node* nodes) {
    box = box.of_warp();
    if (lane_index() != 0) return;
    Node& node = nodes[warp_in_grid() / WARP];
    const int child = warp_in_grid() % WARP;
    node.low[0][child] = box.low.x, node.low[1][child] = box.low.y, node.low[2][child] = box.low.z;
    node.high[0][child] = box.high.x, node.high[1][child] = box.high.y, node.high[2][child] = box.high.z;
}

DEVICE Box no_box() { return {{infinity(), infinity(), infinity()}, {-infinity(), -infinity(), -infinity()}}; }

KERNEL(SEARCH_THREADS) build_leaves(const Point* points, u32 count, Leaf* leaves, Node* nodes) {
    const u32 place = thread_in_grid();
    const Point point = place < count ? points[place] : Point{nowhere(), NONE};
    if (warp_in_grid() * WARP < count) {
        Leaf& leaf = leaves[warp_in_grid()];
        const int lane = lane_index();
        leaf.x[lane] = point.at.x, leaf.y[lane] = point.at.y, leaf.z[lane] = point.at.z, leaf.numbers[lane] = point.number;
    }
    store_box(place < count ? Box{point.at, point.at} : no_box(), nodes);
}

KERNEL(SEARCH_THREADS) build_nodes(const Node* children, u32 count, Node* nodes) {
    store_box(warp_in_grid() < count ? children[warp_in_grid()].box(lane_index()) : no_box(), nodes);
}

// Each query's squared reach to its `count` nearest. They stay sorted in registers, after fillers that nothing displaces.
template <int ROOM>
DEVICE void reach_of_nearest(const Tree& tree, const Tree& queries, int count, float* reaches) {
    if (!queries.has_own()) return;
    const float3 query = queries.own_point();
    float best[ROOM], reach = infinity();
#pragma unroll
    for (int i = 0; i < ROOM; ++i) best[i] = i < ROOM - count ? -1.0f : infinity();
    tree.walk(query, reach, [&](u32 leaf) {
        for (u32 inside = tree.leaves[leaf].within(query, reach); inside != 0; inside &= inside - 1) {
            const float squared = square(tree.leaves[leaf].at(__ffs(inside) - 1) - query);
#pragma unroll
            for (int i = ROOM - 1; i > 0; --i) best[i] = fminf(best[i], fmaxf(best[i - 1], squared));
            reach = best[ROOM - 1], best[0] = fminf(best[0], squared);
        }
    });
    if (queries.own() != NONE) reaches[queries.own()] = reach < infinity() ? __int_as_float(__float_as_int(reach) + 1) : reach;
}

#define REACH_KERNEL(ROOM) \
    KERNEL(SEARCH_THREADS) reach_##ROOM(Tree tree, Tree queries, int count, float* reaches) { reach_of_nearest<ROOM>(tree, queries, count, reaches); }
REACH_KERNEL(16)
REACH_KERNEL(32)
REACH_KERNEL(128)

KERNEL(SEARCH_THREADS) nearest(Tree tree, Tree queries, const Motion* motions, float radius, u32* found) {
    if (!queries.has_own()) return;
    const u32 own = queries.own(), position = tree.nearest(motions[blockIdx.y].moved(queries.own_point()), radius);
    if (own != NONE) found[size_t(blockIdx.y) * queries.len + own] = position;
}

KERNEL(SEARCH_THREADS) count_neighbours(Tree tree, Tree queries, Reaches reaches, u32* counts) {
    if (!queries.has_own()) return;
    const float3 query = queries.own_point();
    float reach = reaches.of(queries.own());
    u32 count = 0;
    tree.walk(query, reach, [&](u32 leaf) { count += __popc(tree.leaves[leaf].within(query, reach)); });
    if (queries.own() != NONE) counts[queries.own()] = count;
}

KERNEL(SEARCH_THREADS) list_neighbours(Tree tree, Tree queries, Reaches reaches, const u64* starts, u64* lists) {
    if (!queries.has_own()) return;
    u64* next = lists + starts[min(queries.own(), queries.len - 1)];
    tree.neighbours(queries.own_point(), reaches.of(queries.own()),
                    [&](u32 position, float3 step) { *next++ = u64(__float_as_uint(square(step))) << 32 | position; });
}
