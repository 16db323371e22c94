// The graph of compatible matches, and a clique from each; see mod.rs.
#include "index.cuh"

constexpr int WARPS = 4, MAX_MATCHES = 4096, MEMBERS = 6, FIRST_TRIED = 128, LATER_TRIED = 32;
constexpr float SLACK = 1.2f, SHORTEST = 4.0f, COSINE_SLACK = 0.25f;

struct __align__(16) Match {
    float3 points[2], normals[2];
};

struct Clique {
    u16 members[MEMBERS], size, strength;
};

DEVICE bool compatible(const Match& own, const Match other) {
    const float3 a = other.points[0] - own.points[0], b = other.points[1] - own.points[1];
    const float in_a = sqrtf(square(a)), in_b = sqrtf(square(b)), length = 0.5f * (in_a + in_b);
    const auto apart = [](float a, float b) { return fabsf(fabsf(a) - fabsf(b)); };
    return fabsf(in_a - in_b) < SLACK && SHORTEST < length &&
           apart(dot(own.normals[0], other.normals[0]), dot(own.normals[1], other.normals[1])) < COSINE_SLACK &&
           apart(dot(own.normals[0], a), dot(own.normals[1], b)) < length * COSINE_SLACK &&
           apart(dot(other.normals[0], a), dot(other.normals[1], b)) < length * COSINE_SLACK;
}

KERNEL(WARPS * WARP) link_matches(const Match* matches, u32 count, u32 words, u32* graph) {
    if (warp_in_grid() >= count) return;
    const Match own = matches[warp_in_grid()];
    for (u32 word = 0, other = lane_index(); word < words; ++word, other += WARP) {
        const u32 bits = __ballot_sync(ALL_LANES, other < count && compatible(own, matches[other]));
        if (lane_index() == 0) graph[warp_in_grid() * words + word] = bits;
    }
}

// Lists the first `most` of the candidates, of which each lane has 128, and returns how many those are.
DEVICE u32 list_first(uint4 own, u32 most, u16* listed) {
    const u32 count = __popc(own.x) + __popc(own.y) + __popc(own.z) + __popc(own.w), through = warp_inclusive_sum(count);
    u32 next = through - count;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
        for (u32 bits = (&own.x)[word]; bits != 0 && next < most; bits &= bits - 1) listed[next++] = (4 * lane_index() + word) * WARP + __ffs(bits) - 1;
    }
    return min(__shfl_sync(ALL_LANES, through, WARP - 1), most);
}

KERNEL(WARPS * WARP) grow_cliques(const uint4* __restrict__ graph, u32 count, u32 words, Clique* cliques) {
    static_assert(MAX_MATCHES == 128 * WARP);
    __shared__ u16 lists[WARPS][FIRST_TRIED];
    const u32 seed = warp_in_grid(), quads = words / 4;
    if (seed >= count) return;
    const auto within = [&](uint4 own, u32 row) {
        const uint4 theirs = lane_index() < quads ? graph[row * quads + lane_index()] : uint4{};
        return uint4{own.x & theirs.x, own.y & theirs.y, own.z & theirs.z, own.w & theirs.w};
    };
    uint4 candidates = within({~0u, ~0u, ~0u, ~0u}, seed);
    Clique clique = {{u16(seed)}, 1, 0};
#pragma unroll
    for (int member = 1; member < MEMBERS; ++member) {
        const u32 tried = list_first(candidates, member == 1 ? FIRST_TRIED : LATER_TRIED, lists[warp_index()]);
        if (tried == 0) break;
        __syncwarp();
        u32 best = 0;
#pragma unroll 4
        for (u32 i = 0; i < tried; ++i) {
            const u32 other = lists[warp_index()][i];
            const uint4 left = within(candidates, other);
            best = max(best, u32(warp_sum(__popc(left.x) + __popc(left.y) + __popc(left.z) + __popc(left.w))) << 16 | u16(~other));
        }
        __syncwarp();
        candidates = within(candidates, clique.members[member] = ~best);
        clique.size += 1, clique.strength += best >> 16;
    }
    if (lane_index() == 0) cliques[seed] = clique;
}
