// Overlap-save in three passes: rows forward; columns forward, times the spectrum, and back; rows back.
//
// A line of R x R values belongs to R threads. Thread j holds values j, j + R, j + 2R... in registers, transforms
// them, trades with the others through shared memory, and transforms again. That leaves the frequencies in the same
// order. The way back is the way forward on the conjugate. Between passes, a block lies in groups of as many
// columns as one block of threads takes, each group row after row.
#include "border.cuh"

constexpr int THREADS = 256;

struct Job {
    Padded padded;
    float2* blocks;
    const float2 *spectrum, *twiddles;
    float* output;
    int width, height, valid_x, valid_y, offset_x, offset_y, pairs_across, adds;
};

DEVICE float2 times(float2 a, float2 b) { return {fmaf(a.x, b.x, -a.y * b.y), fmaf(a.x, b.y, a.y * b.x)}; }

// (a, b) becomes (a + wb, a - wb), where w is `turn` 32nds of a turn clockwise: a constant once all is unrolled.
DEVICE void butterfly(float2& a, float2& b, int turn) {
    constexpr float COSINE[] = {1, 0.98078528f, 0.92387953f, 0.83146961f, 0.70710678f, 0.55557023f, 0.38268343f, 0.19509032f, 0};
    const float2 first = a, second = b;
    if (turn % 8 == 0) {
        const float2 turned = turn == 0 ? second : float2{second.y, -second.x};
        a = {first.x + turned.x, first.y + turned.y};
        b = {first.x - turned.x, first.y - turned.y};
        return;
    }
    const float cosine = turn < 8 ? COSINE[turn] : -COSINE[16 - turn], sine = COSINE[turn < 8 ? 8 - turn : turn - 8];
    a = {fmaf(sine, second.y, fmaf(cosine, second.x, first.x)), fmaf(-sine, second.x, fmaf(cosine, second.y, first.y))};
    b = {fmaf(2, first.x, -a.x), fmaf(2, first.y, -a.y)};
}

template <int R>
DEVICE void transform(float2 (&values)[R]) {
    if constexpr (R > 1) {
        float2 even[R / 2], odd[R / 2];
#pragma unroll
        for (int i = 0; i < R / 2; ++i) even[i] = values[2 * i], odd[i] = values[2 * i + 1];
        transform(even);
        transform(odd);
#pragma unroll
        for (int i = 0; i < R / 2; ++i) {
            butterfly(even[i], odd[i], i * 32 / R);
            values[i] = even[i], values[i + R / 2] = odd[i];
        }
    }
}

// A thread's place. Along rows its neighbours have the same line, and along columns the next lines.
template <int R, bool COLUMNS>
struct Place {
    static constexpr int SIDE = R * R, LINES = THREADS / R, GROUPS = SIDE / LINES;
    int line, j, pair, group, left, top, rows_in, rows_out;

    // The column pass goes backwards, and so starts with the blocks that are still in the cache.
    DEVICE Place(const Job& job) {
        const int index = COLUMNS ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
        line = COLUMNS ? threadIdx.x % LINES : threadIdx.x / R;
        j = COLUMNS ? threadIdx.x / LINES : threadIdx.x % R;
        pair = index / GROUPS, group = index % GROUPS;
        left = pair % job.pairs_across * 2 * job.valid_x, top = pair / job.pairs_across * job.valid_y;
        rows_out = min(job.valid_y, job.height - top);
        rows_in = rows_out + SIDE - job.valid_y;
    }

    DEVICE int row() const { return group * LINES + line; }

    // Where this thread's first value lies within a block, and how far apart its values are.
    DEVICE int first() const { return COLUMNS ? group * LINES * SIDE + threadIdx.x : (j / LINES * SIDE + row()) * LINES + j % LINES; }
    static constexpr int STEP = COLUMNS ? THREADS : R * SIDE;
    DEVICE float2* values(const Job& job) const { return job.blocks + (u64)pair * SIDE * SIDE + first(); }

    DEVICE void transform_line(float2 (&values)[R], const float2* twiddles) const {
        // Real and imaginary parts are traded in turn, to stay within 48 KB.
        __shared__ float traded[LINES * R * (R + 1)];
        const auto cell = [&](int to, int from) -> float& {
            return traded[COLUMNS ? (to * (R + 1) + from) * LINES + line : (line * R + to) * (R + 1) + from];
        };
        const auto trade = [&](float float2::*part) {
#pragma unroll
            for (int i = 0; i < R; ++i) cell(i, j) = values[i].*part;
            COLUMNS ? __syncthreads() : __syncwarp();
#pragma unroll
            for (int i = 0; i < R; ++i) values[i].*part = cell(j, i);
            COLUMNS ? __syncthreads() : __syncwarp();
        };
        transform(values);
#pragma unroll
        for (int i = 1; i < R; ++i) values[i] = times(values[i], COLUMNS ? twiddles[i * R + j] : __ldg(twiddles + i * R + j));
        trade(&float2::x);
        trade(&float2::y);
        transform(values);
    }
};

template <int R>
DEVICE void rows_in(const Job& job) {
    const Place<R, false> place(job);
    if (place.group * place.LINES >= place.rows_in) return;
    const Padded& padded = job.padded;
    const int row = padded.rows.source(place.top + job.offset_y + place.row()), left = place.left + job.offset_x;
    float2 values[R];
    const auto read = [&](float float2::*part, int left) {
        if (row >= 0 && padded.columns.inside(left, R * R)) {
            const float* source = padded.values + row * padded.width + padded.columns.source(left) + place.j;
#pragma unroll
            for (int i = 0; i < R; ++i) values[i].*part = __ldg(source + i * R);
        } else {
            // All columns are looked up before any pixel, so that the loads do not wait for each other.
            int columns[R];
#pragma unroll
            for (int i = 0; i < R; ++i) columns[i] = padded.columns.listed(left + place.j + i * R);
#pragma unroll
            for (int i = 0; i < R; ++i) values[i].*part = padded.at(columns[i], row);
        }
    };
    read(&float2::x, left);
    read(&float2::y, left + job.valid_x);
    place.transform_line(values, job.twiddles);
    float2* target = place.values(job);
#pragma unroll
    for (int i = 0; i < R; ++i) target[i * place.STEP] = values[i];
}

template <int R>
DEVICE void columns(const Job& job) {
    const Place<R, true> place(job);
    float2 values[R], *own = place.values(job);
#pragma unroll
    for (int i = 0; i < R; ++i) values[i] = place.j + i * R < place.rows_in ? own[i * place.STEP] : float2{};
    // From global memory, the compiler would keep the twiddles for the second transform, and run out of registers.
    __shared__ float2 twiddles[R * R];
#pragma unroll
    for (int i = 0; i < R * R; i += THREADS) twiddles[i + threadIdx.x] = job.twiddles[i + threadIdx.x];
    __syncthreads();
    place.transform_line(values, twiddles);
#pragma unroll
    for (int i = 0; i < R; ++i) {
        const float2 product = times(values[i], __ldg(job.spectrum + place.first() + i * place.STEP));
        values[i] = {product.x, -product.y};
    }
    place.transform_line(values, twiddles);
#pragma unroll
    for (int i = 0; i < R; ++i) {
        if (place.j + i * R < place.rows_out) own[i * place.STEP] = values[i];
    }
}

template <int R>
DEVICE void rows_out(const Job& job) {
    const Place<R, false> place(job);
    if (place.group * place.LINES >= place.rows_out) return;
    const bool kept = place.row() < place.rows_out;
    const float2* source = place.values(job);
    float2 values[R];
#pragma unroll
    for (int i = 0; i < R; ++i) values[i] = kept ? source[i * place.STEP] : float2{};
    place.transform_line(values, job.twiddles);
    if (!kept) return;
    float* row = job.output + (u64)(place.top + place.row()) * job.width + place.left + place.j;
    const auto write = [&](float float2::*part, float sign, int left) {
        const int length = min(job.valid_x, job.width - place.left - left) - place.j;
#pragma unroll
        for (int i = 0; i < R; ++i) {
            if (i * R < length) row[left + i * R] = fmaf(sign, values[i].*part, job.adds ? row[left + i * R] : 0);
        }
    };
    write(&float2::x, 1, 0);
    write(&float2::y, -1, job.valid_x);
}

KERNEL_RESIDENT(THREADS, 4) rows_in_256(Job job) { rows_in<16>(job); }
KERNEL_RESIDENT(THREADS, 4) columns_256(Job job) { columns<16>(job); }
KERNEL_RESIDENT(THREADS, 4) rows_out_256(Job job) { rows_out<16>(job); }
KERNEL_RESIDENT(THREADS, 2) rows_in_1024(Job job) { rows_in<32>(job); }
KERNEL_RESIDENT(THREADS, 2) columns_1024(Job job) { columns<32>(job); }
KERNEL_RESIDENT(THREADS, 2) rows_out_1024(Job job) { rows_out<32>(job); }
