use fearless_simd::Level;
use nalgebra::{Matrix3, Rotation3, Vector2, Vector3};
use rand::Rng;
use tiepoint_core::seeded_rng;
use tiepoint_solve::ransac::Estimator;

use super::fit::Fit;
use super::{Frame, Match, ModelKind, Problem, log_false_alarms, search};

const KINDS: [ModelKind; 4] =
    [ModelKind::Translation, ModelKind::Affine, ModelKind::Homography, ModelKind::Fundamental];

fn frame() -> Frame {
    Frame::new([[1600, 1200]; 2])
}

fn problem<'a>(frame: &'a Frame, matches: &'a [Match]) -> Problem<'a> {
    Problem { simd: Level::new(), frame, matches, seed: 0 }
}

fn anywhere(rng: &mut impl Rng) -> Vector2<f64> {
    Vector2::new(rng.random_range(-0.8..0.8), rng.random_range(-0.6..0.6))
}

/// An exact match of `kind`, up to `relief` off the plane for a fundamental matrix.
fn exact(kind: ModelKind, relief: f64, rng: &mut impl Rng) -> Match {
    let a = anywhere(rng);
    let depth = 5.0 + if kind.is_planar() { 0.0 } else { relief * rng.random_range(0.3..1.0) };
    let seen =
        Rotation3::from_euler_angles(0.05, -0.1, 0.2) * (a.push(1.0) * depth) + Vector3::new(0.8, 0.1, 0.2);
    let b = match kind {
        ModelKind::Translation => a + Vector2::new(0.1, -0.05),
        ModelKind::Affine => Vector2::new(0.9 * a.x - 0.3 * a.y + 0.1, 0.2 * a.x + 1.1 * a.y),
        _ => seen.xy() / seen.z,
    };
    Match { a, b }
}

fn noisy(seen: Match, rng: &mut impl Rng) -> Match {
    Match { b: seen.b + anywhere(rng) * 0.5 * frame().pixel, ..seen }
}

fn wrong(rng: &mut impl Rng) -> Match {
    Match { a: anywhere(rng), b: anywhere(rng) }
}

#[test]
fn a_minimal_sample_gives_the_true_model() {
    let mut rng = seeded_rng(1);
    for kind in KINDS.repeat(50) {
        let matches: Vec<Match> = (0..12).map(|_| exact(kind, 3.0, &mut rng)).collect();
        let mut models = Vec::new();
        search::minimal_models(kind, |index| matches[index], &mut models);
        let misfit = |matrix| Fit::plain(kind, matrix).misfits(Level::new(), &matches).iter().sum();
        let least = models.into_iter().map(misfit).fold(f64::INFINITY, f64::min);
        assert!(least < 1e-14, "{kind}: {least}");
    }
}

#[test]
fn derivatives_match_finite_differences() {
    let mut rng = seeded_rng(2);
    for kind in [ModelKind::Homography, ModelKind::Fundamental] {
        // An exact match of a model that shrinks, so that the weights which are held fixed do not matter.
        let plane = Matrix3::new(0.8, 0.1, 0.05, -0.1, 0.7, 0.02, 0.1, -0.05, 1.0);
        let (a, lens) = (anywhere(&mut rng), [-0.08, 0.05]);
        let seen = Match { a, b: Fit { kind: ModelKind::Homography, matrix: plane, lens }.transfer(a) };
        let matrix =
            if kind.is_planar() { plane } else { Vector3::new(1.0, 0.3, 0.2).cross_matrix() * plane };
        let rows = |fit: &Fit| fearless_simd::dispatch!(Level::new(), simd => fit.misses(simd, &[seen]).rows.map(|row| row.map(|lanes| lanes[0])));
        for parameter in 0..11 {
            let mut moved = Fit { kind, matrix, lens };
            *moved.matrix.iter_mut().chain(&mut moved.lens).nth(parameter).unwrap() += 1e-7;
            for (here, there) in rows(&Fit { kind, matrix, lens }).iter().zip(rows(&moved)) {
                assert!(((there[11] - here[11]) / 1e-7 - here[parameter]).abs() < 1e-5, "{kind} {parameter}");
            }
        }
    }
}

#[test]
fn each_kind_is_found_and_named_among_twice_as_many_wrong_matches() {
    for (kind, seed) in KINDS.into_iter().zip(3..) {
        let mut rng = seeded_rng(seed);
        let mut matches: Vec<Match> = (0..201).map(|_| noisy(exact(kind, 3.0, &mut rng), &mut rng)).collect();
        matches.extend((0..400).map(|_| wrong(&mut rng)));
        matches.rotate_right(5);
        let frame = frame();
        for wanted in [None, Some(kind)] {
            let estimate = problem(&frame, &matches).choose(wanted).unwrap().estimate;
            assert!(estimate.fit.kind == kind && !estimate.fit.has_lens(), "{estimate:?}");
            let fresh: Vec<Match> = (0..100).map(|_| exact(kind, 3.0, &mut rng)).collect();
            assert!(
                estimate.fit.residuals(Level::new(), &fresh).iter().sum::<f64>() / 100.0 < 0.06 * frame.pixel
            );
            assert!(log_false_alarms(&problem(&frame, &matches), &estimate, 200) < -100.0);

            let (problem, limit) =
                (problem(&frame, &matches), problem(&frame, &matches).search_threshold(kind).powi(2));
            let inliers = problem.misfits(&estimate.fit).filter(|&misfit| misfit < limit).count();
            assert_eq!(problem.search(kind).score(&estimate.fit.matrix).inliers, inliers);
        }
    }
}

#[test]
fn a_dominant_plane_does_not_hide_the_few_points_off_it() {
    for seed in 10..30 {
        let mut rng = seeded_rng(seed);
        let relief = |index| if index < 1000 { 0.0 } else { 3.0 };
        let mut matches: Vec<Match> = (0..1020)
            .map(|index| noisy(exact(ModelKind::Fundamental, relief(index), &mut rng), &mut rng))
            .collect();
        matches.extend((0..60).map(|_| wrong(&mut rng)));
        let choice = problem(&frame(), &matches).choose(Some(ModelKind::Fundamental)).unwrap();
        assert!(
            problem(&frame(), &matches[1000..1020]).inliers(&choice.estimate, &[(); 20]).len() >= 19,
            "seed {seed}"
        );
        assert!(choice.off_plane.unwrap() >= 19);
    }
}

#[test]
fn wrong_matches_never_beat_chance() {
    let (mut rng, frame) = (seeded_rng(40), frame());
    for (kind, count) in KINDS.into_iter().flat_map(|kind| [(kind, 20), (kind, 600)]) {
        // Crowded into a tenth of each axis, where many more fit than an even spread would suggest.
        let matches: Vec<Match> = (0..count)
            .map(|_| wrong(&mut rng))
            .map(|seen| Match { a: seen.a * 0.1, b: seen.b * 0.1 })
            .collect();
        let estimate = problem(&frame, &matches).choose(Some(kind)).unwrap().estimate;
        let support = problem(&frame, &matches).inliers(&estimate, &matches).len();
        assert!(
            log_false_alarms(&problem(&frame, &matches), &estimate, support) > -3.0,
            "{kind}: {support} of {count}"
        );
    }
}
