// Harris corners; see mod.rs. Each thread takes gradients and blurs their products down one column, in
// registers. The block then blurs along the rows, four pixels to a thread, and looks for maxima.
#include "levels.cuh"

constexpr int THREADS = 128;
constexpr int RADIUS = 4;
// Rows and columns of responses. The outer ones only serve as neighbours.
constexpr int ROWS = 16, COLUMNS = THREADS - 2 * RADIUS;
constexpr int TILE_WIDTH = COLUMNS - 2, TILE_HEIGHT = ROWS - 2;
constexpr float TRACE_WEIGHT = 0.04f;
constexpr float LEAST_RESPONSE = 1e-6f;
constexpr float STEPS = 64.0f;

struct Search {
    int left, top, right, bottom;
    int origin_x, origin_y, side, columns;
};

DEVICE float blur(const float* centre) {
    constexpr float TAPS[] = {0.266560f, 0.213445f, 0.109586f, 0.036075f, 0.007614f};
    float sum = centre[0] * TAPS[0];
#pragma unroll
    for (int step = 1; step <= RADIUS; ++step) sum = fmaf(centre[-step] + centre[step], TAPS[step], sum);
    return sum;
}

// The products are left 64 times too large, which the response makes up for exactly.
template <typename T>
DEVICE void blur_column(const Levels& levels, int x, int top, float (&blurred)[3][ROWS][THREADS]) {
    const T* column = static_cast<const T*>(levels.values) + min(x, levels.width - 2) + (size_t)top * levels.width;
    const int last_row = levels.height - 1 - top;
    float xx[ROWS + 2 * RADIUS], xy[ROWS + 2 * RADIUS], yy[ROWS + 2 * RADIUS];
    // Along each row, the difference and the weighed sum of the three pixels.
    float differences[ROWS + 2 * RADIUS + 2], sums[ROWS + 2 * RADIUS + 2];
#pragma unroll
    for (int row = 0; row < ROWS + 2 * RADIUS + 2; ++row) {
        const T* at = column + min(row, last_row) * levels.width;
        const auto west = __ldg(at - 1), centre = __ldg(at), east = __ldg(at + 1);
        differences[row] = east - west, sums[row] = west + east + 2 * centre;
    }
#pragma unroll
    for (int row = 0; row < ROWS + 2 * RADIUS; ++row) {
        const float across = fmaf(differences[row + 1], 2.0f, differences[row] + differences[row + 2]), down = sums[row + 2] - sums[row];
        xx[row] = across * across, xy[row] = across * down, yy[row] = down * down;
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        blurred[0][row][threadIdx.x] = blur(xx + RADIUS + row);
        blurred[1][row][threadIdx.x] = blur(xy + RADIUS + row);
        blurred[2][row][threadIdx.x] = blur(yy + RADIUS + row);
    }
}

DEVICE void offer(const Search& search, u64* keys, int x, int y, const float* at) {
    const u32 column = x - search.origin_x, row = y - search.origin_y, side = search.side;
    const auto place = [&](u32 pixel, float before, float after) {
        const float offset = 0.5f * (after - before) / ((*at - before) + (*at - after));
        return pixel % side * u32(STEPS) + min(u32(offset * STEPS + (0.5f * STEPS + 0.5f)), u32(STEPS) - 1);
    };
    const u64 key = u64(__float_as_uint(*at)) << 32 | place(row, at[-THREADS], at[THREADS]) << 16 | place(column, at[-1], at[1]);
    atomicMax(&keys[(size_t)(row / side) * search.columns + column / side], key);
}

template <typename T>
DEVICE void corners(const Levels& levels, const Search& search, u64* keys) {
    __shared__ __align__(16) float blurred[3][ROWS][THREADS];
    const int left = search.left + blockIdx.x * TILE_WIDTH, top = search.top + blockIdx.y * TILE_HEIGHT;
    blur_column<T>(levels, left - 1 - RADIUS + threadIdx.x, top - 2 - RADIUS, blurred);
    __syncthreads();

    // A warp has a row to itself, so its responses can replace the first of its products.
    for (int row = warp_index(); row < ROWS; row += THREADS / WARP) {
        const int x = 4 * min(lane_index(), COLUMNS / 4 - 1);
        float4 window[3][3], four;
#pragma unroll
        for (int i = 0; i < 9; ++i) window[i / 3][i % 3] = reinterpret_cast<const float4*>(&blurred[i / 3][row][x])[i % 3];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float xx = blur(&window[0][1].x + i), xy = blur(&window[1][1].x + i), yy = blur(&window[2][1].x + i);
            (&four.x)[i] = (xx * yy - xy * xy - (xx + yy) * (xx + yy) * TRACE_WEIGHT) * (1.0f / 4096);
        }
        __syncwarp();
        if (lane_index() < COLUMNS / 4) *reinterpret_cast<float4*>(&blurred[0][row][x]) = four;
    }
    __syncthreads();

    if (threadIdx.x >= TILE_WIDTH || left + threadIdx.x >= search.right) return;
    const float* column = &blurred[0][1][threadIdx.x + 1];
    // Maxima are few, so they are marked first, and the warp then offers them together.
    u32 maxima = 0;
#pragma unroll
    for (int row = 0; row < TILE_HEIGHT; ++row) {
        const float *at = column + row * THREADS, own = *at;
        bool leads = (own > LEAST_RESPONSE) & (own > at[-1]) & (own >= at[1]) & (top + row < search.bottom);
#pragma unroll
        for (int x = -1; x <= 1; ++x) leads &= (own > at[x - THREADS]) & (own >= at[x + THREADS]);
        maxima |= leads << row;
    }
    for (; maxima != 0; maxima &= maxima - 1) {
        const int row = __ffs(maxima) - 1;
        offer(search, keys, left + threadIdx.x, top + row, column + row * THREADS);
    }
}

KERNEL_RESIDENT(THREADS, 7) corners_of_bytes(Levels levels, Search search, u64* keys) { corners<u8>(levels, search, keys); }
KERNEL_RESIDENT(THREADS, 7) corners_of_floats(Levels levels, Search search, u64* keys) { corners<float>(levels, search, keys); }
