// The geometry of two views, as in transfer.rs, and the pixels of a depth map.
#pragma once
#include "common.cuh"

struct Vector2 {
    float x, y;

    DEVICE Vector2 operator+(Vector2 other) const { return {x + other.x, y + other.y}; }
    DEVICE Vector2 operator-(Vector2 other) const { return {x - other.x, y - other.y}; }
    DEVICE Vector2 operator*(float factor) const { return {x * factor, y * factor}; }
    DEVICE float dot(Vector2 other) const { return fmaf(x, other.x, y * other.y); }
    // This plus `factor` times `other`.
    DEVICE Vector2 plus(Vector2 other, float factor) const { return {fmaf(other.x, factor, x), fmaf(other.y, factor, y)}; }
};

struct Vector3 {
    float x, y, z;

    DEVICE Vector2 xy() const { return {x, y}; }
    DEVICE Vector3 operator+(Vector3 other) const { return {x + other.x, y + other.y, z + other.z}; }
    DEVICE Vector3 operator*(float factor) const { return {x * factor, y * factor, z * factor}; }
    DEVICE float dot(Vector3 other) const { return fmaf(x, other.x, fmaf(y, other.y, z * other.z)); }
    DEVICE Vector3 plus(Vector3 other, float factor) const {
        return {fmaf(other.x, factor, x), fmaf(other.y, factor, y), fmaf(other.z, factor, z)};
    }
};

struct Matrix3 {
    Vector3 columns[3];

    DEVICE Vector3 operator*(Vector3 v) const { return (columns[2] * v.z).plus(columns[1], v.y).plus(columns[0], v.x); }
};

DEVICE Vector2 as_vector(int2 pixel) { return {float(pixel.x), float(pixel.y)}; }

struct __align__(8) DepthPixel {
    static constexpr float NORMAL_LENGTH = 127.0f;

    float inverse_depth;
    signed char normal[3];
    u8 confidence;

    // The `normal` may have any length.
    static DEVICE DepthPixel of(float inverse_depth, Vector3 normal, u32 confidence) {
        const Vector3 stored = normal * (NORMAL_LENGTH * rsqrtf(normal.dot(normal)));
        const auto rounded = [](float part) { return (signed char)__float2int_rn(part); };
        return {inverse_depth, {rounded(stored.x), rounded(stored.y), rounded(stored.z)}, u8(confidence)};
    }

    DEVICE bool is_valid() const { return inverse_depth > 0.0f; }
    DEVICE Vector3 unit_normal() const {
        return Vector3{float(normal[0]), float(normal[1]), float(normal[2])} * (1.0f / NORMAL_LENGTH);
    }
};

// One load, where the compiler would take one for each field.
template <typename Words, typename T>
DEVICE T load_whole(const T* address) {
    static_assert(sizeof(Words) == sizeof(T));
    const Words words = *reinterpret_cast<const Words*>(address);
    T value;
    memcpy(&value, &words, sizeof(T));
    return value;
}

struct Pinhole {
    int width, height;
    Vector2 focal, principal_point;

    DEVICE Vector3 ray(Vector2 pixel) const {
        return {(pixel.x - principal_point.x) * quick_reciprocal(focal.x),
                (pixel.y - principal_point.y) * quick_reciprocal(focal.y), 1.0f};
    }

    DEVICE bool has(int2 pixel) const { return u32(pixel.x) < u32(width) && u32(pixel.y) < u32(height); }
    DEVICE int index(int2 pixel) const { return pixel.y * width + pixel.x; }
};

struct Landing {
    Vector2 pixel;
    float depth_ratio;
    bool is_inside;

    DEVICE int2 nearest() const { return {int(pixel.x + 0.5f), int(pixel.y + 0.5f)}; }
    DEVICE Vector2 motion(Vector3 change) const {
        return Vector2{fmaf(-pixel.x, change.z, change.x), fmaf(-pixel.y, change.z, change.y)} * depth_ratio;
    }
};

struct Transfer {
    Matrix3 homography;
    Vector3 epipole;
    Pinhole source;

    DEVICE Landing land(Vector2 pixel, float inverse_depth) const {
        const Vector3* h = homography.columns;
        const Vector3 point = h[2].plus(h[0], pixel.x).plus(h[1], pixel.y).plus(epipole, inverse_depth);
        const float depth_ratio = quick_reciprocal(point.z);
        const Vector2 at = point.xy() * depth_ratio;
        const bool is_inside =
            point.z > 0.0f && at.x >= 0.0f && at.y >= 0.0f && at.x <= source.width - 1 && at.y <= source.height - 1;
        return {at, depth_ratio, is_inside};
    }

    DEVICE float parallax(const Landing& landing) const {
        const Vector2 motion = landing.motion(epipole);
        return quick_sqrt(motion.dot(motion));
    }
};

// Kernels with a thread for each pixel take tiles of this size.
constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 8, TILE_THREADS = TILE_WIDTH * TILE_HEIGHT;

DEVICE int2 pixel_of_thread() {
    return {int(blockIdx.x * TILE_WIDTH + threadIdx.x % TILE_WIDTH), int(blockIdx.y * TILE_HEIGHT + threadIdx.x / TILE_WIDTH)};
}
