//! Learning the search of one view, by ridge regression, each stage on what those before it leave.

use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rayon::prelude::*;
use tiepoint_core::{Context, Result, seeded_rng};

use super::augment::{Sample, jitter, normal};
use crate::asm::descriptor::{LENGTH, describe};
use crate::asm::shape::{ShapeModel, as_vector};
use crate::asm::{Judge, Stage, View};
use crate::frame::{Frame, Point};

/// The step of each stage's patches, in sides of the detector's square.
const STEPS: [f32; 7] = [0.032, 0.026, 0.019, 0.014, 0.010, 0.008, 0.0067];
const JUDGE_STEP: f32 = 0.011;
/// A point this far from its place is judged about half right.
const JUDGE_REACH: f32 = 0.025;
const MODES: usize = 70;
/// As a share of the inputs' mean variance.
const RIDGE: f64 = 0.03;

/// The weights that best turn each column of `inputs` into that of `targets`, one column of them for each target.
/// The last input is the constant 1, and is not held back.
fn regress(inputs: &DMatrix<f32>, targets: &DMatrix<f32>) -> DMatrix<f32> {
    let (mut mean, mut centred, last) = (inputs.column_mean(), inputs.clone(), inputs.nrows() - 1);
    mean[last] = 0.0;
    centred.column_iter_mut().for_each(|mut column| column -= &mean);
    let mut normal = (&centred * centred.transpose()).cast::<f64>();
    let spread = (normal.trace() - normal[(last, last)]) / last as f64;
    (0..last).for_each(|row| normal[(row, row)] += RIDGE * spread + 1e-3 * normal[(row, row)] + 1e-6);
    let sums = (&centred * targets.transpose()).cast::<f64>();
    let mut weights = normal.cholesky().expect("the ridge makes it definite").solve(&sums).cast::<f32>();
    let constants = weights.row(last) - mean.transpose() * &weights;
    weights.set_row(last, &constants);
    weights
}

fn descriptors(samples: &[Sample], place: impl Fn(usize) -> (Point, Point)) -> DMatrix<f32> {
    let column = |(index, sample): (usize, &Sample)| {
        let (centre, step) = place(index);
        describe(&sample.picture, centre, step)
    };
    DMatrix::from_vec(
        LENGTH,
        samples.len(),
        samples.iter().enumerate().map(column).collect::<Vec<_>>().into_flattened(),
    )
}

/// The view for `samples`, whose mean shape is near `mean`.
pub fn learn(
    context: &Context,
    samples: &[Sample],
    yaw_sign: i32,
    mean: &[Point],
    seen: Vec<u32>,
    seed: u64,
) -> Result<View> {
    let truths: Vec<&[Point]> = samples.iter().map(|sample| &sample.truth[..]).collect();
    let shape = ShapeModel::learn(&truths, mean, MODES);
    let judge = judge(samples, &shape, &seen, seed);
    let (mut view, mut rng) = (View { yaw_sign, shape, seen, stages: Vec::new(), judge }, seeded_rng(seed));
    let start = |truth: &&[Point]| {
        let amount = rng.random_range(0.3..1.4);
        view.shape.placed(&Frame::fit(&view.shape.mean, truth).after(&jitter(&mut rng, amount)))
    };
    let mut shapes: Vec<Vec<Point>> = truths.iter().map(start).collect();
    for (done, step) in STEPS.into_iter().enumerate() {
        context.step("train", done, STEPS.len())?;
        let stage = stage(&view, samples, &mut shapes, step);
        view.stages.push(stage);
    }
    let mut scores: Vec<f32> =
        samples.par_iter().zip(&shapes).map(|(sample, shape)| view.score(&sample.picture, shape)).collect();
    view.judge.usual = scores.select_nth_unstable_by(samples.len() / 2, f32::total_cmp).1.max(0.05);
    Ok(view)
}

/// Learns a stage, and moves `shapes` by it.
fn stage(view: &View, samples: &[Sample], shapes: &mut [Vec<Point>], step: f32) -> Stage {
    let (frames, coefficients): (Vec<Frame>, Vec<DVector<f32>>) =
        shapes.par_iter().map(|shape| view.shape.parameters(shape)).unzip();
    let missing = |((sample, shape), frame): ((&Sample, &Vec<Point>), &Frame)| {
        as_vector(
            &sample
                .truth
                .iter()
                .zip(shape)
                .map(|(truth, now)| (truth - now) / frame.linear)
                .collect::<Vec<_>>(),
        )
    };
    let moves =
        DMatrix::from_columns(&samples.iter().zip(&*shapes).zip(&frames).map(missing).collect::<Vec<_>>());
    let voter = |&point: &u32| {
        let seen = descriptors(samples, |index| (shapes[index][point as usize], frames[index].linear * step));
        let voter = regress(&seen, &moves.rows(2 * point as usize, 2).into_owned());
        let votes = voter.transpose() * &seen;
        let spread = votes.column_variance().map(|variance| 1.0 / variance.max(1e-12).sqrt());
        (voter * DMatrix::from_diagonal(&spread), DMatrix::from_diagonal(&spread) * votes)
    };
    let (voters, votes): (Vec<_>, Vec<_>) = view.seen.par_iter().map(voter).unzip();
    let evidence = |index: usize| {
        View::evidence(
            votes.iter().flat_map(|votes| &votes.as_slice()[2 * index..][..2]).copied(),
            &coefficients[index],
        )
    };
    let evidence = DMatrix::from_columns(&(0..samples.len()).map(evidence).collect::<Vec<_>>());
    let gain = regress(&evidence, &moves).transpose();
    let made = &gain * &evidence;
    shapes.par_iter_mut().zip(frames).enumerate().for_each(|(index, (shape, frame))| {
        *shape = view.moved(shape, &frame, made.column(index).as_slice());
    });
    Stage { step, voters: side_by_side(&voters), gain }
}

fn judge(samples: &[Sample], shape: &ShapeModel, seen: &[u32], seed: u64) -> Judge {
    let linear_parts: Vec<Point> =
        samples.iter().map(|sample| Frame::fit(&shape.mean, &sample.truth).linear).collect();
    let voter = |&point: &u32| {
        let mut rng = seeded_rng(seed ^ u64::from(point) << 32);
        let miss = |index: usize| {
            let deviation = JUDGE_REACH * [0.3, 0.3, 2.0, 5.0, 15.0][index % 5];
            Point::new(normal(&mut rng, deviation), normal(&mut rng, deviation))
        };
        let misses: Vec<Point> = (0..samples.len()).map(miss).collect();
        let place = |index: usize| {
            (
                samples[index].truth[point as usize] + linear_parts[index] * misses[index],
                linear_parts[index] * JUDGE_STEP,
            )
        };
        let rightness = DMatrix::from_fn(1, samples.len(), |_, index| {
            (-misses[index].norm_sqr() / (2.0 * JUDGE_REACH.powi(2))).exp()
        });
        regress(&descriptors(samples, place), &rightness)
    };
    Judge {
        step: JUDGE_STEP,
        voters: side_by_side(&seen.par_iter().map(voter).collect::<Vec<_>>()),
        usual: 1.0,
    }
}

fn side_by_side(parts: &[DMatrix<f32>]) -> DMatrix<f32> {
    DMatrix::from_columns(&parts.iter().flat_map(|part| part.column_iter()).collect::<Vec<_>>())
}
