// Normalised cross-correlation; see mod.rs. The block resamples its window into shared memory, and each thread
// scores GROUP offsets of one row, so that every value that it reads serves up to GROUP products.
#include "levels.cuh"

constexpr int PATCH_RADIUS = 10, PATCH = 2 * PATCH_RADIUS + 1;
constexpr int MAX_OFFSETS = 65;
constexpr int GROUP = 13;
constexpr int MAX_THREADS = 352;
// Turing holds 1024 threads.
constexpr int RESIDENT_BLOCKS = __CUDA_ARCH__ >= 800 ? 3 : 2;
// Odd, so that the rows of a warp's threads lie in different banks.
constexpr int PITCH = MAX_OFFSETS + PATCH - 1;
constexpr float FLAT_VARIANCE = 1e-3f, FLAT_SHARE = 1e-5f;

struct Peak {
    float x, y, score, rival;
};

// One warp brings the patch to mean 0 and length 1, or to NaN if it is flat.
DEVICE void read_patch(const Levels& levels, const Pairing& pairing, float (&patch)[PATCH][24]) {
    const int x = int(pairing.from[0]) - PATCH_RADIUS + lane_index(), top = int(pairing.from[1]) - PATCH_RADIUS;
    const bool owns = lane_index() < PATCH;
    float column[PATCH], sum = 0.0f, squares = 0.0f;
#pragma unroll
    for (int row = 0; row < PATCH; ++row) sum += column[row] = owns ? levels.at(x, top + row) : 0.0f;
    const float mean = warp_sum(sum) / (PATCH * PATCH);
#pragma unroll
    for (float& value : column) value -= mean, squares = fmaf(value, value, squares);
    squares = warp_sum(owns ? squares : 0.0f);
    const float scale = squares > FLAT_VARIANCE * (PATCH * PATCH) ? 1.0f / sqrtf(squares) : not_a_number();
#pragma unroll
    for (int row = 0; row < PATCH; ++row) {
        if (owns) patch[row][lane_index()] = column[row] * scale;
    }
}

DEVICE void read_window(const Levels& levels, const Pairing& pairing, int reach, float* window) {
    const int x0 = __float2int_rd(pairing.to[0]), y0 = __float2int_rd(pairing.to[1]), side = 2 * reach + 1;
    const float fraction_x = pairing.to[0] - x0, fraction_y = pairing.to[1] - y0, middle = levels.at(x0, y0);
    const float centre = middle == middle ? middle : 128.0f;
    const bool plain = fraction_x == 0.0f && fraction_y == 0.0f && pairing.affine[0][0] == 1.0f && pairing.affine[0][1] == 0.0f &&
                       pairing.affine[1][0] == 0.0f && pairing.affine[1][1] == 1.0f;
    // Dividing by a multiplication is exact for windows this small.
    const u32 inverse = (1 << 24) / side + 1;
    if (plain) {
#pragma unroll 7
        for (int index = threadIdx.x; index < side * side; index += blockDim.x) {
            const int row = index * inverse >> 24, column = index - row * side;
            window[row * PITCH + column] = levels.at(x0 + column - reach, y0 + row - reach) - centre;
        }
        return;
    }
#pragma unroll 2
    for (int index = threadIdx.x; index < side * side; index += blockDim.x) {
        const int row = index * inverse >> 24, column = index - row * side;
        const float2 step = pairing.step(column - reach, row - reach);
        const float across = step.x + fraction_x, down = step.y + fraction_y;
        const int x = x0 + __float2int_rd(across), y = y0 + __float2int_rd(down);
        const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
        const float upper = blend(levels.at(x, y), levels.at(x + 1, y), across - floorf(across));
        const float lower = blend(levels.at(x, y + 1), levels.at(x + 1, y + 1), across - floorf(across));
        window[row * PITCH + column] = blend(upper, lower, down - floorf(down)) - centre;
    }
}

// The sums of PATCH values from each of the first GROUP. They share the middle, and nothing is subtracted.
template <typename Value>
DEVICE void box_sums(Value value, float (&sums)[GROUP]) {
    float running = 0.0f;
#pragma unroll
    for (int i = PATCH - 1; i >= 0; --i) {
        running += value(i);
        if (i < GROUP) sums[i] = running;
    }
    running = 0.0f;
#pragma unroll
    for (int i = 1; i < GROUP; ++i) sums[i] += running += value(PATCH - 1 + i);
}

DEVICE void multiply(const float* window, const float (&patch)[PATCH][24], float (&products)[GROUP]) {
#pragma unroll 1
    for (int row = 0; row < PATCH; ++row) {
        float4 weights[6];
#pragma unroll
        for (int i = 0; i < 6; ++i) weights[i] = reinterpret_cast<const float4*>(patch[row])[i];
#pragma unroll
        for (int column = 0; column < PATCH; ++column) {
#pragma unroll
            for (int i = 0; i < GROUP; ++i) products[i] = fmaf(window[row * PITCH + column + i], (&weights[0].x)[column], products[i]);
        }
    }
}

// Each offset's sum (at 0) and sum of squares (at 1), first down the columns and then along the rows. The
// window is overwritten. All threads must call it; `own` is the start of a thread's offsets, if it has any.
DEVICE void moments(float* window, int offsets, const float* own, float (&sums)[2][GROUP]) {
    const int side = offsets + PATCH - 1, items = side * ((offsets + GROUP - 1) / GROUP);
    // There are up to two columns of GROUP rows for each thread.
    float down[2][2][GROUP], *tops[2];
#pragma unroll
    for (int turn = 0; turn < 2; ++turn) {
        const int item = threadIdx.x + turn * blockDim.x;
        const float* top = tops[turn] = item < items ? window + item / side * GROUP * PITCH + item % side : nullptr;
        if (!top) continue;
        box_sums([&](int row) { return top[row * PITCH]; }, down[turn][0]);
        box_sums([&](int row) { return top[row * PITCH] * top[row * PITCH]; }, down[turn][1]);
    }
#pragma unroll
    for (int power = 0; power < 2; ++power) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 2 * GROUP; ++i) {
            if (tops[i / GROUP]) tops[i / GROUP][i % GROUP * PITCH] = down[i / GROUP][power][i % GROUP];
        }
        __syncthreads();
        if (own) box_sums([&](int column) { return own[column]; }, sums[power]);
    }
}

// The greatest of all threads' keys. All threads must call it, each time with another `slot`, which starts at 0.
DEVICE u64 block_max(u64 key, u64* slot) {
    key = warp_max(key);
    if (lane_index() == 0) atomicMax(slot, key);
    __syncthreads();
    return *slot;
}

KERNEL_RESIDENT(MAX_THREADS, RESIDENT_BLOCKS) correlate(Levels from, Levels to, const Pairing* pairings, int radius, Peak* peaks) {
    // First the window, then the scores within a border of NaN.
    __shared__ float window[PITCH * PITCH];
    __shared__ __align__(16) float patch[PATCH][24];
    __shared__ u64 leaders[2];
    const Pairing pairing = pairings[blockIdx.x];
    if (threadIdx.x < 2) leaders[threadIdx.x] = 0;
    if (warp_index() == blockDim.x / WARP - 1) read_patch(from, pairing, patch);
    read_window(to, pairing, radius + PATCH_RADIUS, window);
    __syncthreads();

    const int offsets = 2 * radius + 1, y = threadIdx.x % offsets, first = threadIdx.x / offsets * GROUP, count = min(offsets - first, GROUP);
    float scores[GROUP] = {}, sums[2][GROUP] = {};
    if (count > 0) multiply(window + y * PITCH + first, patch, scores);
    moments(window, offsets, count > 0 ? window + y * PITCH + first : nullptr, sums);
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        const float spread = sums[1][i] - sums[0][i] * sums[0][i] * (1.0f / (PATCH * PATCH));
        scores[i] *= spread > sums[1][i] * FLAT_SHARE + FLAT_VARIANCE * (PATCH * PATCH) ? rsqrtf(spread) : not_a_number();
    }
    __syncthreads();
    float* own = window + (y + 1) * PITCH + first + 1;
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        if (i < count) own[i] = scores[i];
    }
    if (const int i = threadIdx.x; i <= offsets) {
        const int last = offsets + 1;
        window[i] = window[i * PITCH + last] = window[last * PITCH + last - i] = window[(last - i) * PITCH] = not_a_number();
    }
    __syncthreads();

    // A key sorts by score, and among equals puts the first place last.
    u64 best = 0, second = 0;
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        if (i >= count) break;
        bool leads = scores[i] > -1.0f;
#pragma unroll
        for (int at = 0; at < 9; ++at) leads &= !(own[i + (at / 3 - 1) * PITCH + at % 3 - 1] > scores[i]);
        const u64 key = leads ? u64(__float_as_uint(scores[i] + 2.0f)) << 32 | ~u32(own + i - window) : 0;
        second = max(second, min(key, best)), best = max(best, key);
    }
    const u64 winner = block_max(best, &leaders[0]), rival = block_max(best == winner ? second : best, &leaders[1]);
    if (threadIdx.x != 0) return;

    Peak peak = {0.0f, 0.0f, -1.0f, -1.0f};
    if (winner != 0) {
        const u32 place = ~u32(winner);
        const float* at = window + place;
        float around = 0.0f;
        for (int i = 0; i < 9; ++i) around += at[(i / 3 - 1) * PITCH + i % 3 - 1];
        const auto vertex = [&](int index, int step) { return index - 1 - radius + 0.5f * (at[step] - at[-step]) / fmaxf(2.0f * *at - at[-step] - at[step], 1e-12f); };
        if (around == around) peak = {vertex(place % PITCH, 1), vertex(place / PITCH, PITCH), *at, rival != 0 ? window[~u32(rival)] : -1.0f};
    }
    peaks[blockIdx.x] = peak;
}
