//! The mapper on simulated matches, against the true poses.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::{Arc, Mutex};

use nalgebra::{Matrix3, Vector2, Vector3};
use rand::Rng;
use tiepoint_core::testing::{cpu, reopen};
use tiepoint_core::{Context, Error, RefusalKind, device_tests, seeded_rng};
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::two_view::{PairMatrix, RelativePose};
use tiepoint_geometry::{CameraModel, CameraPrior, Intrinsics, Similarity};
use tiepoint_scene::{Calibration, InitialCamera, Observation, SparseModel, View, ViewGraph, ViewPair};

use super::group::Group;
use super::rotations::{FITTED_MATCHES, relative_poses};
use super::{Omission, Reconstruction, Solution, reconstruct};
use crate::synthetic::{AerialBlock, Imaging, Orbit, gaussian, gaussian_vector};

/// The graph of a `truth`. Its cameras have no distortion, and a stated focal length that is 2% off.
fn graph_of(truth: &SparseModel) -> ViewGraph {
    let camera = |own: &Intrinsics| InitialCamera {
        intrinsics: CameraPrior::pinhole(own.size(), Some(1.02 * own.parameters()[0])).intrinsics(),
        calibration: Calibration::Stated,
        keeps_model: false,
    };
    let view = |image: &tiepoint_scene::PosedImage| View {
        name: image.name.clone(),
        camera: image.camera,
        keypoints: Vec::new(),
        time: None,
        position: None,
    };
    let (mut views, mut matches) =
        (Vec::from_iter(truth.images.iter().map(view)), BTreeMap::<_, Vec<_>>::new());
    for track in truth.tracks.iter() {
        let add = |own: &Observation| {
            let keypoints = &mut views[own.image as usize].keypoints;
            keypoints.push([own.pixel[0], own.pixel[1], 0.0]);
            (own.image as usize, keypoints.len() as u32 - 1)
        };
        let mut features: Vec<_> = track.iter().map(add).collect();
        features.sort_unstable();
        for (index, a) in features.iter().enumerate() {
            features[index + 1..]
                .iter()
                .for_each(|b| matches.entry([a.0, b.0]).or_default().push([a.1, b.1]));
        }
    }
    let pair = |(views, matches): ([usize; 2], Vec<_>)| ViewPair {
        views,
        matches,
        matrix: Some(fundamental(truth, views)),
    };
    let pairs = matches.into_iter().filter(|(_, matches)| matches.len() >= 15).map(pair).collect();
    ViewGraph { cameras: truth.cameras.iter().map(camera).collect(), views, pairs }
}

fn fundamental(truth: &SparseModel, views: [usize; 2]) -> PairMatrix {
    let pose = RelativePose::between(views.map(|view| &truth.images[view].camera_from_world));
    let [a, b]: [Matrix3<f64>; 2] =
        views.map(|view| truth.cameras[truth.images[view].camera].calibration().try_inverse().unwrap());
    PairMatrix::Fundamental(
        b.transpose() * pose.translation.cross_matrix() * pose.rotation.to_rotation_matrix() * a,
    )
}

/// With no tags: a guessed camera for each photo.
fn untagged(mut graph: ViewGraph) -> ViewGraph {
    let guess = |view: &View| InitialCamera {
        intrinsics: CameraPrior::pinhole(graph.cameras[view.camera].intrinsics.size(), None).intrinsics(),
        calibration: Calibration::Guessed,
        keeps_model: false,
    };
    graph.cameras = graph.views.iter().map(guess).collect();
    graph.views.iter_mut().enumerate().for_each(|(index, view)| view.camera = index);
    graph
}

/// Observes all points of a `truth` anew, in the images that `shows` allows for a point's old track.
fn observed_again(truth: &SparseModel, shows: impl Fn(usize, &[Observation]) -> bool) -> SparseModel {
    let (mut model, rng) = (SparseModel { tracks: Default::default(), ..truth.clone() }, &mut seeded_rng(5));
    for (point, track) in truth.points.iter().zip(truth.tracks.iter()) {
        let observe = |image: usize| {
            let pixel = truth.project(image, point)?;
            let is_inside = truth.camera_of(image).contains(&pixel);
            let pixel: Vector2<f32> = pixel.map(|own| (own + 0.5 * gaussian(rng)) as f32);
            is_inside.then_some(Observation {
                image: image as u32,
                feature: 0,
                pixel: pixel.into(),
                deviation: 1.0,
            })
        };
        model.tracks.push((0..truth.images.len()).filter(|&image| shows(image, track)).filter_map(observe));
    }
    model
}

fn has(track: &[Observation], image: usize) -> bool {
    track.iter().any(|own| own.image as usize == image)
}

/// The error of the centres, in the truth's unit.
fn error(solution: &Solution, truth: &SparseModel) -> f64 {
    let pair =
        |(image, &view): (&tiepoint_scene::PosedImage, &usize)| [image.centre(), truth.images[view].centre()];
    let centres: Vec<_> = solution.model.images.iter().zip(&solution.views).map(pair).collect();
    Similarity::fit(&centres, None, false).rmse(&centres)
}

/// The one model of all photos, which must lie within `tolerance` of the `truth`.
#[track_caller]
fn solved(context: &Context, graph: &ViewGraph, truth: &SparseModel, tolerance: f64) -> SparseModel {
    let Reconstruction { mut solutions, omitted } = reconstruct(context, graph, 0).unwrap();
    assert_eq!((solutions.len(), omitted), (1, vec![]));
    assert!(
        error(&solutions[0], truth) < tolerance,
        "{} {:?}",
        error(&solutions[0], truth),
        solutions[0].model.cameras[0]
    );
    solutions.remove(0).model
}

#[track_caller]
fn refusal(graph: &ViewGraph) -> RefusalKind {
    match reconstruct(&cpu(), graph, 0) {
        Err(Error::Refused(refusal)) => refusal.kind,
        other => panic!("{:?}", other.map(|found| found.solutions[0].views.clone())),
    }
}

fn orbit(photos: usize, camera: Intrinsics) -> SparseModel {
    Orbit { photos, imaging: Imaging { camera, ..Imaging::default() } }.generate()
}

device_tests!(pipeline: a_flight_is_solved_despite_wrong_matches);

fn a_flight_is_solved_despite_wrong_matches(context: &Context) {
    let (truth, rng) = (AerialBlock::default().generate(), &mut seeded_rng(1));
    let mut graph = graph_of(&truth);
    for pair in &mut graph.pairs {
        let count = graph.views[pair.views[1]].keypoints.len() as u32;
        pair.matches.iter_mut().step_by(25).for_each(|features| features[1] = rng.random_range(0..count));
    }
    let model = solved(context, &graph, &truth, 0.1);
    assert!(
        model.points.len() * 10 > truth.points.len() * 8,
        "{} of {}",
        model.points.len(),
        truth.points.len()
    );
    assert_eq!(model.cameras[0].model(), CameraModel::SimpleRadial);
}

#[test]
fn a_straight_line_over_flat_ground_keeps_its_uneven_spacing() {
    let line = AerialBlock {
        strips: 1,
        photos_per_strip: 16,
        relief: 0.0,
        turbulence: 0.0,
        forward_overlap: 0.85,
        ..AerialBlock::default()
    };
    let mut truth = line.generate();
    truth.images.iter_mut().step_by(3).for_each(|image| image.camera_from_world.translation.y += 5.0);
    let truth = observed_again(&truth, |_, _| true);
    solved(&cpu(), &graph_of(&truth), &truth, 0.3);
}

#[test]
fn photos_that_only_rotate_join_a_block_but_make_none() {
    let mut truth = orbit(16, Imaging::default().camera);
    let first = truth.images[0].clone();
    let rotated = |step: usize| Pose::rotation(Vector3::y() * 0.05 * step as f64) * first.camera_from_world;
    truth.images.extend(
        (1..4).map(|step| tiepoint_scene::PosedImage { camera_from_world: rotated(step), ..first.clone() }),
    );
    let block = observed_again(&truth, |image, track| has(track, if image < 16 { image } else { 0 }));
    solved(&cpu(), &graph_of(&block), &block, 0.01);
    assert_eq!(refusal(&graph_of(&observed_again(&truth, |image, _| image >= 16))), RefusalKind::Degenerate);
}

#[test]
fn untagged_photos_share_a_camera_unless_they_are_zoomed() {
    let mut truth = orbit(20, Imaging::default().camera);
    truth.cameras.push(Intrinsics::new(
        CameraModel::SimpleRadial,
        [1600, 1200],
        &[1700.0, 800.0, 600.0, 0.02],
    ));
    [3, 11].into_iter().for_each(|image| truth.images[image].camera = 1);
    let truth = observed_again(&truth, |image, track| has(track, image));
    let model = solved(&cpu(), &untagged(graph_of(&truth)), &truth, 0.02);
    assert_eq!(
        model.cameras.len(),
        3,
        "{:?}",
        model.cameras.iter().map(|own| own.parameters()[0]).collect::<Vec<_>>()
    );
    for (image, expected) in [(0, 1400.0), (3, 1700.0), (11, 1700.0)] {
        assert!((model.cameras[model.images[image].camera].parameters()[0] / expected - 1.0).abs() < 0.02);
    }
}

#[test]
fn a_fisheye_is_recognised() {
    let camera =
        Intrinsics::new(CameraModel::SimpleRadialFisheye, [1600, 1200], &[620.0, 800.0, 600.0, 0.02]);
    let imaging = Imaging { camera, points_per_photo: 400, ..Imaging::default() };
    let truth = AerialBlock {
        imaging,
        relief: 25.0,
        turbulence: 0.1,
        forward_overlap: 0.88,
        side_overlap: 0.85,
        ..AerialBlock::default()
    }
    .generate();
    let found = solved(&cpu(), &untagged(graph_of(&truth)), &truth, 0.15).cameras[0];
    assert!(
        found.model().name().contains("FISHEYE") && (found.parameters()[0] - 620.0).abs() < 3.0,
        "{found:?}"
    );
}

#[test]
fn a_fisheye_that_sees_more_than_a_hemisphere_is_calibrated() {
    const FOCAL: f64 = 400.0;
    let (middle, rng) = (Vector2::new(815.0, 588.0), &mut seeded_rng(3));
    let mut truth = AerialBlock { strips: 1, photos_per_strip: 10, ..AerialBlock::default() }.generate();
    truth.tracks = Default::default();
    for _ in 0..1500 {
        // The points lie all around the flight, and some above it.
        let point = Vector3::new(0.0, 100.0, 100.0)
            + gaussian_vector(rng).normalize() * rng.random_range(200.0..500.0);
        let observe = |(image, posed): (u32, &tiepoint_scene::PosedImage)| {
            let ray = posed.camera_from_world.transform_point(&point.into()).coords;
            let angle = Some(ray.angle(&Vector3::z())).filter(|angle| angle.to_degrees() < 100.0)?;
            let pixel = middle + ray.xy().normalize() * FOCAL * angle + gaussian_vector(rng).xy() * 0.3;
            let is_inside = truth.cameras[0].contains(&pixel);
            is_inside.then_some(Observation { image, feature: 0, pixel: pixel.cast().into(), deviation: 1.0 })
        };
        let track: Vec<_> = (0..).zip(&truth.images).filter_map(observe).collect();
        truth.tracks.push(track);
    }
    let found = solved(&cpu(), &untagged(graph_of(&truth)), &truth, 0.1).cameras[0].calibration();
    assert!((found.m11 - FOCAL).abs() < 1.0 && (found.column(2).xy() - middle).norm() < 0.5, "{found}");
}

#[test]
fn photos_that_all_face_different_ways_need_known_lenses() {
    let mut truth = orbit(12, Imaging::default().camera);
    let few = observed_again(&truth, |image, _| image < 3);
    assert_eq!(reconstruct(&cpu(), &untagged(graph_of(&few)), 0).unwrap().solutions[0].views, [0, 1, 2]);

    truth.images = truth.images.into_iter().step_by(3).collect();
    let truth = observed_again(&truth, |_, _| true);
    let graph = graph_of(&truth);
    solved(&cpu(), &graph, &truth, 0.05);
    assert_eq!(refusal(&untagged(graph)), RefusalKind::Degenerate);
}

#[test]
fn a_relative_rotation_is_as_precise_as_when_it_starts_from_the_truth() {
    let truth =
        AerialBlock { forward_overlap: 0.95, relief: 40.0, strips: 1, ..AerialBlock::default() }.generate();
    let graph = graph_of(&truth);
    let group = Group::of(&graph);
    for pair in &group.pairs {
        let rays = group.sample_rays(pair, group.cameras_of(pair), FITTED_MATCHES);
        let rotation =
            RelativePose::between(pair.images.map(|own| &truth.images[own].camera_from_world)).rotation;
        let found = relative_poses(&group, pair)[0];
        let expected = RelativePose::fit(&rays, rotation, found.noise).unwrap();
        assert!(found.rotation_deviation < 1.5 * expected.rotation_deviation, "{found:?} {expected:?}");
    }
}

#[test]
fn a_lens_gets_the_terms_that_it_has_and_a_known_one_is_held() {
    let parameters = [1400.0, 1400.0, 812.0, 590.0, -0.15, 0.1, 0.003, 0.0];
    let camera = Intrinsics::new(CameraModel::OpenCv, [1600, 1200], &parameters);
    let imaging = Imaging { camera, noise: 0.2, points_per_photo: 500, ..Imaging::default() };
    let truth = AerialBlock { imaging, relief: 25.0, turbulence: 0.1, ..AerialBlock::default() }.generate();
    let mut graph = graph_of(&truth);
    let found = solved(&cpu(), &graph, &truth, 0.02).cameras[0];
    let tolerances = [2.0, 2.0, 1.0, 1.0, 0.002, 0.004, 2e-4, 0.0];
    assert_eq!(found.model(), CameraModel::OpenCv);
    assert!(
        (0..8).all(|term| (found.parameters()[term] - parameters[term]).abs() <= tolerances[term]),
        "{found:?}"
    );

    graph.cameras[0] =
        InitialCamera { intrinsics: camera, calibration: Calibration::Known, keeps_model: true };
    assert_eq!(solved(&cpu(), &graph, &truth, 0.02).cameras, [camera]);
}

#[test]
fn two_photos_are_enough() {
    let truth =
        observed_again(&orbit(24, Imaging::default().camera), |image, track| image < 2 && has(track, image));
    let Reconstruction { solutions, omitted } = reconstruct(&cpu(), &graph_of(&truth), 0).unwrap();
    let [found, expected] = [&solutions[0].model, &truth]
        .map(|model| RelativePose::between([0, 1].map(|own| &model.images[own].camera_from_world)));
    assert!(
        found.rotation.angle_to(&expected.rotation) < 0.02
            && found.translation.angle(&expected.translation) < 0.03
    );
    assert!(omitted.len() == 22 && omitted.iter().all(|(_, omission)| *omission == Omission::Unmatched));
}

#[test]
fn groups_get_a_model_each_and_a_photo_of_wrong_matches_gets_none() {
    let truth = AerialBlock { strips: 1, photos_per_strip: 14, ..AerialBlock::default() }.generate();
    let (mut graph, rng) = (graph_of(&truth), &mut seeded_rng(2));
    graph.pairs.retain(|pair| (pair.views[0] < 5) == (pair.views[1] < 5));
    graph.views[13]
        .keypoints
        .iter_mut()
        .for_each(|own| *own = [rng.random_range(0.0..1600.0), rng.random_range(0.0..1200.0), 0.0]);
    let Reconstruction { solutions, omitted } = reconstruct(&cpu(), &graph, 0).unwrap();
    assert_eq!(
        Vec::from_iter(solutions.iter().map(|own| own.views.clone())),
        [Vec::from_iter(5..13), Vec::from_iter(0..5)]
    );
    assert!(matches!(omitted[..], [(13, Omission::Misfit { .. })]), "{omitted:?}");
}

#[test]
fn any_number_of_threads_gives_the_same_model() {
    let graph = graph_of(&AerialBlock::default().generate());
    let [one, three] = [1, 3].map(|threads| {
        reconstruct(&reopen(&cpu(), Some(threads), None), &graph, 0).unwrap().solutions.remove(0).model
    });
    assert_eq!(one, three);
}

#[test]
fn duplicates_are_named_and_make_no_block_alone() {
    let mut truth = orbit(16, Imaging::default().camera);
    let mut graph = graph_of(&truth);
    let original = graph.views[3].clone();
    let matches = Vec::from_iter((0..original.keypoints.len() as u32).map(|feature| [feature; 2]));
    let keypoints = original.keypoints.iter().map(|own| own.map(|value| value / 2.0)).collect();
    graph.views.push(View { name: "small.jpg".into(), camera: 1, keypoints, ..original });
    graph
        .cameras
        .push(InitialCamera { intrinsics: truth.cameras[0].resized([800, 600]), ..graph.cameras[0] });
    graph.pairs.push(ViewPair { views: [3, 16], matches, matrix: None });
    let omitted = reconstruct(&cpu(), &graph, 0).unwrap().omitted;
    assert_eq!(omitted, [(16, Omission::Duplicate(truth.images.remove(3).name))]);
    graph.pairs.retain(|pair| pair.views[1] == 16);
    assert_eq!(refusal(&graph), RefusalKind::Degenerate);
}

#[test]
fn progress_rises_to_its_end_without_interruption() {
    let (mut options, reports) = (cpu().options().clone(), Arc::new(Mutex::new(Vec::new())));
    let record = Arc::clone(&reports);
    options.progress = Some(Arc::new(move |progress| record.lock().unwrap().push(progress)));
    reconstruct(&Context::new(&options).unwrap(), &graph_of(&orbit(16, Imaging::default().camera)), 0)
        .unwrap();
    let reports = reports.lock().unwrap();
    let [_calibration, poses @ .., _verdict] = &reports[..] else { panic!("{reports:?}") };
    assert!(poses.iter().all(|own| own.stage == "poses") && poses.is_sorted_by_key(|own| own.done));
    assert!(poses.len() > 3 && poses.last().is_some_and(|last| last.done == last.total), "{poses:?}");
}

/// An observation of a look-alike in another `image`. It is about a pixel off, or the photos would be duplicates.
fn seen_again(own: &Observation, image: u32) -> Observation {
    let rng = &mut seeded_rng(own.pixel[0].to_bits().into());
    Observation { image, pixel: own.pixel.map(|value| value + 0.5 * gaussian(rng) as f32), ..*own }
}

/// An orbit of 32 photos around an object whose lower part looks the same from the opposite side, and its graph, in which
/// opposite photos match better than neighbours do.
fn look_alike_sides() -> (SparseModel, ViewGraph) {
    let mut truth =
        Orbit { photos: 32, imaging: Imaging { points_per_photo: 400, ..Imaging::default() } }.generate();
    let half_turn = Pose::rotation(Vector3::z() * PI);
    (16..32).for_each(|image| {
        truth.images[image].camera_from_world = truth.images[image - 16].camera_from_world * half_turn
    });
    let truth = observed_again(&truth, |image, track| has(track, image));
    let mut matched = SparseModel { tracks: Default::default(), ..truth.clone() };
    for (point, track) in truth.points.iter().zip(truth.tracks.iter()) {
        let opposite = |own: &Observation| seen_again(own, (own.image + 16) % 32);
        matched
            .tracks
            .push(track.iter().copied().chain(track.iter().filter(|_| point.z < 0.1).map(opposite)));
    }
    let graph = graph_of(&matched);
    (truth, graph)
}

#[test]
fn the_order_of_the_photos_unfolds_look_alike_sides() {
    let (truth, graph) = look_alike_sides();
    solved(&cpu(), &graph, &truth, 0.02);
}

#[test]
fn a_building_that_matches_only_its_twin_is_ambiguous() {
    let (_, mut graph) = look_alike_sides();
    graph.pairs.retain(|pair| pair.views.iter().all(|view| view % 16 < 8));
    assert_eq!(refusal(&graph), RefusalKind::Ambiguous);
}

#[test]
fn gps_unfolds_look_alikes_that_nothing_else_tells_apart() {
    let truth = AerialBlock {
        strips: 1,
        photos_per_strip: 24,
        turbulence: 0.0,
        relief: 0.0,
        ..AerialBlock::default()
    }
    .generate();
    // Photos 12 and later stand over an exact copy of the ground under the first twelve.
    let period = truth.images[12].centre() - truth.images[0].centre();
    let mut matched = SparseModel { tracks: Default::default(), ..truth.clone() };
    for (point, track) in truth.points.iter().zip(truth.tracks.iter()) {
        let copy = |own: &Observation| seen_again(own, own.image + 12);
        matched
            .tracks
            .push(track.iter().copied().chain(track.iter().filter(|_| point.y < 0.3 * period.y).map(copy)));
    }
    let mut graph = graph_of(&matched);
    graph.views.iter_mut().zip(&truth.images).for_each(|(view, image)| view.position = Some(image.centre()));
    solved(&cpu(), &graph, &truth, 1.0);
}

#[test]
fn two_photos_of_a_plane_that_they_approach_are_ambiguous() {
    let mut truth =
        AerialBlock { strips: 1, photos_per_strip: 2, relief: 0.0, ..AerialBlock::default() }.generate();
    truth.images[1].camera_from_world =
        Pose::translation(-25.0, 0.0, -35.0) * truth.images[0].camera_from_world;
    assert_eq!(refusal(&graph_of(&observed_again(&truth, |_, _| true))), RefusalKind::Ambiguous);
}
