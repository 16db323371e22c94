//! Where a model can be trusted: beside its tie points, and as far beyond them as its predicted error stays small.

use nalgebra::Vector2;
use tiepoint_core::quantile;

use super::grid::Grid;
use crate::geometry::{Field, Frame, Freedom, Match, Trend, spread};

/// A model holds where it is within this many pixels of the coarser image,
const TOLERANCE: f64 = 1.0;
/// or within this many times its RMS at the tie points, if that is more.
const TOLERANCE_IN_RMS: f64 = 2.0;
/// It always holds within this many spacings of a tie point.
const NEAR_SPACINGS: f64 = 2.0;
/// Spacings are measured at this many tie points.
const SPACING_SAMPLES: usize = 200;
/// A field is tested without the rim of its points, whose width is this share of their extent,
const RIM: f64 = 0.15;
/// and without square holes whose side is this share.
const HOLE_SIDE: f64 = 0.25;
/// The points that are left out are judged in this many groups, by their distance from the rest,
const DISTANCE_GROUPS: usize = 12;
/// and this share of a group must be within the tolerance.
const WITHIN_TOLERANCE: f64 = 0.9;
/// The overlap is sampled at this many places along each axis.
const LATTICE: usize = 41;

/// All places are in the frame of the field.
#[derive(Debug)]
pub struct Support {
    points: Neighbours,
    /// The model holds within this distance of a tie point,
    reach: f64,
    /// within this one if there are points on both sides,
    reach_between: f64,
    /// and where the bound on its matrix's miss is within `allowance`.
    trend: Trend,
    allowance: f64,
}

impl Support {
    /// For a matrix, which `field` is.
    pub fn of_matrix(field: &Field, matches: &[Match], freedom: Freedom) -> Self {
        let (misses, points) = (misses_of_matrix(field, matches), Neighbours::new(field, matches));
        let reach = NEAR_SPACINGS * points.spacing(matches);
        let (trend, allowance) = (Trend::fit(&misses, freedom), tolerance(rms(&misses)));
        Self { points, reach, reach_between: 0.0, trend, allowance }
    }

    /// For a field that misses held-out points by `held_out` pixels of B.
    pub fn of_field(field: &Field, matches: &[Match], held_out: f64) -> Self {
        let matrix = Self::of_matrix(field, matches, Freedom::Quadratic);
        let tolerance = tolerance(held_out * field.frame.pixel / field.coarser_pixel());
        let [low, high] = Match::bounds(matches);
        let (rim, side) = (RIM * (high - low), HOLE_SIDE * (high - low).max());
        let on_rim = |a: Vector2<f64>| !(low + rim <= a && a <= high - rim);
        let in_hole = |a: Vector2<f64>| (a - low).iter().all(|along| (along / side + 0.5) as usize % 2 == 1);
        let (reach, reach_between) = rayon::join(
            || reach_of_field(field, matches, tolerance, on_rim),
            || reach_of_field(field, matches, tolerance, in_hole),
        );
        Self {
            reach: reach.max(matrix.reach),
            reach_between,
            // Far from the points, only the matrix is left, and the displacements are unknown.
            allowance: tolerance - TOLERANCE_IN_RMS * rms(&misses_of_matrix(field, matches)),
            ..matrix
        }
    }

    pub fn holds_at(&self, a: Vector2<f64>) -> bool {
        let is_near = |a: Vector2<f64>| self.points.distance(a, self.reach).is_some();
        let is_between = |step: Vector2<f64>| is_near(a + step) && is_near(a - step);
        let steps = [[1.0, 0.0], [1.0, 1.0], [0.0, 1.0], [-1.0, 1.0]]
            .map(|direction| Vector2::from(direction).normalize() * self.reach_between);
        self.trend.upper_bound(a) <= self.allowance || is_near(a) || steps.into_iter().any(is_between)
    }

    /// Whether the tie points show that the matrix is wrong at `a`, which is more than leaving it open.
    pub fn is_refuted_at(&self, a: Vector2<f64>) -> bool {
        self.trend.lower_bound(a) > TOLERANCE
    }

    /// The share of `places` where the model does not hold.
    pub fn share_lacking(&self, places: &[Vector2<f64>]) -> f64 {
        places.iter().filter(|&&a| !self.holds_at(a)).count() as f64 / places.len().max(1) as f64
    }
}

fn tolerance(rms: f64) -> f64 {
    TOLERANCE.max(TOLERANCE_IN_RMS * rms)
}

/// In pixels of the coarser image.
fn misses_of_matrix(field: &Field, matches: &[Match]) -> Vec<Match> {
    let pixel = field.coarser_pixel();
    matches
        .iter()
        .map(|seen| Match { a: seen.a, b: (seen.b - field.base.transfer(seen.a)) / pixel })
        .collect()
}

fn rms(misses: &[Match]) -> f64 {
    (misses.iter().map(|miss| miss.b.norm_squared()).sum::<f64>() / misses.len() as f64).sqrt()
}

/// How far from its points a field stays within `tolerance`, measured by a fit without those that are `left_out`.
fn reach_of_field(
    field: &Field,
    matches: &[Match],
    tolerance: f64,
    left_out: impl Fn(Vector2<f64>) -> bool,
) -> f64 {
    let (held, kept): (Vec<Match>, Vec<Match>) = matches.iter().partition(|seen| left_out(seen.a));
    let (without, points) = (Field::fit(field.frame, field.base, &kept).0, Neighbours::new(field, &kept));
    let trial = |seen: &Match| {
        let miss = (without.transfer(seen.a) - seen.b).norm() / field.coarser_pixel();
        Some([points.distance(seen.a, field.frame.size(0).norm())?, miss])
    };
    let mut all: Vec<[f64; 2]> = held.iter().filter_map(trial).collect();
    all.sort_by(|one, other| one[0].total_cmp(&other[0]));
    let passes = |group: &&[[f64; 2]]| {
        quantile(group.iter().map(|[_, miss]| *miss), WITHIN_TOLERANCE).is_some_and(|miss| miss <= tolerance)
    };
    let passed = all.chunks(all.len().div_ceil(DISTANCE_GROUPS).max(1)).take_while(passes);
    passed.last().map_or(0.0, |group| group[group.len() / 2][0])
}

/// Evenly spread places of A that `field` takes into B.
pub fn overlap(field: &Field) -> Vec<Vector2<f64>> {
    let [half_a, half_b] = [0, 1].map(|side| field.frame.size(side) / 2.0);
    let within = |at: Vector2<f64>, half: Vector2<f64>| at.abs() <= half;
    // The lattice is laid over the image that shows less ground.
    let places: Vec<Vector2<f64>> = if half_a.product() * field.base.zoom().powi(2) <= half_b.product() {
        lattice(half_a, LATTICE).collect()
    } else {
        lattice(half_b, LATTICE).filter_map(|b| field.base.transfer_back(b)).collect()
    };
    places.into_iter().filter(|&a| within(a, half_a) && within(field.base.transfer(a), half_b)).collect()
}

/// `count` × `count` places, from `-half` to `half`.
pub fn lattice(half: Vector2<f64>, count: usize) -> impl Iterator<Item = Vector2<f64>> {
    let along = move |step: usize| 2.0 * step as f64 / (count - 1) as f64 - 1.0;
    (0..count * count)
        .map(move |index| half.component_mul(&Vector2::new(along(index % count), along(index / count))))
}

/// The places of matches in A, to find the nearest of.
#[derive(Debug)]
struct Neighbours {
    grid: Grid,
    frame: Frame,
}

impl Neighbours {
    fn new(field: &Field, matches: &[Match]) -> Self {
        let frame = field.frame;
        let pixels = matches.iter().map(|seen| frame.pixels(0, seen.a).cast());
        Self { grid: Grid::new(frame.pixel_size(0), pixels, 1.0), frame }
    }

    /// From `a` to the nearest, if that is within `reach`.
    fn distance(&self, a: Vector2<f64>, reach: f64) -> Option<f64> {
        self.distances::<1>(a, reach).next()
    }

    fn distances<const COUNT: usize>(&self, a: Vector2<f64>, reach: f64) -> impl Iterator<Item = f64> {
        let nearest =
            self.grid.nearest::<COUNT>(self.frame.pixels(0, a).cast(), (reach / self.frame.pixel) as f32);
        nearest.map(|(_, squared)| f64::from(squared).sqrt() * self.frame.pixel)
    }

    /// The median distance from one of `matches` to its fourth neighbour, which is a square lattice's spacing.
    fn spacing(&self, matches: &[Match]) -> f64 {
        let fourth = |seen: Match| self.distances::<5>(seen.a, self.frame.size(0).norm()).last();
        quantile(spread(matches, SPACING_SAMPLES).filter_map(fourth), 0.5).unwrap_or(0.0)
    }
}
