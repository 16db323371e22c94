// The summed-area tables, and carving: a block of threads for each brick, and a warp for each block of 8³ places in it.
#include "grid_view.cuh"

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
constexpr int BLOCK = 8;
constexpr int BLOCKS = SIDE / BLOCK;

// A warp writes the running sums of `value` along a row or a column.
template <typename Value>
DEVICE void running_sums(u32* sums, u32 stride, u32 count, Value value) {
    u32 carried = 0;
    for (u32 start = 0; start < count; start += WARP) {
        const u32 at = start + lane_index(), sum = carried + warp_inclusive_sum(at < count ? value(at) : 0u);
        if (at < count) sums[at * stride] = sum;
        carried = __shfl_sync(ALL_LANES, sum, WARP - 1);
    }
}

KERNEL(THREADS) sum_across(Scene scene, u32* sums) {
    const GridView& grid_view = scene.grid_views[blockIdx.y];
    const u32 y = blockIdx.x * WARPS + warp_index(), across = grid_view.across;
    if (y > grid_view.down) return;
    const u16* tiles = scene.tiles + grid_view.first_tile;
    running_sums(sums + grid_view.first_sum + y * (across + 1), 1, across + 1,
                 [&](u32 x) { return x > 0 && y > 0 ? u32(__popc(tiles[(y - 1) * across + x - 1])) : 0u; });
}

KERNEL(THREADS) sum_down(Scene scene, u32* sums) {
    const GridView& grid_view = scene.grid_views[blockIdx.y];
    const u32 x = blockIdx.x * WARPS + warp_index(), stride = grid_view.across + 1;
    if (x >= stride) return;
    u32* column = sums + grid_view.first_sum + x;
    running_sums(column, stride, grid_view.down + 1, [&](u32 y) { return column[y * stride]; });
}

// The bits of the row along x that starts at `start`.
DEVICE u32 carve_row(const Scene& scene, const Doubts& doubts, int3 start) {
    if (doubts.tolerance < 0 || !scene.holds(start.y) || !scene.holds(start.z)) return 0;
    int misses[BLOCK] = {};
    if (doubts.count > doubts.tolerance) {
        doubts.for_each([&](int view) {
            const GridView& grid_view = scene.grid_views[view];
#pragma unroll
            for (int x = 0; x < BLOCK; ++x) misses[x] += grid_view.removes(scene.tiles, make_float3(start.x + x, start.y, start.z));
        });
    }
    u32 bits = 0;
#pragma unroll
    for (int x = 0; x < BLOCK; ++x) bits |= u32(scene.holds(start.x + x) && misses[x] <= doubts.tolerance) << x;
    return bits;
}

KERNEL(THREADS) carve(Scene scene) {
    __shared__ u32 rows[ROWS], unsure[WARPS][VIEW_WORDS];
    const int3 corner = scene.corner(blockIdx.x);
    const Doubts brick = scene.brick_doubts(corner);
    const bool inner = min(corner.x, min(corner.y, corner.z)) > 0 && scene.holds(max(corner.x, max(corner.y, corner.z)) + SIDE - 1);
    if (brick.tolerance < 0 || (brick.count <= brick.tolerance && inner)) {
        if (threadIdx.x == 0) scene.counts[blockIdx.x] = brick.tolerance < 0 ? 0 : FULL;
        return;
    }
    for (int block = warp_index(); block < BLOCKS * BLOCKS * BLOCKS; block += WARPS) {
        const int x = block % BLOCKS * BLOCK, y = block / BLOCKS % BLOCKS * BLOCK, z = block / (BLOCKS * BLOCKS) * BLOCK;
        constexpr float HALF = (BLOCK - 1) / 2.0f;
        const float3 centre = make_float3(corner.x + x + HALF, corner.y + y + HALF, corner.z + z + HALF);
        const Doubts doubts = scene.doubts(brick.bits, brick.tolerance, centre, HALF, unsure[warp_index()]);
        for (int row = lane_index(); row < BLOCK * BLOCK; row += WARP) {
            const int row_y = y + row % BLOCK, row_z = z + row / BLOCK;
            const u32 bits = carve_row(scene, doubts, make_int3(corner.x + x, corner.y + row_y, corner.z + row_z));
            reinterpret_cast<u8*>(&rows[row_z * SIDE + row_y])[x / BLOCK] = bits;
        }
    }
    __syncthreads();
    u32 count = 0, total;
    for (int row = threadIdx.x; row < ROWS; row += THREADS) {
        scene.rows[u64(blockIdx.x) * ROWS + row] = rows[row];
        count += __popc(rows[row]);
    }
    block_exclusive_sum(count, total);
    if (threadIdx.x == 0) scene.counts[blockIdx.x] = total;
}
