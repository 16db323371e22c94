// The runs of keys that are equal above `shift`, and the mean of each run's points.
#include "index.cuh"

constexpr int THREADS = 512;

DEVICE bool starts_run(const u64* keys, u32 count, u32 shift) {
    const u32 place = thread_in_grid();
    return place < count && (place == 0 || (keys[place - 1] ^ keys[place]) >> shift != 0);
}

KERNEL(THREADS) count_runs(const u64* keys, u32 count, u32 shift, u32* counts) {
    const u32 runs = __syncthreads_count(starts_run(keys, count, shift));
    if (threadIdx.x == 0) counts[blockIdx.x] = runs;
}

KERNEL(THREADS) scan_runs(u32* counts, u32 blocks, u32* total) {
    const u32 runs = block_scan_in_place(counts, blocks);
    if (threadIdx.x == 0) *total = runs;
}

KERNEL(THREADS) list_runs(const u64* keys, u32 count, u32 shift, const u32* before, u32* starts) {
    u32 total, own = starts_run(keys, count, shift);
    const u32 run = before[blockIdx.x] + block_exclusive_sum(own, total);
    if (own) starts[run] = thread_in_grid();
}

// A warp for each run. Sums of floats in doubles hardly depend on their order.
KERNEL(THREADS) average_runs(const Point* points, u32 count, const u32* starts, u32 runs, Point* means) {
    const u32 run = warp_in_grid();
    if (run >= runs) return;
    const u32 start = starts[run], end = run + 1 < runs ? starts[run + 1] : count;
    double x = 0.0, y = 0.0, z = 0.0;
    for (u32 place = start + lane_index(); place < end; place += WARP) {
        const Point point = points[place];
        x += point.at.x, y += point.at.y, z += point.at.z;
    }
    const float3 mean = {float(warp_sum(x) / (end - start)), float(warp_sum(y) / (end - start)), float(warp_sum(z) / (end - start))};
    u64 nearest = ~0ull;
    for (u32 place = start + lane_index(); place < end; place += WARP) {
        nearest = min(nearest, u64(__float_as_uint(square(points[place].at - mean))) << 32 | place);
    }
    nearest = ~warp_max(~nearest);
    if (lane_index() == 0) means[run] = {mean, points[u32(nearest)].number};
}
