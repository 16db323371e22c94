// Fusion, with a thread for each pixel. cpu.rs explains each step.
#include "transfer.cuh"

constexpr int MAX_FUSION_SOURCES = 16;
constexpr int COMPANY_REACH = 4;
constexpr float MAX_COMPANY_SLOPE = 0.7f;

struct Rules {
    float max_disparity_error, max_relative_error, min_normal_cosine, min_angle, contradiction_margin, min_lone_confidence;
    float lone_inverse_depths[2];
    int min_company;
    u32 doubtful_confidence;
    int min_doubtful_company;
};

struct Witness {
    Transfer transfer;
    Matrix3 reference_from_source;
    Vector3 centre;
    float claim;
    u32 photo;
};

struct Sources {
    const DepthPixel* maps[MAX_FUSION_SOURCES];
    Witness witnesses[MAX_FUSION_SOURCES];
};

DEVICE float density(Vector3 normal, Vector3 ray, float inverse_depth) {
    return fabsf(normal.dot(ray)) * inverse_depth * inverse_depth;
}

KERNEL(TILE_THREADS) confirm(Rules rules, Pinhole camera, const __grid_constant__ Sources sources, int source_count,
                             const DepthPixel* map, DepthPixel* confirmed, u8* are_own) {
    const int2 place = pixel_of_thread();
    if (!camera.has(place)) return;
    const int index = camera.index(place);
    const DepthPixel pixel = load_whole<uint2>(map + index);
    const Vector2 at = as_vector(place);
    const Vector3 ray = camera.ray(at), normal = pixel.unit_normal();
    const float inverse_depth = pixel.inverse_depth, own_density = density(normal, ray, inverse_depth);
    float depth_sum = inverse_depth, doubt = 1.0f;
    Vector3 normal_sum = normal;
    int confirmations = 0, contradictions = 0;
    u32 last_photo = ~0u;
    bool is_own = true;
    for (int source = 0; source < source_count && pixel.is_valid(); ++source) {
        const Witness& witness = sources.witnesses[source];
        const Transfer& transfer = witness.transfer;
        const Landing landing = transfer.land(at, inverse_depth);
        if (!landing.is_inside) continue;
        const DepthPixel other = load_whole<uint2>(sources.maps[source] + transfer.source.index(landing.nearest()));
        if (!other.is_valid()) continue;
        const float disparity = inverse_depth * transfer.parallax(landing);
        const Vector3 other_ray = transfer.source.ray(as_vector(landing.nearest()));
        const Vector3 other_normal = witness.reference_from_source * other.unit_normal();
        const float distance = other.unit_normal().dot(other_ray) / other.inverse_depth + other_normal.dot(witness.centre);
        const float other_depth = other_normal.dot(ray) / distance;
        const float tolerance = fminf(rules.max_disparity_error * quick_reciprocal(disparity), rules.max_relative_error);
        const bool has_say = disparity >= rules.min_angle * transfer.source.focal.x && witness.photo != last_photo;
        if (fabsf(other_depth - inverse_depth) < tolerance * inverse_depth && other_normal.dot(normal) > rules.min_normal_cosine) {
            const float other_density = density(other.unit_normal(), other_ray, other.inverse_depth);
            is_own &= other_density * witness.claim * witness.claim <= own_density;
            if (has_say) {
                ++confirmations, last_photo = witness.photo;
                depth_sum += other_depth, normal_sum = normal_sum + other_normal;
                doubt *= 1.0f - other.confidence * (1.0f / 255.0f);
            }
        } else if (has_say) {
            const float free_depth = other.inverse_depth * (1.0f + rules.contradiction_margin * tolerance);
            contradictions += inverse_depth * landing.depth_ratio > free_depth && other_depth < inverse_depth;
        }
    }
    const float confidence = pixel.confidence * (1.0f / 255.0f);
    const bool is_in_range = inverse_depth >= rules.lone_inverse_depths[0] && inverse_depth < rules.lone_inverse_depths[1];
    const bool is_sure = confirmations > 1 || (is_in_range && fminf(confidence, 1.0f - doubt) >= rules.min_lone_confidence);
    const bool is_confirmed = confirmations > contradictions && is_sure;
    const float share = (confirmations - contradictions) / (confirmations + 0.5f);
    const u32 level = 255.0f * confidence * share + 0.5f;
    confirmed[index] = is_confirmed ? DepthPixel::of(depth_sum / (confirmations + 1), normal_sum, level) : DepthPixel{};
    are_own[index] = is_confirmed && is_own;
}

KERNEL(TILE_THREADS) remove_specks(Rules rules, Pinhole camera, const DepthPixel* confirmed, DepthPixel* kept, u8* are_own) {
    const int2 place = pixel_of_thread();
    if (!camera.has(place)) return;
    const int index = camera.index(place);
    const DepthPixel own = load_whole<uint2>(confirmed + index);
    const Vector3 normal = own.unit_normal();
    const float distance = normal.dot(camera.ray(as_vector(place))), unit = MAX_COMPANY_SLOPE / camera.focal.x;
    const Vector2 gradient{normal.x / camera.focal.x, normal.y / camera.focal.y};
    const int needed = own.confidence < rules.doubtful_confidence ? rules.min_doubtful_company : rules.min_company;
    int company = 0;
    for (int down = -COMPANY_REACH; down <= COMPANY_REACH && own.is_valid() && company < needed; down += 2) {
#pragma unroll
        for (int across = -COMPANY_REACH; across <= COMPANY_REACH; across += 2) {
            const int2 there{place.x + across, place.y + down};
            const float other = camera.has(there) ? confirmed[camera.index(there)].inverse_depth : 0.0f;
            const float along_normal = (distance + gradient.dot(as_vector({across, down}))) * own.inverse_depth;
            company += fabsf(along_normal - distance * other) < unit * (abs(across) + abs(down)) * other;
        }
    }
    const bool is_kept = own.is_valid() && company >= needed;
    kept[index] = is_kept ? own : DepthPixel{};
    if (!is_kept) are_own[index] = 0;
}
