// Counting in shared memory. Along x the grid has the slices of the bins, and along y the shares of the values.
#include "common.cuh"

constexpr int THREADS = 1024;
constexpr int SLICE_BINS = 12288;

// Shows `visit` this thread's share of the values, which are aligned to 16 bytes.
template <typename T, typename Visit>
DEVICE void each_value(const T* __restrict__ values, u64 length, Visit visit) {
    constexpr int ITEMS = 16 / sizeof(T);
    const uint4* vectors = reinterpret_cast<const uint4*>(values);
    const u32 count = length / ITEMS, first = blockIdx.y * THREADS + threadIdx.x, stride = gridDim.y * THREADS;
    const auto visit_all = [&](const uint4& vector) {
        const u32 words[] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
        for (int item = 0; item < ITEMS; ++item) {
            if constexpr (ITEMS == 16) visit(__byte_perm(words[item / 4], 0, 0x4440 + item % 4));
            else visit(reinterpret_cast<const T*>(words)[item]);
        }
    };
    // Two loads are under way while a third vector is counted.
    uint4 next = first < count ? vectors[first] : uint4{};
    uint4 later = first + stride < count ? vectors[first + stride] : uint4{};
    for (u32 index = first; index < count; index += stride) {
        const uint4 vector = next;
        next = later;
        if (index + 2 * stride < count) later = vectors[index + 2 * stride];
        visit_all(vector);
    }
    if (first < length % ITEMS) visit(values[length - 1 - first]);
}

template <int LENGTH>
DEVICE void clear(u32 (&table)[LENGTH], int used = LENGTH) {
    for (int index = threadIdx.x; index < used; index += THREADS) table[index] = 0;
    __syncthreads();
}

// Each lane has a column of counters in a bank of its own, so the time does not depend on the values.
KERNEL(THREADS) count_bytes(const u8* values, u64 length, u64* counts) {
    __shared__ u32 table[256 * WARP];
    clear(table);
    u32* column = table + lane_index();
    each_value(values, length, [&](u32 value) { atomicAdd(column + value * WARP, 1); });
    __syncthreads();
    if (threadIdx.x < 256) {
        u32 sum = 0;
#pragma unroll
        for (int lane = 0; lane < WARP; ++lane) sum += table[threadIdx.x * WARP + (lane + threadIdx.x) % WARP];
        if (sum) atomicAdd(counts + threadIdx.x, sum);
    }
}

// Counts the values that `place` puts into this block's slice of the `bins`. It gives -1 for one that has none.
template <typename T, typename Place>
DEVICE void count_slice(const T* values, u64 length, u64* counts, int bins, Place place) {
    __shared__ u32 table[SLICE_BINS];
    const u32 first = blockIdx.x * SLICE_BINS, used = min(bins - (int)first, SLICE_BINS);
    clear(table, used);
    each_value(values, length, [&](T value) {
        const u32 bin = place(value) - first;
        if (bin < used) atomicAdd(table + bin, 1);
    });
    __syncthreads();
    for (int bin = threadIdx.x; bin < used; bin += THREADS) {
        if (table[bin]) atomicAdd(counts + first + bin, table[bin]);
    }
}

KERNEL(THREADS) count_words(const u16* values, u64 length, u64* counts) {
    count_slice(values, length, counts, 1 << 16, [](u16 value) { return (u32)value; });
}

template <typename T>
DEVICE void count_binned(const T* values, u64 length, u64* counts, int bins, const T* __restrict__ edges, T scale,
                         T nodata) {
    const auto placing = [=](int first, int end) {
        const T origin = edges[0], low = edges[first], high = edges[end];
        return [=](T value) {
            if (!(value >= low && value <= high) || value == nodata) return -1;
            int bin = min((int)((value - origin) * scale), bins - 1);
            while (value < edges[bin]) --bin;
            while (bin < bins - 1 && value >= edges[bin + 1]) ++bin;
            return bin;
        };
    };
    if (bins <= gridDim.x * SLICE_BINS) {
        const int first = blockIdx.x * SLICE_BINS;
        return count_slice(values, length, counts, bins, placing(first, min(first + SLICE_BINS, bins)));
    }
    // Too many bins for shared memory. A thread counts each run of one bin at once, for the sake of flat images.
    const auto place = placing(0, bins);
    int last = -1;
    u32 run = 0;
    each_value(values, length, [&](T value) {
        const int bin = place(value);
        if (bin != last && last >= 0) atomicAdd(counts + last, run);
        run = bin == last ? run + 1 : 1;
        last = bin;
    });
    if (last >= 0) atomicAdd(counts + last, run);
}

KERNEL(THREADS) count_floats(const float* values, u64 length, u64* counts, int bins, const float* edges, float scale,
                             float nodata) {
    count_binned(values, length, counts, bins, edges, scale, nodata);
}

KERNEL(THREADS) count_doubles(const double* values, u64 length, u64* counts, int bins, const double* edges,
                              double scale, double nodata) {
    count_binned(values, length, counts, bins, edges, scale, nodata);
}
