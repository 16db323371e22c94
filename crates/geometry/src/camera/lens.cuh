// The lenses of every camera model, as in lens.rs and gpu.rs. A pixel is K times what they give.
#pragma once
#include "common.cuh"

// atan(r) / r for r * r = `square`, in operations that every device rounds alike.
DEVICE float angle_over_tangent(float square) {
    float factor = 8.0f;
    for (int i = 0; i < 3; ++i) {
        const float half = 1.0f / (1.0f + sqrtf(1.0f + square));
        factor *= half;
        square *= half * half;
    }
    return factor * (1.0f - square * (1.0f / 3.0f - square * (1.0f / 5.0f - square * (1.0f / 7.0f - square * (1.0f / 9.0f)))));
}

enum class LensKind : u32 { POLYNOMIAL, FISHEYE, TWO_STAGE_FISHEYE, FOV, DIVISION, UNIFIED, EQUIRECTANGULAR };

struct Lens {
    LensKind kind;
    float terms[12];

    // The normalised coordinates of a point in the camera's frame, or NaN if it has none.
    DEVICE float2 project(float3 point) const {
        constexpr float HALF_TURN = 3.14159265f;
        if (kind == LensKind::EQUIRECTANGULAR) {
            return make_float2(atan2f(point.x, point.z) / (2.0f * HALF_TURN), atan2f(point.y, hypotf(point.x, point.z)) / HALF_TURN);
        }
        const float depth = point.z > 0.0f ? point.z : nanf("");
        const float x = point.x / depth, y = point.y / depth;
        switch (kind) {
            case LensKind::TWO_STAGE_FISHEYE: return two_stage_fisheye(x, y);
            case LensKind::FOV: return fov(terms[0], x, y);
            case LensKind::DIVISION: return unified(0.5f, -4.0f * terms[0], x, y);
            case LensKind::UNIFIED: return unified(terms[0], terms[1], x, y);
            default: return distort_polynomial(x, y);
        }
    }

    // For the first two kinds, and the ray (x, y, 1). It must round exactly as the CPU does.
    DEVICE float2 distort_polynomial(float x, float y) const {
        const float *k = terms, *d = terms + 4, *p = terms + 7, *q = terms + 9;
        const float scale = kind == LensKind::FISHEYE ? angle_over_tangent(x * x + y * y) : 1.0f;
        x *= scale, y *= scale;
        const float s = x * x + y * y;
        const float radial = (1.0f + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3])))) / (1.0f + s * (d[0] + s * (d[1] + s * d[2])));
        return make_float2(x * radial + 2.0f * p[0] * x * y + p[1] * (s + 2.0f * x * x) + q[0] * s,
                           y * radial + 2.0f * p[1] * x * y + p[0] * (s + 2.0f * y * y) + q[1] * s);
    }

    DEVICE float2 two_stage_fisheye(float x, float y) const {
        const float *k = terms, *t = terms + 6, *q = terms + 8;
        const float scale = angle_over_tangent(x * x + y * y), a = (x * x + y * y) * scale * scale;
        const float radial = scale * (1.0f + a * (k[0] + a * (k[1] + a * (k[2] + a * (k[3] + a * (k[4] + a * k[5]))))));
        x *= radial, y *= radial;
        const float s = x * x + y * y, gain = 1.0f + 2.0f * (t[0] * x + t[1] * y);
        return make_float2(x * gain + s * (t[0] + q[0] + s * q[1]), y * gain + s * (t[1] + q[2] + s * q[3]));
    }

    static DEVICE float2 fov(float omega, float x, float y) {
        const float t = 2.0f * tanf(0.5f * omega);
        const float factor = (omega == 0.0f ? 1.0f : t / omega) * angle_over_tangent(t * t * (x * x + y * y));
        return make_float2(x * factor, y * factor);
    }

    static DEVICE float2 unified(float alpha, float beta, float x, float y) {
        const float divisor = alpha * sqrtf(1.0f + beta * (x * x + y * y)) + 1.0f - alpha;
        return make_float2(x / divisor, y / divisor);
    }
};
static_assert(sizeof(Lens) == 52, "as GpuLens in gpu.rs");
