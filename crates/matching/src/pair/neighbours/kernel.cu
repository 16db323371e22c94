// Whether each correspondence agrees with its neighbours; see mod.rs, and cpu.rs for the reasons.
#include "pair.cuh"

constexpr int THREADS = 32;
// The neighbours, and the correspondence itself.
constexpr int SLOTS = 11;
constexpr int MIN_WITNESSES = 4;
constexpr float ROUGHLY = 0.6f;
constexpr float SCATTERS = 3.0f;
constexpr float ERROR_PER_SIZE = 0.1f;

// A slot that holds no witness has the weight 0, which keeps all of them in registers.
struct Witnesses {
    Point steps[SLOTS], misses[SLOTS];
    float weights[SLOTS];
    int count;
    float radius;
};

// The miss as an affine function of the step, and the variance of its constant in that of a witness.
struct LocalMap {
    Matrix2 jacobian;
    Point constant;
    float leverage;
};

DEVICE LocalMap fit(const Witnesses& witnesses) {
    float xx = 1e-3f, xy = 0.0f, yy = 1e-3f, x = 0.0f, y = 0.0f, total = 0.0f;
    Point by_x = {}, by_y = {}, plain = {};
#pragma unroll
    for (int i = 0; i < SLOTS; ++i) {
        const Point step = witnesses.steps[i] * (1.0f / witnesses.radius), weighed = step * witnesses.weights[i];
        xx += weighed.x * step.x, xy += weighed.x * step.y, yy += weighed.y * step.y;
        x += weighed.x, y += weighed.y, total += witnesses.weights[i];
        by_x = by_x + witnesses.misses[i] * weighed.x, by_y = by_y + witnesses.misses[i] * weighed.y;
        plain = plain + witnesses.misses[i] * witnesses.weights[i];
    }
    const float c00 = yy * total - y * y, c01 = x * y - xy * total, c02 = xy * y - x * yy;
    const float c11 = xx * total - x * x, c12 = xy * x - xx * y, c22 = xx * yy - xy * xy;
    const float scale = 1.0f / (xx * c00 + xy * c01 + x * c02);
    const auto solved = [&](float a, float b, float c) { return (by_x * a + by_y * b + plain * c) * scale; };
    const float per_pixel = 1.0f / witnesses.radius;
    return {{{solved(c00, c01, c02) * per_pixel, solved(c01, c11, c12) * per_pixel}}, solved(c02, c12, c22), c22 * scale};
}

// Weighs the witnesses by how they fit `map`, and returns their typical squared miss.
DEVICE float reweigh(Witnesses& witnesses, const LocalMap& map, float least) {
    const float infinity = __int_as_float(0x7f800000);
    float squares[SLOTS], typical = infinity;
#pragma unroll
    for (int i = 0; i < SLOTS; ++i) {
        const Point miss = map.jacobian * witnesses.steps[i] + map.constant - witnesses.misses[i];
        squares[i] = witnesses.weights[i] > 0.0f ? miss.squared() : infinity;
    }
#pragma unroll
    for (float square : squares) {
        int at_most = 0;
#pragma unroll
        for (float other : squares) at_most += other <= square;
        if (at_most > (witnesses.count + 2) / 2) typical = fminf(typical, square);
    }
    typical = fmaxf(typical, least);
#pragma unroll
    for (int i = 0; i < SLOTS; ++i) {
        const float root = 1.0f / (1.0f + squares[i] / (4.0f * typical));
        witnesses.weights[i] = root * root;
    }
    return typical;
}

DEVICE Surface surface(const GridView& grid, const Correspondence* correspondences, u32 index, float reach, float coarse_tolerance) {
    const Correspondence correspondence = correspondences[index];
    const float zoom = sqrtf(correspondence.similarity.determinant()), tolerance = coarse_tolerance * fmaxf(zoom, 1.0f);
    Neighbour nearest[SLOTS];
    grid.nearest(correspondence.a, reach, nearest);
    Witnesses witnesses = {};
#pragma unroll
    for (int i = 0; i < SLOTS; ++i) {
        if (!nearest[i].exists()) continue;
        const Correspondence& other = correspondences[nearest[i].index()];
        if (nearest[i].squared() < SAME_POINT * SAME_POINT) {
            if (other.size < correspondence.size || (other.size == correspondence.size && nearest[i].index() < index)) return {};
            continue;
        }
        const Point step = other.a - correspondence.a, miss = other.b - correspondence.b - correspondence.similarity * step;
        if (miss.length() < ROUGHLY * zoom * step.length() + tolerance) {
            witnesses.steps[i] = step, witnesses.misses[i] = miss, witnesses.weights[i] = 1.0f;
            witnesses.radius = step.length();
            ++witnesses.count;
        }
    }
    if (witnesses.count < MIN_WITNESSES) return {};

    LocalMap map;
    float scatter;
    for (int round = 0; round < 2; ++round) {
        map = fit(witnesses);
        scatter = sqrtf(reweigh(witnesses, map, 0.1f * tolerance * 0.1f * tolerance));
    }
    const bool precise = ERROR_PER_SIZE * correspondence.size < coarse_tolerance;
    const float allowed = precise ? fmaxf(tolerance, SCATTERS * scatter * sqrtf(1.0f + map.leverage)) : tolerance;
    const Matrix2 affine = {{correspondence.similarity.columns[0] + map.jacobian.columns[0], correspondence.similarity.columns[1] + map.jacobian.columns[1]}};
    return map.constant.length() < allowed && affine.determinant() > 0.0f ? Surface{affine, scatter, witnesses.radius} : Surface{};
}

KERNEL(THREADS) judge(GridView grid, const Correspondence* correspondences, u32 count, float reach, float tolerance, Surface* surfaces) {
    const u32 index = thread_in_grid();
    if (index < count) surfaces[index] = surface(grid, correspondences, index, reach, tolerance);
}
