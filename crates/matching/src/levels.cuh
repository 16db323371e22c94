// Grey levels of either type, for kernels that read patches of them.
#pragma once
#include "common.cuh"

DEVICE float not_a_number() { return __int_as_float(0x7fc00000); }

// Mirrors `Levels` in levels.rs.
struct Levels {
    const void* values;
    int width, height;
    u64 floats;

    DEVICE float inside(int x, int y) const {
        const size_t index = (size_t)y * width + x;
        return floats ? __ldg(static_cast<const float*>(values) + index) : __ldg(static_cast<const u8*>(values) + index);
    }

    DEVICE float at(int x, int y) const { return u32(x) < width && u32(y) < height ? inside(x, y) : not_a_number(); }
};

// Mirrors `Pairing` in levels.rs.
struct Pairing {
    float from[2], to[2];
    // Column after column.
    float affine[2][2];

    DEVICE float2 step(float x, float y) const { return {affine[0][0] * x + affine[1][0] * y, affine[0][1] * x + affine[1][1] * y}; }
};
