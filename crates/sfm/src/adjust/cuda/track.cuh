// The mathematics of one tie point, as in cpu/track.rs.
//
// The lens's Jacobians are in single precision, which moves a minimum by far less than its deviation. All that follows from them is in
// double precision, since the Schur complement cancels, and a free network's gauge must stay exactly free.
#pragma once
#include "jet.cuh"
#include "lens.cuh"

constexpr int NODE = 6;
constexpr int MAX_CAMERA_NODES = 3;

using Vector = Vectors<double>::Three;

DEVICE Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE Vector operator*(Vector a, double b) { return {a.x * b, a.y * b, a.z * b}; }
DEVICE Vector plus_scaled(Vector a, Vector b, double c) { return {fma(b.x, c, a.x), fma(b.y, c, a.y), fma(b.z, c, a.z)}; }
DEVICE double dot(Vector a, Vector b) { return fma(a.x, b.x, fma(a.y, b.y, a.z * b.z)); }
DEVICE Vector cross(Vector a, Vector b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

struct Matrix {
    Vector rows[3];

    DEVICE Vector operator*(Vector v) const { return {dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)}; }
    DEVICE Vector transposed_times(Vector v) const { return plus_scaled(plus_scaled(rows[0] * v.x, rows[1], v.y), rows[2], v.z); }
};

// These mirror their namesakes in Rust.
struct __align__(16) Point {
    Vector direction;
    double inverse_distance;
};

struct Observation {
    u32 image, feature;
    float pixel[2], deviation;
};

struct View {
    Matrix rotation;
    Vector centre;
    u64 camera;
};

struct Camera {
    Intrinsics<double> intrinsics;
    u32 first_node, nodes;
    // For each unknown of those nodes, a bit for each coefficient that it moves.
    u32 coefficients[MAX_CAMERA_NODES * NODE];
};

enum class Loss : u32 { CAUCHY, GEMAN_MCCLURE };

struct Bundle {
    const View* views;
    const Camera* cameras;
    const Point* points;
    const u32* starts;
    const Observation* observations;
    u32 point_count;
    Loss loss;
    double squared_loss_scale, pixel_deviation, max_squared_residual, typical_inverse_distance;

    DEVICE const View& view(u32 observation) const { return views[observations[observation].image]; }

    DEVICE double cost(double squared) const {
        squared = fmin(squared, max_squared_residual);
        const double ratio = squared / squared_loss_scale;
        return loss == Loss::CAUCHY ? squared_loss_scale * log1p(ratio) : squared / (1.0 + ratio);
    }

    DEVICE double root_of_weight(double squared) const {
        const double root = rsqrt(1.0 + squared / squared_loss_scale);
        return loss == Loss::CAUCHY ? root : root * root;
    }
};

// These two are called, not inlined: every copy of all lenses adds to the time of compilation.
__device__ __noinline__ Vectors<double>::Two project(const Intrinsics<double>& camera, Vector ray) { return camera.project(ray); }

// The bit of a ray's x among those of the coefficients. Those of y and z follow.
constexpr int RAY_BIT = 4 + LENS_TERMS;

// The pixel's derivatives by three variables. Each moves the coefficients or the axes whose bits it has.
__device__ __noinline__ Vectors<Jet>::Two differentiate(const Intrinsics<double>& camera, float3 ray, uint3 variables) {
    const auto seeded = [&](float value, int bit) {
        Jet jet(value);
        jet.by[0] = variables.x >> bit & 1 ? 1.0f : 0.0f;
        jet.by[1] = variables.y >> bit & 1 ? 1.0f : 0.0f;
        jet.by[2] = variables.z >> bit & 1 ? 1.0f : 0.0f;
        return jet;
    };
    Intrinsics<Jet> jets;
    jets.kind = camera.kind;
#pragma unroll
    for (int bit = 0; bit < RAY_BIT; ++bit) jets.coefficients[bit] = seeded(camera.coefficients[bit], bit);
    return jets.project({seeded(ray.x, RAY_BIT), seeded(ray.y, RAY_BIT + 1), seeded(ray.z, RAY_BIT + 2)});
}

// The Jacobian of an observation by the unknowns of one node.
struct __align__(16) NodeJacobian {
    double rows[2][NODE];
};

// One observation of a point. Its nodes are numbered by *slot*: 0 for its pose, and then those of its camera.
struct Residual {
    Point point;
    u32 image;
    const Camera* camera;
    Vector baseline, ray;
    // In standard deviations. `linearize` multiplies them, as the Jacobians, by the root of the loss's weight.
    double values[2], scale;
    Vector by_ray[2], by_point[2];

    DEVICE Residual(const Bundle& bundle, u32 point_index, u32 index)
        : Residual(bundle, bundle.points[point_index], bundle.starts[point_index], index) {}

    // For the observation at `index` of a track that starts at `first`.
    DEVICE Residual(const Bundle& bundle, Point point, u32 first, u32 index) : point(point) {
        const Observation observation = bundle.observations[index];
        const View& view = bundle.view(index);
        image = observation.image, camera = bundle.cameras + view.camera;
        baseline = bundle.view(first).centre - view.centre;
        ray = view.rotation * plus_scaled(point.direction, baseline, point.inverse_distance);
        const auto [x, y] = project(camera->intrinsics, ray);
        scale = 1.0 / (bundle.pixel_deviation * observation.deviation);
        values[0] = (x - observation.pixel[0]) * scale, values[1] = (y - observation.pixel[1]) * scale;
    }

    DEVICE double squared() const { return fma(values[0], values[0], values[1] * values[1]); }

    // With the weight that a `squared` residual has. False if that is cut off, or the lens cannot show the point.
    DEVICE bool linearize(const Bundle& bundle, double squared) {
        if (!(squared < bundle.max_squared_residual)) return false;
        const double root = bundle.root_of_weight(squared), inverse_square = 1.0 / dot(ray, ray);
        values[0] *= root, values[1] *= root, scale *= root;
        const auto pixel = derivatives(make_uint3(1 << RAY_BIT, 2 << RAY_BIT, 4 << RAY_BIT));
#pragma unroll
        for (int axis = 0; axis < 2; ++axis) {
            const Jet own = axis == 0 ? pixel.x : pixel.y;
            const Vector rounded = Vector{own.by[0], own.by[1], own.by[2]} * scale;
            // No pixel depends on the ray's length, but for that rounding.
            by_ray[axis] = plus_scaled(rounded, ray, -dot(rounded, ray) * inverse_square);
            const Vector by_direction = bundle.views[image].rotation.transposed_times(by_ray[axis]);
            const double by_outward = dot(by_direction, baseline) * (point.inverse_distance - bundle.typical_inverse_distance);
            by_point[axis] = plus_scaled(by_direction, point.direction, by_outward);
        }
        return isfinite(by_point[0].x + by_point[1].x + values[0] + values[1]);
    }

    DEVICE Vectors<Jet>::Two derivatives(uint3 variables) const {
        return differentiate(camera->intrinsics, make_float3(ray.x, ray.y, ray.z), variables);
    }

    DEVICE u32 slots() const { return 1 + camera->nodes; }
    DEVICE u32 node(u32 slot) const { return slot == 0 ? image : camera->first_node + slot - 1; }

    DEVICE NodeJacobian by_node(u32 slot) const {
        NodeJacobian jacobian{};
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            Vector rows[2] = {};
            if (slot == 0) {
#pragma unroll
                for (int axis = 0; axis < 2; ++axis) {
                    rows[axis] = half == 0 ? cross(ray, by_ray[axis]) : by_ray[axis] * point.inverse_distance;
                }
            } else if (const u32* bits = camera->coefficients + (slot - 1) * NODE + 3 * half; bits[0] != 0) {
                const auto [x, y] = derivatives(make_uint3(bits[0], bits[1], bits[2]));
                rows[0] = Vector{x.by[0], x.by[1], x.by[2]} * scale, rows[1] = Vector{y.by[0], y.by[1], y.by[2]} * scale;
            }
#pragma unroll
            for (int axis = 0; axis < 2; ++axis) {
                double* row = jacobian.rows[axis] + 3 * half;
                row[0] = rows[axis].x, row[1] = rows[axis].y, row[2] = rows[axis].z;
            }
        }
        return jacobian;
    }
};

// The inverse of L, where L L' is a point's damped Hessian, and the point's gradient times that.
struct PointFactor {
    Matrix inverse;
    Vector gradient;

    // False if no observation counts.
    DEVICE bool exists() const { return isfinite(inverse.rows[2].z); }
};

// The normal equations of one point.
struct PointEquations {
    Vector diagonal = {}, gradient = {};
    double h21 = 0.0, h31 = 0.0, h32 = 0.0;

    DEVICE void add(const Residual& residual) {
#pragma unroll
        for (int axis = 0; axis < 2; ++axis) {
            const auto [x, y, z] = residual.by_point[axis];
            diagonal = {fma(x, x, diagonal.x), fma(y, y, diagonal.y), fma(z, z, diagonal.z)};
            h21 = fma(y, x, h21), h31 = fma(z, x, h31), h32 = fma(z, y, h32);
            gradient = plus_scaled(gradient, residual.by_point[axis], residual.values[axis]);
        }
    }

    DEVICE PointFactor factorize(double damping) const {
        const double shift = damping * (diagonal.x + diagonal.y + diagonal.z);
        const double first = rsqrt(diagonal.x + shift), l21 = h21 * first, l31 = h31 * first;
        const double second = rsqrt(diagonal.y + shift - l21 * l21), l32 = (h32 - l31 * l21) * second;
        const double third = rsqrt(diagonal.z + shift - l31 * l31 - l32 * l32);
        const double m21 = -l21 * first * second, m31 = -(l31 * first + l32 * m21) * third;
        const Matrix inverse{{{first, 0.0, 0.0}, {m21, second, 0.0}, {m31, -l32 * second * third, third}}};
        return {inverse, inverse * gradient};
    }
};
