//! Matching again, near where the model and the verified correspondences put each feature.
//!
//! The ratio test drops every feature with a look-alike anywhere in the image. Within a few pixels there
//! seldom is one, so more features match. Each must still have its partner's size and direction, and look
//! more like it than nearly all features do by chance. The window reaches past the epipolar line, so that
//! lying on the line is still a test afterwards.

mod cpu;
pub mod cuda;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Backend, Result, quantile};

use super::correspondence::{Correspondence, Side, Taken};
use super::grid::Grid;
use super::neighbours::Patch;
use crate::geometry::{Estimate, Frame};

/// The share of unrelated features that look alike enough, for a model that gives a point and for one that gives a line.
const CHANCE_SHARE_AT_POINT: f64 = 0.05;
const CHANCE_SHARE_ON_LINE: f64 = 0.02;
const CHANCE_TRIALS: usize = 1024;

// These mirror `kernel.cu`.
/// The most that a size may differ from the local zoom's, as a factor.
const SIZE_FACTOR: f32 = 1.5;
/// The cosine of the most that a direction may differ from the local rotation's: 25°.
const ROTATION_COSINE: f32 = 0.906;
/// The ratio test among the places that pass all that.
const RATIO: f32 = 0.8;
/// The nearest verified correspondences that each suggest a place: at an edge in depth they differ.
const GUIDES: usize = 2;
/// A guide speaks for features within this many times the radius of its own neighbours.
const REACH_IN_RADII: f32 = 2.5;
/// The most that a window along an epipolar line grows to, in tolerances.
const MAX_WINDOW: f32 = 24.0;
/// A large prime that scatters B's index in a trial, so that equal images do not pair a feature with itself.
const TRIAL_STRIDE: usize = 1_000_003;

/// A feature's partner in B, and their descriptors' squared distance. Mirrors `Partner` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Partner {
    index: u32,
    distance: u32,
}

impl Partner {
    const NONE: Self = Self { index: 0, distance: u32::MAX };
}

struct Guide<'a> {
    sides: &'a [Side<'a>; 2],
    frame: &'a Frame,
    estimate: &'a Estimate,
    patches: &'a [Patch],
    patches_in_a: Grid,
    features_in_b: &'a Grid,
    /// No guide reaches further.
    reach: f32,
    /// The model's threshold in pixels.
    tolerance: f32,
}

/// New correspondences between the places that `patches` leave free.
pub fn correspondences(
    backend: &Backend,
    sides: &[Side; 2],
    frame: &Frame,
    estimate: &Estimate,
    patches: &[Patch],
) -> Result<Vec<Correspondence>> {
    let radius = quantile(patches.iter().map(|patch| patch.surface.radius.into()), 0.95).unwrap_or(0.0);
    let guide = Guide {
        sides,
        frame,
        estimate,
        patches,
        patches_in_a: Grid::new(sides[0].size, patches.iter().map(|patch| patch.correspondence.a), 1.0),
        features_in_b: sides[1].grid(),
        reach: REACH_IN_RADII * radius as f32,
        tolerance: (estimate.threshold / frame.pixel) as f32,
    };
    // One for each feature of A, then the trials: arbitrary pairs of features.
    let partners = match backend {
        Backend::Cpu(_) => cpu::partners(&guide),
        Backend::Cuda(gpu) => cuda::partners(gpu, &guide)?,
    };
    let (partners, trials) = partners.split_at(sides[0].keypoints.len());
    let share = if estimate.fit.kind.is_planar() { CHANCE_SHARE_AT_POINT } else { CHANCE_SHARE_ON_LINE };
    let alike = quantile(trials.iter().map(|trial| trial.distance.into()), share).unwrap_or(0.0) as u32;

    let mut found: Vec<(u32, usize)> =
        partners.iter().map(|partner| partner.distance).zip(0..).filter(|found| found.0 < alike).collect();
    found.sort_unstable();
    let mut taken = Taken::none(sides);
    patches.iter().for_each(|patch| _ = taken.claim(&patch.correspondence));
    let correspondence = |(distance, index): (u32, usize)| {
        Correspondence::new(sides, [index, partners[index].index as usize], (distance as f32).sqrt())
    };
    Ok(found
        .into_iter()
        .filter_map(correspondence)
        .filter(|correspondence| taken.claim(correspondence))
        .collect())
}
