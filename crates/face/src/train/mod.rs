//! A landmark model from labelled photos, in any layout of points.
//!
//! Frontal photos give one view and turned heads another. If the layout is symmetric, mirror images double the first
//! and join both sides in the second.

mod augment;
mod example;
mod stages;

use rand::Rng;
use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result, seeded_rng};

use self::augment::Head;
pub(crate) use self::augment::normal;
pub use self::example::{Example, doubtful_examples};
use self::example::{Labelled, MIN_POINTS, mean_shape};
use crate::Facing;
use crate::asm::{LandmarkModel, View};
use crate::frame::{Point, centroid, distance};
use crate::layout::USUAL_YAW;

/// The fewest photos of a view.
const LEAST_PHOTOS: usize = 4;
const SAMPLE_BYTES: usize = 100_000;

/// How to train.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TrainOptions {
    /// The altered copies of photos that each view learns from, at 100 KB each; 8,000 by default.
    pub samples: usize,
    /// Seeds the alterations.
    pub seed: u64,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self { samples: 8000, seed: 0 }
    }
}

impl TrainOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        Error::require((200..=100_000).contains(&self.samples), "samples", self.samples, "from 200 to 100000")
    }
}

/// Each point's partner across the middle of a frontal `mean`; none if some point has no partner.
fn partners(mean: &[Point]) -> Vec<u32> {
    let (count, middle) = (mean.len(), centroid(mean));
    let mut pairs: Vec<(f32, usize, usize)> = (0..count)
        .flat_map(|a| (a..count).map(move |b| (distance(mean[a] - middle, -(mean[b] - middle).conj()), a, b)))
        .filter(|pair| pair.0 < 0.06)
        .collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut partners = vec![None; count];
    for (_, a, b) in pairs {
        if partners[a].or(partners[b]).is_none() {
            (partners[a], partners[b]) = (Some(b as u32), Some(a as u32));
        }
    }
    partners.into_iter().collect::<Option<_>>().unwrap_or_default()
}

/// Each point's depth in the view of `yaw_sign`, from the means of the front and of a turned view; 0 without both.
fn depths(means: &[(i32, Vec<Point>)], yaw_sign: i32) -> Vec<f32> {
    let [(0, front), (side, turned), ..] = means else { return vec![0.0; means[0].1.len()] };
    let centred = |shape: &[Point]| {
        let middle = centroid(shape);
        let height = shape.iter().map(|point| (point.im - middle.im).powi(2)).sum::<f32>().sqrt();
        (shape.iter().map(|point| point.re - middle.re).collect::<Vec<_>>(), height)
    };
    let ((front, height), (turned, turned_height)) = (centred(front), centred(turned));
    let ((sine, cosine), own) = ((*side as f32 * USUAL_YAW).sin_cos(), yaw_sign as f32 * USUAL_YAW);
    let depth = |(x, seen): (&f32, &f32)| {
        (seen * height / turned_height - x * cosine) / sine * own.cos() - x * own.sin()
    };
    front.iter().zip(&turned).map(depth).collect()
}

/// Trains a model on the CPU.
pub fn train(context: &Context, examples: &[Example], options: &TrainOptions) -> Result<LandmarkModel> {
    options.validate()?;
    if options.samples * SAMPLE_BYTES > context.memory() {
        let needed = options.samples * SAMPLE_BYTES / 1_000_000;
        return Err(Error::OutOfMemory(format!(
            "{} samples need {needed} MB; lower --samples or raise --memory",
            options.samples
        )));
    }
    if examples.is_empty() || examples.iter().any(|example| example.points.len() != examples[0].points.len())
    {
        return Err(Error::InvalidInput(
            "training needs photos that all have the same number of points".into(),
        ));
    }
    let facing = |facing: Facing, partners: &[u32]| -> Vec<Labelled> {
        examples
            .iter()
            .filter(|example| example.facing == facing)
            .map(|example| Labelled::of(example, partners))
            .collect()
    };
    let fronts = facing(Facing::Front, &[]);
    let mirror = if fronts.is_empty() { Vec::new() } else { partners(&mean_shape(&fronts)?) };
    let mut groups = vec![(0, fronts), (1, facing(Facing::Right, &[]))];
    if mirror.is_empty() {
        groups.push((-1, facing(Facing::Left, &[])));
    } else {
        groups[0].1.extend(facing(Facing::Front, &mirror));
        groups[1].1.extend(facing(Facing::Left, &mirror));
    }
    groups.retain(|(_, faces)| !faces.is_empty());
    if let Some((yaw_sign, _)) = groups.iter().find(|(_, faces)| faces.len() < LEAST_PHOTOS) {
        let view = if *yaw_sign == 0 { "frontal" } else { "turned" };
        return Err(Error::InvalidInput(format!(
            "there are too few {view} photos; give {LEAST_PHOTOS} at the least, or none"
        )));
    }
    let means = groups
        .iter()
        .map(|(yaw_sign, faces)| Ok((*yaw_sign, mean_shape(faces)?)))
        .collect::<Result<Vec<_>>>()?;
    let view = |index: usize| learn_view(context, &groups[index].1, &means, index, options);
    Ok(LandmarkModel { views: (0..groups.len()).map(view).collect::<Result<_>>()?, mirror })
}

/// The view for `faces`, whose turn and mean shape are `means[index]`.
fn learn_view(
    context: &Context,
    faces: &[Labelled],
    means: &[(i32, Vec<Point>)],
    index: usize,
    options: &TrainOptions,
) -> Result<View> {
    let (yaw_sign, mean) = &means[index];
    let is_seen =
        |&point: &u32| 2 * faces.iter().filter(|face| face.visible[point as usize]).count() > faces.len();
    let seen: Vec<u32> = (0..mean.len() as u32).filter(is_seen).collect();
    if seen.len() < MIN_POINTS {
        return Err(Error::InvalidInput(
            "nearly all points are marked hidden; 1 marks one that is in sight".into(),
        ));
    }
    let yaws = [[-0.2, 0.35], [-0.28, 0.28], [-0.35, 0.2]][(yaw_sign + 1) as usize];
    let head = Head { mean, depths: &depths(means, *yaw_sign), seen: &seen, yaws };
    let sample = |index: usize| {
        let mut rng = seeded_rng(options.seed ^ (index as u64) << 24);
        let other = faces[rng.random_range(0..faces.len())].picture;
        context.step("augment", index, options.samples)?;
        Ok(augment::sample(&mut rng, &head, &faces[index * faces.len() / options.samples], other))
    };
    let samples: Vec<_> = context
        .stage("augment", || (0..options.samples).into_par_iter().map(sample).collect::<Result<_>>())?;
    context.stage("train", || stages::learn(context, &samples, *yaw_sign, mean, seen.clone(), options.seed))
}
