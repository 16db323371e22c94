// What one view says of a place, and of a box of places, as in grid_view.rs; and the bricks of grid.rs.
// `removes` must round exactly as the CPU does.
#pragma once
#include "bricks.cuh"
#include "lens.cuh"

constexpr int TILE = 4;
constexpr int VIEW_WORDS = 4096 / WARP;
constexpr float FRAME_ROUNDING = 2e-5f;

enum Verdict { KEEPS_ALL, REMOVES_ALL, UNSURE };

DEVICE float along(float4 row, float3 place) { return row.x * place.x + (row.y * place.y + (row.z * place.z + row.w)); }

struct __align__(16) GridView {
    float4 rows[3];
    float slack[3];
    u32 has_lens;
    float width, height;
    u32 first_tile, first_sum, across, down;
    float focal[2], centre[2], skew;
    Lens lens;
    float reach, stretch;

    DEVICE float2 through_lens(float x, float y) const {
        const float2 distorted = lens.distort_polynomial(x, y);
        return make_float2(focal[0] * distorted.x + skew * distorted.y + centre[0], focal[1] * distorted.y + centre[1]);
    }

    DEVICE bool removes(const u16* __restrict__ tiles, float3 place) const {
        const float depth = along(rows[2], place), inverse = 1.0f / depth;
        float2 at = make_float2(along(rows[0], place) * inverse, along(rows[1], place) * inverse);
        bool seen = depth > 0.0f;
        if (has_lens) {
            seen &= at.x * at.x + at.y * at.y <= reach * reach;
            at = through_lens(at.x, at.y);
        }
        seen &= at.x >= 0.0f && at.x < width && at.y >= 0.0f && at.y < height;
        const u32 x = seen ? at.x : 0.0f, y = seen ? at.y : 0.0f;
        return seen & !(tiles[first_tile + y / TILE * across + x / TILE] >> (y % TILE * TILE + x % TILE) & 1);
    }

    // How far a box reaches from its `middle` along one axis of the image, times its least depth.
    DEVICE float breadth(int axis, float middle, float half) const {
        const float4 row = rows[axis], deep = rows[2];
        const float gain = fabsf(row.x - middle * deep.x) + fabsf(row.y - middle * deep.y) + fabsf(row.z - middle * deep.z);
        return (half * gain + slack[axis] + fabsf(middle) * slack[2]) * 1.001f;
    }

    DEVICE Verdict judge(const u32* __restrict__ sums, float3 place, float half) const {
        const float depth = along(rows[2], place);
        const float deep = half * (fabsf(rows[2].x) + fabsf(rows[2].y) + fabsf(rows[2].z)) + slack[2];
        if (depth <= deep) return depth < -deep ? KEEPS_ALL : UNSURE;
        float2 middle = make_float2(along(rows[0], place) / depth, along(rows[1], place) / depth);
        float2 radius = make_float2(breadth(0, middle.x, half) / (depth - deep), breadth(1, middle.y, half) / (depth - deep));
        bool all_seen = true;
        if (has_lens) {
            const float out = hypotf(middle.x, middle.y), around = hypotf(radius.x, radius.y);
            if (out >= reach) return out - around > reach * 1.001f ? KEEPS_ALL : UNSURE;
            all_seen = out + around < reach * 0.999f;
            middle = through_lens(middle.x, middle.y);
            radius.x = (fabsf(focal[0]) + fabsf(skew)) * stretch * around;
            radius.y = (fabsf(focal[1]) + fabsf(skew)) * stretch * around;
        }
        radius.x += FRAME_ROUNDING * (width + fabsf(middle.x));
        radius.y += FRAME_ROUNDING * (height + fabsf(middle.y));
        return judge_window(sums, middle.x - radius.x, middle.y - radius.y, middle.x + radius.x, middle.y + radius.y, all_seen);
    }

    DEVICE Verdict judge_window(const u32* __restrict__ sums, float left, float top, float right, float bottom, bool all_seen) const {
        if (right < 0.0f || bottom < 0.0f || left >= width || top >= height) return KEEPS_ALL;
        const u32 x0 = u32(fmaxf(left, 0.0f)) / TILE, x1 = u32(fminf(right, width - 1.0f)) / TILE + 1;
        const u32 y0 = u32(fmaxf(top, 0.0f)) / TILE, y1 = u32(fminf(bottom, height - 1.0f)) / TILE + 1;
        const u32 upper = first_sum + y0 * (across + 1), lower = first_sum + y1 * (across + 1);
        const u32 object = sums[lower + x1] - sums[lower + x0] - sums[upper + x1] + sums[upper + x0];
        if (object == (min(x1 * TILE, u32(width)) - x0 * TILE) * (min(y1 * TILE, u32(height)) - y0 * TILE)) return KEEPS_ALL;
        all_seen &= left >= 0.0f && top >= 0.0f && right < width && bottom < height;
        return object == 0 && all_seen ? REMOVES_ALL : UNSURE;
    }
};
static_assert(sizeof(GridView) == 176, "as in grid_view.rs");

// The views that are unsure of a box, as bits in shared memory.
struct Doubts {
    u32* bits;
    int words, count;
    // How many of them may remove a place that stays. Negative if the box is removed.
    int tolerance;

    template <typename Visit>
    DEVICE void for_each(Visit visit) const {
        for (int word = 0; word < words; ++word) {
            for (u32 rest = bits[word]; rest != 0; rest &= rest - 1) visit(word * WARP + __ffs(rest) - 1);
        }
    }
};

// Mirrors `Scene` in scene.rs.
struct Scene {
    const GridView* grid_views;
    const u16* tiles;
    const u32* sums;
    u32* counts;
    u32* rows;
    int views, tolerance, resolution, across;

    DEVICE int3 corner(int brick) const {
        return make_int3(brick % across * SIDE, brick / across % across * SIDE, brick / (across * across) * SIDE);
    }

    DEVICE bool holds(int coordinate) const { return coordinate >= 1 && coordinate <= resolution; }

    // A warp asks the views among `asked`, or all if that is null, of a box. `bits` is its own.
    DEVICE Doubts doubts(const u32* asked, int tolerance, float3 centre, float half, u32* bits) const {
        Doubts doubts = {bits, (views + WARP - 1) / WARP, 0, tolerance};
        __syncwarp();
        for (int word = 0; word < doubts.words && doubts.tolerance >= 0; ++word) {
            const int view = word * WARP + lane_index();
            const bool asks = asked ? asked[word] >> lane_index() & 1 : view < views;
            const Verdict verdict = asks ? grid_views[view].judge(sums, centre, half) : KEEPS_ALL;
            const u32 unsure = __ballot_sync(ALL_LANES, verdict == UNSURE);
            doubts.tolerance -= __popc(__ballot_sync(ALL_LANES, verdict == REMOVES_ALL));
            doubts.count += __popc(unsure);
            if (lane_index() == 0) bits[word] = unsure;
        }
        __syncwarp();
        return doubts;
    }

    // Of a brick and the places next to its far sides. The whole block must call it, once.
    DEVICE Doubts brick_doubts(int3 corner) const {
        __shared__ u32 bits[VIEW_WORDS];
        __shared__ Doubts found;
        if (warp_index() == 0) {
            constexpr float HALF = SIDE / 2;
            const Doubts own = doubts(nullptr, tolerance, make_float3(corner.x + HALF, corner.y + HALF, corner.z + HALF), HALF, bits);
            if (lane_index() == 0) found = own;
        }
        __syncthreads();
        return found;
    }
};
