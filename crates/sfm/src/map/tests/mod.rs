mod scene;

use nalgebra::{Vector2, Vector3};
use tiepoint_core::RefusalKind;
use tiepoint_geometry::shape::mean;

use self::scene::{SPOTS, Scene, UTM};
use super::measurement::{Measurement, Node};
use super::*;
use crate::adjust::{FreeTerms, ParameterPrior, Unknown};
use crate::synthetic::{AerialBlock, Imaging, Orbit};

#[test]
fn each_jacobian_is_the_derivative_of_its_residual() {
    let model = Scene::aerial().truth;
    let orientation = Network::default().orientation(&model);
    let orientation =
        crate::adjust::Orientation { extras: vec![[5.0, 9.0, 2.0].into(), Vector3::x()], ..orientation };
    let (nodes, mark) = ([Node::Centre(1), Node::Extra(0)], Mark { image: 1, pixel: Vector2::zeros() });
    for measurement in [
        Measurement::Position { node: nodes[0], shift: Some(1), position: Vector3::y() },
        Measurement::Pixel { extra: 0, camera: 0, mark },
        Measurement::Distance { nodes, length: 1.0 },
        Measurement::Direction { image: 1, in_camera: Vector3::y(), in_world: Vector3::z() },
    ] {
        let residual = measurement.evaluate(&orientation);
        for (unknown, jacobian) in &residual.jacobians {
            for column in 0..jacobian.ncols() {
                let mut moved = orientation.clone();
                match *unknown {
                    Unknown::Pose(image) => {
                        moved.poses[image] = tiepoint_geometry::rigid::stepped(
                            &moved.poses[image],
                            &nalgebra::Vector6::ith(column, 1e-7),
                        )
                    }
                    Unknown::Extra(extra) => moved.extras[extra][column] += 1e-7,
                    Unknown::Camera(_) => {
                        moved.cameras[0] = Scene::new(model.clone(), UTM)
                            .miscalibrated(column, model.cameras[0].parameters()[column] + 1e-7)
                            .camera
                    }
                }
                let slope = (measurement.evaluate(&moved).values - &residual.values) / 1e-7;
                assert!(
                    (slope - jacobian.column(column)).norm() < 1e-3,
                    "{measurement:?} {unknown:?} {column}"
                );
            }
        }
    }
}

#[test]
fn a_fix_that_is_kilometres_off_does_not_move_the_block() {
    let scene =
        Scene::aerial().with_fixes(1.0, None, |image| [if image == 4 { 3000.0 } else { 0.0 }, 0.0, 0.0]);
    let outcome = scene.place().unwrap();
    let [gps] = &outcome.report.gps[..] else { panic!() };
    assert!(scene.rmse(&outcome) < 1.5 && gps.rejected == ["00004.jpg"], "{} {gps:?}", scene.rmse(&outcome));
    assert!(gps.kind == "gps" && (0.7..1.4).contains(&gps.horizontal), "{gps:?}");
    assert!(outcome.warnings.contains("00004.jpg") && outcome.report.heights.unwrap().contains("GPS tags"));
}

#[test]
fn rtk_takes_out_a_dome_and_its_real_accuracy_is_found() {
    let scene = Scene::aerial().miscalibrated(3, -0.04).with_fixes(0.02, Some(0.02), |_| [0.0; 3]);
    let outcome = scene.place().unwrap();
    assert!(
        scene.rmse(&outcome) < 0.15 && outcome.warnings.is_empty(),
        "{} {}",
        scene.rmse(&outcome),
        outcome.warnings
    );
    let overstated = Scene::aerial().with_fixes(0.4, Some(0.02), |_| [0.0; 3]).place().unwrap();
    assert!((0.3..0.55).contains(&overstated.report.gps[0].horizontal), "{:?}", overstated.report.gps);
    assert!(overstated.rms_px() < 1.005 * outcome.rms_px());
}

#[test]
fn one_of_four_rtk_fixes_is_left_out_only_for_a_gross_error() {
    for (error, rejected) in [(0.3, 0), (20.0, 1)] {
        let offset = |image| [if image == 5 { error } else { 0.0 }, 0.0, 0.0];
        let mut scene = Scene::aerial().with_fixes(0.01, Some(0.01), offset);
        let others = (0..18).filter(|image| ![0, 5, 12, 17].contains(image));
        others.for_each(|image| scene.survey.captures[image].fix = None);
        let gps = scene.place().unwrap().report.gps.remove(0);
        assert!(gps.rejected.len() == rejected && (gps.horizontal > 0.05) == (rejected == 0), "{gps:?}");
    }
}

#[test]
fn control_finds_the_shift_of_each_flight_and_check_points_test_the_result() {
    let shift = |image| if image < 12 { [0.5, -0.3, 40.0] } else { [-1.0, 0.2, 47.0] };
    let mut scene = Scene::aerial().with_fixes(0.02, Some(0.02), shift).with_control(&SPOTS, 0.01);
    (0..18).for_each(|image| {
        scene.survey.captures[image].time = Some(if image < 12 { 0.0 } else { 900.0 } + image as f64)
    });
    scene.survey.points[5..].iter_mut().for_each(|point| point.check = true);
    let outcome = scene.place().unwrap();
    assert!(
        scene.rmse(&outcome) < 0.12 && outcome.control().check_rmse.unwrap() < 0.1,
        "{:?}",
        outcome.report
    );
    for (found, image) in outcome.report.gps_shifts.iter().zip([0, 12]) {
        assert!((Vector3::from(found.shift) - Vector3::from(shift(image))).norm() < 0.1, "{found:?}");
    }
    assert!(outcome.report.gps_shifts.len() == 2 && outcome.report.heights.unwrap().contains("control list"));
    let spoilt = scene
        .change_places(|index, place| place.horizontal[0] += if index == 7 { 5.0 } else { 0.0 })
        .place()
        .unwrap();
    assert!(
        spoilt.model == outcome.model && spoilt.warnings.contains("the check points miss by 2.8"),
        "{}",
        spoilt.warnings
    );
}

#[test]
fn good_control_takes_out_a_dome_and_loose_control_bends_nothing() {
    let scene = Scene::aerial().miscalibrated(3, -0.03).with_control(&SPOTS, 0.01);
    let tight = scene.place().unwrap();
    assert!(
        scene.rmse(&tight) < 0.12 && tight.unused().is_empty() && tight.control().accuracy.unwrap() < 0.05
    );
    for count in [4, 5, 8] {
        let loose = Scene::aerial().with_control(&SPOTS[..count], 2.0).place().unwrap();
        let (accuracy, radial) = (loose.control().accuracy.unwrap(), loose.model.cameras[0].parameters()[3]);
        assert!(
            (0.8..4.0).contains(&accuracy) && loose.unused().is_empty(),
            "{count}: {:?}",
            loose.control()
        );
        assert!(
            (radial + 0.05).abs() < 0.002 && loose.rms_px() < 1.002 * tight.rms_px(),
            "{count}: {radial}"
        );
    }
}

#[test]
fn blunders_are_named_by_point_and_photo() {
    for (count, wrong) in [(5, &[(1, 0.9)][..]), (4, &[(2, 9000.0)]), (8, &[(0, 3.0), (6, -2.0)])] {
        let mut scene = Scene::aerial().with_control(&SPOTS[..count], 0.01).change_places(|index, place| {
            place.horizontal[0] += wrong.iter().find(|own| own.0 == index).map_or(0.0, |own| own.1);
        });
        scene.survey.points[3].marks[1].pixel.x += 9.0;
        let (outcome, image) = (scene.place().unwrap(), scene.survey.points[3].marks[1].image);
        assert_eq!(
            outcome.unused(),
            Vec::from_iter(wrong.iter().map(|own| format!("P{}", own.0))),
            "{}",
            outcome.warnings
        );
        assert!(
            outcome.warnings.contains(&format!("the mark of P3 in {image:05}.jpg")),
            "{}",
            outcome.warnings
        );
        assert!(scene.rmse(&outcome) < 0.2, "{count}: {}", scene.rmse(&outcome));
    }
}

#[test]
fn a_wrong_height_among_four_corners_is_blamed_on_none() {
    let corners = SPOTS[..4].iter().map(|&spot| Vector2::from(spot).push(0.0));
    let scene = Scene::aerial().with_points(corners, 0.0);
    let outcome = scene
        .change_places(|index, place| place.height = Some(400.0 + f64::from(index == 1) * 5.0))
        .place()
        .unwrap();
    assert!(
        outcome.unused().is_empty() && outcome.warnings.contains("too few to tell which"),
        "{}",
        outcome.warnings
    );
}

#[test]
fn control_that_cannot_place_a_block_is_refused_with_the_cause() {
    let few = || Scene::aerial().with_control(&SPOTS[..2], 0.01);
    assert!(few().refusal().1.contains("too few control points"));
    let line = Scene::aerial()
        .with_points([10.0, 40.0, 70.0, 90.0].map(|along| Vector3::new(along, along, 0.0)), 0.01);
    assert!(line.refusal().1.contains("on one line"));
    for count in [3, 8] {
        let swapped = Scene::aerial().with_control(&SPOTS[..count], 0.01).change_places(|_, place| {
            place.horizontal = [0, 1].map(|axis| UTM.1[axis] + place.horizontal[1 - axis] - UTM.1[1 - axis]);
        });
        assert_eq!(swapped.refusal().0, RefusalKind::Mirrored);
    }
    let astray = Scene::aerial().with_control(&SPOTS[..3], 0.01).change_places(|index, place| {
        place.horizontal[1] += if index == 2 { 900.0 } else { 0.0 };
    });
    assert_eq!(astray.refusal().0, RefusalKind::InconsistentInput);
    let with_gps = few().with_fixes(0.02, Some(0.02), |_| [1.0, 2.0, 40.0]);
    assert!(with_gps.rmse(&with_gps.place().unwrap()) < 0.15);
}

#[test]
fn the_model_follows_the_grid_and_the_curved_earth_in_any_unit() {
    let imaging = Imaging { noise: 0.0, points_per_photo: 60, ..Imaging::default() };
    let long =
        AerialBlock { strips: 2, photos_per_strip: 40, height: 500.0, imaging, ..AerialBlock::default() }
            .generate();
    for (map, metres) in [(UTM, 1.0), (("EPSG:2263", [1e6, 2e5, 100.0]), 0.3048)] {
        let scene = Scene::new(long.clone(), map).with_fixes(0.0, Some(0.02), |_| [0.0; 3]);
        let outcome = scene.place().unwrap();
        // Over these 4 km the grid's scale is 1.6 m in UTM, and the curvature 0.3 m.
        assert!(
            scene.rmse(&outcome) * metres < 0.005 && outcome.rms_px() < 0.01,
            "{} {}",
            scene.rmse(&outcome),
            outcome.rms_px()
        );
    }
}

#[test]
fn one_straight_line_is_levelled_by_the_gimbal_or_the_ground() {
    let line = AerialBlock {
        strips: 1,
        photos_per_strip: 8,
        relief: 1.0,
        turbulence: 0.002,
        ..AerialBlock::default()
    };
    let mut scene = Scene::new(line.generate(), UTM).with_fixes(1.0, None, |_| [0.0; 3]);
    for (cue, degrees) in [("ground", 2.5), ("gimbal", 0.7)] {
        let outcome = scene.place().unwrap();
        assert_eq!(outcome.report.precision.levelled_by.as_deref(), Some(cue));
        assert!(
            outcome.tilt(&scene.truth) < degrees && outcome.warnings.contains("too near one line"),
            "{}",
            outcome.tilt(&scene.truth)
        );
        for (capture, image) in scene.survey.captures.iter_mut().zip(&scene.truth.images) {
            capture.gravity = Some(image.camera_from_world.rotation * -Vector3::z());
        }
    }
}

#[test]
fn the_relative_height_settles_what_vertical_photos_leave_loose() {
    let flat = AerialBlock { relief: 0.5, turbulence: 0.0005, ..AerialBlock::default() };
    let mut scene = Scene::new(flat.generate(), UTM)
        .miscalibrated(0, 1260.0)
        .miscalibrated(3, -0.0405)
        .with_fixes(0.3, None, |_| [0.0; 3]);
    scene.terms = FreeTerms {
        parameters: vec![0, 3],
        priors: vec![ParameterPrior { parameter: 0, mean: 1260.0, deviation: 126.0 }],
        ..scene.terms
    };
    let loose = scene.place().unwrap();
    assert!(
        !loose.report.precision.focal_length_determined
            && loose.warnings.contains("focal length undetermined")
    );
    assert!(mean(scene.errors(&loose).into_iter()).z > 4.0);
    for (capture, image) in scene.survey.captures.iter_mut().zip(&scene.truth.images) {
        capture.relative_height = Some(image.centre().z);
    }
    let height = mean(scene.errors(&scene.place().unwrap()).into_iter()).z;
    assert!(height.abs() < 1.5, "{height}");

    // Control at several heights settles it too.
    scene.survey.captures.iter_mut().for_each(|capture| capture.relative_height = None);
    let scene = scene.with_points(
        SPOTS.iter().zip([0.0, 15.0, 15.0].into_iter().cycle()).map(|(&[x, y], z)| Vector3::new(x, y, z)),
        0.01,
    );
    let held = scene.place().unwrap();
    assert!(
        held.report.precision.focal_length_determined && scene.rmse(&held) < 0.15,
        "{}",
        scene.rmse(&held)
    );
}

#[test]
fn a_dome_is_undetermined_until_control_holds_it() {
    let flat = AerialBlock {
        strips: 1,
        photos_per_strip: 24,
        relief: 0.0,
        turbulence: 0.0,
        ..AerialBlock::default()
    };
    let scene = Scene::new(flat.generate(), UTM);
    let free = scene.place().unwrap();
    assert!(
        !free.report.precision.dome_determined && free.warnings.contains("dome"),
        "{:?}",
        free.report.precision
    );
    let spots =
        (0..10).map(|index| Vector3::new([-40.0, 40.0][index % 2], 10.0 + 118.0 * (index / 2) as f64, 0.0));
    let held = scene.with_points(spots, 0.01).place().unwrap().report;
    assert!(held.precision.dome_determined && held.precision.focal_length_determined, "{:?}", held.precision);
    let LensPrecision { values, deviations, .. } = &held.lenses[0];
    assert!(
        deviations[0].is_none()
            && (values[3] + 0.05).abs() < 4.0 * deviations[3].unwrap()
            && deviations[3] < Some(1e-3)
    );
}

#[test]
fn gps_straightens_a_corridor_that_is_bent_by_a_tenth_of_its_length() {
    let imaging = Imaging { points_per_photo: 60, ..Imaging::default() };
    let corridor = AerialBlock {
        strips: 1,
        photos_per_strip: 100,
        relief: 1.0,
        turbulence: 0.002,
        imaging,
        ..AerialBlock::default()
    };
    let scene =
        Scene::new(corridor.generate(), UTM).miscalibrated(3, -0.03).with_fixes(1.0, None, |_| [0.0; 3]);
    let outcome = scene.place().unwrap();
    let gps = &outcome.report.gps[0];
    assert!(gps.rejected.is_empty() && gps.vertical < Some(1.5), "{gps:?}");
    assert!(
        scene.rmse(&outcome) < 4.0 && outcome.tilt(&scene.truth) < 3.0,
        "{} {}",
        scene.rmse(&outcome),
        outcome.tilt(&scene.truth)
    );
}

fn object() -> Scene {
    let truth = Orbit { photos: 20, imaging: Imaging::default() }.generate();
    let points = [[0.5, 0.0, 0.0], [-0.5, 0.1, 0.0], [0.0, 0.6, 0.3], [0.1, -0.4, -0.5]].map(Vector3::from);
    Scene::new(truth, ("local", [1000.0, 2000.0, 30.0])).with_points(points, 0.0)
}

#[test]
fn control_may_be_in_a_local_grid() {
    let scene = object();
    let outcome = scene.place().unwrap();
    assert!(
        scene.rmse(&outcome) < 0.005 && outcome.warnings.is_empty(),
        "{} {}",
        scene.rmse(&outcome),
        outcome.warnings
    );
}

#[test]
fn scale_bars_give_the_scale_and_a_wrong_one_is_left_out() {
    let mut scene = object();
    let places: Vec<_> = scene
        .survey
        .points
        .iter_mut()
        .map(|point| Vector3::from(point.place.take().unwrap().or_height(0.0)))
        .collect();
    let bar = |points: [usize; 2]| ScaleBar {
        points,
        length: (places[points[0]] - places[points[1]]).norm(),
        deviation: None,
    };
    scene.survey.bars = [[0, 1], [2, 3], [0, 2], [1, 3]].map(bar).into();
    scene.survey.bars[3].length *= 10.0;
    let outcome = scene.place().unwrap();
    let [ours, theirs] = [&outcome.model, &scene.truth]
        .map(|model| (model.images[0].centre() - model.images[10].centre()).norm());
    assert!((ours / theirs - 1.0).abs() < 0.002 && outcome.report.crs.is_none(), "{ours} {theirs}");
    assert!(outcome.warnings.contains("the scale bar from P1 to P3 is left out"), "{}", outcome.warnings);
    scene.survey.bars.drain(..2);
    scene.survey.bars[1].length /= 8.0;
    assert_eq!(scene.refusal().0, RefusalKind::InconsistentInput);
}

#[test]
fn a_block_without_useful_positions_stands_upright_around_the_origin() {
    let huddled = Scene::new(object().truth, UTM).with_fixes(5.0, None, |_| [0.0; 3]);
    for (scene, cue, is_warned) in [(Scene::aerial(), "ground", false), (huddled, "horizon", true)] {
        let outcome = scene.place().unwrap();
        assert!(
            outcome.report.crs.is_none() && outcome.warnings.contains("on no map") == is_warned,
            "{}",
            outcome.warnings
        );
        assert_eq!(outcome.report.precision.levelled_by.as_deref(), Some(cue));
        assert!(
            outcome.tilt(&scene.truth) < 4.0 && outcome.model.points.iter().all(|point| point.norm() < 10.0)
        );
    }
}

#[test]
fn gps_heights_that_drift_do_not_tilt_the_block() {
    let truth = AerialBlock { relief: 1.0, ..AerialBlock::default() }.generate();
    let drift = |image: usize| [0.0, 0.0, 6.0 * image as f64 + 20.0 * (image as f64).sin()];
    let scene = Scene::new(truth, UTM).with_fixes(1.0, None, drift);
    let outcome = scene.place().unwrap();
    assert!(outcome.tilt(&scene.truth) < 4.0, "{} {}", outcome.tilt(&scene.truth), outcome.warnings);
    assert!(outcome.warnings.contains("only a rough place"), "{}", outcome.warnings);
}

#[test]
fn a_steady_drift_of_gps_heights_is_told_from_sloping_ground() {
    for strips in [1, 2] {
        let short =
            AerialBlock { strips, height: 50.0, relief: 0.5, turbulence: 0.002, ..AerialBlock::default() };
        let mut truth = short.generate();
        let drift = |image: usize| [0.0, 0.0, 0.2 * truth.images[image].centre().y];
        let scene = Scene::new(truth.clone(), UTM).with_fixes(0.2, None, drift);
        let outcome = scene.place().unwrap();
        assert!(outcome.tilt(&truth) < 2.0, "{} {}", outcome.tilt(&truth), outcome.warnings);
        assert!(outcome.warnings.contains("seem to drift"), "{}", outcome.warnings);

        // The ground rises under a level flight.
        truth.points.iter_mut().for_each(|point| point.z += 0.2 * point.y);
        let mut tracks = tiepoint_scene::Tracks::default();
        for (point, track) in truth.points.iter().zip(truth.tracks.iter()) {
            tracks.push(track.iter().map(|own| tiepoint_scene::Observation {
                pixel: truth.project(own.image as usize, point).unwrap().cast().into(),
                ..*own
            }));
        }
        truth.tracks = tracks;
        let outcome = Scene::new(truth.clone(), UTM).with_fixes(0.2, None, |_| [0.0; 3]).place().unwrap();
        assert!(outcome.tilt(&truth) < 2.0, "{} {}", outcome.tilt(&truth), outcome.warnings);
        assert!(!outcome.warnings.contains("seem to drift"), "{}", outcome.warnings);
    }
}

#[test]
fn photos_that_look_down_with_one_heading_lie_flat() {
    let truth =
        AerialBlock { strips: 1, photos_per_strip: 12, relief: 1.0, ..AerialBlock::default() }.generate();
    let (up, cue) = upright::up(&truth, &vec![Capture::default(); truth.images.len()], None);
    assert!(cue == upright::Cue::Ground && up.z > 0.999, "{cue:?} {up}");
}

#[test]
fn tie_points_that_are_given_too_little_weight_are_not_sacrificed() {
    let mut scene = Scene::aerial().with_fixes(2.0, None, |_| [0.0; 3]).with_control(&SPOTS, 2.0);
    let sound = scene.place().unwrap();
    scene.inflation = 300.0;
    let weak = scene.place().unwrap();
    assert!(weak.rms_px() < 1.2 * sound.rms_px(), "{} {}", weak.rms_px(), sound.rms_px());
}

#[test]
fn exact_heights_give_the_tilt_however_coarse_the_other_coordinates_are() {
    let spots = (0..8).map(|index| Vector3::new([35.0, 55.0][index % 2], 12.0 * index as f64, 0.0));
    let coarse = || Scene::aerial().with_points(spots.clone(), 2.0);
    assert!(coarse().place().unwrap().report.precision.levelled_by.is_some());
    let scene = coarse().change_places(|_, place| place.height = Some(UTM.1[2]));
    let outcome = scene.place().unwrap();
    assert!(outcome.report.precision.levelled_by.is_none(), "{}", outcome.warnings);
    assert!(outcome.tilt(&scene.truth) < 0.3, "{}", outcome.tilt(&scene.truth));
}

#[test]
fn marks_whose_rays_are_nearly_parallel_are_named_as_the_cause_of_their_residual() {
    let mut scene = Scene::aerial().with_control(&SPOTS, 0.01);
    scene = scene.with_points([Vector3::new(0.0, 10.0, -500.0)], 0.0);
    let marks = &mut scene.survey.points[8].marks;
    marks.truncate(2);
    marks[1].pixel.y += 0.7;
    let outcome = scene.place().unwrap();
    assert!(scene.rmse(&outcome) < 0.15 && outcome.unused().is_empty(), "{}", scene.rmse(&outcome));
    assert!(outcome.warnings.contains("their rays span 3 degrees"), "{}", outcome.warnings);
}
