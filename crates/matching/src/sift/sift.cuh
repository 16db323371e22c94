// What the stages of SIFT share. Each struct mirrors the Rust type of its name.
#pragma once
#include "common.cuh"

constexpr int LEVELS_PER_OCTAVE = 3;
constexpr int LEVELS = LEVELS_PER_OCTAVE + 3;
constexpr float FIRST_BLUR = 1.6f;
constexpr int MAX_PIECES = 16;
constexpr int MAX_DIRECTIONS = 4;

struct View {
    u64 offset;
    int width, height;
    u64 pitch;
};

struct Piece {
    View first, half;
    int origin[2], core_start[2], core_end[2];
    u32 octave, padding;

    DEVICE u64 level_floats() const { return first.pitch * first.height; }
    DEVICE float pixel_size() const { return float(1u << octave) * 0.5f; }
};

struct Pyramid {
    const float* workspace;
    Piece pieces[MAX_PIECES];
};

struct Keypoint {
    float x, y, size, angle, response;
    u16 octave, level;
};

struct Counts {
    u32 extrema, candidates, floor, features;
};

struct Site {
    // The nearest pixel, and how far the level goes from there, both ends included.
    const float* centre;
    int pitch, left, right, top, bottom;
    float fraction_x, fraction_y, sigma;

    DEVICE Site(const Keypoint& keypoint, const Pyramid& pyramid) {
        const Piece& piece = pyramid.pieces[keypoint.octave - pyramid.pieces[0].octave];
        const float scale = 1.0f / piece.pixel_size();
        const float x = keypoint.x * scale, y = keypoint.y * scale;
        const int column = __float2int_rn(x) - piece.origin[0], row = __float2int_rn(y) - piece.origin[1];
        pitch = piece.first.pitch;
        centre = pyramid.workspace + piece.first.offset + keypoint.level * piece.level_floats() + row * piece.first.pitch + column;
        left = -column, right = piece.first.width - 1 - column;
        top = -row, bottom = piece.first.height - 1 - row;
        fraction_x = x - rintf(x), fraction_y = y - rintf(y);
        sigma = 0.5f * keypoint.size * scale;
    }
};

// The direction of (x, y) in eighths of a turn, from 0 to 8; see gradient.rs.
DEVICE float eighths(float x, float y) {
    const float across = fabsf(x), down = fabsf(y);
    const float t = fminf(across, down) * quick_reciprocal(fmaxf(fmaxf(across, down), 1e-20f)), square = t * t;
    float angle = t * fmaf(square, fmaf(square, 0.100234f, -0.367558f), 1.267324f);
    if (down > across) angle = 2.0f - angle;
    if (x < 0.0f) angle = 4.0f - angle;
    return y < 0.0f ? 8.0f - angle : angle;
}
