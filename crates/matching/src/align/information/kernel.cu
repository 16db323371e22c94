// Mutual information under many motions: a block for a few motions, and a warp for each class of the samples.
// A lane counts in the eight nibbles of one register, so nothing is atomic and no count waits for another.
#include "common.cuh"

constexpr int CLASSES = 8, PLACES = 13, PARAMETERS = 6;
constexpr double LOG_UNIT = 1024.0;
// Each sample is loaded once for this many motions.
constexpr int MOTIONS = 4;
// The pixels lie in strips of this many rows, column after column, so that a cache line holds a square of them.
constexpr u32 STRIP = 8;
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
    const u32 row = min(y, size.height), column = min(x, size.width);
    return __funnelshift_lc(0, 1, __ldg(shifts + (row + (row & ~(STRIP - 1)) * size.width + column * STRIP)));
}

// Counts up to BATCH runs. Word k of a motion's `pairs` counts class k in its low half, and k + 4 in its high half.
DEVICE void count_batch(const short2* samples, int runs, const int (&matrices)[MOTIONS][6], const u8* shifts, Size size,
                        u32 (&pairs)[MOTIONS][4]) {
    u32 nibbles[MOTIONS] = {};
#pragma unroll
    for (int run = 0; run < BATCH; ++run) {
        if (run == runs) break;
        const short2 sample = samples[run * WARP];
#pragma unroll
        for (int motion = 0; motion < MOTIONS; ++motion) nibbles[motion] += vote(sample, matrices[motion], shifts, size);
    }
#pragma unroll
    for (int index = 0; index < 4 * MOTIONS; ++index) pairs[index / 4][index % 4] += (nibbles[index / 4] >> index % 4 * 4) & 0x000f000f;
}

// n·I in the steps of `logs`, by one warp.
DEVICE int evidence(const u32 (&joint)[CLASSES][CLASSES], const int* logs) {
    const int line = lane_index() % CLASSES, other = lane_index() / CLASSES;
    int sum = logs[joint[other][line]] + logs[joint[other + 4][line]];
    u32 row = 0, column = 0;
    if (other == 0) {
        for (int index = 0; index < CLASSES; ++index) row += joint[line][index], column += joint[index][line];
        sum -= logs[row] + logs[column];
    }
    return int(warp_total(sum) + logs[warp_total(row)]);
}

KERNEL_RESIDENT(CLASSES * WARP, 4)
evaluate(const short2* __restrict__ samples, int runs, const u8* __restrict__ shifts, Size size, const int* __restrict__ logs,
         const double* parameters, int count, int dimensions, double* values) {
    __shared__ int shared_matrices[MOTIONS][6];
    __shared__ u32 joints[MOTIONS][CLASSES][CLASSES];
    const int first = blockIdx.x * MOTIONS;
    if (threadIdx.x < MOTIONS) {
        fixed_matrix(parameters + min(first + int(threadIdx.x), count - 1) * dimensions, dimensions, size, shared_matrices[threadIdx.x]);
    }
    __syncthreads();
    int matrices[MOTIONS][6];
#pragma unroll
    for (int index = 0; index < 6 * MOTIONS; ++index) matrices[index / 6][index % 6] = shared_matrices[index / 6][index % 6];

    const short2* own = samples + warp_index() * runs * WARP + lane_index();
    u32 pairs[MOTIONS][4] = {};
    int run = 0;
    for (; run + BATCH <= runs; run += BATCH) count_batch(own + run * WARP, BATCH, matrices, shifts, size, pairs);
    count_batch(own + run * WARP, runs - run, matrices, shifts, size, pairs);
#pragma unroll
    for (int index = 0; index < 4 * MOTIONS; ++index) {
        const u32 total = warp_total(pairs[index / 4][index % 4]);
        if (lane_index() < 2) joints[index / 4][warp_index()][index % 4 + 4 * lane_index()] = lane_index() ? total >> 16 : total & 0xffff;
    }
    __syncthreads();

    if (warp_index() >= min(MOTIONS, count - first)) return;
    const int total = evidence(joints[warp_index()], logs);
    if (lane_index() == 0) values[first + warp_index()] = -double(total) / (LOG_UNIT * (CLASSES * WARP * runs));
}
