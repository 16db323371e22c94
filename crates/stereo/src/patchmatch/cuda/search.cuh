// One visit to one pixel, as in cpu/search.rs, which explains each step.
#pragma once
#include "window.cuh"

constexpr u32 ALL_SOURCES = 255;
constexpr int MAX_USED_SOURCES = 3;
constexpr int NEAR = 1, FAR = 5, PRIOR = 9, FITTED = 10, RANDOM = 11;
__constant__ int FAR_DISTANCES[5] = {3, 5, 9, 15, 23};
constexpr int FIT_STEPS = 3;
constexpr float FIT_TOLERANCE = 1.5f, FIT_BEND_SHARE = 0.3f, COMPARED_REACH = 2.0f, TILT_REACH = 3.0f, MAX_RANDOM_SLOPE = 0.5f;
constexpr float DAMPING = 0.002f, PRIOR_DAMPING = 0.25f, MAX_AREA_RATIO = 10.0f;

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
    Plane neighbours[4];
    float neighbour_shares[4];
    Hypothesis prior;
    float prior_share;
    Plane best;
    u32 best_views;
    float best_cost, best_energy;

    DEVICE int2 place(int way, int steps) const {
        const int2 offset = offset_towards(way, steps);
        return {at.x + offset.x, at.y + offset.y};
    }

    // These two need a place in the picture.
    DEVICE const Hypothesis& other(int way, int steps) const { return others[stage.layout.index_in_half(place(way, steps))]; }

    DEVICE Hypothesis borrowed(int way, int steps) const {
        Hypothesis found = load_whole<uint4>(&other(way, steps));
        found.plane = found.plane.moved(as_vector(offset_towards(way, -steps)));
        return found;
    }

    DEVICE float penalty(const Plane& plane) const {
        const Costs& costs = stage.costs;
        const Vector3 ray = stage.camera.ray(as_vector(at)), normal = plane.normal(stage.camera, ray);
        const float secant = quick_sqrt(normal.dot(normal) * ray.dot(ray)) * quick_reciprocal(plane.inverse_depth);
        const float scale = quick_reciprocal(stage.disparity_unit);
        const float off_prior = fabsf(plane.inverse_depth - prior.plane.inverse_depth) * scale;
        float penalty = fmaf(prior_share, costs.prior.at(off_prior), costs.slant.at(secant - 1.0f));
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            penalty = fmaf(neighbour_shares[way], costs.smoothness.at(plane.distance(neighbours[way], 1.0f) * scale), penalty);
        }
        return penalty;
    }

    // As in cpu/sources.rs.
    DEVICE float gain_in(int source, const Plane& plane) const {
        const Costs& costs = stage.costs;
        const Transfer& transfer = stage.transfers[source];
        const Landing landing = transfer.land(as_vector(at), plane.inverse_depth);
        const Vector2 across = landing.motion(transfer.homography.columns[0].plus(transfer.epipole, plane.gradient.x));
        const Vector2 down = landing.motion(transfer.homography.columns[1].plus(transfer.epipole, plane.gradient.y));
        const float area = across.x * down.y - across.y * down.x;
        if (!(landing.is_inside && area >= 1.0f / MAX_AREA_RATIO && area < MAX_AREA_RATIO)) return 0.0f;
        float gain = window.correlation(costs, images.sources[source], landing.pixel, across, down) + (costs.max_cost - 1.0f);
        if (images.coarse_maps[source] != nullptr) gain -= inconsistency(source, plane);
        return fmaxf(gain, 0.0f);
    }

    DEVICE float inconsistency(int source, const Plane& plane) const {
        const Transfer& transfer = images.to_coarse[source];
        const Landing landing = transfer.land(as_vector(at), plane.inverse_depth);
        if (!landing.is_inside) return stage.costs.consistency.weight;
        const float other = images.coarse_maps[source][transfer.source.index(landing.nearest())].inverse_depth;
        const float miss = fabsf(other * quick_reciprocal(landing.depth_ratio) - plane.inverse_depth);
        return stage.costs.consistency.at(miss * transfer.parallax(landing));
    }

    // All lanes take the sources in one order, since a warp samples one texture at a time.
    DEVICE void consider(const Plane& plane, u32 views) {
        const Costs& costs = stage.costs;
        const float own_penalty = penalty(plane), needed = (costs.max_cost + own_penalty - best_energy) * costs.used_sources;
        if (plane.inverse_depth < 0.0f) return;
        // The greatest gains in falling order, each with its source in its last three bits.
        u32 greatest[MAX_USED_SOURCES] = {}, rest = views & ((1u << stage.source_count) - 1);
        float total = 0.0f;
        for (int source = 0; source < stage.source_count; ++source) {
            if (!(rest >> source & 1) || fmaf(small_float(__popc(rest)), costs.max_cost, total) <= needed) continue;
            const float gain = gain_in(source, plane);
            total += gain, rest &= rest - 1;
            u32 key = gain > 0.0f ? (__float_as_uint(gain) & ~7u) | source : 0;
#pragma unroll
            for (u32& kept : greatest) {
                const u32 lesser = min(key, kept);
                kept = max(key, kept), key = lesser;
            }
        }
        views = 0, total = 0.0f;
#pragma unroll
        for (int rank = 0; rank < MAX_USED_SOURCES; ++rank) {
            if (rank >= costs.used_sources || greatest[rank] == 0) continue;
            views |= 1u << (greatest[rank] & 7), total += __uint_as_float(greatest[rank]);
        }
        if (total <= needed) return;
        best = plane, best_views = views, best_cost = costs.max_cost - total * quick_reciprocal(costs.used_sources);
        best_energy = best_cost + own_penalty;
    }

    DEVICE int best_far_steps(int way) const {
        int best_score = 0, best_steps = 0;
        for (int rank = 0; rank < moves.far_neighbours; ++rank) {
            const int steps = FAR_DISTANCES[rank], score = stage.camera.has(place(way, steps)) ? other(way, steps).score : 0;
            if (score > best_score) best_score = score, best_steps = steps;
        }
        return best_steps;
    }

    DEVICE Plane fitted_plane() const {
        Plane fitted = best;
#pragma unroll
        for (int way = 0; way < 4; way += 2) {
            if (!stage.camera.has(place(way, FIT_STEPS)) || !stage.camera.has(place(way + 1, FIT_STEPS))) continue;
            const float behind = other(way, FIT_STEPS).plane.inverse_depth, ahead = other(way + 1, FIT_STEPS).plane.inverse_depth;
            const float bend = ahead + behind - 2.0f * best.inverse_depth, rise = ahead - behind;
            if (fabsf(bend) >= FIT_TOLERANCE * stage.disparity_unit + FIT_BEND_SHARE * fabsf(rise)) continue;
            fitted.inverse_depth += 0.125f * bend;
            (way == 0 ? fitted.gradient.x : fitted.gradient.y) = rise * (0.5f / FIT_STEPS);
        }
        return fitted;
    }

    DEVICE Plane random_plane(int number, Random& random) const {
        const float deep = random.next();
        const Vector2 tilt{random.next(), random.next()};
        if (number < moves.random_planes) {
            const auto [far, near] = stage.inverse_depths;
            const float inverse_depth = far + (near - far) * (0.5f + 0.5f * deep);
            return {inverse_depth, tilt * (MAX_RANDOM_SLOPE * inverse_depth * quick_reciprocal(stage.camera.focal.x))};
        }
        const float size = stage.disparity_unit * (1 << (moves.random_planes + moves.perturbations - 1 - number));
        return {best.inverse_depth + size * deep, best.gradient.plus(tilt, size / TILT_REACH)};
    }

    // False if it is not worth trying.
    DEVICE bool propose(int number, Random& random, Plane& plane, u32& views) const {
        plane = best, views = best_views;
        if (number < NEAR) {
            if (moves.rescoring == Rescoring::ALL_SOURCES) views = ALL_SOURCES;
            return true;
        } else if (number < PRIOR) {
            const int way = (number - NEAR) % 4, steps = number < FAR ? stage.camera.has(place(way, 1)) : best_far_steps(way);
            if (steps == 0) return false;
            const Hypothesis found = borrowed(way, steps);
            plane = found.plane, views = found.views;
        } else if (number == PRIOR) {
            plane = prior.plane, views = prior.views;
        } else if (number == FITTED) {
            plane = fitted_plane();
        } else {
            if (best_cost < stage.costs.good_cost) return false;
            plane = random_plane(number - RANDOM, random);
        }
        if (moves.tries_all_sources) views = ALL_SOURCES;
        const float least = stage.costs.min_difference * stage.disparity_unit * (number == FITTED ? 0.5f : 1.0f);
        return plane.distance(best, COMPARED_REACH) > least;
    }

    DEVICE void refine() {
        const Costs& costs = stage.costs;
        const float step = costs.refinement_step * stage.disparity_unit, share = quick_reciprocal(costs.used_sources);
        float before = costs.max_cost - best_cost, after = before;
        for (int source = 0; source < stage.source_count; ++source) {
            if (!(best_views >> source & 1)) continue;
#pragma unroll 1
            for (float side = -1.0f; side <= 1.0f; side += 2.0f) {
                const float gain = share * gain_in(source, {fmaf(side, step, best.inverse_depth), best.gradient});
                before -= side < 0.0f ? gain : 0.0f, after -= side < 0.0f ? 0.0f : gain;
            }
        }
        const float slope = 0.5f * (after - before), curvature = fmaxf(after + before, 0.0f);
        const float shift = fminf(fmaxf(-slope * quick_reciprocal(curvature + DAMPING + PRIOR_DAMPING * prior_share), -1.0f), 1.0f);
        best.inverse_depth = fmaxf(fmaf(shift, step, best.inverse_depth), 0.0f);
        best_cost = fmaxf(best_cost + shift * (slope + 0.5f * shift * curvature), 0.0f);
    }

    DEVICE Hypothesis result() const {
        const Costs& costs = stage.costs;
        const float mean_gain = (costs.max_cost - best_cost) * costs.used_sources * quick_reciprocal(__popc(best_views));
        const float correlation = best_views == 0 ? 0.0f : 1.0f - costs.max_cost + mean_gain;
        const bool follows_prior = fabsf(best.inverse_depth - prior.plane.inverse_depth) < stage.disparity_unit;
        const float blankness = follows_prior ? fminf(costs.blank_variance * quick_reciprocal(window.variance), 1.0f) : 0.0f;
        const u32 confidence = fminf(fmaxf(255.0f * correlation, blankness * prior.confidence), 255.0f);
        return {best, u16((1.0f - best_cost) * Hypothesis::SCORE_UNIT), u8(best_views), u8(confidence)};
    }

    // False if the pixel has no data, or no sample is like it.
    DEVICE bool begin(const Hypothesis& own, const Prior& coarser) {
        const u32 centre = reference_pixel(stage.camera, images, at);
#pragma unroll 1
        for (int spacing = 1; spacing <= 2; ++spacing) {
            if (!has_data(centre) || !window.read(stage, images, at, centre, spacing)) return false;
            if (window.variance >= stage.costs.min_narrow_variance) break;
        }
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            const float difference = colour_difference(centre, reference_pixel(stage.camera, images, place(way, 1)));
            neighbour_shares[way] = 0.25f * __saturatef(1.0f - difference * quick_reciprocal(window.colour_range));
        }
        const float texture = window.variance * quick_reciprocal(stage.costs.prior_variance);
        prior = coarser.inherited(at);
        prior_share = prior.confidence * quick_reciprocal(255.0f * fmaf(texture, texture, 1.0f));
        best = own.plane, best_views = own.views, best_cost = own.cost();
        best_energy = moves.rescoring == Rescoring::NONE ? best_cost + penalty(best) : LARGE;
        return true;
    }

    // The pixel's new hypothesis.
    DEVICE Hypothesis run(Hypothesis own, const Prior& coarser, u32 seed) {
        bool is_settled = own.cost() < moves.settled_cost;
#pragma unroll
        for (int way = 0; way < 4; ++way) {
            neighbours[way] = stage.camera.has(place(way, 1)) ? borrowed(way, 1).plane : own.plane;
            is_settled &= fabsf(neighbours[way].inverse_depth - own.plane.inverse_depth) < stage.disparity_unit;
        }
        if (is_settled) return own;
        if (!begin(own, coarser)) return {own.plane};
        Random random(seed, at);
        const int first_source = (seed >> 8) % stage.source_count, end = RANDOM + moves.random_planes + moves.perturbations;
        for (int number = moves.rescoring == Rescoring::NONE; number < end; ++number) {
            Plane plane;
            u32 views;
            if (propose(number, random, plane, views)) consider(plane, stage.completed(views, first_source));
        }
        refine();
        return result();
    }
};
