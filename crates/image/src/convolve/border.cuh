// An image seen through the tables of its padded columns and rows.
#pragma once
#include "common.cuh"

struct Line {
    const int* sources;
    int length, inside_start, inside_length, inside_source;

    // Where `place` is held; -1 for a zero, and past the end. Only places outside the image cost a load.
    DEVICE int source(int place) const {
        if ((u32)(place - inside_start) < (u32)inside_length) return place - inside_start + inside_source;
        return listed(place);
    }

    // The same, from the table alone.
    DEVICE int listed(int place) const { return place < length ? __ldg(sources + place) : -1; }

    // Whether `count` places from `place` on are all inside the image.
    DEVICE bool inside(int place, int count) const {
        return place >= inside_start && place + count <= inside_start + inside_length;
    }
};

struct Padded {
    const float* values;
    u64 width;
    Line columns, rows;

    DEVICE float at(int column, int row) const { return (column | row) < 0 ? 0.0f : __ldg(values + row * width + column); }
};
