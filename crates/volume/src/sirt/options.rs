//! What a reconstruction may be told.

use tiepoint_core::{Error, Result};
use tiepoint_scene::MAX_TILT_SIDE;

const MAX_ITERATIONS: usize = 100_000;

/// How the volume is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reconstruction {
    /// SIRT from an empty volume.
    #[default]
    Sirt,
    /// Weighted backprojection alone: a quick look, which keeps its negative values.
    Backprojection,
    /// SIRT from the weighted backprojection: sharp in fewer iterations, but noisier.
    SirtFromBackprojection,
}

/// The value of a pixel that sees no specimen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Background {
    /// Zero, unless that cannot be: in bright-field data, or where a volume without negative values
    /// would have to explain tilts of a negative mean. Then it is measured, as it is where a free specimen stands on a
    /// level of over half the tilts' mean.
    #[default]
    Zero,
    /// Measured in each tilt.
    Measured,
    /// This, in all tilts.
    Value(f64),
}

/// The options of [`sirt`](super::sirt).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SirtOptions {
    /// How the volume is found.
    pub method: Reconstruction,
    /// Of SIRT. More give sharper edges and more noise.
    pub iterations: usize,
    /// The share of each correction that is applied: above 0 and below 2.
    pub relaxation: f64,
    /// Whether SIRT may give values below zero.
    pub allow_negative: bool,
    /// Voxels along the untilted beam. `None` gives as many as across the axis.
    pub thickness: Option<usize>,
    /// The tilt axis runs along (−sin, cos) of this many degrees, in columns and rows as stored: 0 is y and 90 is x.
    pub axis: f64,
    /// Pixels from the middle of the tilts to the axis, along the volume's x.
    pub axis_shift: f64,
    /// What is taken off each pixel.
    pub background: Background,
    /// Whether the specimen is darker than the background.
    pub bright_field: bool,
    /// Whether the axis, the angles and the levels are taken unchecked. Otherwise an axis that the tilts clearly
    /// contradict is corrected, and a series that cannot be corrected is refused.
    pub as_given: bool,
}

impl Default for SirtOptions {
    fn default() -> Self {
        Self {
            method: Reconstruction::Sirt,
            iterations: 100,
            relaxation: 1.0,
            allow_negative: false,
            thickness: None,
            axis: 0.0,
            axis_shift: 0.0,
            background: Background::Zero,
            bright_field: false,
            as_given: false,
        }
    }
}

impl SirtOptions {
    /// Names the first option that is out of its range.
    pub fn validate(&self) -> Result<()> {
        let Self { iterations, relaxation, axis, axis_shift, .. } = *self;
        let count = |name, value, most| {
            Error::require((1..=most).contains(&value), name, value, &format!("1 to {most}"))
        };
        count("iterations", iterations, MAX_ITERATIONS)?;
        count("thickness", self.thickness.unwrap_or(1), MAX_TILT_SIDE)?;
        Error::require(
            relaxation > 0.0 && relaxation < 2.0,
            "relaxation",
            relaxation,
            "above 0 and below 2",
        )?;
        Error::require(axis.abs() <= 360.0, "axis", axis, "-360 to 360 degrees")?;
        Error::require(axis_shift.is_finite(), "axis shift", axis_shift, "a number")?;
        match self.background {
            Background::Value(value) => Error::require(value.is_finite(), "background", value, "a number"),
            _ => Ok(()),
        }
    }

    /// The iterations that are really made.
    pub(super) fn rounds(&self) -> usize {
        if self.method == Reconstruction::Backprojection { 0 } else { self.iterations }
    }

    /// The least value of a voxel.
    pub(super) fn floor(&self) -> f32 {
        if self.allow_negative || self.rounds() == 0 { f32::MIN } else { 0.0 }
    }
}
