//! How two scans meet at a pose: where they lie on each other, where they contradict each other, and which
//! motions their common surface rules out.
//!
//! Each sample of one scan is held against the nearest point of the other. Past the other's edge it says nothing.
//! Over the other's surface it agrees, or it floats a little above or below it, as real surfaces seldom do.

use nalgebra::{Matrix3, Matrix6, Vector3, Vector6};
use rayon::prelude::*;
use tiepoint_cloud::index::{Motion, NONE};
use tiepoint_core::{Context, Result};

use crate::rigid::Pose;
use crate::sketch::Sketch;

// Lengths are in voxels.
const REACH: f64 = 2.5;
/// A sample is over a surface if the nearest point is this near along it, and a tenth of the gap more.
const OVER: f32 = 0.5;
/// It agrees within the first gap, and floats past the second.
const GAPS: [f32; 2] = [0.25, 0.5];
/// Surfaces run alike above the first cosine, and cross below the second.
const COSINES: [f32; 2] = [0.85, 0.5];
/// What is rougher than this contradicts nothing.
const FOLIAGE: f32 = 0.1;
/// Below this cosine it is not sure which side a scanner saw.
const GRAZING: f32 = 0.1;
/// A scanner must have seen this far past a sample.
const MARGIN: f32 = 0.5;

/// Counts of samples, of both scans together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contact {
    /// On the other's surface: of the source, and of the target.
    pub agreeing: [usize; 2],
    /// Those of them that lie off their scan's large planes.
    pub detail: usize,
    /// Nearly on it.
    pub loose: usize,
    /// Clearly off it, though it runs alike.
    pub floating: usize,
    /// On it, but running across it.
    pub crossing: usize,
    /// Where the other's scanner saw only air.
    pub seen_through: usize,
    /// Of the agreeing samples.
    pub grip: Grip,
}

/// What a set of surface points holds in place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grip {
    /// For a turn about the origin and a shift.
    information: Matrix6<f64>,
    count: f64,
    sum: Vector3<f64>,
    squares: f64,
}

/// The motion that a [`Grip`] resists least.
#[derive(Clone, Copy, Debug)]
pub struct Slack {
    /// As many points as this, facing the motion, would resist it as much.
    pub resistance: f64,
    /// Whether it is a turn about `axis`, or a shift along it.
    pub turns: bool,
    pub axis: Vector3<f64>,
    /// That motion and the next weakest, as steps that move the points by about 1.
    pub steps: [Vector6<f64>; 2],
}

impl Grip {
    /// Takes the normal as each scan has it. Their noise is independent, and so holds nothing.
    pub fn add(&mut self, point: Vector3<f32>, normals: [Vector3<f32>; 2]) {
        let [own, other] = normals.map(|normal| {
            Vector6::from_iterator(point.cross(&normal).iter().chain(&normal).map(|&value| value.into()))
        });
        self.information.ger(1.0, &own, &other, 1.0);
        (self.count, self.sum, self.squares) =
            (self.count + 1.0, self.sum + point.cast(), self.squares + f64::from(point.norm_squared()));
    }

    fn join(self, other: Self) -> Self {
        Self {
            information: self.information + other.information,
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    /// A turn counts by how far it moves the points, about their centre.
    pub fn slack(&self, levelled: bool) -> Slack {
        let centre = self.sum / self.count.max(1.0);
        let lever = (self.squares / self.count.max(1.0) - centre.norm_squared()).sqrt().max(1e-30);
        let mut centred = Matrix6::identity();
        centred.fixed_view_mut::<3, 3>(0, 3).copy_from(&-centre.cross_matrix());
        centred.fixed_rows_mut::<3>(0).unscale_mut(lever);
        let mut matrix = centred * self.information.symmetric_part() * centred.transpose();
        for tilt in 0..if levelled { 2 } else { 0 } {
            matrix[(tilt, tilt)] += 1e6 * self.count;
        }
        let (all, shifts) =
            (matrix.symmetric_eigen(), Matrix3::from(matrix.fixed_view::<3, 3>(3, 3)).symmetric_eigen());
        let ((weakest, resistance), (along, to_shift)) =
            (all.eigenvalues.argmin(), shifts.eigenvalues.argmin());
        let turn: Vector3<f64> = all.eigenvectors.fixed_view::<3, 1>(0, weakest).into();
        // Where a shift is about as free as anything, it is the plainer thing to name.
        let turns = turn.norm() > 0.5 && to_shift > 2.0 * resistance.max(1e-3 * self.count);
        let axis = if turns { turn.normalize() } else { shifts.eigenvectors.column(along).into() };
        let mut others = all.eigenvalues;
        others[weakest] = f64::INFINITY;
        let steps =
            [weakest, others.imin()].map(|motion| centred.transpose() * all.eigenvectors.column(motion));
        Slack { resistance: resistance.max(0.0), steps, turns, axis: axis * axis[axis.iamax()].signum() }
    }
}

impl Contact {
    /// At each of `poses`, from source to target. The grip is in the target's frame.
    pub fn at(context: &Context, sketches: [&Sketch; 2], poses: &[Pose]) -> Result<Vec<Self>> {
        let search = |side: usize| {
            let motions: Vec<Motion> =
                poses.iter().map(|pose| if side == 0 { *pose } else { pose.inverse() }.into()).collect();
            let (own, other) = (sketches[side], sketches[1 - side]);
            other.scan.fine.index.nearest(context, &own.samples.index, &motions, (REACH * own.voxel) as f32)
        };
        let (there, back) = rayon::join(|| search(0), || search(1));
        let nearest = [there?, back?];
        let of_pose = |(number, pose): (usize, &Pose)| {
            let of_side = |side: usize| {
                let count = sketches[side].samples.len();
                Self::one_way(sketches, side, pose, &nearest[side][number * count..][..count])
            };
            let (a, b) = rayon::join(|| of_side(0), || of_side(1));
            Self {
                agreeing: [a.agreeing[0], b.agreeing[1]],
                detail: a.detail + b.detail,
                loose: a.loose + b.loose,
                floating: a.floating + b.floating,
                crossing: a.crossing + b.crossing,
                seen_through: a.seen_through + b.seen_through,
                grip: a.grip.join(b.grip),
            }
        };
        Ok(poses.par_iter().enumerate().map(of_pose).collect())
    }

    fn one_way(sketches: [&Sketch; 2], side: usize, pose: &Pose, nearest: &[u32]) -> Self {
        let (own, other, voxel) =
            (&sketches[side].samples, sketches[1 - side].scan, sketches[side].voxel as f32);
        let (to_other, to_target): (Motion, Motion) = if side == 0 {
            ((*pose).into(), Pose::identity().into())
        } else {
            (pose.inverse().into(), (*pose).into())
        };
        let (mut contact, sights) =
            (Self::default(), sketches[side].scan.sight.as_ref().zip(other.sight.as_ref()));
        for (sample, ((point, normal), &partner)) in
            own.points.iter().zip(own.host_normals()).zip(nearest).enumerate()
        {
            let at = to_other.turn * point.at + to_other.shift;
            contact.seen_through += usize::from(
                other.sight.as_ref().is_some_and(|sight| sight.passed_through(at, MARGIN * voxel)),
            );
            if partner == NONE {
                continue;
            }
            let (step, theirs) = (
                (at - other.fine.points[partner as usize].at) / voxel,
                other.fine.host_normals()[partner as usize].direction,
            );
            let (gap, ours) = (step.dot(&theirs).abs(), to_other.turn * normal.direction);
            let leafy = normal.roughness.max(other.fine.host_normals()[partner as usize].roughness) > FOLIAGE;
            // Two scanners that saw opposite sides saw two surfaces, such as those of a wall.
            let back_to_back = sights.is_some_and(|(own, other)| {
                let sides = [own.facing(point.at, normal.direction), other.facing(at, ours)];
                sides[0].min(sides[1]) < -GRAZING && sides[0].max(sides[1]) > GRAZING
            });
            if back_to_back || step.norm_squared() - gap * gap > (OVER + 0.1 * gap).powi(2) {
                continue;
            }
            match (ours.dot(&theirs), gap) {
                (cosine, gap) if leafy && (cosine.abs() < COSINES[0] || gap > GAPS[0]) => {}
                (cosine, gap) if cosine.abs() < COSINES[1] => contact.crossing += usize::from(gap < GAPS[0]),
                (cosine, _) if cosine.abs() < COSINES[0] => {}
                (_, gap) if gap > GAPS[1] => contact.floating += 1,
                (_, gap) if gap > GAPS[0] => contact.loose += 1,
                (cosine, _) => {
                    contact.agreeing[side] += 1;
                    contact.detail += usize::from(sketches[side].is_detail[sample]);
                    contact.grip.add(
                        to_target.turn * at + to_target.shift,
                        [ours * cosine.signum(), theirs].map(|normal| to_target.turn * normal),
                    );
                }
            }
        }
        contact
    }

    /// The samples of both scans that agree.
    pub fn common(&self) -> usize {
        self.agreeing[0] + self.agreeing[1]
    }

    /// The share of each scan's area that lies on the other.
    pub fn overlaps(&self, sketches: [&Sketch; 2]) -> [f64; 2] {
        [0, 1].map(|side| self.agreeing[side] as f64 / sketches[side].samples.len() as f64)
    }
}
