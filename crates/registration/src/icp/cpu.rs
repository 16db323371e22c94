//! ICP's sums on the CPU: a leaf of the source at a time, with its points as a vector's lanes.

use fearless_simd::{Level, dispatch, prelude::*};
use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_cloud::index::cpu::Tree;
use tiepoint_cloud::index::{FAN, Lanes, Leaf, NONE};
use tiepoint_cloud::normals::Normal;

use super::{COUNTED, Metric, Rule, Sums, Surface, THICKNESS, Trial};

/// Leaves whose terms are summed in `f32`.
const TASK: usize = 16;

pub fn sums(simd: Level, [source, target]: [&Surface; 2], rule: &Rule, trials: &[Trial]) -> Vec<Sums<f64>> {
    let of_trial = |trial: &Trial| {
        let tasks =
            source.index.leaves().host().par_chunks(TASK).zip(source.normals.host().par_chunks(TASK * FAN));
        let of_task = |(leaves, normals): (&[Leaf], &[Normal])| {
            let mut sums = [[0.0; FAN]; 32];
            dispatch!(simd, simd => for (leaf, normals) in leaves.iter().zip(normals.chunks(FAN)) {
                Pairs::find(simd, leaf, normals, target, rule, trial).add_to(&mut sums, rule, trial.scale);
            });
            sums.map(|lanes| lanes.iter().sum::<f32>())
        };
        let parts: Vec<Sums<f32>> = tasks.map(of_task).collect();
        std::array::from_fn(|term| parts.iter().map(|part| f64::from(part[term])).sum())
    };
    trials.par_iter().map(of_trial).collect()
}

/// All zero where a point has no partner.
struct Pairs {
    points: [Lanes; 3],
    gaps: [Lanes; 3],
    /// The source's, rotated, and the target's.
    normals: [[Lanes; 3]; 2],
    variances: Lanes,
}

impl Pairs {
    #[inline(always)]
    fn find<S: Simd>(
        simd: S,
        leaf: &Leaf,
        normals: &[Normal],
        target: &Surface,
        rule: &Rule,
        trial: &Trial,
    ) -> Self {
        let (tree, moved, theirs) =
            (Tree::of(&target.index), leaf.moved(&trial.motion), target.normals.host());
        let mut pairs = Self {
            points: [[0.0; FAN]; 3],
            gaps: [[0.0; FAN]; 3],
            normals: [[[0.0; FAN]; 3]; 2],
            variances: [0.0; FAN],
        };
        for (lane, (position, own)) in
            tree.nearest(simd, &moved, rule.reach).into_iter().zip(normals).enumerate()
        {
            if position == NONE {
                continue;
            }
            let (at, other, rotated) = (
                tree.at(position as usize),
                theirs[position as usize],
                trial.motion.rotation * own.direction,
            );
            for axis in 0..3 {
                (pairs.points[axis][lane], pairs.gaps[axis][lane]) =
                    (moved[axis][lane], moved[axis][lane] - at[axis]);
                (pairs.normals[0][axis][lane], pairs.normals[1][axis][lane]) =
                    (rotated[axis], other.direction[axis]);
            }
            pairs.variances[lane] = 1.0 + (own.roughness + other.roughness) * rule.smoothing;
        }
        pairs
    }

    #[inline(always)]
    fn add_to(&self, sums: &mut Sums<Lanes>, rule: &Rule, scale: f32) {
        let (to_point, general) =
            (rule.metric == Metric::PointToPoint as u32, rule.metric == Metric::Generalised as u32);
        let dot = |a: Vector3<f32>, b: Vector3<f32>| a.x * b.x + a.y * b.y + a.z * b.z;
        let cross = |a: Vector3<f32>, b: Vector3<f32>| {
            [a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x]
        };
        // For each pair: the Jacobian of its gap along m, that gap, and its weight.
        let (mut rows, mut weights) = ([[0.0; FAN]; 7], [0.0; FAN]);
        for lane in 0..FAN {
            let vector =
                |values: &[Lanes; 3]| Vector3::new(values[0][lane], values[1][lane], values[2][lane]);
            let (gap, own, other) = (vector(&self.gaps), vector(&self.normals[0]), vector(&self.normals[1]));
            let (side, cosine) = (1f32.copysign(dot(own, other)), dot(own, other).abs());
            let halving = (2.0 + 2.0 * cosine).sqrt().recip();
            let [of_own, of_other] = if general { [side * halving, halving] } else { [0.0, 1.0] };
            let m = Vector3::new(
                own.x * of_own + other.x * of_other,
                own.y * of_own + other.y * of_other,
                own.z * of_own + other.z * of_other,
            );
            let squared = if to_point { dot(gap, gap) } else { dot(m, gap) * dot(m, gap) };
            let over = dot(gap, gap) - dot(other, gap) * dot(other, gap) <= rule.overhang * rule.overhang;
            let (paired, trust) = (
                (self.variances[lane] > 0.0) & (cosine >= rule.least_cosine) & over,
                self.variances[lane].recip(),
            );
            let robust = scale * scale / (scale * scale + squared * trust);
            let alike = if general {
                2.0 * THICKNESS / (2.0 * THICKNESS + (1.0 - THICKNESS) * (1.0 - cosine))
            } else {
                1.0
            };
            let weight = if paired { robust * robust * trust * alike } else { 0.0 };
            [rows[0][lane], rows[1][lane], rows[2][lane]] = cross(vector(&self.points), m);
            [rows[3][lane], rows[4][lane], rows[5][lane], rows[6][lane]] = [m.x, m.y, m.z, dot(m, gap)];
            weights[lane] = weight;
            let counted = if paired & (squared < (COUNTED * scale).powi(2)) { 1.0 } else { 0.0 };
            sums[27][lane] += weight;
            sums[28][lane] += weight * squared;
            sums[29][lane] += counted;
            sums[30][lane] += counted * squared;
        }
        if !to_point {
            return add_products(sums, &rows, &weights);
        }
        // The whole gap is the same with each axis in the place of m.
        for axis in 0..3 {
            let (next, last, mut rows) = ((axis + 1) % 3, (axis + 2) % 3, [[0.0; FAN]; 7]);
            (rows[next], rows[last]) = (self.points[last], self.points[next].map(|value| -value));
            (rows[3 + axis], rows[6]) = ([1.0; FAN], self.gaps[axis]);
            add_products(sums, &rows, &weights);
        }
    }
}

#[inline(always)]
fn add_products(sums: &mut Sums<Lanes>, rows: &[Lanes; 7], weights: &Lanes) {
    for row in 0..6 {
        for column in row..7 {
            let sums = &mut sums[if column < 6 { row * (11 - row) / 2 + column } else { 21 + row }];
            (0..FAN).for_each(|lane| sums[lane] += weights[lane] * rows[row][lane] * rows[column][lane]);
        }
    }
}
