// ICP's pairs and their normal equations; see mod.rs. Every sum is taken in a fixed order.
#include "index.cuh"

constexpr float THICKNESS = 1e-3f, COUNTED = 3.0f;
constexpr int TERMS = WARP, BATCH = 32, TOTAL_THREADS = 1024;
enum Metric : u32 { POINT_TO_POINT, POINT_TO_PLANE, GENERALISED };

struct Trial {
    Motion motion;
    float scale;
};

struct Batch {
    Trial trials[BATCH];
};

struct Rule {
    Metric metric;
    float reach, overhang, least_cosine, smoothing;
};

// The equation of a gap along `m`.
DEVICE void add_products(float (&terms)[TERMS], float3 point, float3 gap, float3 m, float weight) {
    const float3 lever = cross(point, m);
    const float rows[7] = {lever.x, lever.y, lever.z, m.x, m.y, m.z, dot(m, gap)};
#pragma unroll
    for (int row = 0; row < 6; ++row) {
#pragma unroll
        for (int column = row; column < 7; ++column) {
            float& term = terms[column < 6 ? row * (11 - row) / 2 + column : 21 + row];
            term = fmaf(weight * rows[row], rows[column], term);
        }
    }
}

DEVICE void add_pair(float (&terms)[TERMS], float3 point, float3 gap, Normal own, Normal other, const Rule& rule, float scale) {
    const float signed_cosine = dot(own.direction, other.direction), cosine = fabsf(signed_cosine);
    const float across = dot(other.direction, gap);
    if (cosine < rule.least_cosine || square(gap) - across * across > rule.overhang * rule.overhang) return;
    float3 m = other.direction;
    float alike = 1.0f;
    if (rule.metric == GENERALISED) {
        m = (m + own.direction * copysignf(1.0f, signed_cosine)) * rsqrtf(2.0f + 2.0f * cosine);
        alike = 2.0f * THICKNESS / (2.0f * THICKNESS + (1.0f - THICKNESS) * (1.0f - cosine));
    }
    const float squared = rule.metric == POINT_TO_POINT ? square(gap) : dot(m, gap) * dot(m, gap);
    const float trust = 1.0f / (1.0f + (own.roughness + other.roughness) * rule.smoothing);
    const float robust = scale * scale / (scale * scale + squared * trust), weight = robust * robust * trust * alike;
    if (rule.metric == POINT_TO_POINT) {
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) add_products(terms, point, gap, {float(axis == 0), float(axis == 1), float(axis == 2)}, weight);
    } else {
        add_products(terms, point, gap, m, weight);
    }
    terms[27] = weight, terms[28] = weight * squared;
    terms[29] = squared < COUNTED * scale * COUNTED * scale, terms[30] = terms[29] * squared;
}

// Lane n gets the warp's sum of term n. Each round trades half of the terms that are left.
DEVICE float sum_each_term(float (&terms)[TERMS]) {
#pragma unroll
    for (int half = TERMS / 2; half > 0; half /= 2) {
        const bool upper = lane_index() & half;
#pragma unroll
        for (int i = 0; i < TERMS / 2; ++i) {
            if (i < half) terms[i] = (upper ? terms[i + half] : terms[i]) + __shfl_xor_sync(ALL_LANES, upper ? terms[i] : terms[i + half], half);
        }
    }
    return terms[0];
}

// Writes the sum of all warps' values for each lane. All threads must call it.
template <int THREADS, typename T>
DEVICE void sum_warps(T value, T* sums) {
    __shared__ T values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    if (warp_index() != 0) return;
    for (int i = WARP + lane_index(); i < THREADS; i += WARP) value += values[i];
    sums[lane_index()] = value;
}

KERNEL(SEARCH_THREADS)
pair_and_sum(Tree source, const Normal* own_normals, Tree target, const Normal* normals, Rule rule, const __grid_constant__ Batch batch, float* parts) {
    const Trial& trial = batch.trials[blockIdx.y];
    float terms[TERMS] = {};
    if (source.has_own()) {
        const float3 point = trial.motion.moved(source.own_point());
        if (const u32 partner = target.nearest(point, rule.reach); partner != NONE) {
            Normal own = own_normals[source.own()];
            own.direction = trial.motion.rotated(own.direction);
            add_pair(terms, point, point - target.at(partner), own, normals[partner], rule, trial.scale);
        }
    }
    sum_warps<SEARCH_THREADS>(sum_each_term(terms), parts + (size_t(blockIdx.y) * gridDim.x + blockIdx.x) * TERMS);
}

KERNEL(TOTAL_THREADS) total(const float* parts, u32 blocks, double* totals) {
    double sum = 0.0;
#pragma unroll 8
    for (u32 i = threadIdx.x; i < blocks * TERMS; i += TOTAL_THREADS) sum += parts[size_t(blockIdx.x) * blocks * TERMS + i];
    sum_warps<TOTAL_THREADS>(sum, totals + blockIdx.x * TERMS);
}
