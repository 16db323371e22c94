// Each feature's partner near where the verified correspondences put it; see mod.rs and cpu.rs.
#include "pair.cuh"
#include "sift.cuh"

constexpr int THREADS = 64;
constexpr float SIZE_FACTOR = 1.5f;
constexpr float ROTATION_COSINE = 0.906f;
constexpr float RATIO = 0.8f;
constexpr int GUIDES = 2;
constexpr float REACH_IN_RADII = 2.5f;
constexpr float MAX_WINDOW = 24.0f;
constexpr u64 TRIAL_STRIDE = 1000003;

struct Patch {
    Correspondence correspondence;
    Surface surface;
};

struct Partner {
    u32 index = 0, distance = ~0u;
};

struct Guide {
    const Keypoint* keypoints[2];
    // Eight to a descriptor.
    const uint4* descriptors[2];
    const Patch* patches;
    GridView patches_in_a, features_in_b;
    u32 counts[2], trials;
    float reach, tolerance;
    // A planar model in its frame, column after column; see geometry/fit.rs.
    u32 planar;
    float matrix[3][3], lens[2];
    Point centres[2];
    float pixel;

    DEVICE Point transfer(Point a) const {
        a = (a - centres[0]) * pixel;
        const float distortion = lens[0] * a.squared();
        float gain = 1.0f;
        for (int step = 0; step < 4; ++step) gain = (2.0f * distortion * gain * gain * gain + 1.0f) / (3.0f * distortion * gain * gain + 1.0f);
        const auto mapped = [&](int row) { return (matrix[0][row] * a.x + matrix[1][row] * a.y) * gain + matrix[2][row]; };
        const Point ideal = Point{mapped(0), mapped(1)} * (1.0f / mapped(2));
        return ideal * ((1.0f + lens[1] * ideal.squared()) / pixel) + centres[1];
    }

    DEVICE u32 distance(size_t in_a, size_t in_b) const {
        u32 sum = 0;
#pragma unroll
        for (int part = 0; part < 8; ++part) {
            const uint4 a = descriptors[0][8 * in_a + part], b = descriptors[1][8 * in_b + part];
            const u32 differences[] = {__vabsdiffu4(a.x, b.x), __vabsdiffu4(a.y, b.y), __vabsdiffu4(a.z, b.z), __vabsdiffu4(a.w, b.w)};
            for (u32 difference : differences) sum = byte_dot(difference, difference, sum);
        }
        return sum;
    }
};

DEVICE Point direction(const Keypoint& keypoint) {
    Point unit;
    sincospif(keypoint.angle / 180.0f, &unit.y, &unit.x);
    return unit;
}

template <typename Visit>
DEVICE void candidates(const Guide& guide, const Keypoint& keypoint, Visit visit) {
    const Point a = {keypoint.x, keypoint.y}, own_direction = direction(keypoint);
    Neighbour nearest[GUIDES];
    guide.patches_in_a.nearest(a, guide.reach, nearest);
    Point searched = {};
    float searched_window = 0.0f;
#pragma unroll
    for (int i = 0; i < GUIDES; ++i) {
        const float away = sqrtf(nearest[i].squared());
        if (!nearest[i].exists() || away < SAME_POINT || (guide.planar && i > 0)) return;
        const auto [correspondence, surface] = guide.patches[nearest[i].index()];
        const Matrix2 affine = surface.affine;
        const float zoom = sqrtf(affine.determinant()), tolerance = guide.tolerance * fmaxf(zoom, 1.0f);
        const float doubt = 3.0f * surface.scatter * (1.0f + away / surface.radius) + 0.05f * zoom * away;
        const Point centre = guide.planar ? guide.transfer(a) : correspondence.b + affine * (a - correspondence.a);
        const float window = guide.planar ? tolerance : fminf(2.0f * tolerance + doubt, MAX_WINDOW * tolerance);
        if (away > REACH_IN_RADII * surface.radius || (centre - searched).length() < 0.5f * searched_window) continue;
        searched = centre, searched_window = window;
        guide.features_in_b.within(centre, window, [&](u32 index, float) {
            const Keypoint& other = guide.keypoints[1][index];
            const float factor = other.size / (zoom * keypoint.size);
            const Point expected = affine.transposed_times(direction(other));
            if (factor >= 1.0f / SIZE_FACTOR && factor < SIZE_FACTOR && expected.dot(own_direction) > ROTATION_COSINE * expected.length()) visit(index);
        });
    }
}

DEVICE bool same_place(const Keypoint& a, const Keypoint& b) { return a.x == b.x && a.y == b.y && a.size == b.size && a.response == b.response; }

KERNEL(THREADS) seek(const __grid_constant__ Guide guide, Partner* partners) {
    const u32 index = thread_in_grid();
    if (index >= guide.counts[0]) {
        const u64 trial = index - guide.counts[0];
        if (trial < guide.trials) partners[index] = {0, guide.distance(trial * guide.counts[0] / guide.trials, (trial + 1) * TRIAL_STRIDE % guide.counts[1])};
        return;
    }
    Partner best;
    u32 second = ~0u;
    candidates(guide, guide.keypoints[0][index], [&](u32 other) {
        const u32 distance = guide.distance(index, other);
        if (!same_place(guide.keypoints[1][other], guide.keypoints[1][best.index])) second = min(second, max(distance, best.distance));
        if (distance < best.distance) best = {other, distance};
    });
    partners[index] = float(best.distance) < RATIO * RATIO * float(second) ? best : Partner{};
}
