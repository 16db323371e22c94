// The hull as a field for marching cubes. See cpu.rs.
#include "marching_cubes.cuh"
#include "grid_view.cuh"

constexpr int BISECTIONS = 4;

struct Placer {
    const Scene& scene;
    Doubts doubts;

    DEVICE float operator()(int3 start, int axis, bool starts_inside) const {
        const int along = axis == 0 ? start.x : axis == 1 ? start.y : start.z;
        // Where the bounds cut the hull, the surface lies in them.
        float share = 0.5f, step = !scene.holds(along) || !scene.holds(along + 1) ? 0.0f : starts_inside ? 0.25f : -0.25f;
        for (int i = 0; i < BISECTIONS; ++i, step /= 2) {
            int misses = 0;
            doubts.for_each([&](int view) { misses += scene.grid_views[view].removes(scene.tiles, point_on_edge(start, axis, share)); });
            share += misses > doubts.tolerance ? -step : step;
        }
        return share;
    }
};

struct HullField {
    Scene scene;

    DEVICE const u32* counts() const { return scene.counts; }
    DEVICE const u32* rows() const { return scene.rows; }
    DEVICE int3 corner(int brick) const { return scene.corner(brick); }
    DEVICE Placer placer(int3 corner) const { return {scene, scene.brick_doubts(corner)}; }

    DEVICE int brick(int x, int y, int z) const {
        if (max(x, max(y, z)) >= scene.across * SIDE) return -1;
        return (z / SIDE * scene.across + y / SIDE) * scene.across + x / SIDE;
    }
};

MARCHING_CUBES_KERNELS(HullField)
