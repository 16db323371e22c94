// The tie points of a bundle adjustment. elimination.rs says how the sums are made.
#include "track.cuh"

constexpr int THREADS = 128;
constexpr u32 NO_NODE = 0xffffffffu;
constexpr int MAX_PROBES = 64;
// As in problem.rs.
constexpr int MAX_POINT_STEPS = 3;
constexpr double LINEAR_POINT_STEP = 3e-3;

// What the reduced system needs of an observation, besides its Jacobians by nodes.
struct __align__(16) Whitened {
    // Q: the Jacobian by the point, times the transposed inverse of the point's factor.
    Vector by_point[2];
    // What would be left if the point alone took its step.
    double residual[2];
    // Its track's observations, counted in the batch.
    u32 first, end;
};

// The observations of some whole tracks, linearised. The last two arrays have `count` entries for each slot.
struct Batch {
    u32 first_point, end_point, count, slots;
    Whitened* whitened;
    NodeJacobian* jacobians;
    u32* nodes;
};

// The reduced system in fixed point: a hash table of blocks, and the gradient.
struct Sums {
    // A block's row in the upper half and its column in the lower, plus 1; zero for a free place.
    u64* keys;
    u64* blocks;
    u64* gradient;
    u32 *filled_count, *has_overflowed;
    // A power of two.
    u64 capacity;

    // Adds `values` to one `row` of the block of two nodes.
    DEVICE void add(u32 row_node, u32 column_node, int row, const double (&values)[NODE]) const {
        const u64 key = (u64(row_node) << 32 | column_node) + 1, hash = key * 0x9e3779b97f4a7c15ull >> 32;
        for (int probe = 0; probe < MAX_PROBES; ++probe) {
            const u64 place = hash + probe * (probe + 1) / 2 & capacity - 1;
            u64 found = keys[place];
            if (found == 0) found = atomicCAS(keys + place, 0, key);
            if (found == 0) atomicAdd(filled_count, 1);
            if (found != 0 && found != key) continue;
#pragma unroll
            for (int column = 0; column < NODE; ++column) {
                const u64 value = __double2ll_rn(values[column]);
                if (value != 0) atomicAdd(blocks + (place * NODE + column) * NODE + row, value);
            }
            return;
        }
        *has_overflowed = 1;
    }
};

struct FilledBlock {
    u32 row, column;
    double values[NODE * NODE];
};

// A thread for each point, and a sum for each warp.
KERNEL(THREADS) cost(Bundle bundle, double* sums) {
    const u32 point = thread_in_grid();
    double sum = 0.0;
    if (point < bundle.point_count) {
        for (u32 index = bundle.starts[point]; index < bundle.starts[point + 1]; ++index) {
            sum += bundle.cost(Residual(bundle, point, index).squared());
        }
    }
    sum = warp_sum(sum);
    if (lane_index() == 0) sums[point / WARP] = sum;
}

// A thread for each point. It also finds the `largest` entry of the Jacobian by each unknown, as the bits of a float.
KERNEL(THREADS) factorize_points(Bundle bundle, double damping, PointFactor* factors, u32* largest) {
    const u32 point = thread_in_grid();
    if (point >= bundle.point_count) return;
    PointEquations equations;
    for (u32 index = bundle.starts[point]; index < bundle.starts[point + 1]; ++index) {
        Residual residual(bundle, point, index);
        if (!residual.linearize(bundle, residual.squared())) continue;
        equations.add(residual);
        for (u32 slot = 0; slot < residual.slots(); ++slot) {
            const NodeJacobian jacobian = residual.by_node(slot);
            u32* own = largest + residual.node(slot) * NODE;
#pragma unroll
            for (int i = 0; i < NODE; ++i) {
                const u32 bits = __float_as_uint(fmaxf(fabsf(jacobian.rows[0][i]), fabsf(jacobian.rows[1][i])));
                if (bits > __ldcg(own + i)) atomicMax(own + i, bits);
            }
        }
    }
    factors[point] = equations.factorize(damping);
}

// A thread for each observation of the batch. It multiplies each unknown's Jacobian by its own one of the `scales`.
KERNEL(THREADS) linearize(Bundle bundle, const PointFactor* factors, const double* scales, double residual_scale, Batch batch) {
    const u32 own = thread_in_grid(), offset = bundle.starts[batch.first_point];
    if (own >= batch.count) return;
    u32 point = batch.first_point;
    for (u32 end = batch.end_point; end - point > 1;) {
        const u32 middle = point + (end - point) / 2;
        (bundle.starts[middle] <= offset + own ? point : end) = middle;
    }
    Residual residual(bundle, point, offset + own);
    const PointFactor factor = factors[point];
    const u32 slots = factor.exists() && residual.linearize(bundle, residual.squared()) ? residual.slots() : 0;
    for (u32 slot = 0; slot < batch.slots; ++slot) {
        batch.nodes[slot * batch.count + own] = slot < slots ? residual.node(slot) : NO_NODE;
        if (slot >= slots) continue;
        NodeJacobian jacobian = residual.by_node(slot);
#pragma unroll
        for (int i = 0; i < 2 * NODE; ++i) jacobian.rows[i / NODE][i % NODE] *= scales[residual.node(slot) * NODE + i % NODE];
        batch.jacobians[slot * batch.count + own] = jacobian;
    }
    if (slots == 0) return;
    const Vector x = factor.inverse * residual.by_point[0], y = factor.inverse * residual.by_point[1];
    const double left_x = residual.values[0] - dot(x, factor.gradient), left_y = residual.values[1] - dot(y, factor.gradient);
    batch.whitened[own] = {{x, y}, {left_x * residual_scale, left_y * residual_scale}, bundle.starts[point] - offset, bundle.starts[point + 1] - offset};
}

// A thread for each unknown of each observation's node, with the slot along y. It adds what the point gives to that
// unknown's row of J' (I - Q Q') J, up to the diagonal. Where a track has a node twice, its first observation does it all.
KERNEL(THREADS) accumulate(Batch batch, Sums sums) {
    const u32 own = thread_in_grid() / NODE, row = thread_in_grid() % NODE;
    const u32* own_nodes = batch.nodes + blockIdx.y * batch.count;
    const NodeJacobian* own_jacobians = batch.jacobians + blockIdx.y * batch.count;
    if (own >= batch.count || own_nodes[own] == NO_NODE) return;
    const u32 node = own_nodes[own], first = batch.whitened[own].first, end = batch.whitened[own].end;

    Vector coupling = {};
    double gradient = 0.0;
    for (u32 other = first; other < end; ++other) {
        if (own_nodes[other] != node) continue;
        if (other < own) return;
        const Whitened& whitened = batch.whitened[other];
        const double x = own_jacobians[other].rows[0][row], y = own_jacobians[other].rows[1][row];
        coupling = plus_scaled(plus_scaled(coupling, whitened.by_point[0], x), whitened.by_point[1], y);
        gradient = fma(x, whitened.residual[0], fma(y, whitened.residual[1], gradient));
    }
    atomicAdd(sums.gradient + node * NODE + row, u64(__double2ll_rn(gradient)));

    // Observations in a row that share a node, as they do a camera's, share one atomic addition.
    double values[NODE] = {};
    for (u32 slot = 0; slot < batch.slots; ++slot) {
        const u32* nodes = batch.nodes + slot * batch.count;
        for (u32 other = first; other < end; ++other) {
            if (nodes[other] > node) continue;
            const NodeJacobian jacobian = batch.jacobians[slot * batch.count + other];
#pragma unroll
            for (int axis = 0; axis < 2; ++axis) {
                const double direct = own_nodes[other] == node ? own_jacobians[other].rows[axis][row] : 0.0;
                const double factor = direct - dot(coupling, batch.whitened[other].by_point[axis]);
#pragma unroll
                for (int column = 0; column < NODE; ++column) values[column] = fma(factor, jacobian.rows[axis][column], values[column]);
            }
            if (other + 1 < end && nodes[other + 1] == nodes[other]) continue;
            sums.add(node, nodes[other], row, values);
#pragma unroll
            for (double& value : values) value = 0.0;
        }
    }
}

// A thread for each place of the table. The blocks come out without their `scales`, and in any order.
KERNEL(THREADS) collect_blocks(Sums sums, const double* scales, FilledBlock* filled, u32* count) {
    const u64 place = thread_in_grid();
    if (place >= sums.capacity || sums.keys[place] == 0) return;
    const u32 row = sums.keys[place] - 1 >> 32, column = sums.keys[place] - 1;
    FilledBlock& own = filled[atomicAdd(count, 1)];
    own.row = row, own.column = column;
    for (int i = 0; i < NODE * NODE; ++i) {
        const long long sum = sums.blocks[place * NODE * NODE + i];
        own.values[i] = sum / (scales[row * NODE + i % NODE] * scales[column * NODE + i / NODE]);
    }
}

// A thread for each point, as `stepped_point` in cpu/track.rs.
KERNEL(THREADS) step_points(Bundle bundle, Bundle stepped, double damping, Point* stepped_points) {
    const u32 index = thread_in_grid();
    if (index >= bundle.point_count) return;
    const u32 first = bundle.starts[index], end = bundle.starts[index + 1];
    Point point = bundle.points[index];
    if (first < end) point.direction = stepped.view(first).rotation.transposed_times(bundle.view(first).rotation * point.direction);
    for (int steps = 0; steps < MAX_POINT_STEPS; ++steps) {
        PointEquations equations;
        for (u32 observation = first; observation < end; ++observation) {
            const double squared = Residual(bundle, index, observation).squared();
            Residual residual(stepped, point, first, observation);
            if (residual.linearize(stepped, squared)) equations.add(residual);
        }
        const PointFactor factor = equations.factorize(damping);
        if (!factor.exists()) break;
        const Vector step = factor.inverse.transposed_times(factor.gradient) * -1.0;
        const double outward = dot(step, point.direction);
        const Vector direction = plus_scaled(step, point.direction, 1.0 - outward);
        const double shrink = rsqrt(dot(direction, direction));
        point = {direction * shrink, (point.inverse_distance - outward * bundle.typical_inverse_distance) * shrink};
        if (dot(step, step) < LINEAR_POINT_STEP * LINEAR_POINT_STEP) break;
    }
    stepped_points[index] = point;
}
