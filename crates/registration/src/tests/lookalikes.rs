//! Scenes that invite a wrong pose, thinned and cut to sectors as real stations often are.

use nalgebra::{Matrix4, Vector3};
use tiepoint_cloud::Cloud;
use tiepoint_cloud::synthetic::Site;
use tiepoint_cloud::thin::thin;
use tiepoint_core::{Context, device_tests};

use super::{RAYS, building, corridor, error, refusal, starting_at};
use crate::rigid::Pose;
use crate::{RegisterOptions, Registration, Scan, register};

/// The distance between two rows of desks.
const ROW: f64 = 1.8;

/// A lecture room of 16 × 11 m. Its desks and pilasters repeat and are symmetric; the bags on the desks are not.
fn lecture_room() -> Site {
    let mut site = corridor(16.0, 11.0);
    [-8.0, 8.0].into_iter().for_each(|x| site.block([x, 0.0, 0.0], [0.2, 11.0, 3.0], 0.0));
    for (x, side) in (-3..=3).flat_map(|row| [-1.0, 1.0].map(|side| (ROW * f64::from(row), side))) {
        site.block([x, 2.8 * side, 0.0], [0.6, 3.6, 0.75], 0.0);
        site.block([x, 5.3 * side, 0.0], [0.4, 0.5, 3.0], 0.0);
        site.block([x, 2.8 * side, 2.7], [0.3, 3.0, 0.3], 0.0);
        let [across, height, yaw] =
            [7.3, 11.9, 5.1].map(|pace: f64| (pace * (x + 2.3 * side + 0.7).powi(2)).fract());
        site.block([x, (1.3 + 3.0 * across) * side, 0.75], [0.35, 0.45, 0.3 + 0.3 * height], 3.0 * yaw);
    }
    site
}

/// The scan from `[x, y]`, thinned to 8 cm, between two azimuths in degrees; and its `world_from_scan`.
fn station(context: &Context, [x, y]: [f64; 2], [from, to]: [f64; 2]) -> (Cloud, Pose) {
    let pose = Pose::translation(x, y, 1.6);
    let mut cloud = lecture_room().scan(&pose, RAYS, 0.002, 0);
    cloud.points.retain(|[x, y, _]| (y.atan2(*x).to_degrees() - from).rem_euclid(360.0) < to - from);
    (thin(context, &cloud, 0.08).unwrap(), pose)
}

fn panoramas(context: &Context) -> ([Cloud; 2], Pose) {
    let [(source, from), (target, to)] =
        [[-2.5, 0.3], [2.7, -0.4]].map(|place| station(context, place, [0.0, 360.0]));
    ([source, target], to.inv_mul(&from))
}

/// Whether the scans are aligned. Fails if that is at a wrong pose.
fn is_aligned(
    context: &Context,
    [source, target]: &[Cloud; 2],
    truth: &Pose,
    options: &RegisterOptions,
) -> bool {
    let Registration::Aligned(found) = register(context, source, target, options).unwrap() else {
        return false;
    };
    let [millimetres, degrees] = error(&found.target_from_source, truth);
    assert!(millimetres < 20.0 && degrees < 0.1, "aligned {millimetres:.0} mm and {degrees:.1}° off");
    true
}

fn the_scanner_of_a_thinned_sector_is_known(context: &Context) {
    let (cloud, _) = station(context, [-2.5, 0.3], [-60.0, 60.0]);
    let scan = Scan::new(context, &cloud).unwrap();
    let is_free = |point: [f64; 3]| {
        scan.visibility.as_ref().unwrap().passed_through((Vector3::from(point) - scan.origin).cast(), 0.1)
    };
    // Near the scanner, far from it, behind it, and under the floor.
    assert_eq!(
        [[1.0, 0.0, 0.5], [8.0, 0.0, 0.0], [-2.0, 0.0, 0.0], [4.0, 0.0, -2.0]].map(is_free),
        [true, true, false, false]
    );
}

fn one_side_of_a_symmetric_room_is_not_laid_on_the_other(context: &Context) {
    let cases = [
        ([-1.0, 0.3], [-60.0, 60.0], [1.0, -0.3], [-60.0, 60.0], true),
        ([-5.0, 0.3], [-60.0, 60.0], [3.0, -0.3], [120.0, 240.0], false),
        ([1.0, 0.3], [-60.0, 60.0], [-1.0, -0.3], [120.0, 240.0], false),
        ([1.0, 0.3], [30.0, 150.0], [-1.0, -0.3], [210.0, 330.0], false),
    ];
    for (place, sector, other_place, other_sector, must_align) in cases {
        let ((source, from), (target, to)) =
            (station(context, place, sector), station(context, other_place, other_sector));
        let found = is_aligned(context, &[source, target], &to.inv_mul(&from), &RegisterOptions::default());
        assert!(found || !must_align, "{place:?} {sector:?}");
    }
}

fn a_wrong_start_does_not_end_at_a_wrong_pose(context: &Context) {
    let (clouds, truth) = panoramas(context);
    let half_turn = Pose::rotation(Vector3::z() * std::f64::consts::PI);
    let about_the_middle = Pose::translation(-2.7, 0.4, 0.0) * half_turn * Pose::translation(2.7, -0.4, 0.0);
    for start in [Pose::identity(), Pose::translation(ROW, 0.0, 0.0) * truth, about_the_middle * truth] {
        is_aligned(context, &clouds, &truth, &starting_at(&start));
    }
    assert!(is_aligned(context, &clouds, &truth, &starting_at(&(Pose::translation(0.2, 0.1, 0.0) * truth))));
}

fn a_mirror_image_is_named(context: &Context) {
    for [mut source, target] in [panoramas(context).0, building().0] {
        source.points.iter_mut().for_each(|point| point.swap(0, 1));
        let said = refusal(context, &[source, target]);
        assert!(said.starts_with("failed") && said.contains("mirror image"), "{said}");
    }
}

fn another_scale_is_named(context: &Context) {
    let (clouds, _) = panoramas(context);
    let cases = [
        (1.005, "0.995 times"),
        (1.02, "0.980 times"),
        (0.92, "1.087 times"),
        (1.0 / 0.3048, "the source is in feet"),
    ];
    for (factor, words) in cases {
        let [mut source, target] = clouds.clone();
        source.transform(&Matrix4::new_scaling(factor).into());
        let said = refusal(context, &[source, target]);
        assert!(said.starts_with("failed") && said.contains(words), "{factor}: {said}");
    }
    // A part of the room is small enough for a rigid pose to fit it loosely.
    let [mut source, target] =
        [[3.0, 0.3], [4.5, -0.3]].map(|place| station(context, place, [-60.0, 60.0]).0);
    source.transform(&Matrix4::new_scaling(1.02).into());
    let said = refusal(context, &[source, target]);
    assert!(said.contains("at 0.98"), "{said}");
}

device_tests!(
    pipeline:
    the_scanner_of_a_thinned_sector_is_known,
    one_side_of_a_symmetric_room_is_not_laid_on_the_other,
    a_wrong_start_does_not_end_at_a_wrong_pose,
    a_mirror_image_is_named,
    another_scale_is_named,
);
