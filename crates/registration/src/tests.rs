use nalgebra::{Matrix4, Vector3};
use tiepoint_cloud::Cloud;
use tiepoint_cloud::synthetic::{Site, terrain};
use tiepoint_core::testing::{self, reopen};
use tiepoint_core::{Context, cuda_test, device_tests};

mod lookalikes;

use crate::rigid::{Pose, Rows, rows};
use crate::{Alignment, RegisterOptions, Registration, register};

pub const RAYS: usize = 400_000;

/// How far `found` is from `truth`: in millimetres at the scanner, and in degrees.
pub fn error(found: &Rows, truth: &Pose) -> [f64; 2] {
    let off = truth.inverse().to_homogeneous() * Matrix4::from(*found).transpose();
    [
        1e3 * off.fixed_view::<3, 1>(0, 3).norm(),
        ((off - Matrix4::identity()).fixed_view::<3, 3>(0, 0).norm() / 2f64.sqrt()).to_degrees(),
    ]
}

pub fn is_precise(found: &Rows, truth: &Pose) -> bool {
    let [millimetres, degrees] = error(found, truth);
    millimetres < 2.0 && degrees < 0.005
}

/// Two scans of `site`, and `target_from_source`.
fn scans(site: &Site, stations: [Pose; 2]) -> ([Cloud; 2], Pose) {
    (
        [0, 1].map(|side| site.scan(&stations[side], RAYS, 0.002, side as u64)),
        stations[1].inv_mul(&stations[0]),
    )
}

fn building() -> ([Cloud; 2], Pose) {
    scans(&Site::building(1), [1, 2].map(|number| Site::station(number, 12)))
}

fn aligned(context: &Context, [source, target]: &[Cloud; 2], options: &RegisterOptions) -> Alignment {
    match register(context, source, target, options).unwrap() {
        Registration::Aligned(found) => *found,
        other => panic!("{other}"),
    }
}

fn refusal(context: &Context, [source, target]: &[Cloud; 2]) -> String {
    register(context, source, target, &RegisterOptions::default()).unwrap().to_string()
}

fn starting_at(pose: &Pose) -> RegisterOptions {
    RegisterOptions { init: Some(rows(pose)), ..Default::default() }
}

fn two_stations_are_aligned_to_survey_precision_at_any_thread_count(context: &Context) {
    let (clouds, truth) = building();
    let found = aligned(context, &clouds, &RegisterOptions::default());
    assert!(is_precise(&found.target_from_source, &truth), "{:?}", error(&found.target_from_source, &truth));
    assert!(
        found.rmse < 0.003
            && (0.3..0.9).contains(&found.overlap)
            && (0..6).all(|axis| found.information[axis][axis] > 0.0)
    );
    assert_eq!(aligned(&reopen(context, Some(1), None), &clouds, &RegisterOptions::default()), found);
}

fn frames_units_and_junk_change_nothing(context: &Context) {
    let (mut clouds, truth) = building();
    let frames = [
        Pose::new(Vector3::new(465e3, 5250e3, 520.0), Vector3::new(2.0, 1.0, 0.3)),
        Pose::translation(4e5, 5e6, 0.0),
    ]
    .map(|pose| pose.to_homogeneous().append_scaling(1000.0));
    for (cloud, frame) in clouds.iter_mut().zip(frames) {
        cloud.points.extend_from_within(..50_000);
        cloud.points.extend([[f64::NAN; 3], [1000.0, 0.0, 0.0]]);
        cloud.transform(&frame.transpose().into());
        cloud.points.extend(vec![[0.0; 3]; 100_000]);
    }
    let found =
        Matrix4::from(aligned(context, &clouds, &RegisterOptions::default()).target_from_source).transpose();
    assert!(is_precise(&(frames[1].try_inverse().unwrap() * found * frames[0]).transpose().into(), &truth));
}

fn a_start_and_a_level_are_heeded(context: &Context) {
    let (clouds, truth) = building();
    let rough = rows(&(truth * Pose::new(Vector3::new(1.5, -1.0, 0.3), Vector3::new(0.02, 0.0, 0.1))));
    for (init, levelled) in [(Some(rough), false), (Some(rough), true), (None, true)] {
        let found = aligned(context, &clouds, &RegisterOptions { init, levelled, ..Default::default() })
            .target_from_source;
        assert!(is_precise(&found, &truth) && (found[2][0].abs() + found[2][1].abs() < 1e-12) == levelled);
    }
    let found = aligned(context, &clouds, &starting_at(&Pose::translation(0.0, 0.0, 500.0)));
    assert!(is_precise(&found.target_from_source, &truth) && found.warnings[0].contains("given start"));
}

fn corridor(length: f64, width: f64) -> Site {
    let mut site = Site::default();
    [-0.5 * width, 0.5 * width].into_iter().for_each(|y| site.block([0.0, y, 0.0], [length, 0.2, 3.0], 0.0));
    site.block([0.0, 0.0, 3.0], [length, width + 1.0, 0.2], 0.0);
    site
}

fn what_can_slide_or_turn_is_ambiguous(context: &Context) {
    let stations = [Pose::new(Vector3::new(2.0, 0.4, 1.4), Vector3::z()), Pose::translation(0.0, 0.0, 1.6)];
    let said = refusal(context, &scans(&corridor(400.0, 3.2), stations).0);
    assert!(said.starts_with("ambiguous") && said.contains("slide along"), "{said}");
    assert!(refusal(context, &scans(&Site::default(), stations).0).starts_with("ambiguous"));
    let cone = |seed| {
        Cloud::new(
            terrain(30_000, 1.0, seed)
                .points
                .iter()
                .map(|&[up, around, _]| {
                    let (radius, (sine, cosine)) =
                        (1.0 + 0.3 * (9.0 * up * up).sin() + up, (around * std::f64::consts::TAU).sin_cos());
                    [radius * cosine, radius * sine, 4.0 * up]
                })
                .collect(),
        )
    };
    let said = refusal(context, &[cone(1), cone(2)]);
    assert!(said.starts_with("ambiguous") && said.contains("turn about (0.00, 0.00, 1.00)"), "{said}");
}

fn repeated_bays_have_a_rival(context: &Context) {
    let mut site = Site::default();
    site.block([0.0, 6.0, 0.0], [400.0, 1.0, 7.0], 0.0);
    for x in (-20..20).map(|bay| 5.0 * f64::from(bay)) {
        site.block([x, 5.0, 0.0], [1.2, 2.0, 5.0], 0.0);
        site.block([x + 2.0, 3.0, 0.0], [1.0, 1.0, 1.5], 0.6);
    }
    let said = refusal(
        context,
        &scans(&site, [Pose::translation(6.0, -2.0, 1.5), Pose::translation(0.0, -3.0, 1.6)]).0,
    );
    assert!(said.starts_with("ambiguous") && said.contains("second pose"), "{said}");
}

/// A hall of 9 × 6 m that is the same after half a turn, but for its furniture, which `layout` moves.
fn room(layout: f64) -> Site {
    let mut site = corridor(9.0, 6.0);
    [-4.5, 4.5].into_iter().for_each(|x| site.block([x, 0.0, 0.0], [0.2, 6.0, 3.0], 0.0));
    site.block([3.0 - layout, 2.5, 0.0], [1.6, 0.7, 2.0], 0.0);
    site.block([-2.0, layout - 1.2, 0.0], [1.8, 0.9, 0.8], 0.4);
    site.block([1.0 + layout, -2.3, 0.0], [1.0, 1.0, 1.2], 0.0);
    site
}

fn furniture_and_crates_tell_twins_apart(context: &Context) {
    let mut tunnel = corridor(300.0, 3.2);
    for (x, y) in (-30..30).flat_map(|bay| [-1.5, 1.5].map(|y| (4.0 * f64::from(bay), y))) {
        tunnel.block([x, y, 0.0], [0.5, 0.7, 3.0], 0.0);
    }
    [(-2.5, 0.9), (3.2, -0.9), (7.0, 0.8)]
        .into_iter()
        .for_each(|(x, y)| tunnel.block([x, y, 0.0], [1.0, 0.8, 1.3], 0.3));
    // In the tunnel the scanners stand exactly a bay apart, and so see nearly the same.
    for (site, [from, to]) in [(room(0.0), [[-1.5, 1.0], [1.5, -1.0]]), (tunnel, [[5.0, 0.0], [1.0, 0.0]])] {
        let (clouds, truth) =
            scans(&site, [from, to].map(|[x, y]| Pose::new(Vector3::new(x, y, 1.5), Vector3::z() * x)));
        for levelled in [false, true] {
            assert!(is_precise(
                &aligned(context, &clouds, &RegisterOptions { levelled, ..Default::default() })
                    .target_from_source,
                &truth
            ));
        }
    }
    let rooms = [0.0, 2.0].map(|layout| room(layout).scan(&Pose::translation(0.0, 0.0, 1.5), RAYS, 0.002, 0));
    assert!(!refusal(context, &rooms).starts_with("aligned"));
}

fn strangers_look_alikes_and_other_units_are_not_aligned(context: &Context) {
    let ([mut source, target], _) = building();
    assert!(refusal(context, &[terrain(40_000, 60.0, 1), target.clone()]).starts_with("failed"));
    // The hall is the same from its far side, but what stands around it is not.
    assert!(
        !refusal(context, &scans(&Site::building(1), [2, 6].map(|number| Site::station(number, 8))).0)
            .starts_with("aligned")
    );
    assert!(
        refusal(context, &[Cloud::new(vec![[1.0; 3]; 500]), target.clone()])
            .contains("too few distinct points: 1,")
    );
    source.transform(&Matrix4::new_scaling(1000.0).into());
    assert!(refusal(context, &[source, target]).contains("factor of 1,000"));
}

device_tests!(
    pipeline:
    two_stations_are_aligned_to_survey_precision_at_any_thread_count,
    frames_units_and_junk_change_nothing,
    a_start_and_a_level_are_heeded,
    what_can_slide_or_turn_is_ambiguous,
    repeated_bays_have_a_rival,
    furniture_and_crates_tell_twins_apart,
    strangers_look_alikes_and_other_units_are_not_aligned,
);

cuda_test! {
    fn the_gpu_agrees_with_the_cpu() {
        let (clouds, truth) = building();
        let [host, gpu] = [testing::cpu(), testing::cuda()].map(|context| aligned(&context, &clouds, &RegisterOptions::default()));
        let [host, gpu] = [host, gpu].map(|found| error(&found.target_from_source, &truth));
        assert!((host[0] - gpu[0]).abs() < 0.2 && (host[1] - gpu[1]).abs() < 5e-4, "{host:?} {gpu:?}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    testing::assert_kernels_compile(&crate::KERNELS);
}
