//! Asks each patch on its own where it belongs: its mutual information at every shift around the pose.
//!
//! Under a true pose the patches peak at no shift. Under a false one each peaks anywhere, however high the
//! score of the whole; that is what chance looks like, measured on the images at hand.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};
use nalgebra::{Matrix2, Matrix3, Vector2};
use rayon::prelude::*;

use super::information::CLASSES;
use super::patch::{Patch, REACH};
use super::pose::{apply, inverse};

/// Along each axis.
pub const SHIFTS: usize = 2 * REACH + 1;
/// A patch has no more samples.
const MAX_SAMPLES: usize = 32 * 32;
/// Shifts this many steps or more from a peak, along an axis, are its rivals.
pub const APART: usize = 3;
/// A patch whose peak is lower than this, in nats, has none.
const MIN_HEIGHT: f32 = 1e-3;
/// A vote with more doubt says nothing.
const MAX_DOUBT: f64 = 0.9;
/// A vote with less doubt is believed wherever its peak is.
const BELIEVED_DOUBT: f64 = 0.6;
/// A vote agrees with the pose within this many steps.
const AGREEING_STEPS: f64 = 1.0;
/// A vote measures the pose's error within this many steps.
const MEASURING_STEPS: f64 = 2.5;
/// Shifts that differ by less than this share of their length are much the same.
const ALIKE: f64 = 0.45;
/// How often a patch agrees by chance: the share of its shifts that would, doubled for safety.
const CHANCE: f64 = 0.02;
/// The least [odds](Poll::odds) and prominence of a poll that stands out.
const MIN_ODDS: f64 = 8.0;
const MIN_PROMINENCE: f64 = 9.0;

static LOGS: LazyLock<Vec<f32>> =
    LazyLock::new(|| (0..=MAX_SAMPLES).map(|count| count as f32 * (count.max(1) as f32).ln()).collect());

/// Mutual information at each shift, row after row.
#[derive(Clone, Copy)]
struct Map([f32; SHIFTS * SHIFTS]);

/// Where a patch would rather lie.
#[derive(Clone, Copy, Debug)]
pub struct Vote {
    /// On A's ground.
    pub centre: Vector2<f64>,
    /// In steps.
    pub shift: Vector2<f64>,
    /// The height of the best rival over that of the peak, from the map's median. It is 1 if there is no peak.
    pub doubt: f64,
}

impl Vote {
    fn agrees(&self) -> bool {
        self.doubt < MAX_DOUBT && self.shift.norm() <= AGREEING_STEPS
    }

    pub fn is_near(&self) -> bool {
        self.doubt < MAX_DOUBT && self.shift.norm() <= MEASURING_STEPS
    }

    fn is_clear(&self) -> bool {
        self.doubt < BELIEVED_DOUBT
    }
}

/// What the patches of one level say of a pose.
#[derive(Clone, Debug)]
pub struct Poll {
    /// That around which they were asked.
    pub pose: Matrix3<f64>,
    /// On A's ground.
    pub step: f64,
    pub votes: Vec<Vote>,
    /// How far the zero shift stands above the others, over all patches, in deviations of chance.
    pub prominence: f64,
    /// The mean height of the zero shift above the others, in nats.
    pub height: f64,
    /// The mean mutual information of the patches, in nats.
    pub information: f64,
}

impl Poll {
    /// `patches` is not empty.
    pub fn take(simd: Level, patches: &[Patch], pose: &Matrix3<f64>, step: f64) -> Self {
        let maps: Vec<Map> = patches.par_iter().map(|patch| Map::of(simd, patch, pose)).collect();
        let (mean, middle) = (Map::mean(&maps), SHIFTS * SHIFTS / 2);
        Self {
            pose: *pose,
            step,
            votes: maps.iter().zip(patches).map(|(map, patch)| map.vote(patch.centre())).collect(),
            prominence: maps.iter().map(Map::standing).sum::<f64>() / (maps.len() as f64).sqrt(),
            height: (mean.0[middle] - mean.median()).into(),
            information: mean.0[middle].into(),
        }
    }

    pub fn agreeing(&self) -> usize {
        self.votes.iter().filter(|vote| vote.agrees()).count()
    }

    /// Minus the decimal logarithm of Chernoff's bound on the chance that as many patches agree. The three that
    /// an affine motion can be bent to do not count.
    pub fn odds(&self) -> f64 {
        let [agreeing, count] = [self.agreeing(), self.votes.len()].map(|count| count as f64 - 3.0);
        let share = (agreeing / count).clamp(CHANCE, 1.0 - 1e-9);
        count * (share * (share / CHANCE).log10() + (1.0 - share) * ((1.0 - share) / (1.0 - CHANCE)).log10())
    }

    /// Whether chance cannot explain it.
    pub fn stands_out(&self) -> bool {
        self.odds() >= MIN_ODDS && self.prominence >= MIN_PROMINENCE
    }

    /// How far `vote` lies from where `pose` puts its patch, on A's ground.
    pub fn departure(&self, vote: &Vote, pose: &Matrix3<f64>) -> Vector2<f64> {
        apply(&(inverse(pose) * self.pose), vote.centre + vote.shift * self.step) - vote.centre
    }

    /// The share of the clear votes that depart from `pose` by more than `allowed`, and more than a step, and
    /// that a neighbour seconds.
    pub fn dissent(&self, pose: &Matrix3<f64>, allowed: f64) -> f64 {
        let clear = || self.votes.iter().filter(|vote| vote.is_clear());
        let far = clear()
            .filter(|vote| {
                self.departure(vote, pose).norm() > allowed.max(self.step) && self.is_seconded(vote)
            })
            .count();
        // A few votes say little.
        far as f64 / (clear().count() + 4) as f64
    }

    /// Whether a patch next to that of `vote` has much the same shift, which noise seldom brings about.
    fn is_seconded(&self, vote: &Vote) -> bool {
        let others = || {
            self.votes
                .iter()
                .map(|other| ((other.centre - vote.centre).norm(), other))
                .filter(|(apart, _)| *apart > 0.0)
        };
        let pitch = others().map(|(apart, _)| apart).fold(f64::INFINITY, f64::min);
        let is_alike = |other: &Vote| {
            other.doubt < MAX_DOUBT && (other.shift - vote.shift).norm() < ALIKE * vote.shift.norm()
        };
        others().any(|(apart, other)| apart < 1.6 * pitch && is_alike(other))
    }
}

/// The shifts from `pose` at which `patches` together peak, in steps, each with its height.
pub fn peaks(simd: Level, patches: &[Patch], pose: &Matrix3<f64>) -> Vec<(Vector2<f64>, f64)> {
    let mean = Map::mean(&patches.par_iter().map(|patch| Map::of(simd, patch, pose)).collect::<Vec<_>>());
    let floor = mean.median();
    (0..mean.0.len())
        .filter(|&index| mean.peaks_at(index))
        .map(|index| (shift(index), (mean.0[index] - floor).into()))
        .collect()
}

fn shift(index: usize) -> Vector2<f64> {
    Vector2::new(index % SHIFTS, index / SHIFTS).cast().add_scalar(-(REACH as f64))
}

fn reach_between(one: usize, other: usize) -> usize {
    (one % SHIFTS).abs_diff(other % SHIFTS).max((one / SHIFTS).abs_diff(other / SHIFTS))
}

impl Map {
    fn of(simd: Level, patch: &Patch, pose: &Matrix3<f64>) -> Self {
        let (side, corner) = (patch.classes.size[0], Vector2::repeat(-(REACH as f64)));
        let wide = side + 2 * REACH;
        let around = patch
            .window
            .resampled(&(pose * patch.ground_from_grid * Matrix3::new_translation(&corner)), [wide; 2]);
        // A counter of 8 bits for each class, so that one addition counts a sample whatever it lands on.
        let one_hot = |&level: &f32| {
            if level.is_nan() { 0 } else { 1u64 << (8 * (patch.range.class(level) + 0.5) as u32) }
        };
        let counters: Vec<u64> = around.pixels.iter().map(one_hot).collect();
        let mut places: [Vec<usize>; CLASSES] = Default::default();
        for (index, class) in patch.classes.pixels.iter().enumerate().filter(|(_, class)| !class.is_nan()) {
            places[(class + 0.5) as usize].push(index / side * wide + index % side);
        }
        let mut map = Self([0.0; _]);
        for (down, row) in map.0.as_chunks_mut::<SHIFTS>().0.iter_mut().enumerate() {
            *row = dispatch!(simd, _simd => histograms(&places, &counters[down * wide..]))
                .map(|joint| information(&joint));
        }
        map
    }

    fn mean(maps: &[Self]) -> Self {
        Self(std::array::from_fn(|index| {
            maps.iter().map(|map| map.0[index]).sum::<f32>() / maps.len().max(1) as f32
        }))
    }

    fn median(mut self) -> f32 {
        *self.0.select_nth_unstable_by(SHIFTS * SHIFTS / 2, f32::total_cmp).1
    }

    fn best_among(&self, allowed: impl Fn(&usize) -> bool) -> Option<usize> {
        (0..self.0.len()).filter(allowed).max_by(|&a, &b| self.0[a].total_cmp(&self.0[b]))
    }

    /// Whether no neighbour is higher.
    fn peaks_at(&self, index: usize) -> bool {
        let around = index.saturating_sub(SHIFTS + 1)..self.0.len().min(index + SHIFTS + 2);
        around.into_iter().all(|other| self.0[other] <= self.0[index] || reach_between(index, other) > 1)
    }

    /// How many deviations the zero shift lies above the mean.
    fn standing(&self) -> f64 {
        let mean = self.0.iter().sum::<f32>() / self.0.len() as f32;
        let variance = self.0.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / self.0.len() as f32;
        ((self.0[self.0.len() / 2] - mean) / variance.sqrt().max(1e-4)).into()
    }

    fn vote(&self, centre: Vector2<f64>) -> Vote {
        let (peak, floor) = (self.best_among(|_| true).unwrap_or(0), self.median());
        if shift(peak).amax() >= REACH as f64 || self.0[peak] - floor < MIN_HEIGHT {
            return Vote { centre, shift: shift(peak), doubt: 1.0 };
        }
        let rival = self.best_among(|&index| reach_between(index, peak) >= APART).unwrap_or(peak);
        let doubt = ((self.0[rival] - floor) / (self.0[peak] - floor)).into();
        // The top of the quadric through the peak's neighbours.
        let at = |right: usize, down: usize| f64::from(self.0[peak + down * SHIFTS + right - SHIFTS - 1]);
        let gradient = Vector2::new(at(2, 1) - at(0, 1), at(1, 2) - at(1, 0)) / 2.0;
        let twist = (at(2, 0) + at(0, 2) - at(0, 0) - at(2, 2)) / 4.0;
        let curvature = Matrix2::new(
            2.0 * at(1, 1) - at(0, 1) - at(2, 1),
            twist,
            twist,
            2.0 * at(1, 1) - at(1, 0) - at(1, 2),
        );
        let offset = curvature
            .cholesky()
            .map_or(Vector2::zeros(), |curvature| curvature.solve(&gradient).cap_magnitude(0.8));
        Vote { centre, shift: shift(peak) + offset, doubt }
    }
}

/// The joint histograms of one row of shifts. `places` lists the samples of each class in `counters`.
#[inline(always)]
fn histograms(places: &[Vec<usize>; CLASSES], counters: &[u64]) -> [[[u16; CLASSES]; CLASSES]; SHIFTS] {
    let mut joints = [[[0; CLASSES]; CLASSES]; SHIFTS];
    for (class, places) in places.iter().enumerate() {
        for batch in places.chunks(u8::MAX.into()) {
            let mut sums = [0; SHIFTS];
            for &place in batch {
                for (sum, counter) in sums.iter_mut().zip(&counters[place..][..SHIFTS]) {
                    *sum += counter;
                }
            }
            for (joint, sum) in joints.iter_mut().zip(sums) {
                for (count, byte) in joint[class].iter_mut().zip(u64::to_le_bytes(sum)) {
                    *count += u16::from(byte);
                }
            }
        }
    }
    joints
}

/// In nats, less Miller's estimate of what few samples give by themselves.
fn information(joint: &[[u16; CLASSES]; CLASSES]) -> f32 {
    let logs = &*LOGS;
    let sum = |counts: &[u16]| counts.iter().map(|&count| logs[usize::from(count)]).sum::<f32>();
    let rows = joint.map(|row| row.iter().sum::<u16>());
    let columns: [u16; CLASSES] = std::array::from_fn(|column| joint.iter().map(|row| row[column]).sum());
    let total = rows.iter().sum::<u16>();
    let evidence = joint.iter().map(|row| sum(row)).sum::<f32>() - sum(&rows) - sum(&columns) + sum(&[total]);
    (evidence - ((CLASSES - 1).pow(2) / 2) as f32) / f32::from(total.max(1))
}
