//! The standard functions on which optimisers are compared.

use std::f64::consts::{E, TAU};
use std::fmt;

use nalgebra::DMatrix;
use tiepoint_core::{Context, Error, Result};

use crate::flight::check_bounds;
use crate::{Minimum, Objective, SwarmOptions, minimise_with_kind, random};

pub(crate) const SOURCE: &str = include_str!("kernel.cu");
const MAX_DIMENSIONS: usize = 1000;

/// A standard test function. Its least value is 0: at (1, 1, …) for Rosenbrock's, and else at the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TestFunction {
    /// One round bowl.
    #[default]
    Sphere,
    /// A narrow, curved valley.
    Rosenbrock,
    /// A bowl with a deep dent at every point of a lattice.
    Rastrigin,
    /// A dented plain with one funnel.
    Ackley,
    /// A wide bowl with fine ripples.
    Griewank,
}

/// A [`TestFunction`] to minimise, on either device.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TestProblem {
    /// The sphere by default.
    pub function: TestFunction,
    /// From 2 to 1000; 30 by default.
    pub dimensions: usize,
    /// The `[low, high]` of every coordinate; by default the function's [usual ones](TestFunction::bounds).
    pub bounds: Option<[f64; 2]>,
    /// Whether it is rotated about its minimum, so that its coordinates cannot be solved one by one. The rotation
    /// follows from the swarms' seed.
    pub rotated: bool,
}

impl Default for TestProblem {
    fn default() -> Self {
        Self { function: TestFunction::default(), dimensions: 30, bounds: None, rotated: false }
    }
}

impl TestProblem {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        Error::require(
            (2..=MAX_DIMENSIONS).contains(&self.dimensions),
            "dimensions",
            self.dimensions,
            "from 2 to 1000",
        )?;
        check_bounds(self.bounds.as_slice())
    }

    /// Runs [`minimise`](crate::minimise) on it.
    pub fn minimise(&self, context: &Context, options: &SwarmOptions) -> Result<Minimum> {
        self.minimise_with_kind(context, options).map_err(Error::without_kind)
    }

    /// As [`minimise`](Self::minimise), with the kind of a refusal.
    #[doc(hidden)]
    pub fn minimise_with_kind(&self, context: &Context, options: &SwarmOptions) -> Result<Minimum> {
        self.validate()?;
        let Self { function, dimensions, bounds, rotated } = *self;
        let rows = if rotated { rotation(dimensions, options.seed) } else { Vec::new() };
        let data = [&[f64::from(function as u8), f64::from(rotated)], &rows[..]].concat();
        let centre = f64::from(function == TestFunction::Rosenbrock);
        let closure = |point: &[f64]| {
            let offsets = || point.iter().map(|x| x - centre);
            let along = |row: &[f64]| row.iter().zip(offsets()).map(|(weight, offset)| weight * offset).sum();
            if rotated {
                function.value(rows.chunks(dimensions).map(along))
            } else {
                function.value(offsets())
            }
        };
        let objective = Objective { closure: Some(&closure), ..Objective::cuda(SOURCE, &data) };
        minimise_with_kind(
            context,
            &objective,
            &vec![bounds.unwrap_or(function.bounds()); dimensions],
            options,
        )
    }
}

impl fmt::Display for TestProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?}{} in {} dimensions",
            self.function,
            if self.rotated { ", rotated," } else { "" },
            self.dimensions
        )
    }
}

impl TestFunction {
    /// The usual bounds of each coordinate.
    pub fn bounds(self) -> [f64; 2] {
        let reach = match self {
            Self::Sphere => 100.0,
            Self::Rosenbrock => 30.0,
            Self::Rastrigin => 5.12,
            Self::Ackley => 32.768,
            Self::Griewank => 600.0,
        };
        [-reach, reach]
    }

    /// At a point that is counted from the minimum, where these forms give exactly 0.
    pub(crate) fn value(self, point: impl ExactSizeIterator<Item = f64>) -> f64 {
        let dimensions = point.len() as f64;
        let (mut squares, mut sum, mut product, mut last) = (0.0, 0.0, 1.0, 0.0);
        for (axis, z) in point.enumerate() {
            squares += z * z;
            match self {
                Self::Rosenbrock if axis > 0 => {
                    sum += 100.0 * (z - last * (last + 2.0)).powi(2) + last * last
                }
                Self::Rastrigin | Self::Ackley => sum += 1.0 - (TAU * z).cos(),
                Self::Griewank => product *= (z / (axis as f64 + 1.0).sqrt()).cos(),
                _ => {}
            }
            last = z;
        }
        match self {
            Self::Sphere => squares,
            Self::Rosenbrock => sum,
            Self::Rastrigin => squares + 10.0 * sum,
            Self::Ackley => {
                -20.0 * (-0.2 * (squares / dimensions).sqrt()).exp_m1() - E * (-sum / dimensions).exp_m1()
            }
            Self::Griewank => squares / 4000.0 + (1.0 - product),
        }
    }
}

/// The rows of a random orthogonal matrix: the Q of a matrix of normal numbers.
fn rotation(dimensions: usize, seed: u64) -> Vec<f64> {
    // No flight has this step.
    let key = random::key(seed, usize::MAX);
    let normal = |row: usize, column: usize| {
        let [radius, angle] = random::uniform(key, row * dimensions + column);
        (-2.0 * radius.ln()).sqrt() * (TAU * angle).cos()
    };
    DMatrix::from_fn(dimensions, dimensions, normal).qr().q().as_slice().to_vec()
}
