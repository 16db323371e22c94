// What the kernels of a pair share. Each struct mirrors the Rust type of its name.
#pragma once
#include "common.cuh"

constexpr float SAME_POINT = 0.75f;

struct Point {
    float x, y;

    DEVICE Point operator+(Point other) const { return {x + other.x, y + other.y}; }
    DEVICE Point operator-(Point other) const { return {x - other.x, y - other.y}; }
    DEVICE Point operator*(float factor) const { return {x * factor, y * factor}; }
    DEVICE float dot(Point other) const { return x * other.x + y * other.y; }
    DEVICE float squared() const { return dot(*this); }
    DEVICE float length() const { return sqrtf(squared()); }
};

struct Matrix2 {
    Point columns[2];

    DEVICE Point operator*(Point point) const { return columns[0] * point.x + columns[1] * point.y; }
    DEVICE Point transposed_times(Point point) const { return {columns[0].dot(point), columns[1].dot(point)}; }
    DEVICE float determinant() const { return columns[0].x * columns[1].y - columns[0].y * columns[1].x; }
};

struct Correspondence {
    u32 places[2];
    Point a, b;
    Matrix2 similarity;
    float size, score;
};

struct Surface {
    Matrix2 affine;
    float scatter, radius;
};

struct Entry {
    Point point;
    u32 index;
};

// A squared distance above an index, so that keys sort by distance.
struct Neighbour {
    u64 key = ~0ull;

    DEVICE bool exists() const { return key != ~0ull; }
    DEVICE u32 index() const { return u32(key); }
    DEVICE float squared() const { return __uint_as_float(key >> 32); }
};

struct GridView {
    const u32* starts;
    const Entry* entries;
    float side;
    int columns, rows, padding;

    DEVICE int cell(float position, int count) const { return clamp(int(position * (1.0f / side)), 0, count - 1); }

    template <typename Visit>
    DEVICE void within(Point centre, float radius, Visit visit) const {
        const int left = cell(centre.x - radius, columns), right = cell(centre.x + radius, columns);
        for (int row = cell(centre.y - radius, rows); row <= cell(centre.y + radius, rows); ++row) {
            for (u32 at = starts[row * columns + left], end = starts[row * columns + right + 1]; at < end; ++at) {
                const float squared = (entries[at].point - centre).squared();
                if (squared <= radius * radius) visit(entries[at].index, squared);
            }
        }
    }

    template <int COUNT>
    DEVICE void nearest(Point centre, float reach, Neighbour (&best)[COUNT]) const {
        for (float radius = side * sqrtf(COUNT); !best[COUNT - 1].exists(); radius *= 2.0f) {
            for (Neighbour& kept : best) kept = {};
            within(centre, fminf(radius, reach), [&](u32 index, float squared) {
                u64 key = u64(__float_as_uint(squared)) << 32 | index;
#pragma unroll
                for (Neighbour& kept : best) {
                    const u64 old = kept.key;
                    kept.key = min(old, key), key = max(old, key);
                }
            });
            if (radius >= reach) return;
        }
    }
};
