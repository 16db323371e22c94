// The lapped transform in one pass. Along an axis it is two steps on groups of N samples: the second takes the last
// half of one group and the first half of the next. Forward, the filter comes first, on groups across the edges.
//
// A block of threads walks down a strip of 32 groups. Each warp takes a row, with a group to a lane; then each thread
// takes a column, and keeps the half that is left over for the next round.
#include "common.cuh"

constexpr int ROWS = 64;

struct Constants {
    float cosines[16][8], filter[8][8];
    int overlap;
};

template <int N>
DEVICE void filter(float (&values)[N], const Constants& constants) {
    float differences[N / 2];
#pragma unroll
    for (int i = 0; i < N / 2; ++i) differences[i] = values[N / 2 + i] - values[N / 2 - 1 - i];
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
        float change = 0;
#pragma unroll
        for (int j = 0; j < N / 2; ++j) change = fmaf(constants.filter[j][i], differences[j], change);
        values[N / 2 + i] += change;
        values[N / 2 - 1 - i] -= change;
    }
}

// Even frequencies see the sums of mirrored samples, and odd ones their differences.
template <int N, bool INVERSE>
DEVICE void cosines(float (&values)[N], const Constants& constants) {
    float result[N] = {};
#pragma unroll
    for (int i = 0; i < N / 2; ++i) {
        float halves[2] = {};
        if (!INVERSE) halves[0] = values[i] + values[N - 1 - i], halves[1] = values[i] - values[N - 1 - i];
#pragma unroll
        for (int k = 0; k < N; ++k) {
            if (INVERSE) halves[k % 2] = fmaf(constants.cosines[k][i], values[k], halves[k % 2]);
            else result[k] = fmaf(constants.cosines[k][i], halves[k % 2], result[k]);
        }
        if (INVERSE) result[i] = halves[0] + halves[1], result[N - 1 - i] = halves[0] - halves[1];
    }
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = result[i];
}

// One step on the group from `start` on, in a line of `length`. The image's own edges are not filtered.
template <int N, bool INVERSE, bool FIRST>
DEVICE void step(float (&values)[N], int start, int length, const Constants& constants) {
    if (FIRST == INVERSE) cosines<N, INVERSE>(values, constants);
    else if (constants.overlap && start > 0 && start + N < length) filter(values, constants);
}

// The group of `row` from `left` on. Outside the row stands its nearest sample.
template <int N>
DEVICE void load(float (&values)[N], const float* __restrict__ row, int left, int width) {
    constexpr int ITEMS = N == 4 ? 2 : 4;
    struct alignas(4 * ITEMS) Vector {
        float items[ITEMS];
    };
    if (width % ITEMS == 0 && left >= 0 && left + N <= width) {
#pragma unroll
        for (int i = 0; i < N; i += ITEMS) {
            const Vector vector = *reinterpret_cast<const Vector*>(row + left + i);
#pragma unroll
            for (int item = 0; item < ITEMS; ++item) values[i + item] = vector.items[item];
        }
    } else {
#pragma unroll
        for (int i = 0; i < N; ++i) values[i] = row[clamp(left + i, 0, width - 1)];
    }
}

// A gap after each 32 values keeps the lanes' groups in different banks.
DEVICE int spaced(int x) { return x + x / WARP * 4; }

template <int N, bool INVERSE>
DEVICE void transform(const float* __restrict__ input, float* __restrict__ output, int width, int height,
                      const Constants& constants) {
    __shared__ __align__(16) float rows[N][(WARP + 4) * N];
    constexpr int HALF = N / 2, SHIFT = INVERSE ? HALF : 0, COLUMNS = (WARP - 1) * N;
    const int filled_width = (width + N - 1) / N * N, filled_height = (height + N - 1) / N * N;
    const int left = blockIdx.x * COLUMNS - SHIFT, top = blockIdx.y * ROWS - SHIFT, x = left + threadIdx.x;
    const int own = left + lane_index() * N, end = min(top + ROWS, filled_height);
    const auto read = [&](float(&values)[N], int y) {
        load(values, input + (u64)clamp(y + warp_index(), 0, height - 1) * width, own - HALF, width);
    };
    float next[N], carried[HALF] = {};
    read(next, top - HALF);
    // Each round reads the rows from `y` + HALF on, and but for the first writes those from `y` on.
    for (int y = top - N; y < end; y += N) {
        float values[N], group[N];
#pragma unroll
        for (int i = 0; i < N; ++i) values[i] = next[i];
        if (y + N < end) read(next, y + N + HALF);
        step<N, INVERSE, true>(values, own - HALF, filled_width, constants);
#pragma unroll
        for (int i = 0; i < HALF; ++i) group[i] = values[HALF + i], group[HALF + i] = __shfl_down_sync(ALL_LANES, values[i], 1);
        step<N, INVERSE, false>(group, own, filled_width, constants);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < N; i += 4) {
            *reinterpret_cast<float4*>(&rows[warp_index()][spaced(lane_index() * N + i)]) =
                make_float4(group[i], group[i + 1], group[i + 2], group[i + 3]);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < N; ++i) values[i] = rows[i][spaced(threadIdx.x)];
        step<N, INVERSE, true>(values, y + HALF, filled_height, constants);
#pragma unroll
        for (int i = 0; i < HALF; ++i) group[i] = carried[i], group[HALF + i] = values[i], carried[i] = values[HALF + i];
        if (y < top || threadIdx.x >= COLUMNS || x < 0 || x >= filled_width) continue;
        step<N, INVERSE, false>(group, y, filled_height, constants);
        float* target = output + (long long)y * filled_width + x;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            if (!INVERSE || (y + i >= 0 && y + i < filled_height)) target[i * filled_width] = group[i];
        }
    }
}

#define TRANSFORM(name, block, inverse)                                                                     \
    KERNEL(WARP * block) name(const float* input, float* output, int width, int height,                     \
                              const __grid_constant__ Constants constants) {                                \
        transform<block, inverse>(input, output, width, height, constants);                                 \
    }

TRANSFORM(forward_4, 4, false)
TRANSFORM(forward_8, 8, false)
TRANSFORM(forward_16, 16, false)
TRANSFORM(inverse_4, 4, true)
TRANSFORM(inverse_8, 8, true)
TRANSFORM(inverse_16, 16, true)
