//! Measurements with their weights, as the constraints of a bundle adjustment.

use nalgebra::{DVector, Vector3};
use tiepoint_scene::SparseModel;
use tiepoint_solve::Loss;

use super::focal::LooseFocal;
use super::marks::Target;
use super::measurement::{Measurement, Node};
use crate::adjust::{Constraints, Orientation, Residual};

/// The errors of plain GPS drift slowly, so a block's fixes weigh no more than this many independent ones.
const INDEPENDENT_FIXES: f64 = 30.0;
/// If fixes miss by more metres than this and than they state, it is the block that is bent, and they weigh no less for it.
const MAX_FIX_DEVIATION: f64 = 4.0;
/// If they still miss by so many metres once it is adjusted, they drift, and then weigh as so many independent ones.
const MIN_POOR_DEVIATION: f64 = 10.0;
const INDEPENDENT_DRIFTING_FIXES: f64 = 3.0;
/// An assumption has half its weight where it is wrong by this many standard deviations.
const ASSUMPTION_SCALE: f64 = 2.0;

/// Where a measurement comes from, which decides how it is weighted and tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A camera's position, good to metres.
    Gps,
    /// A camera's position that is stated to be good to centimetres.
    Rtk,
    /// A control point's position.
    Control,
    /// A scale bar's length.
    Bar,
    /// Its weight is known, and it is not tested.
    Trusted,
    /// It usually holds, and gives way where it does not.
    Assumed,
}

/// Values that share one unknown factor of their standard deviations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component(usize);

impl Component {
    pub const COUNT: usize = 6;

    /// Control has too few heights to tell their accuracy from that of its other coordinates.
    pub fn of(kind: Kind, axis: usize) -> Option<Self> {
        match kind {
            Kind::Gps => Some(Self(axis / 2)),
            Kind::Rtk => Some(Self(2 + axis / 2)),
            Kind::Control => Some(Self(4)),
            Kind::Bar => Some(Self(5)),
            Kind::Trusted | Kind::Assumed => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub measurement: Measurement,
    pub kind: Kind,
    /// The index of its image, its marked point or its bar.
    pub subject: usize,
    /// The stated standard deviation of each value. It is infinite for one that is not observed.
    pub deviations: Vector3<f64>,
    /// False for a blunder.
    pub used: bool,
}

/// Of the residuals of each [`Component`], in stated standard deviations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    squares: [f64; Component::COUNT],
    redundancies: [f64; Component::COUNT],
}

impl Sums {
    /// Adds the `residual` of one value, which has this share of the `redundancy`.
    pub fn add(&mut self, constraint: &Constraint, axis: usize, residual: f64, redundancy: f64) {
        let deviation = constraint.deviations[axis];
        if let Some(Component(index)) = Component::of(constraint.kind, axis)
            && constraint.used
            && deviation.is_finite()
        {
            self.squares[index] += (residual / deviation).powi(2);
            self.redundancies[index] += redundancy.max(0.0);
        }
    }

    /// The degrees of freedom of a kind's horizontal factor, with one for what is stated.
    pub fn freedom(&self, kind: Kind) -> f64 {
        Component::of(kind, 0).map_or(f64::INFINITY, |Component(index)| self.redundancies[index] + 1.0)
    }
}

/// For each [`Component`], its real standard deviations over the stated ones.
#[derive(Clone, Copy, Debug)]
pub struct Factors([f64; Component::COUNT]);

impl Default for Factors {
    fn default() -> Self {
        Self([1.0; Component::COUNT])
    }
}

impl Factors {
    /// Förstner's (1979) estimate, in which the stated accuracy counts as one residual. Nothing is taken to be better
    /// than stated, except plain GPS, for which that is a guess.
    pub fn estimate(sums: &Sums) -> Self {
        Self(std::array::from_fn(|index| {
            let factor = ((sums.squares[index] + 1.0) / (sums.redundancies[index] + 1.0)).sqrt();
            let is_guessed =
                [0, 2].map(|axis| Component::of(Kind::Gps, axis)).contains(&Some(Component(index)));
            if is_guessed { factor } else { factor.max(1.0) }
        }))
    }

    pub fn of(&self, kind: Kind, axis: usize) -> f64 {
        Component::of(kind, axis).map_or(1.0, |Component(index)| self.0[index])
    }

    /// The greatest ratio between a factor here and in `other`, which is at least 1.
    pub fn ratio_to(&self, other: &Self) -> f64 {
        self.0.iter().zip(other.0).map(|(a, b)| f64::max(a / b, b / a)).fold(1.0, f64::max)
    }
}

/// The constraints of a block, and the unknowns that they bring along.
#[derive(Clone, Debug, Default)]
pub struct Network {
    pub constraints: Vec<Constraint>,
    pub factors: Factors,
    /// The GNSS shifts, and then points.
    pub extras: Vec<Vector3<f64>>,
    /// How many of the extras are shifts.
    pub shifts: usize,
    /// If the datum includes the focal length.
    pub loose_focal: Option<LooseFocal>,
    /// Whether the fixes are known to be poor, so that their misses are no sign of a bent block.
    pub fixes_drift: bool,
    plain_fixes: usize,
}

impl Network {
    pub fn add(&mut self, measurement: Measurement, kind: Kind, subject: usize, deviations: Vector3<f64>) {
        self.plain_fixes += usize::from(kind == Kind::Gps);
        self.constraints.push(Constraint { measurement, kind, subject, deviations, used: true });
    }

    /// Adds a measurement whose values all have this standard `deviation`.
    pub fn trust(&mut self, measurement: Measurement, deviation: f64) {
        self.add(measurement, Kind::Trusted, 0, Vector3::repeat(deviation));
    }

    /// Adds a point, with its marks of this standard `deviation`.
    pub fn add_target(&mut self, model: &SparseModel, target: &Target, deviation: f64) -> Node {
        let extra = self.extras.len();
        self.extras.push(target.position);
        for &mark in &target.marks {
            self.trust(
                Measurement::Pixel { extra, camera: model.images[mark.image].camera, mark },
                deviation,
            );
        }
        Node::Extra(extra)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Constraint> + Clone {
        self.constraints.iter().filter(move |constraint| constraint.kind == kind)
    }

    /// The estimated standard deviation of one value of a `constraint`.
    pub fn deviation(&self, constraint: &Constraint, axis: usize) -> f64 {
        constraint.deviations[axis] * self.factors.of(constraint.kind, axis)
    }

    /// Whether plain GPS misses the block by far more than a receiver usually does.
    pub fn has_poor_fixes(&self) -> bool {
        let deviations =
            self.of_kind(Kind::Gps).take(1).flat_map(|fix| [0, 2].map(|axis| self.deviation(fix, axis)));
        deviations.filter(|own| own.is_finite()).any(|own| own > MIN_POOR_DEVIATION)
    }

    /// The weight of that value in an adjustment.
    pub fn weight(&self, constraint: &Constraint, axis: usize) -> f64 {
        let deviation = self.deviation(constraint, axis);
        let of_fix = deviation.min(MAX_FIX_DEVIATION).max(constraint.deviations[axis].min(deviation));
        match constraint.kind {
            _ if !constraint.used || deviation.is_infinite() => 0.0,
            Kind::Gps if self.fixes_drift => {
                (INDEPENDENT_DRIFTING_FIXES / self.plain_fixes as f64).min(1.0) / deviation.powi(2)
            }
            Kind::Gps => (INDEPENDENT_FIXES / self.plain_fixes as f64).min(1.0) / of_fix.powi(2),
            Kind::Rtk => of_fix.powi(-2),
            _ => deviation.powi(-2),
        }
    }

    /// The residual of a `constraint`, in standard deviations.
    pub fn weighted(&self, constraint: &Constraint, orientation: &Orientation) -> Residual {
        let Residual { values, mut jacobians, .. } = constraint.measurement.evaluate(orientation);
        let scales = DVector::from_fn(values.len(), |axis, _| self.weight(constraint, axis).sqrt());
        for (_, jacobian) in &mut jacobians {
            jacobian.column_iter_mut().for_each(|mut column| column.component_mul_assign(&scales));
        }
        let loss = (constraint.kind == Kind::Assumed).then_some(Loss::Cauchy(ASSUMPTION_SCALE));
        Residual { values: values.component_mul(&scales), jacobians, loss }
    }

    /// The sum of the squared residuals, in standard deviations.
    pub fn cost(&self, model: &SparseModel) -> f64 {
        let cost = |Residual { values, loss, .. }| {
            loss.map_or(values.norm_squared(), |loss| loss.cost(values.norm_squared()))
        };
        self.residuals(&self.orientation(model)).into_iter().map(cost).sum()
    }

    /// The unknowns as they are now.
    pub fn orientation(&self, model: &SparseModel) -> Orientation {
        let poses = model.images.iter().map(|image| image.camera_from_world).collect();
        Orientation { poses, cameras: model.cameras.clone(), extras: self.extras.clone() }
    }
}

impl Constraint {
    /// Its residual in its own units, with zeros for the values that are not observed.
    pub fn miss(&self, orientation: &Orientation) -> Vector3<f64> {
        let values = self.measurement.evaluate(orientation).values;
        Vector3::from_fn(|axis, _| {
            values.get(axis).copied().filter(|_| self.deviations[axis].is_finite()).unwrap_or(0.0)
        })
    }
}

impl Constraints for Network {
    fn residuals(&self, orientation: &Orientation) -> Vec<Residual> {
        self.constraints.iter().filter(|own| own.used).map(|own| self.weighted(own, orientation)).collect()
    }
}
