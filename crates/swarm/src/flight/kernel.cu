// One step of the swarms: a block for each swarm, and a thread for each coordinate of each particle in turn.
// The arithmetic is that of cpu.rs, operation for operation.
#include "common.cuh"

constexpr int MAX_THREADS = 1024;
constexpr double INERTIA = 0.7298, PULL = 1.49618, GAIN = 0.01;

struct Step {
    u64 key;
    u32 number, swarms, particles, dimensions, patience, guest;
};

struct Mood {
    double mark;
    u32 stalled, restarts;
};

struct State {
    const double2* bounds;
    double *positions, *velocities, *memories;
    const double* values;
    double* memory_values;
    Mood* moods;
    const double* earlier_records;
    double *records, *history;
};

struct Leader {
    double value;
    u32 particle;
};

DEVICE double infinity() { return __longlong_as_double(0x7ff0000000000000); }
DEVICE double within(double value, double2 bounds) { return value < bounds.x ? bounds.x : value > bounds.y ? bounds.y : value; }

// As in random.rs.
DEVICE double2 uniform(u64 key, u32 counter) {
    u64 bits = key + 0x9e3779b97f4a7c15ull * counter;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ull;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebull;
    bits ^= bits >> 31;
    return {(u32(bits >> 32) + 0.5) / 4294967296.0, (u32(bits) + 0.5) / 4294967296.0};
}

// The least of the values does not depend on the order in which the swarms arrive.
DEVICE void lower_to(double* least, double value) {
    u64 seen = __double_as_longlong(infinity());
    while (value < __longlong_as_double(seen)) {
        const u64 found = atomicCAS(reinterpret_cast<u64*>(least), seen, __double_as_longlong(value));
        if (found == seen) break;
        seen = found;
    }
}

DEVICE Leader better(Leader a, Leader b) {
    return b.value < a.value || (b.value == a.value && b.particle < a.particle) ? b : a;
}

DEVICE Leader warp_leader(Leader own) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        own = better(own, {__shfl_xor_sync(ALL_LANES, own.value, distance), __shfl_xor_sync(ALL_LANES, own.particle, distance)});
    }
    return own;
}

// Updates the memories. Every thread gets the least of their values, and the first particle that has it.
DEVICE Leader remember(const State& state, const Step& step) {
    __shared__ Leader leaders[WARP];
    const u32 first = blockIdx.x * step.particles;
    for (u32 at = first * step.dimensions + threadIdx.x; at < (first + step.particles) * step.dimensions; at += blockDim.x) {
        // Never true of NaN.
        if (state.values[at / step.dimensions] < state.memory_values[at / step.dimensions]) state.memories[at] = state.positions[at];
    }
    __syncthreads();
    Leader own = {infinity(), first};
    for (u32 particle = first + threadIdx.x; particle < first + step.particles; particle += blockDim.x) {
        if (state.values[particle] < state.memory_values[particle]) state.memory_values[particle] = state.values[particle];
        own = better(own, {state.memory_values[particle], particle});
    }
    own = warp_leader(own);
    if (lane_index() == 0) leaders[warp_index()] = own;
    __syncthreads();
    return warp_leader(lane_index() < blockDim.x / WARP ? leaders[lane_index()] : own);
}

DEVICE void keep_record(const State& state, const Step& step, Leader leader) {
    const u32 row = blockIdx.x * (step.dimensions + 1);
    const bool beaten = leader.value < state.earlier_records[row];
    const double* point = beaten ? state.memories + leader.particle * step.dimensions : state.earlier_records + row + 1;
    for (u32 axis = threadIdx.x; axis < step.dimensions; axis += blockDim.x) state.records[row + 1 + axis] = point[axis];
    if (threadIdx.x == 0) {
        state.records[row] = beaten ? leader.value : state.earlier_records[row];
        lower_to(state.history + step.number, state.records[row]);
    }
}

// Takes note of the leader's value, and says whether the swarm is to start afresh.
DEVICE bool gives_up(Mood& mood, double value, double best_of_all, u32 patience) {
    const double needed = isfinite(mood.mark) ? GAIN * (mood.mark - best_of_all) : 0.0;
    mood = value < mood.mark - needed ? Mood{value, 0, mood.restarts} : Mood{mood.mark, mood.stalled + 1, mood.restarts};
    if (patience == 0 || mood.stalled < patience) return false;
    mood = {infinity(), 0, mood.restarts + 1};
    return true;
}

// Calls `visit` with the number of each of the swarm's coordinates among all, its particle, axis and bounds.
template <typename Visit>
DEVICE void each_coordinate(const State& state, const Step& step, Visit visit) {
    const u32 size = step.particles * step.dimensions;
    for (u32 own = threadIdx.x; own < size; own += blockDim.x) {
        const u32 particle = own / step.dimensions, axis = own % step.dimensions;
        visit(blockIdx.x * size + own, particle, axis, state.bounds[blockIdx.x * step.dimensions + axis]);
    }
}

DEVICE void scatter(const State& state, const Step& step) {
    each_coordinate(state, step, [&](u32 at, u32 particle, u32 axis, double2 bounds) {
        const double2 draw = uniform(step.key, at);
        const double position = fmin(bounds.x + draw.x * (bounds.y - bounds.x), bounds.y);
        state.positions[at] = state.memories[at] = position;
        state.velocities[at] = 0.5 * (draw.y - draw.x) * (bounds.y - bounds.x);
        if (axis == 0) state.memory_values[blockIdx.x * step.particles + particle] = infinity();
        if (step.number == 0 && particle == 0) state.records[blockIdx.x * (step.dimensions + 1) + 1 + axis] = position;
    });
}

DEVICE void blend(const State& state, const Step& step, const double* leader) {
    const double* guest = state.earlier_records + (blockIdx.x + step.guest) % step.swarms * (step.dimensions + 1) + 1;
    each_coordinate(state, step, [&](u32 at, u32 particle, u32 axis, double2 bounds) {
        const bool from_guest = uniform(step.key, at).x * step.particles < particle + 1;
        state.positions[at] = from_guest ? within(guest[axis], bounds) : leader[axis];
    });
}

DEVICE void follow(const State& state, const Step& step, const double* leader) {
    each_coordinate(state, step, [&](u32 at, u32, u32 axis, double2 bounds) {
        const double2 draw = uniform(step.key, at);
        const double from = state.positions[at];
        const double speed = INERTIA * state.velocities[at] + PULL * (draw.x * (state.memories[at] - from) + draw.y * (leader[axis] - from));
        const double inside = within(from + speed, bounds);
        state.positions[at] = inside == from + speed ? inside : 0.5 * (from + inside);
        state.velocities[at] = inside == from + speed ? speed : 0.0;
    });
}

KERNEL(MAX_THREADS) advance(State state, Step step) {
    if (step.number == 0) {
        if (threadIdx.x == 0) {
            state.moods[blockIdx.x] = {infinity(), 0, 0};
            state.records[blockIdx.x * (step.dimensions + 1)] = infinity();
        }
        return scatter(state, step);
    }
    const Leader leader = remember(state, step);
    keep_record(state, step, leader);
    const bool restarts = __syncthreads_or(
        threadIdx.x == 0 && gives_up(state.moods[blockIdx.x], leader.value, state.history[step.number - 1], step.patience));
    const double* best = state.memories + leader.particle * step.dimensions;
    if (restarts) {
        scatter(state, step);
    } else if (step.guest > 0) {
        blend(state, step, best);
    } else {
        follow(state, step, best);
    }
}
