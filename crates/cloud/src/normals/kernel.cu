// The shape of each point's neighbourhood; see mod.rs.
#include "index.cuh"

constexpr int SQUARINGS = 6;
constexpr float RIDGE = 1e-5f;

struct Spread {
    float3 offset;
    u32 count;
    float3 variances;
    float distances, furthest;
};

DEVICE float3 times(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
DEVICE float3 next(float3 a) { return {a.y, a.z, a.x}; }
DEVICE float3 last(float3 a) { return {a.z, a.x, a.y}; }

struct Symmetric {
    // xx, yy and zz; xy, yz and zx.
    float3 on, off;

    DEVICE float trace() const { return on.x + on.y + on.z; }
    DEVICE Symmetric normalised() const {
        const float share = 1.0f / fmaxf(trace(), 1.17549435e-38f);
        return {on * share, off * share};
    }
    DEVICE Symmetric adjugate() const {
        return {times(next(on), last(on)) - times(next(off), next(off)), times(next(off), last(off)) - times(off, last(on))};
    }
    DEVICE Symmetric squared() const {
        return {times(on, on) + times(off, off) + times(last(off), last(off)), times(off, on + next(on)) + times(last(off), next(off))};
    }
    DEVICE float3 operator*(float3 a) const { return times(on, a) + times(off, next(a)) + times(last(off), last(a)); }
};

struct Moments {
    float3 mean = {};
    Symmetric covariance = {};
    float count = 0.0f, distances = 0.0f, widest = 0.0f;

    DEVICE Moments(const Tree& tree, float3 own, float reach) {
        tree.neighbours(own, reach, [&](u32, float3 step) {
            mean = mean + step, count += 1.0f, distances += quick_sqrt(square(step)), widest = fmaxf(widest, square(step));
            covariance = {covariance.on + times(step, step), covariance.off + times(step, next(step))};
        });
        const float share = 1.0f / count;
        mean = mean * share;
        covariance = {covariance.on * share - times(mean, mean), covariance.off * share - times(mean, next(mean))};
    }
};

// Of a covariance with a trace of 1.
DEVICE Normal normal_of(const Symmetric& covariance) {
    Symmetric m = Symmetric{covariance.on + float3{RIDGE, RIDGE, RIDGE}, covariance.off}.adjugate();
#pragma unroll
    for (int squaring = 0; squaring < SQUARINGS; ++squaring) m = (squaring % 3 == 0 ? m.normalised() : m).squared();
    const bool z = m.on.z >= fmaxf(m.on.x, m.on.y), y = !z && m.on.y >= m.on.x;
    const float3 longest = m * float3{float(!y && !z), float(y), float(z)}, direction = longest * (1.0f / sqrtf(square(longest)));
    return {direction, fmaxf(dot(direction, covariance * direction), 0.0f)};
}

KERNEL(SEARCH_THREADS) normals(Tree tree, Tree queries, Reaches reaches, float3 facing, Normal* normals) {
    if (!queries.has_own()) return;
    const float3 own = queries.own_point();
    Normal normal = normal_of(Moments(tree, own, reaches.of(queries.own())).covariance.normalised());
    normal.direction = normal.direction * copysignf(1.0f, dot(normal.direction, facing - own));
    if (queries.own() != NONE) normals[queries.own()] = normal;
}

KERNEL(SEARCH_THREADS) spreads(Tree tree, Tree queries, Reaches reaches, Spread* spreads) {
    if (!queries.has_own()) return;
    const Moments moments(tree, queries.own_point(), reaches.of(queries.own()));
    const Symmetric unit = moments.covariance.normalised();
    const float least = normal_of(unit).roughness, half = 0.5f * (1.0f - least);
    const float apart = sqrtf(fmaxf(half * half - (unit.adjugate().trace() - 2.0f * half * least), 0.0f));
    const float3 variances = float3{least, half - apart, half + apart} * moments.covariance.trace();
    if (queries.own() != NONE) spreads[queries.own()] = {moments.mean, u32(moments.count), variances, moments.distances, sqrtf(moments.widest)};
}
