// The twins of the types in plane.rs, settings.rs, stage.rs and mod.rs, which explain their fields.
#pragma once
#include "transfer.cuh"

constexpr int MAX_SOURCES = 8;

struct Penalty {
    float weight, gain;

    DEVICE float at(float distance) const { return fminf(distance * gain, weight); }
};

struct Costs {
    float min_colour_range, colour_range_gain, variance_floor, min_narrow_variance, blank_variance, max_cost, good_cost;
    int used_sources;
    Penalty smoothness, prior;
    float prior_variance;
    Penalty consistency, slant;
    float min_difference, refinement_step;
    u32 min_confidence;
    float void_range, smoothing_range;
};

enum class Rescoring : int { NONE, OWN_SOURCES, ALL_SOURCES };

struct Moves {
    Rescoring rescoring;
    int tries_all_sources, far_neighbours, random_planes, perturbations;
    float settled_cost;
};

struct Plane {
    float inverse_depth;
    Vector2 gradient;

    DEVICE Plane moved(Vector2 offset) const { return {inverse_depth + gradient.dot(offset), gradient}; }

    DEVICE Vector3 normal(const Pinhole& camera, Vector3 ray) const {
        const Vector2 slope{gradient.x * camera.focal.x, gradient.y * camera.focal.y};
        return {-slope.x, -slope.y, slope.dot(ray.xy()) - inverse_depth};
    }

    DEVICE float distance(const Plane& other, float reach) const {
        const Vector2 tilt = gradient - other.gradient;
        return fmaf(reach, fabsf(tilt.x) + fabsf(tilt.y), fabsf(inverse_depth - other.inverse_depth));
    }
};

struct __align__(16) Hypothesis {
    static constexpr float SCORE_UNIT = 65535.0f;

    Plane plane;
    u16 score;
    u8 views, confidence;

    DEVICE float cost() const { return 1.0f - score * (1.0f / SCORE_UNIT); }
};

struct Layout {
    int columns, rows;

    DEVICE int half() const { return columns * rows; }
    DEVICE int index_in_half(int2 pixel) const { return pixel.y * columns + (pixel.x >> 1); }
    DEVICE int index(int2 pixel) const { return ((pixel.x + pixel.y) & 1) * half() + index_in_half(pixel); }
};

struct Stage {
    Costs costs;
    Pinhole camera;
    Layout layout;
    float disparity_unit, inverse_depths[2];
    int source_count;
    Transfer transfers[MAX_SOURCES];

    // These `views`, and as many more as a cost needs, from the source `first` on.
    DEVICE u32 completed(u32 views, int first) const {
        for (int source = first; __popc(views) < costs.used_sources; source = source + 1 < source_count ? source + 1 : 0) {
            views |= 1u << source;
        }
        return views;
    }
};

struct Prior {
    const Hypothesis* hypotheses;
    Layout layout;
    int halvings, padding;

    // For a pixel of the level that is searched.
    DEVICE Hypothesis inherited(int2 pixel) const {
        if (hypotheses == nullptr) return {};
        Hypothesis parent = load_whole<uint4>(hypotheses + layout.index({pixel.x >> halvings, pixel.y >> halvings}));
        if (halvings != 0) {
            parent.plane.gradient = parent.plane.gradient * 0.5f;
            parent.plane = parent.plane.moved({(pixel.x & 1) - 0.5f, (pixel.y & 1) - 0.5f});
        }
        return parent;
    }
};

struct Images {
    // Luma in the low half of each pixel, and two bytes of chroma.
    const u32* reference;
    u64 stride;
    cudaTextureObject_t sources[MAX_SOURCES];
    const DepthPixel* coarse_maps[MAX_SOURCES];
    Transfer to_coarse[MAX_SOURCES];
};
