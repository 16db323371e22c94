// The lenses of every camera model, as in lens.rs and gpu.rs. A pixel is K times what they give.
//
// The formulas take any number type T that has arithmetic, `<`, `sqrt`, `tan` and `atan2`. One that carries derivatives
// gives the Jacobians.
#pragma once
#include "common.cuh"

// atan(r) / r for r * r = `square`, in operations that every device rounds alike. It is good to single precision.
template <typename T>
DEVICE T angle_over_tangent(T square) {
    T factor = 8.0f;
    for (int i = 0; i < 3; ++i) {
        const T half = 1.0f / (1.0f + sqrt(1.0f + square));
        factor = factor * half;
        square = square * (half * half);
    }
    return factor * (1.0f - square * (1.0f / 3.0f - square * (1.0f / 5.0f - square * (1.0f / 7.0f - square * (1.0f / 9.0f)))));
}

DEVICE double angle_over_tangent(double square) { return square == 0.0 ? 1.0 : atan(sqrt(square)) / sqrt(square); }

template <typename T>
struct Vectors {
    struct Two { T x, y; };
    struct Three { T x, y, z; };
};

template <>
struct Vectors<float> {
    using Two = float2;
    using Three = float3;
};

enum class LensKind : u32 { POLYNOMIAL, FISHEYE, TWO_STAGE_FISHEYE, FOV, DIVISION, UNIFIED, EQUIRECTANGULAR };
constexpr int LENS_TERMS = 12;

template <typename T>
struct BasicLens {
    using Two = typename Vectors<T>::Two;

    LensKind kind;
    T terms[LENS_TERMS];

    // The normalised coordinates of a point in the camera's frame, or NaN if it has none.
    DEVICE Two project(typename Vectors<T>::Three point) const {
        if (kind == LensKind::EQUIRECTANGULAR) {
            const T half_turn = T(3.141592653589793), level = sqrt(point.x * point.x + point.z * point.z);
            return {atan2(point.x, point.z) / (2.0f * half_turn), atan2(point.y, level) / half_turn};
        }
        const T depth = 0.0f < point.z ? point.z : T(nanf(""));
        const T x = point.x / depth, y = point.y / depth;
        switch (kind) {
            case LensKind::TWO_STAGE_FISHEYE: return two_stage_fisheye(x, y);
            case LensKind::FOV: return fov(terms[0], x, y);
            case LensKind::DIVISION: return unified(0.5f, -4.0f * terms[0], x, y);
            case LensKind::UNIFIED: return unified(terms[0], terms[1], x, y);
            default: return distort_polynomial(x, y);
        }
    }

    // For the first two kinds, and the ray (x, y, 1). It must round exactly as the CPU does.
    DEVICE Two distort_polynomial(T x, T y) const {
        const T *k = terms, *d = terms + 4, *p = terms + 7, *q = terms + 9;
        if (kind == LensKind::FISHEYE) {
            const T scale = angle_over_tangent(x * x + y * y);
            x = x * scale, y = y * scale;
        }
        const T s = x * x + y * y;
        const T radial = (1.0f + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3])))) / (1.0f + s * (d[0] + s * (d[1] + s * d[2])));
        return {x * radial + 2.0f * p[0] * x * y + p[1] * (s + 2.0f * x * x) + q[0] * s,
                y * radial + 2.0f * p[1] * x * y + p[0] * (s + 2.0f * y * y) + q[1] * s};
    }

    DEVICE Two two_stage_fisheye(T x, T y) const {
        const T *k = terms, *t = terms + 6, *q = terms + 8;
        const T scale = angle_over_tangent(x * x + y * y), a = (x * x + y * y) * scale * scale;
        const T radial = scale * (1.0f + a * (k[0] + a * (k[1] + a * (k[2] + a * (k[3] + a * (k[4] + a * k[5]))))));
        x = x * radial, y = y * radial;
        const T s = x * x + y * y, gain = 1.0f + 2.0f * (t[0] * x + t[1] * y);
        return {x * gain + s * (t[0] + q[0] + s * q[1]), y * gain + s * (t[1] + q[2] + s * q[3])};
    }

    static DEVICE Two fov(T omega, T x, T y) {
        constexpr float SERIES_LIMIT = 1e-4f;
        const T t = 2.0f * tan(0.5f * omega);
        const T gain = omega * omega < SERIES_LIMIT ? 1.0f + omega * omega / 12.0f : t / omega;
        const T factor = gain * angle_over_tangent(t * t * (x * x + y * y));
        return {x * factor, y * factor};
    }

    static DEVICE Two unified(T alpha, T beta, T x, T y) {
        const T divisor = alpha * sqrt(1.0f + beta * (x * x + y * y)) + 1.0f - alpha;
        return {x / divisor, y / divisor};
    }
};

using Lens = BasicLens<float>;
static_assert(sizeof(Lens) == 52, "as GpuLens in gpu.rs");

// A camera by its coefficients: fx, fy, cx, cy, and the terms of its lens.
template <typename T>
struct Intrinsics {
    T coefficients[4 + LENS_TERMS];
    LensKind kind;

    // The pixel of a point in the camera's frame, or NaN if it has none.
    DEVICE typename Vectors<T>::Two project(typename Vectors<T>::Three point) const {
        BasicLens<T> lens{kind};
#pragma unroll
        for (int term = 0; term < LENS_TERMS; ++term) lens.terms[term] = coefficients[4 + term];
        const auto [x, y] = lens.project(point);
        return {coefficients[0] * x + coefficients[2], coefficients[1] * y + coefficients[3]};
    }
};
static_assert(sizeof(Intrinsics<double>) == 136, "as GpuIntrinsics in gpu.rs");
