// The Wallis filter. A block walks down a band of rows with running column sums; a prefix sum along each row
// turns those into window sums.
#include "common.cuh"

constexpr int BYTE_THREADS = 128;
constexpr int BYTES_PER_THREAD = 8;
constexpr int BYTE_BLOCKS_PER_MULTIPROCESSOR = 8;
constexpr int FLOAT_THREADS = 512;
constexpr int FLOAT_SCRATCH_WORDS = 6;

struct Filter {
    int radius;
    float grid_origin, grid_scale;
    float gain_top, gain_slope, gain_floor;
    float mean_base, mean_slope;
    float missing;
};

// The filter's answer for `level`, given the window's sums of (value - level) and its square, and 1 / count.
DEVICE float apply(const Filter& filter, float level, float centred_sum, float centred_squares, float share) {
    const float to_mean = centred_sum * share;
    const float deviation = quick_sqrt(fmaxf(fmaf(centred_squares, share, -to_mean * to_mean), 0.0f));
    const float gain = filter.gain_top * quick_reciprocal(fmaf(filter.gain_slope, deviation, filter.gain_floor));
    return fmaf(to_mean, filter.mean_slope - gain, fmaf(filter.mean_slope, level, filter.mean_base));
}

DEVICE int window_span(int centre, int radius, int size) {
    return min(centre + radius + 1, size) - max(centre - radius, 0);
}

// The eight bytes of one thread in each row. Those outside the image read as zero and are not written.
struct ByteColumns {
    int x, width, height;
    bool aligned;

    DEVICE uint2 load(const u8* image, int y) const {
        uint2 bytes = {0, 0};
        if (y < 0 || y >= height || x < 0 || x >= width) return bytes;
        const u8* start = image + (size_t)y * width + x;
        if (aligned) return __ldg(reinterpret_cast<const uint2*>(start));
#pragma unroll
        for (int i = 0; i < BYTES_PER_THREAD; ++i) {
            if (x + i < width) (i < 4 ? bytes.x : bytes.y) |= u32(__ldg(start + i)) << (i % 4 * 8);
        }
        return bytes;
    }

    DEVICE void store(u8* image, int y, uint2 bytes) const {
        u8* start = image + (size_t)y * width + x;
        if (aligned) {
            *reinterpret_cast<uint2*>(start) = bytes;
            return;
        }
#pragma unroll
        for (int i = 0; i < BYTES_PER_THREAD; ++i) {
            if (x + i < width) start[i] = (i < 4 ? bytes.x : bytes.y) >> (i % 4 * 8);
        }
    }
};

DEVICE u32 byte_of(uint2 bytes, int i) { return __byte_perm(i < 4 ? bytes.x : bytes.y, 0, 0x4440 + i % 4); }

// Rounds and clips four floats into the bytes of a word.
DEVICE u32 pack_bytes(const float* values) {
    u32 bits[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) bits[i] = __float_as_uint(fmaf(__saturatef(values[i] * (1.0f / 255)), 255.0f, 12582912.0f));
    return __byte_perm(__byte_perm(bits[0], bits[1], 0x40), __byte_perm(bits[2], bits[3], 0x40), 0x5410);
}

KERNEL_RESIDENT(BYTE_THREADS, BYTE_BLOCKS_PER_MULTIPROCESSOR)
wallis_bytes(const u8* input, u8* output, int width, int height, int rows, int halo, Filter filter) {
    // The sum and the sum of squares up to a column, at [column % 8][column / 8] so that no access conflicts.
    __shared__ uint2 prefix[BYTES_PER_THREAD][BYTE_THREADS];
    __shared__ uint2 warp_totals[BYTE_THREADS / WARP];
    constexpr int STRIP = BYTE_THREADS * BYTES_PER_THREAD;
    const int radius = filter.radius, own = threadIdx.x * BYTES_PER_THREAD;
    const ByteColumns columns = {int(blockIdx.x) * (STRIP - 2 * halo) - halo + own, width, height, width % 8 == 0};
    const bool writes = own >= halo && own < STRIP - halo && columns.x < width;
    const bool inner = columns.x >= radius && columns.x + BYTES_PER_THREAD + radius <= width;
    const int first_row = blockIdx.y * rows, end_row = min(first_row + rows, height);

    u32 sums[BYTES_PER_THREAD] = {}, squares[BYTES_PER_THREAD] = {};
#pragma unroll 8
    for (int y = max(first_row - radius - 1, 0); y < min(first_row + radius, height); ++y) {
        const uint2 bytes = columns.load(input, y);
#pragma unroll
        for (int i = 0; i < BYTES_PER_THREAD; ++i) {
            const u32 level = byte_of(bytes, i);
            sums[i] += level;
            squares[i] += level * level;
        }
    }

    uint2 entering = columns.load(input, first_row + radius), leaving = columns.load(input, first_row - radius - 1);
    for (int y = first_row; y < end_row; ++y) {
        uint2 own_total = {0, 0};
#pragma unroll
        for (int i = 0; i < BYTES_PER_THREAD; ++i) {
            const u32 in = byte_of(entering, i), out = byte_of(leaving, i);
            own_total.x += sums[i] += in - out;
            own_total.y += squares[i] += (in - out) * (in + out);
        }
        const uint2 centre = columns.load(input, y);
        entering = columns.load(input, y + radius + 1);
        leaving = columns.load(input, y - radius);

        uint2 running = {warp_inclusive_sum(own_total.x), warp_inclusive_sum(own_total.y)};
        if (lane_index() == WARP - 1) warp_totals[warp_index()] = running;
        __syncthreads();
#pragma unroll
        for (int warp = 0; warp < BYTE_THREADS / WARP - 1; ++warp) {
            if (warp < warp_index()) running = {running.x + warp_totals[warp].x, running.y + warp_totals[warp].y};
        }
#pragma unroll
        for (int i = BYTES_PER_THREAD - 1; i >= 0; --i) {
            prefix[i][threadIdx.x] = running;
            running = {running.x - sums[i], running.y - squares[i]};
        }
        __syncthreads();
        if (!writes) continue;

        const int window_rows = window_span(y, radius, height);
        u32 count = window_rows * (2 * radius + 1);
        float share = quick_reciprocal(float(count)), filtered[BYTES_PER_THREAD];
#pragma unroll
        for (int i = 0; i < BYTES_PER_THREAD; ++i) {
            if (!inner) {
                count = window_rows * window_span(columns.x + i, radius, width);
                share = quick_reciprocal(float(count));
            }
            const int last = i + radius, before = i - radius - 1;
            const uint2 high = prefix[last & 7][threadIdx.x + (last >> 3)];
            const uint2 low = prefix[before & 7][threadIdx.x + (before >> 3)];
            const u32 level = byte_of(centre, i), sum = high.x - low.x, centred_sum = sum - count * level;
            const u32 centred_squares = high.y - low.y - level * (sum + centred_sum);
            filtered[i] = apply(filter, float(level), float(int(centred_sum)), float(centred_squares), share);
        }
        columns.store(output, y, {pack_bytes(filtered), pack_bytes(filtered + 4)});
    }
}

// Count, sum and sum of squares. They wrap, and the differences that are used are exact all the same.
struct Sums {
    u64 count, sum, squares;

    DEVICE Sums operator+(Sums other) const { return {count + other.count, sum + other.sum, squares + other.squares}; }
    DEVICE Sums operator-(Sums other) const { return {count - other.count, sum - other.sum, squares - other.squares}; }
};

DEVICE Sums terms(const Filter& filter, float value) {
    if (value != value) return {};
    const u64 level = __float2uint_rn((value - filter.grid_origin) * filter.grid_scale);
    return {1, level, level * level};
}

// Any window, and NaN for a missing value. A block spans whole rows, so its sums live in `scratch`.
KERNEL(FLOAT_THREADS)
wallis_floats(const float* input, float* output, u64* scratch, int width, int height, int rows, Filter filter) {
    Sums* columns = reinterpret_cast<Sums*>(scratch + (size_t)blockIdx.x * width * FLOAT_SCRATCH_WORDS);
    Sums* prefix = columns + width;
    const int radius = filter.radius, first_row = blockIdx.x * rows, end_row = min(first_row + rows, height);
    const auto at = [&](int x, int y) { return y >= 0 && y < height ? terms(filter, input[(size_t)y * width + x]) : Sums{}; };

    for (int x = threadIdx.x; x < width; x += FLOAT_THREADS) {
        Sums column = {};
#pragma unroll 4
        for (int y = max(first_row - radius - 1, 0); y < min(first_row + radius, height); ++y) column = column + at(x, y);
        columns[x] = column;
    }
    for (int y = first_row; y < end_row; ++y) {
        Sums carried = {};
        for (int x = threadIdx.x; x - threadIdx.x < width; x += FLOAT_THREADS) {
            Sums column = {}, total;
            if (x < width) columns[x] = column = columns[x] + at(x, y + radius) - at(x, y - radius - 1);
            const Sums before = {block_exclusive_sum(column.count, total.count), block_exclusive_sum(column.sum, total.sum),
                                 block_exclusive_sum(column.squares, total.squares)};
            if (x < width) prefix[x] = carried + before + column;
            carried = carried + total;
        }
        __syncthreads();
        for (int x = threadIdx.x; x < width; x += FLOAT_THREADS) {
            const Sums window = prefix[min(x + radius, width - 1)] - (x > radius ? prefix[x - radius - 1] : Sums{});
            const float value = input[(size_t)y * width + x];
            const u64 level = terms(filter, value).sum, centred_sum = window.sum - window.count * level;
            const u64 centred_squares = window.squares - level * (window.sum + centred_sum);
            const float share = 1.0f / float(window.count);
            output[(size_t)y * width + x] =
                value != value ? filter.missing : apply(filter, float(level), float((long long)centred_sum), float(centred_squares), share);
        }
        __syncthreads();
    }
}
