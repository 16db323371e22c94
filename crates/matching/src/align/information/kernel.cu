// Mutual information under many motions: a block for each motion, and a warp for each class of the samples.
// A lane counts in the eight nibbles of one register, so nothing is atomic and no count waits for another.
#include "common.cuh"

constexpr int CLASSES = 8, PLACES = 13, PARAMETERS = 6;
constexpr double LOG_UNIT = 1024.0;
// A nibble holds this many runs of 32 samples.
constexpr int BATCH = 8;

struct Size {
    u32 width, height;
};

// As `motion` in pose.rs, with PLACES binary places and a shift to the nearest pixel.
DEVICE void fixed_matrix(const double* parameters, int dimensions, Size size, int* matrix) {
    double given[PARAMETERS], sine, cosine;
#pragma unroll
    for (int index = 0; index < PARAMETERS; ++index) given[index] = index < dimensions ? parameters[index] : 0.0;
    sincospi(given[2] / 3.141592653589793, &sine, &cosine);
    const double scale = exp(given[3]), c = cosine * scale, s = sine * scale;
    const double entries[] = {
        c * (1.0 + given[4]) - s * given[5], c * given[5] - s * (1.0 - given[4]), given[0] + size.width / 2 + 0.5,
        s * (1.0 + given[4]) + c * given[5], s * given[5] + c * (1.0 - given[4]), given[1] + size.height / 2 + 0.5,
    };
#pragma unroll
    for (int index = 0; index < 6; ++index) matrix[index] = __double2int_rz(entries[index] * (1 << PLACES) + copysign(0.5, entries[index]));
}

DEVICE u32 warp_total(u32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    return warp_sum(value);
#endif
}

// 1 in the nibble of the class that the sample lands on. Outside, the shift is 32, which leaves 0.
DEVICE u32 vote(short2 sample, const int (&matrix)[6], const u8* shifts, Size size) {
    // A negative coordinate becomes a huge one, so one bound catches both.
    const u32 x = (matrix[0] * sample.x + matrix[1] * sample.y + matrix[2]) >> PLACES;
    const u32 y = (matrix[3] * sample.x + matrix[4] * sample.y + matrix[5]) >> PLACES;
    return __funnelshift_lc(0, 1, __ldg(shifts + (min(y, size.height) * (size.width + 1) + min(x, size.width))));
}

// Word k of `pairs` counts class k in its low half, and class k + 4 in its high half.
DEVICE void widen(u32 nibbles, u32 (&pairs)[4]) {
#pragma unroll
    for (int word = 0; word < 4; ++word) pairs[word] += (nibbles >> 4 * word) & 0x000f000f;
}

KERNEL(CLASSES * WARP) evaluate(const short2* __restrict__ samples, int runs, const u8* __restrict__ shifts, Size size,
                                const int* __restrict__ logs, const double* parameters, int dimensions, double* values) {
    __shared__ int shared_matrix[6];
    __shared__ u32 joint[CLASSES][CLASSES];
    if (threadIdx.x == 0) fixed_matrix(parameters + blockIdx.x * dimensions, dimensions, size, shared_matrix);
    __syncthreads();
    int matrix[6];
#pragma unroll
    for (int index = 0; index < 6; ++index) matrix[index] = shared_matrix[index];

    const short2* own = samples + warp_index() * runs * WARP + lane_index();
    u32 pairs[4] = {};
    int run = 0;
    for (; run + BATCH <= runs; run += BATCH) {
        u32 nibbles = 0;
#pragma unroll
        for (int item = 0; item < BATCH; ++item) nibbles += vote(own[(run + item) * WARP], matrix, shifts, size);
        widen(nibbles, pairs);
    }
    u32 nibbles = 0;
#pragma unroll 4
    for (; run < runs; ++run) nibbles += vote(own[run * WARP], matrix, shifts, size);
    widen(nibbles, pairs);
#pragma unroll
    for (int word = 0; word < 4; ++word) {
        const u32 total = warp_total(pairs[word]);
        if (lane_index() < 2) joint[warp_index()][word + 4 * lane_index()] = lane_index() ? total >> 16 : total & 0xffff;
    }
    __syncthreads();

    if (warp_index() > 0) return;
    const int line = lane_index() % CLASSES, other = lane_index() / CLASSES;
    int evidence = logs[joint[other][line]] + logs[joint[other + 4][line]];
    u32 row = 0, column = 0;
    if (other == 0) {
        for (int index = 0; index < CLASSES; ++index) row += joint[line][index], column += joint[index][line];
        evidence -= logs[row] + logs[column];
    }
    evidence = int(warp_total(evidence) + logs[warp_total(row)]);
    if (lane_index() == 0) values[blockIdx.x] = -double(evidence) / (LOG_UNIT * (CLASSES * WARP * runs));
}
