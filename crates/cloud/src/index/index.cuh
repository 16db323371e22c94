// Searching the neighbour index; see mod.rs. A warp is a leaf of queries or a part of one, and all its lanes must make each call.
#pragma once
#include "common.cuh"

constexpr int SEARCH_THREADS = 128;
constexpr u32 NONE = 0xffffffffu;

DEVICE float infinity() { return __int_as_float(0x7f800000); }
DEVICE float3 nowhere() { return {__int_as_float(0x7fc00000), __int_as_float(0x7fc00000), __int_as_float(0x7fc00000)}; }
DEVICE u32 warp_in_grid() { return blockIdx.x * (blockDim.x / WARP) + warp_index(); }

DEVICE float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
DEVICE float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE float3 operator*(float3 a, float factor) { return {a.x * factor, a.y * factor, a.z * factor}; }
DEVICE float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEVICE float square(float3 a) { return dot(a, a); }
DEVICE float3 cross(float3 a, float3 b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

struct __align__(16) Point {
    float3 at;
    u32 number;
};

// Mirrors `Normal` in normals/mod.rs.
struct __align__(16) Normal {
    float3 direction;
    float roughness;
};

struct __align__(16) Leaf {
    float x[WARP], y[WARP], z[WARP];
    u32 numbers[WARP];

    DEVICE float3 at(int lane) const { return {__ldg(x + lane), __ldg(y + lane), __ldg(z + lane)}; }

    // Calls `each` with the lane of every point, and its squared distance from `query`.
    template <typename Each>
    DEVICE void squares(float3 query, Each each) const {
#pragma unroll
        for (int first = 0; first < WARP; first += 4) {
            const auto four = [&](const float* values) { return __ldg(reinterpret_cast<const float4*>(values + first)); };
            const float4 xs = four(x), ys = four(y), zs = four(z);
#pragma unroll
            for (int i = 0; i < 4; ++i) each(first + i, square(float3{(&xs.x)[i], (&ys.x)[i], (&zs.x)[i]} - query));
        }
    }

    // A bit for each point within the squared `reach`.
    DEVICE u32 within(float3 query, float reach) const {
        u32 bits = 0;
        squares(query, [&](int lane, float squared) { bits |= u32(squared < reach) << lane; });
        return bits;
    }
};

struct Box {
    float3 low, high;

    // The squared distance to another.
    DEVICE float gap(const Box& other) const {
        const float3 a = low - other.high, b = other.low - high;
        return square({fmaxf(fmaxf(a.x, b.x), 0.0f), fmaxf(fmaxf(a.y, b.y), 0.0f), fmaxf(fmaxf(a.z, b.z), 0.0f)});
    }

    // Around those of all lanes. NaN is passed over.
    DEVICE Box of_warp() const {
        return {{-warp_max(-low.x), -warp_max(-low.y), -warp_max(-low.z)}, {warp_max(high.x), warp_max(high.y), warp_max(high.z)}};
    }
};

struct Node {
    float low[3][WARP], high[3][WARP];

    DEVICE Box box(int child) const {
        return {{low[0][child], low[1][child], low[2][child]}, {high[0][child], high[1][child], high[2][child]}};
    }
};

struct Motion {
    // Column after column.
    float3 rotation[3], translation;

    DEVICE float3 rotated(float3 a) const { return rotation[0] * a.x + rotation[1] * a.y + rotation[2] * a.z; }
    DEVICE float3 moved(float3 a) const { return rotated(a) + translation; }
};

// Squared reaches: one for `each` query, or else one for `all`.
struct Reaches {
    const float* each;
    float all, unused;

    DEVICE float of(u32 query) const { return each && query != NONE ? each[query] : all; }
};

DEVICE int warp_least(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(ALL_LANES, value);
#else
    return -warp_max(-value);
#endif
}

// The bits of a value that is not negative, with `lane` in the last five.
DEVICE int key_of(float value, int lane) { return __float_as_int(value) & 0x7fffffe0 | lane; }

// Mirrors `Tree` in cuda.rs.
struct Tree {
    const Leaf* leaves;
    const Node* nodes;
    u32 len, root, levels[5];
    // As queries, each leaf is divided among this many warps, as a power of two.
    u32 split;

    DEVICE float3 at(u32 position) const { return leaves[position / WARP].at(position % WARP); }
    // Whether this warp has any of the points as its queries.
    DEVICE bool has_own() const { return warp_in_grid() * (WARP >> split) < len; }
    // The position of this thread's query, or NONE.
    DEVICE u32 own() const {
        const u32 position = warp_in_grid() * (WARP >> split) + lane_index();
        return lane_index() < WARP >> split && position < len ? position : NONE;
    }
    DEVICE float3 own_point() const { return own() == NONE ? nowhere() : at(own()); }

    // Calls `visit` with each leaf that some lane reaches. It may shorten the squared `reach`. A NaN reaches nothing.
    template <typename Visit>
    DEVICE void walk(float3 query, float& reach, Visit visit) const {
        if (query.x != query.x) reach = 0.0f;
        const Box all = Box{query, query}.of_warp();
        const float3 middle = (all.low + all.high) * 0.5f;
        // Lane n keeps the start of level n, and the children still to be seen there.
        u32 start = 0, kept = ALL_LANES;
#pragma unroll
        for (int level = 1; level < 5; ++level) start = lane_index() == level ? levels[level] : start;
        for (u32 level = root, own = 0; level <= root;) {
            const Node& node = nodes[__shfl_sync(ALL_LANES, start, level) + own];
            const Box box = node.box(lane_index());
            const float apart = box.gap(all);
            const int order = key_of(box.gap({middle, middle}), lane_index());
            for (u32 unseen = __shfl_sync(ALL_LANES, kept, level);;) {
                unseen &= __ballot_sync(ALL_LANES, apart < __int_as_float(-warp_least(-__float_as_int(reach))));
                if (unseen == 0) {
                    ++level, own /= WARP;
                    break;
                }
                const int child = warp_least(unseen >> lane_index() & 1 ? order : 0x7fffffff) % WARP;
                unseen ^= 1u << child;
                if (!__any_sync(ALL_LANES, node.box(child).gap({query, query}) < reach)) continue;
                if (level == 0) {
                    visit(own * WARP + child);
                    continue;
                }
                kept = lane_index() == level ? unseen : lane_index() == level - 1 ? ALL_LANES : kept;
                --level, own = own * WARP + child;
                break;
            }
        }
    }

    // Calls `each` with the position of every point within the squared `reach`, and the step to it.
    template <typename Each>
    DEVICE void neighbours(float3 query, float reach, Each each) const {
        walk(query, reach, [&](u32 leaf) {
            for (u32 inside = leaves[leaf].within(query, reach); inside != 0; inside &= inside - 1) {
                const int lane = __ffs(inside) - 1;
                each(leaf * WARP + lane, leaves[leaf].at(lane) - query);
            }
        });
    }

    // The position of the nearest point within `radius`, or NONE.
    DEVICE u32 nearest(float3 query, float radius) const {
        float reach = radius * radius;
        u32 found = NONE;
        walk(query, reach, [&](u32 leaf) {
            int key = 0x7fffffff;
            leaves[leaf].squares(query, [&](int lane, float squared) { key = min(key, key_of(squared, lane)); });
            if (const float squared = __int_as_float(key & ~31); squared < reach) reach = squared, found = leaf * WARP + key % WARP;
        });
        return found;
    }
};
