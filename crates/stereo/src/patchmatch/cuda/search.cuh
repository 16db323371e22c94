// One visit to one pixel, as in cpu/search.rs, which explains each step.
#pragma once
#include "window.cuh"

constexpr float MAX_AREA_RATIO = 10.0f, COMPARED_REACH = 2.0f, TILT_REACH = 8.0f;
constexpr u32 ALL_SOURCES = 255;
__constant__ int FAR_DISTANCES[5] = {3, 5, 9, 15, 23};

// Left, right, up and down.
DEVICE int2 offset_towards(int way, int steps) {
    const int distance = way & 1 ? steps : -steps;
    return way < 2 ? int2{distance, 0} : int2{0, distance};
}

struct Random {
    u32 state;

    DEVICE Random(u32 seed, int2 at) {
        const u32 row = u32(at.y) * 0xc2b2ae35u;
        state = seed ^ u32(at.x) * 0x85ebca6bu ^ (row << 16 | row >> 16);
    }

    DEVICE float next() {
        state = state * 747796405u + 2891336453u;
        const u32 word = (state >> ((state >> 28) + 4) ^ state) * 277803737u;
        return int(word >> 22 ^ word) * (1.0f / 2147483648.0f);
    }
};

struct Visit {
    const Stage& stage;
    const Moves& moves;
    const Images& images;
    const Hypothesis* others;
    int2 at;
    Window window;
    Hypothesis neighbours[4], prior;
    float smoothness[4];
    Plane best;
    u32 best_views;
    float best_cost, best_energy, curvature, prior_weight;

    DEVICE int2 place(int way, int steps) const {
        const int2 offset = offset_towards(way, steps);
        return {at.x + offset.x, at.y + offset.y};
    }

    DEVICE Hypothesis other(int way, int steps) const {
        Hypothesis found = load_whole<uint4>(others + stage.layout.index_in_half(place(way, steps)));
        found.plane = found.plane.moved(as_vector(offset_towards(way, -steps)));
        return found;
    }

    DEVICE float penalty(const Plane& plane) const {
        const Costs& costs = stage.costs;
        const float off_prior = fabsf(plane.inverse_depth - prior.plane.inverse_depth) * quick_reciprocal(costs.prior_reach * stage.disparity_unit);
        float penalty = prior_weight * fminf(off_prior, 1.0f);
        const Vector3 ray = stage.camera.ray(as_vector(at)), normal = plane.normal(stage.camera, ray);
        const float secant = quick_sqrt(normal.dot(normal) * ray.dot(ray)) * quick_reciprocal(plane.inverse_depth);
        penalty += costs.slant_weight * fminf((secant - 1.0f) * quick_reciprocal(costs.slant_reach), 1.0f);
        const float scale = quick_reciprocal(costs.smoothness_reach * stage.disparity_unit);
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            penalty = fmaf(smoothness[way], fminf(plane.distance(neighbours[way].plane, 1.0f) * scale, 1.0f), penalty);
        }
        return penalty;
    }

    DEVICE float cost_in(int source, const Plane& plane) const {
        const Costs& costs = stage.costs;
        const Transfer& transfer = stage.transfers[source];
        const Landing landing = transfer.land(as_vector(at), plane.inverse_depth);
        const Vector2 across = landing.motion(transfer.homography.columns[0].plus(transfer.epipole, plane.gradient.x));
        const Vector2 down = landing.motion(transfer.homography.columns[1].plus(transfer.epipole, plane.gradient.y));
        const float area = across.x * down.y - across.y * down.x;
        if (!(landing.is_inside && area >= 1.0f / MAX_AREA_RATIO && area < MAX_AREA_RATIO)) return costs.max_cost;
        float cost = 1.0f - window.correlation(costs, images.sources[source], landing.pixel, across, down);
        if (images.coarse_maps[source] != nullptr) {
            const Transfer& to_coarse = images.to_coarse[source];
            const Landing coarse = to_coarse.land(as_vector(at), plane.inverse_depth);
            float disparity = costs.consistency_reach;
            if (coarse.is_inside) {
                const float other = images.coarse_maps[source][to_coarse.source.index(coarse.nearest())].inverse_depth;
                disparity = fabsf(other * quick_reciprocal(coarse.depth_ratio) - plane.inverse_depth) * to_coarse.parallax(coarse);
            }
            cost += costs.consistency_weight * fminf(disparity * quick_reciprocal(costs.consistency_reach), 1.0f);
        }
        return fminf(cost, costs.max_cost);
    }

    // All lanes take the sources in one order, since a warp samples one texture at a time.
    DEVICE void consider(const Plane& plane, u32 views) {
        constexpr int MAX_USED = 4;
        const Costs& costs = stage.costs;
        const float own_penalty = penalty(plane), needed = (costs.max_cost + own_penalty - best_energy) * costs.used_sources;
        u32 rest = plane.inverse_depth < 0.0f ? 0 : views & (1u << stage.source_count) - 1;
        // The greatest gains in falling order, each with its source in its last three bits.
        u32 greatest[MAX_USED] = {};
        float total = 0.0f;
        for (int source = 0; source < stage.source_count; ++source) {
            if (fmaf(float(__popc(rest)), costs.max_cost, total) <= needed) rest = 0;
            if (!(rest >> source & 1)) continue;
            rest &= rest - 1;
            const float gain = costs.max_cost - cost_in(source, plane);
            total += gain;
            u32 key = gain > 0.0f ? __float_as_uint(gain) & ~7u | source : 0;
#pragma unroll
            for (int rank = 0; rank < MAX_USED; ++rank) {
                const u32 lesser = min(key, greatest[rank]);
                greatest[rank] = max(key, greatest[rank]), key = lesser;
            }
        }
        views = 0, total = 0.0f;
#pragma unroll
        for (int rank = 0; rank < MAX_USED; ++rank) {
            if (rank < costs.used_sources && greatest[rank] != 0) views |= 1u << (greatest[rank] & 7), total += __uint_as_float(greatest[rank]);
        }
        if (total > needed && plane.inverse_depth >= 0.0f) {
            best = plane, best_views = views, best_cost = costs.max_cost - total * quick_reciprocal(costs.used_sources);
            best_energy = best_cost + own_penalty;
        }
    }

    DEVICE Plane plane_through_neighbours() const {
        constexpr int STEPS = 3;
        float misses[4] = {};
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            if (!stage.camera.has(place(way, STEPS))) continue;
            const float there = others[stage.layout.index_in_half(place(way, STEPS))].plane.inverse_depth;
            const float distance = there - best.moved(as_vector(offset_towards(way, STEPS))).inverse_depth;
            if (fabsf(distance) < stage.costs.smoothness_reach * stage.disparity_unit) misses[way] = distance;
        }
        const auto [left, right, above, below] = misses;
        return {best.inverse_depth + 0.125f * (left + right + above + below), best.gradient + Vector2{right - left, below - above} * (0.5f / STEPS)};
    }

    DEVICE int best_far_steps(int way) const {
        int best_score = 0, best_steps = 0;
        for (int rank = 0; rank < moves.far_neighbours; ++rank) {
            const int2 there = place(way, FAR_DISTANCES[rank]);
            const int score = stage.camera.has(there) ? others[stage.layout.index_in_half(there)].score : 0;
            if (score > best_score) best_score = score, best_steps = FAR_DISTANCES[rank];
        }
        return best_steps;
    }

    // False if it is not worth trying.
    DEVICE bool propose(int number, Random& random, Plane& plane, u32& views) const {
        const Costs& costs = stage.costs;
        plane = best, views = best_views;
        if (number == 0) {
            if (moves.rescoring != 1) views = ALL_SOURCES;
            return true;
        } else if (number <= 8) {
            const int way = (number - 1) & 3, steps = number <= 4 ? int(stage.camera.has(place(way, 1))) : best_far_steps(way);
            if (steps == 0) return false;
            const Hypothesis found = other(way, steps);
            plane = found.plane, views = found.views;
        } else if (number == 9) {
            if (costs.flat > 0.0f && best_cost > costs.good_cost) plane.gradient = {};
            else plane = prior.plane, views = prior.views;
        } else if (number == 10) {
            plane = plane_through_neighbours();
        } else if (best_cost < costs.good_cost) {
            return false;
        } else {
            const float deep = random.next(), across = random.next(), down = random.next();
            if (number <= 10 + moves.random_planes) {
                const float inverse_depth = stage.inverse_depths[0] + (stage.inverse_depths[1] - stage.inverse_depths[0]) * (0.5f + 0.5f * deep);
                plane = {inverse_depth, Vector2{across, down} * (costs.random_slope * inverse_depth * quick_reciprocal(stage.camera.focal.x))};
            } else {
                const float size = moves.perturbation * stage.disparity_unit * quick_reciprocal(1 << (number - 11 - moves.random_planes));
                plane = {best.inverse_depth + size * deep, best.gradient + Vector2{across, down} * (size / TILT_REACH)};
            }
        }
        if (moves.tries_all_sources) views = ALL_SOURCES;
        return plane.distance(best, COMPARED_REACH) > costs.min_difference * stage.disparity_unit * (number == 10 ? 0.5f : 1.0f);
    }

    DEVICE void refine() {
        const Costs& costs = stage.costs;
        const float step = costs.refinement_step * stage.disparity_unit;
        float gain_before = 0.0f, gain_after = 0.0f;
        for (int source = 0; source < stage.source_count; ++source) {
            if (!(best_views >> source & 1)) continue;
#pragma unroll 1
            for (int side = -1; side <= 1; side += 2) {
                const float gain = costs.max_cost - cost_in(source, {fmaf(float(side), step, best.inverse_depth), best.gradient});
                if (side < 0) gain_before += gain; else gain_after += gain;
            }
        }
        const float share = quick_reciprocal(costs.used_sources);
        const float before = costs.max_cost - gain_before * share - best_cost, after = costs.max_cost - gain_after * share - best_cost;
        const float slope = 0.5f * (after - before);
        curvature = fmaxf(after + before, 0.0f);
        const float shift = fminf(fmaxf(-slope / (curvature + costs.damping + costs.prior_damping * prior_weight), -1.0f), 1.0f);
        best.inverse_depth = fmaxf(fmaf(shift, step, best.inverse_depth), 0.0f);
        best_cost = fmaxf(best_cost + shift * (slope + 0.5f * shift * curvature), 0.0f);
    }

    DEVICE Hypothesis result() const {
        const Costs& costs = stage.costs;
        const float mean_gain = (costs.max_cost - best_cost) * costs.used_sources / __popc(best_views);
        const float correlation = best_views == 0 ? 0.0f : 1.0f - costs.max_cost + mean_gain;
        const bool follows_prior = fabsf(best.inverse_depth - prior.plane.inverse_depth) < stage.disparity_unit;
        const float blankness = follows_prior ? fminf(costs.blank_variance / window.variance, 1.0f) : 0.0f;
        const u32 confidence = fminf(fmaxf(255.0f * correlation * curvature / (curvature + costs.min_curv + 1e-9f), blankness * prior.confidence), 255.0f);
        return {best, u16((1.0f - best_cost) * Hypothesis::SCORE_UNIT), u8(best_views), u8(confidence)};
    }

    DEVICE Hypothesis run(Hypothesis own, const Prior& coarser, u32 seed) {
        const Costs& costs = stage.costs;
        bool is_settled = own.cost() < moves.settled_cost;
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            neighbours[way] = stage.camera.has(place(way, 1)) ? other(way, 1) : own;
            is_settled &= fabsf(neighbours[way].plane.inverse_depth - own.plane.inverse_depth) < stage.disparity_unit;
        }
        if (is_settled) return own;
        const u32 centre = reference_pixel(stage.camera, images, at);
#pragma unroll 1
        for (int step = 1; step <= 2; ++step) {
            if ((centre & 0xffffu) == 0 || !window.read(stage, images, at, centre, step)) return {own.plane};
            if (window.variance >= costs.wide_variance) break;
        }
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            const float difference = colour_difference(costs, centre, reference_pixel(stage.camera, images, place(way, 1)));
            const float likeness = stage.camera.has(place(way, 1)) ? __saturatef(1.0f - difference * quick_reciprocal(window.colour_range)) : 0.0f;
            smoothness[way] = 0.25f * costs.smoothness_weight * likeness;
        }
        prior = coarser.inherited(at);
        const float texture = window.variance / costs.prior_var;
        prior_weight = costs.prior_weight * prior.confidence * (1.0f / 255.0f) / fmaf(texture, texture, 1.0f);
        best = own.plane, best_views = own.views, best_cost = own.cost(), curvature = 1.0f;
        best_energy = moves.rescoring == 0 ? best_cost + penalty(best) : 1e30f;
        Random random(seed, at);
        const int first_source = (seed >> 8) % stage.source_count;
        for (int number = moves.rescoring == 0; number <= 10 + moves.random_planes + moves.perturbations; ++number) {
            Plane plane;
            u32 views;
            if (propose(number, random, plane, views)) consider(plane, stage.completed(views, first_source));
        }
        if (moves.refines) refine();
        return result();
    }
};
