use std::f64::consts::TAU;

use nalgebra::Vector3;

use super::*;
use crate::Placement;
use crate::rigid::{self, Pose};

/// Scans 0 and 1 are placed. The map has UTM's scale.
fn setting(places: &[[f64; 3]]) -> (Survey, Vec<ControlPoint>) {
    let (second, map) = (
        Pose::new(Vector3::x() * 30.0, Vector3::z()),
        Pose::new(Vector3::new(465e3, 5250e3, 520.0), Vector3::z() * 2.0),
    );
    let scans = vec![
        Placement::Placed(rigid::rows(&Pose::identity())),
        Placement::Placed(rigid::rows(&second)),
        Placement::NotPlaced(String::new()),
    ];
    let point = |(number, &place): (usize, &[f64; 3])| {
        let local =
            if number % 2 == 1 { second.inverse_transform_point(&place.into()).into() } else { place };
        ControlPoint::new(
            format!("P{number}"),
            number % 2,
            local,
            map.transform_point(&(Vector3::from(place) * 0.9996).into()).into(),
        )
    };
    (
        Survey {
            scans,
            stations: Vec::new(),
            reference: Some(0),
            links: Vec::new(),
            pairs_tried: 0,
            conflict: None,
        },
        places.iter().enumerate().map(point).collect(),
    )
}

const PLACES: [[f64; 3]; 5] =
    [[0.0, 0.0, 0.0], [100.0, 0.0, 0.0], [90.0, 60.0, 0.0], [0.0, 50.0, 0.0], [40.0, 20.0, 12.0]];

fn options(scale: Option<f64>, levelled: bool) -> ControlOptions {
    ControlOptions { scale, levelled, ..Default::default() }
}

fn message(survey: &Survey, points: &[ControlPoint]) -> String {
    fit_control(survey, points, &ControlOptions::default()).unwrap_err().to_string()
}

#[test]
fn the_scale_is_reported_fixed_or_freed_and_check_points_stay_out() {
    let (survey, mut points) = setting(&PLACES);
    (points[4].check, points[4].map[2]) = (true, points[4].map[2] + 0.25);
    points.push(ControlPoint::new("lost", 2, [0.0; 3], [0.0; 3]));
    let rigid = fit_control(&survey, &points, &ControlOptions::default()).unwrap();
    assert!(
        (rigid.best_scale_ppm + 400.0).abs() < 0.01
            && (0.02..0.025).contains(&rigid.rmse)
            && rigid.residuals[5].is_none()
    );
    for scale in [None, Some(0.9996)] {
        let fit = fit_control(&survey, &points, &options(scale, scale.is_none())).unwrap();
        assert!(
            fit.rmse < 1e-6
                && (fit.check_rmse.unwrap() - 0.25).abs() < 1e-6
                && (fit.residuals[4].unwrap()[2] + 0.25).abs() < 1e-6
        );
        let whole = Matrix4::from(fit.map_from_scan(&survey.scans[1].world_from_scan().unwrap())).transpose();
        assert!(
            (whole.transform_point(&points[1].local.into()).coords - Vector3::from(points[1].map)).norm()
                < 1e-6
        );
    }
}

#[test]
fn each_kind_of_bad_control_is_named() {
    let (survey, points) = setting(&PLACES);
    assert!(message(&survey, &points[..2]).contains("too few"));
    assert!(
        fit_control(&survey, &points[..2], &ControlOptions { levelled: true, ..Default::default() }).is_ok()
    );
    assert!(
        message(&survey, &setting(&[[0.0; 3], [50.0, 0.1, 0.0], [100.0, 0.0, 0.1]]).1).contains("collinear")
    );
    let changed = |change: fn(&mut ControlPoint)| {
        points.iter().cloned().map(|mut point| (change(&mut point), point).1).collect::<Vec<_>>()
    };
    for count in [3, 4, 5] {
        assert!(message(&survey, &changed(|point| point.map.swap(0, 1))[..count]).contains("swapped"));
    }
    assert!(
        message(&survey, &changed(|point| point.map = point.map.map(|metres| metres / 0.3048)))
            .contains("scale of 3.279")
    );
}

#[test]
fn a_blunder_is_left_out_however_large_and_so_is_a_disabled_point() {
    let (survey, good) = setting(&PLACES);
    let slips: [fn(&mut ControlPoint); 4] = [
        |point| point.map[0] += 0.09,
        |point| point.map[2] -= 9.0,
        |point| point.map.swap(0, 1),
        |point| point.local[0] *= 1000.0,
    ];
    for (slip, scale) in slips.into_iter().flat_map(|slip| [(slip, Some(1.0)), (slip, None)]) {
        let (mut points, options) = (good.clone(), options(scale, false));
        slip(&mut points[2]);
        options.check_points(&points).unwrap();
        let fit = fit_control(&survey, &points, &options).unwrap();
        assert!(fit.blunders == [2] && fit.used == [true, true, false, true, true] && fit.rmse < 0.03);
        points[2].enabled = false;
        let disabled = fit_control(&survey, &points, &options).unwrap();
        assert_eq!(disabled, ControlFit { blunders: Vec::new(), ..fit });
    }
}

#[test]
fn a_blunder_that_cannot_be_told_from_the_rest_is_refused() {
    // Any three of four corners in a plane fit, whichever of them is too high.
    let (survey, mut points) = setting(&PLACES[..4]);
    points[2].map[2] += 0.3;
    let free = options(None, false);
    assert!(fit_control(&survey, &points, &free).unwrap_err().to_string().contains("too few to tell"));
    points[2].map[0] += 2.0;
    assert!(message(&survey, &points[..3]).contains("P2"));
}

#[test]
fn a_wrong_unit_is_named_whether_the_scale_is_free_or_not_and_despite_a_blunder() {
    let (survey, good) = setting(&PLACES);
    let units = [
        (3937.0 / 1200.0, "metres and the map in feet or US survey feet"),
        (0.3048, "feet or US survey feet and the map in metres"),
        (0.0254, "inches and the map in metres"),
        (1e-3, "millimetres and the map in metres"),
        (1.02, "scale of 1.019"),
    ];
    for ((factor, named), scale) in units.into_iter().flat_map(|unit| [(unit, Some(1.0)), (unit, None)]) {
        let mut points = good.clone();
        points.iter_mut().for_each(|point| point.map = point.map.map(|length| length * factor));
        assert!(fit_control(&survey, &points, &options(Some(factor), false)).is_ok());
        let refusal = |points: &[ControlPoint]| {
            fit_control(&survey, points, &options(scale, false)).unwrap_err().to_string()
        };
        assert!(
            refusal(&points).contains(named) && refusal(&points[..3]).contains(named),
            "{}",
            refusal(&points)
        );
        points[1].map[0] += 20.0 * factor;
        // A scale that is no unit's is still refused, perhaps for the blunder.
        assert!(refusal(&points).contains(named) || factor == 1.02, "{}", refusal(&points));
    }
}

#[test]
fn a_free_scale_converts_metres_to_a_unit_that_is_stated() {
    let (survey, mut points) = setting(&PLACES);
    points.iter_mut().for_each(|point| point.map = point.map.map(|metres| metres / 0.3048));
    let in_feet = ControlOptions { map_unit: Some(0.3048), ..options(None, false) };
    assert!((fit_control(&survey, &points, &in_feet).unwrap().scale * 0.3048 - 0.9996).abs() < 1e-9);
}

#[test]
fn a_free_scale_does_not_absorb_a_blunder() {
    let (survey, mut points) = setting(&PLACES);
    let outwards = (Vector3::from(points[1].map) - Vector3::from(points[0].map)).normalize();
    points[1].map = (Vector3::from(points[1].map) + 0.6 * outwards).into();
    assert!(fit_control(&survey, &points[..2], &options(None, true)).is_err());
    assert!(fit_control(&survey, &points[..3], &options(None, false)).is_err());
    assert_eq!(fit_control(&survey, &points, &options(None, false)).unwrap().blunders, [1]);
}

#[test]
fn few_points_are_held_to_their_accuracy_and_to_their_check_points() {
    let (survey, good) = setting(&PLACES);
    let mut rough = good[..3].to_vec();
    (rough[0].map[0], rough[2].map[1]) = (rough[0].map[0] + 0.2, rough[2].map[1] + 0.15);
    assert!(message(&survey, &rough).contains("--control-accuracy"), "{}", message(&survey, &rough));
    assert!(
        fit_control(&survey, &rough, &ControlOptions { accuracy: Some(0.1), ..Default::default() }).is_ok()
    );

    // Three points fit whatever the height of one is.
    let mut points = good;
    points[1].map[2] += 0.5;
    assert!(fit_control(&survey, &points[..3], &ControlOptions::default()).is_ok());
    (points[3].check, points[4].check) = (true, true);
    assert!(message(&survey, &points).contains("P1"), "{}", message(&survey, &points));
}

#[test]
fn degrees_are_not_fitted_as_lengths() {
    let (survey, mut points) = setting(&PLACES[..4]);
    for point in &mut points {
        point.map = [point.map[0] / 111e3, point.map[1] / 111e3 - 47.0, point.map[2]];
    }
    let options = options(None, true);
    assert!(options.check_points(&points).unwrap_err().to_string().contains("degrees"));
    assert!(fit_control(&survey, &points[..2], &options).unwrap_err().to_string().contains("degrees"));
}

#[test]
fn the_chance_of_a_fall_is_the_tail_of_fishers_f() {
    // The upper 1% points of F(3, freedom).
    for (freedom, critical) in [(1.0, 5403.0), (3.0, 29.46), (10.0, 6.552), (120.0, 3.949)] {
        let chance = blunders::chance_of_fall(3.0 * critical, freedom, freedom);
        assert!((0.009..0.011).contains(&chance), "{freedom}: {chance}");
    }
}

/// Random layouts of `targets` in 100 x 60 x 10 m, surveyed to 5 mm across and 10 mm up, each seen in `views` scans.
struct Trials {
    targets: usize,
    views: usize,
    /// So many targets are off by 0.5 m.
    blunders: usize,
}

impl Trials {
    const COUNT: u64 = 100;

    /// In how many the blunders alone are left out, the fit is refused, and a blunder is kept.
    fn run(&self, options: &ControlOptions) -> [u64; 3] {
        let mut outcomes = [0; 3];
        for trial in 0..Self::COUNT {
            let (survey, points) = self.layout(trial);
            let wanted: Vec<_> = (0..self.blunders * self.views).collect();
            match fit_control(&survey, &points, options) {
                Ok(fit) if fit.blunders == wanted => outcomes[0] += 1,
                Ok(fit) => outcomes[2] += u64::from(wanted.iter().any(|&place| fit.used[place])),
                Err(_) => outcomes[1] += 1,
            }
        }
        outcomes
    }

    fn layout(&self, seed: u64) -> (Survey, Vec<ControlPoint>) {
        // The x of a generated terrain's points is uniform.
        let mut uniform =
            tiepoint_cloud::synthetic::terrain(2000, 1.0, seed).points.into_iter().map(|point| point[0]);
        let mut next = || uniform.next().unwrap();
        let places: Vec<_> =
            (0..self.targets).map(|_| [100.0, 60.0, 10.0].map(|side| side * next())).collect();
        let mut normal =
            || Vector3::from_fn(|_, _| (-2.0 * (1.0 - next()).ln()).sqrt() * (TAU * next()).cos());
        let (survey, exact) = setting(&places);
        let mut points = Vec::new();
        for (target, mut point) in exact.into_iter().enumerate() {
            let blunder = normal().normalize() * if target < self.blunders { 0.5 } else { 0.0 };
            let noise = normal().component_mul(&Vector3::new(0.005, 0.005, 0.01));
            point.map = (Vector3::from(point.map) + noise + blunder).into();
            let local = Vector3::from(point.local);
            points.extend(
                (0..self.views)
                    .map(|_| ControlPoint { local: (local + normal() * 0.001).into(), ..point.clone() }),
            );
        }
        (survey, points)
    }
}

#[test]
fn good_points_are_seldom_left_out_and_blunders_are_not_absorbed() {
    for (scale, levelled) in [(Some(1.0), false), (None, false), (Some(1.0), true), (None, true)] {
        let options = options(scale, levelled);
        for (targets, views, blunders) in [
            (3, 1, 0),
            (4, 1, 0),
            (5, 1, 0),
            (5, 3, 0),
            (8, 1, 0),
            (3, 1, 1),
            (4, 1, 1),
            (5, 1, 1),
            (6, 2, 1),
            (8, 1, 2),
        ] {
            let [right, refused, absorbed] = Trials { targets, views, blunders }.run(&options);
            let case =
                format!("{targets} x {views} with {blunders}, {options:?}: {right}, {refused}, {absorbed}");
            // Three points cannot show an error across their plane, and four near a plane hardly can.
            let (least_right, most_absorbed) = match (targets, blunders) {
                (3, 1) => (0, 12),
                (4, 1) => (70, 2),
                _ => (96, 0),
            };
            assert!(right >= least_right && absorbed <= most_absorbed, "{case}");
        }
    }
}
