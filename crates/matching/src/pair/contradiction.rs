//! The evidence against a pair: distinctive features that should be seen in both photos, and are not.
//!
//! One wall matches its look-alike by what the two have in common, such as windows of one design. Those features
//! repeat within each photo too. What a wall has only once, such as a door or a stain, finds no partner. So the features
//! in the overlap are divided into repeated and distinctive ones, by the distance to the nearest other descriptor of
//! their own photo. A pair is contradicted if, in each photo, most tie points lie on repeated features and hardly any
//! distinctive feature has one.
//!
//! Missing features alone prove nothing, since occlusion, seasons and moving things remove them too. But what those
//! leave of a scene still matches by its distinctive features.

use nalgebra::{Matrix3, Matrix3x2};
use tiepoint_core::{Context, Result, quantile};
use tiepoint_scene::Contradiction;

use super::correspondence::Side;
use super::grid::Point;
use crate::descriptors::distances_to_nearest_other;
use crate::geometry::spread;

/// A feature is distinctive if no other descriptor of its photo is this near. Descriptors have a length of 512, and
/// the nearest unrelated one typically lies at 230.
const DISTINCTIVE_DISTANCE: u32 = 180;
/// The share of the overlap's distinctive features that should have a tie point. Right pairs of repetitive facades
/// mostly have over 5%, and their look-alikes about 1% or less.
const MIN_FOUND_SHARE: f64 = 0.02;
/// So many features with a tie point, and so many without, stand for all.
const SAMPLE_SIZE: usize = 128;
/// The overlap's map starts from the best of those that fit this many tie points, and is then fitted so many times more.
const GROUP_SIZE: usize = 4;
const REWEIGHTINGS: usize = 3;

/// What contradicts `ties`, which are [places](Side::place) in the two photos. The counts are those of the second photo.
pub fn find(context: &Context, sides: &[Side; 2], ties: &[[u32; 2]]) -> Result<Option<Contradiction>> {
    match in_one_photo(context, sides, ties, 0)? {
        Some(_) => in_one_photo(context, sides, ties, 1),
        None => Ok(None),
    }
}

fn in_one_photo(
    context: &Context,
    sides: &[Side; 2],
    ties: &[[u32; 2]],
    own: usize,
) -> Result<Option<Contradiction>> {
    let tied: Vec<u32> = ties.iter().map(|tie| tie[own]).collect();
    let position =
        |side: usize, tie: [u32; 2]| Point::from(sides[side].keypoints[tie[side] as usize].position());
    let sample: Vec<[Point; 2]> =
        spread(ties, SAMPLE_SIZE).map(|tie| [position(own, tie), position(1 - own, tie)]).collect();
    let Some(other_from_own) = robust_affine(&sample) else { return Ok(None) };
    let untied = untied_in_overlap(&sides[own], &sides[1 - own], &other_from_own, &tied);
    let chosen: Vec<u32> = spread(&tied, SAMPLE_SIZE).chain(spread(&untied, SAMPLE_SIZE)).collect();
    let distances = distances_to_nearest_other(context, &sides[own].features.descriptors, &chosen)?;
    let (of_tied, of_untied) = distances.split_at(sample.len());
    let distinctive = |distances: &[u32], all: &[u32]| {
        distances.iter().filter(|&&squared| squared > DISTINCTIVE_DISTANCE.pow(2)).count() * all.len()
            / distances.len().max(1)
    };
    let found = distinctive(of_tied, &tied);
    let expected = found + distinctive(of_untied, &untied);
    // The added one keeps a photo with hardly any distinctive feature from counting as evidence.
    let is_contradicted = 2 * found < tied.len() && ((found + 1) as f64) < MIN_FOUND_SHARE * expected as f64;
    Ok(is_contradicted.then_some(Contradiction { expected: expected as u32, found: found as u32 }))
}

/// The places of `own` that are not `tied`, although `other` has data where they should lie.
fn untied_in_overlap(own: &Side, other: &Side, other_from_own: &Matrix3x2<f64>, tied: &[u32]) -> Vec<u32> {
    let mut is_tied = vec![false; own.keypoints.len()];
    tied.iter().for_each(|&place| is_tied[place as usize] = true);
    let is_expected = |&index: &usize| {
        let keypoint = &own.keypoints[index];
        let there: Point = other_from_own.tr_mul(&Point::from(keypoint.position()).cast().push(1.0)).cast();
        (0..2).all(|axis| (0.0..(other.size[axis] - 1) as f32).contains(&there[axis]))
            && other.grey.is_none_or(|grey| grey.holds_data_around(there.into(), 1.0))
            && own.grey.is_none_or(|grey| keypoint.is_clear(grey))
    };
    let untied = (0..is_tied.len()).filter(|&index| !is_tied[index] && own.place(index) as usize == index);
    untied.filter(is_expected).map(|index| index as u32).collect()
}

/// The transpose of the affine map that takes most of the first points near the second. It only outlines the overlap.
///
/// It starts from the least median of squares, since one far cluster of wrong matches would bend a plain fit.
fn robust_affine(points: &[[Point; 2]]) -> Option<Matrix3x2<f64>> {
    let points: Vec<_> =
        points.iter().map(|[from, to]| (from.cast::<f64>().push(1.0), to.cast::<f64>())).collect();
    let fit = |weight: &dyn Fn(usize) -> f64| {
        let (mut normal, mut right) = (Matrix3::zeros(), Matrix3x2::zeros());
        for (weight, (from, to)) in
            (0..points.len()).map(weight).zip(&points).filter(|(weight, _)| *weight > 0.0)
        {
            normal += from * weight * from.transpose();
            right += from * weight * to.transpose();
        }
        Some(normal.try_inverse()? * right)
    };
    let square =
        |map: &Matrix3x2<f64>, index: usize| (map.tr_mul(&points[index].0) - points[index].1).norm_squared();
    let with_median =
        |map| Some((map, quantile((0..points.len()).map(|index| square(&map, index)), 0.5)?.max(1.0)));
    let groups = points.len() / GROUP_SIZE;
    let starts =
        (0..groups).filter_map(|group| with_median(fit(&|index| f64::from(index % groups == group))?));
    let start = starts.min_by(|a, b| a.1.total_cmp(&b.1))?;
    let reweigh = |(map, median): (_, f64), _| {
        with_median(fit(&|index| (1.0 + square(&map, index) / median).powi(-2))?)
    };
    (0..REWEIGHTINGS).try_fold(start, reweigh).map(|(map, _)| map)
}
