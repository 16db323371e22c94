// The bricks of bricks.rs.
#pragma once
#include "common.cuh"

constexpr int SIDE = 32;
constexpr int ROWS = SIDE * SIDE;
constexpr u32 FULL = ROWS * SIDE;
