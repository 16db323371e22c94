// The directions of keypoints; see mod.rs.
#include "sift.cuh"

constexpr int THREADS = 256;
constexpr int SINGLE_BLOCK_THREADS = 1024;
constexpr int BINS = WARP;
constexpr float RADIUS_IN_SIGMAS = 4.5f;
constexpr float VOTES_PER_LEVEL = 1024.0f;
constexpr int SMOOTHINGS = 3;
constexpr float PEAK_SHARE = 0.8f;

DEVICE void vote(const Site& site, u32* histogram) {
    const float radius = RADIUS_IN_SIGMAS * site.sigma, falloff = 1.0f / (radius * radius);
    const int left = max(__float2int_ru(site.fraction_x - radius), site.left + 1);
    const int top = max(__float2int_ru(site.fraction_y - radius), site.top + 1);
    const int width = min(__float2int_rd(site.fraction_x + radius), site.right - 1) - left + 1;
    const int height = min(__float2int_rd(site.fraction_y + radius), site.bottom - 1) - top + 1;
    // Dividing by a multiplication is exact for windows this small.
    const u32 inverse_width = 65536 / width + 1;
#pragma unroll 4
    for (int pixel = lane_index(); pixel < width * height; pixel += WARP) {
        const int row = pixel * inverse_width >> 16, dx = left + pixel - row * width, dy = top + row;
        const float* at = site.centre + (dy * site.pitch + dx);
        const float along_x = __ldg(at + 1) - __ldg(at - 1), along_y = __ldg(at + site.pitch) - __ldg(at - site.pitch);
        const float across = float(dx) - site.fraction_x, down = float(dy) - site.fraction_y;
        const float window = fmaf(fmaf(across, across, down * down), -falloff, 1.0f);
        const float votes = window * window * window * quick_sqrt(fmaf(along_x, along_x, along_y * along_y)) * VOTES_PER_LEVEL;
        const float bin = eighths(along_x, along_y) * (BINS / 8);
        const u32 lower = u32(bin);
        const float upper = votes * (bin - float(lower));
        if (window > 0.0f) {
            atomicAdd(&histogram[lower % BINS], u32(votes - upper));
            atomicAdd(&histogram[(lower + 1) % BINS], u32(upper));
        }
    }
}

// The place of this lane's `key` among those of `lanes`, counted from the least. All lanes must call it.
DEVICE int place_among(u32 lanes, float key) {
    int place = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
        const int other = __ffs(lanes) - 1;
        const float other_key = __shfl_sync(ALL_LANES, key, other);
        place += other_key < key || (other_key == key && other < lane_index());
    }
    return place;
}

// Writes the rising angles of the peaks among the lanes' heights, and returns their number.
DEVICE int find_peaks(float height, float* angles) {
    const auto neighbour = [&](int step) { return __shfl_sync(ALL_LANES, height, (lane_index() + BINS + step) % BINS); };
#pragma unroll
    for (int pass = 0; pass < SMOOTHINGS; ++pass) height = 0.25f * (neighbour(-1) + neighbour(1)) + 0.5f * height;
    const float before = neighbour(-1), after = neighbour(1), least = PEAK_SHARE * warp_max(height);
    const bool peak = height >= least && height > before && height >= after;
    float angle = (float(lane_index()) + 0.5f * (after - before) / ((height - before) + (height - after))) * (360.0f / BINS);
    if (angle < 0.0f) angle = angle + 360.0f < 360.0f ? angle + 360.0f : 0.0f;
    const int by_height = place_among(__ballot_sync(ALL_LANES, peak), -height);
    const u32 kept = __ballot_sync(ALL_LANES, peak && by_height < MAX_DIRECTIONS);
    const int by_angle = place_among(kept, angle);
    if (kept >> lane_index() & 1) angles[by_angle] = angle;
    return __popc(kept);
}

KERNEL(THREADS)
orient(const __grid_constant__ Pyramid pyramid, const Counts* counts, const Keypoint* candidates, const u32* priorities,
       float* angles, u32* directions) {
    __shared__ u32 histograms[THREADS / WARP][BINS];
    u32* histogram = histograms[warp_index()];
    const u32 count = counts->candidates, floor = counts->floor;
    for (u32 index = thread_in_grid() / WARP; index < count; index += threads_in_grid() / WARP) {
        int found = 0;
        if (priorities[index] > floor) {
            histogram[lane_index()] = 0;
            __syncwarp();
            vote(Site(candidates[index], pyramid), histogram);
            __syncwarp();
            found = find_peaks(float(histogram[lane_index()]), angles + (size_t)index * MAX_DIRECTIONS);
        }
        if (lane_index() == 0) directions[index] = found;
    }
}

KERNEL(SINGLE_BLOCK_THREADS) scan_directions(Counts* counts, u32* directions) {
    const u32 count = counts->candidates, total = block_scan_in_place(directions, count);
    if (threadIdx.x == 0) counts->features = directions[count] = total;
}

KERNEL(THREADS)
expand(const Counts* counts, const Keypoint* candidates, const float* angles, const u32* starts, Keypoint* keypoints) {
    for (u32 index = thread_in_grid(); index < counts->candidates; index += threads_in_grid()) {
        for (u32 start = starts[index], feature = start; feature < starts[index + 1]; ++feature) {
            Keypoint keypoint = candidates[index];
            keypoint.angle = angles[(size_t)index * MAX_DIRECTIONS + feature - start];
            keypoints[feature] = keypoint;
        }
    }
}
