// Exact nearest neighbours of byte descriptors, on tensor cores.
//
// A warp keeps 64 queries in registers and streams the references past them, through shared memory. The order
// of the 128 entries is free, so each lane loads its share of a matrix fragment 16 bytes at a time.
// To keep the bookkeeping below the cost of the products, `search` tracks only the best score of each *group*:
// the 16 references that one lane sees in a chunk. The nearest lies in the best group, and the second nearest
// either there or at the top of the second group, so `settle` looks at 16 references again.
#include "common.cuh"

constexpr int THREADS = 128;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 3;
// A product takes 8 references and twice 8 queries.
constexpr int ROWS_PER_LANE = 8;
constexpr int QUERIES_PER_BLOCK = THREADS / WARP * ROWS_PER_LANE * 8;
constexpr int CHUNK = 64;
constexpr int ABSENT = -(1 << 30);

struct Side {
    // Eight to a descriptor.
    const uint4* descriptors;
    // -|d|^2, and ABSENT up to whole chunks.
    int* biases;
    u64 count;
};

// Scores are 2 a.b - |b|^2. A group is 4 * chunk + lane % 4.
struct Leaders {
    int first, second, group;

    DEVICE void admit(Leaders other) {
        group = other.first > first ? other.group : group;
        second = max(max(second, other.second), min(first, other.first));
        first = max(first, other.first);
    }

    DEVICE void admit_lane(int distance) {
        const auto across = [&](int value) { return __shfl_xor_sync(ALL_LANES, value, distance); };
        admit({across(first), across(second), across(group)});
    }
};

struct Nearest {
    u32 index, first, second;
};

// The forward pass asks for all of A. The backward pass asks for the partner of each of A that passed.
struct Pass {
    Side queries, references;
    Leaders* leaders;
    Nearest* nearest;
    u32* passed;
    u32* passed_count;
    u32 backward, blocks;

    DEVICE int query_count() const { return backward ? *passed_count : int(queries.count); }
    DEVICE u32 query_index(int query) const { return backward ? nearest[passed[query]].index : query; }
    DEVICE int chunks() const { return (int(references.count) + CHUNK - 1) / CHUNK; }
    DEVICE int query_blocks() const { return (query_count() + QUERIES_PER_BLOCK - 1) / QUERIES_PER_BLOCK; }
    // Few queries share out the references, so that the GPU stays full.
    DEVICE int splits() const { return clamp(int(blocks) / max(query_blocks(), 1), 1, min(chunks(), WARP)); }
};

DEVICE u32 dot(uint4 a, uint4 b, u32 sum) {
    return byte_dot(a.x, b.x, byte_dot(a.y, b.y, byte_dot(a.z, b.z, byte_dot(a.w, b.w, sum))));
}

KERNEL(THREADS) measure(Side side) {
    const u32 index = thread_in_grid() / 8;
    const uint4 part = index < side.count ? side.descriptors[thread_in_grid()] : uint4{};
    int sum = dot(part, part, 0);
    for (int distance = 1; distance < 8; distance *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (threadIdx.x % 8 == 0) side.biases[index] = index < side.count ? -sum : ABSENT;
}

// A lane's quarter of a descriptor.
struct Fragment {
    u32 words[8];

    DEVICE static Fragment load(const uint4* descriptors, u32 index) {
        const uint4* own = descriptors + (index * 8 + lane_index() % 4);
        const uint4 low = __ldg(own), high = __ldg(own + 4);
        return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    }
};

// The products of the lane's two queries with references 2 * (lane % 4) and the next.
DEVICE void multiply(const Fragment& upper, const Fragment& lower, const Fragment& reference, int (&dots)[4]) {
    dots[0] = dots[1] = dots[2] = dots[3] = 0;
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (int k = 0; k < 8; k += 2) {
        asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
            : "r"(upper.words[k]), "r"(lower.words[k]), "r"(upper.words[k + 1]), "r"(lower.words[k + 1]),
              "r"(reference.words[k]), "r"(reference.words[k + 1]));
    }
#else
#pragma unroll
    for (int k = 0; k < 16; ++k) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(dots[k % 2 * 2]), "+r"(dots[k % 2 * 2 + 1])
            : "r"((k % 2 ? lower : upper).words[k / 2]), "r"(reference.words[k / 2]));
    }
#endif
}

// A chunk of references in shared memory. Odd ones have their halves swapped, so that no reads conflict.
struct Staged {
    uint4 parts[CHUNK * 8];
    int biases[CHUNK];

    DEVICE static int slot(int part) { return part ^ (part / 8 % 2 * 4); }

    DEVICE Fragment fragment(int first) const {
        const int own = 8 * (first + lane_index() / 4) + lane_index() % 4;
        const uint4 low = parts[slot(own)], high = parts[slot(own + 4)];
        return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    }
};

// A thread's share of a chunk, on its way to shared memory.
struct Share {
    uint4 parts[CHUNK * 8 / THREADS];
    int bias;

    DEVICE void fetch(const Side& references, int chunk) {
#pragma unroll
        for (int i = 0; i < CHUNK * 8 / THREADS; ++i) {
            parts[i] = references.descriptors[min(chunk * CHUNK * 8 + i * THREADS + threadIdx.x, u32(references.count) * 8 - 1)];
        }
        bias = references.biases[chunk * CHUNK + threadIdx.x % CHUNK];
    }

    DEVICE void store(Staged& staged) const {
#pragma unroll
        for (int i = 0; i < CHUNK * 8 / THREADS; ++i) staged.parts[Staged::slot(i * THREADS + threadIdx.x)] = parts[i];
        if (threadIdx.x < CHUNK) staged.biases[threadIdx.x] = bias;
    }
};

DEVICE void search_chunks(const Side& references, int first_chunk, int end_chunk, const Fragment (&queries)[ROWS_PER_LANE],
                          Leaders (&leaders)[ROWS_PER_LANE]) {
    __shared__ Staged turns[2];
    Share share;
    share.fetch(references, first_chunk);
    for (int chunk = first_chunk; chunk < end_chunk; ++chunk) {
        const Staged& staged = turns[chunk % 2];
        share.store(turns[chunk % 2]);
        share.fetch(references, min(chunk + 1, end_chunk - 1));
        __syncthreads();
        int best[ROWS_PER_LANE];
#pragma unroll
        for (int step = 0; step < CHUNK; step += 8) {
            const Fragment reference = staged.fragment(step);
            const int2 bias = reinterpret_cast<const int2*>(staged.biases + step)[lane_index() % 4];
#pragma unroll
            for (int row = 0; row < ROWS_PER_LANE; row += 2) {
                int dots[4];
                multiply(queries[row], queries[row + 1], reference, dots);
                const int upper = max(2 * dots[0] + bias.x, 2 * dots[1] + bias.y), lower = max(2 * dots[2] + bias.x, 2 * dots[3] + bias.y);
                best[row] = step == 0 ? upper : max(best[row], upper);
                best[row + 1] = step == 0 ? lower : max(best[row + 1], lower);
            }
        }
#pragma unroll
        for (int row = 0; row < ROWS_PER_LANE; ++row) leaders[row].admit({best[row], ABSENT, 4 * chunk + lane_index() % 4});
    }
    __syncthreads();
}

KERNEL_RESIDENT(THREADS, BLOCKS_PER_MULTIPROCESSOR) search(Pass pass) {
    const int count = pass.query_count(), splits = pass.splits(), chunks = pass.chunks();
    for (int task = blockIdx.x; task < pass.query_blocks() * splits; task += gridDim.x) {
        const int split = task % splits;
        const int first_query = task / splits * QUERIES_PER_BLOCK + warp_index() * ROWS_PER_LANE * 8 + lane_index() / 4;
        Fragment queries[ROWS_PER_LANE];
        Leaders leaders[ROWS_PER_LANE];
#pragma unroll
        for (int row = 0; row < ROWS_PER_LANE; ++row) {
            queries[row] = Fragment::load(pass.queries.descriptors, pass.query_index(min(first_query + 8 * row, count - 1)));
            leaders[row] = {ABSENT, ABSENT, 0};
        }
        search_chunks(pass.references, chunks * split / splits, chunks * (split + 1) / splits, queries, leaders);
#pragma unroll
        for (int row = 0; row < ROWS_PER_LANE; ++row) {
            leaders[row].admit_lane(1);
            leaders[row].admit_lane(2);
            if (lane_index() % 4 == 0) pass.leaders[(first_query + 8 * row) * splits + split] = leaders[row];
        }
    }
}

// The best of all lanes, as lane 0 has it: among equals, lanes may differ in the group.
DEVICE Leaders warp_leaders(Leaders own) {
    for (int distance = 1; distance < WARP; distance *= 2) own.admit_lane(distance);
    return {own.first, own.second, __shfl_sync(ALL_LANES, own.group, 0)};
}

// A warp for each query, and two lanes for each reference of its best group.
KERNEL(THREADS) settle(Pass pass, float squared_ratio) {
    const int query = blockIdx.x * (THREADS / WARP) + warp_index(), splits = pass.splits();
    if (query >= pass.query_count()) return;
    const Leaders none = {ABSENT, ABSENT, 0};
    const Leaders groups = warp_leaders(lane_index() < splits ? pass.leaders[query * splits + lane_index()] : none);

    const int member = lane_index() / 2, half = lane_index() % 2 * 4;
    const int reference = groups.group / 4 * CHUNK + member / 2 * 8 + groups.group % 4 * 2 + member % 2;
    const u32 index = pass.query_index(query), present = min(reference, int(pass.references.count) - 1);
    int product = 0;
#pragma unroll
    for (int part = half; part < half + 4; ++part) {
        product = dot(pass.queries.descriptors[index * 8 + part], pass.references.descriptors[present * 8 + part], product);
    }
    product += __shfl_xor_sync(ALL_LANES, product, 1);
    const int score = reference == present && half == 0 ? 2 * product + pass.references.biases[reference] : ABSENT;
    const Leaders members = warp_leaders({score, ABSENT, reference});
    if (lane_index() != 0) return;

    const int length = -pass.queries.biases[index];
    const Nearest found = {u32(members.group), u32(length - members.first), u32(length - max(members.second, groups.second))};
    if (pass.backward) {
        const u32 own = pass.passed[query];
        pass.nearest[own].second = found.index == own ? min(pass.nearest[own].second, found.second) : 0;
    } else {
        pass.nearest[query] = found;
        if (float(found.first) < squared_ratio * float(found.second)) pass.passed[atomicAdd(pass.passed_count, 1)] = query;
    }
}
