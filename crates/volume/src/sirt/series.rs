//! The input of a reconstruction.

use std::f64::consts::TAU;

use tiepoint_core::{Error, Result};
use tiepoint_image::{Image, Source};
use tiepoint_scene::{MAX_TILT_SIDE, MAX_TILTS};

/// Parallel projections of one specimen, rotated about one axis.
#[non_exhaustive]
pub struct TiltSeries {
    /// Of one size and one band, in memory or in a file. Pixels without data are left out of the fit.
    pub tilts: Vec<Box<dyn Source>>,
    /// In degrees, one for each tilt, in any order.
    pub angles: Vec<f64>,
    /// The side of a pixel in ångströms, if it is known.
    pub pixel_size: Option<f64>,
}

impl TiltSeries {
    /// Of tilts that are read a window at a time.
    pub fn new(tilts: Vec<Box<dyn Source>>, angles: Vec<f64>) -> Self {
        Self { tilts, angles, pixel_size: None }
    }

    /// Of tilts in memory.
    pub fn of_images(tilts: Vec<Image>, angles: Vec<f64>) -> Self {
        Self::new(tilts.into_iter().map(|tilt| Box::new(tilt) as _).collect(), angles)
    }

    /// Refuses a series past the limits, from its measures alone.
    #[doc(hidden)]
    pub fn check_size(width: u64, height: u64, tilts: u64) -> Result<()> {
        let within = |count: u64, most: usize| (1..=most as u64).contains(&count);
        if within(width, MAX_TILT_SIDE) && within(height, MAX_TILT_SIDE) && within(tilts, MAX_TILTS) {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "{tilts} tilts of {width} x {height} pixels are outside the limits of 1 to {MAX_TILTS} tilts and 1 to \
             {MAX_TILT_SIDE} pixels a side"
        )))
    }

    /// The width and height of a sound series' tilts.
    pub(super) fn checked_size(&self) -> Result<[usize; 2]> {
        let refuse = |problem: String| Err(Error::InvalidInput(problem));
        let (tilts, angles) = (self.tilts.len(), self.angles.len());
        if tilts != angles {
            return refuse(format!(
                "there are {angles} angles for {tilts} tilts; give one angle for each tilt"
            ));
        }
        if tilts < 2 {
            return refuse(format!("a volume needs at least 2 tilts, and the series has {tilts}"));
        }
        let size = self.tilts[0].header().size;
        Self::check_size(size[0] as u64, size[1] as u64, tilts as u64)?;
        for (number, (tilt, angle)) in (1..).zip(self.tilts.iter().zip(&self.angles)) {
            let header = tilt.header();
            if header.size != size {
                let ([width, height], [first_width, first_height]) = (header.size, size);
                return refuse(format!(
                    "tilt {number} has {width} x {height} pixels, but the first has {first_width} x {first_height}"
                ));
            }
            if header.value_bands() != 1 {
                return refuse(format!("tilt {number} has {} bands; save the series as grey", header.bands));
            }
            if !(-720.0..=720.0).contains(angle) {
                return refuse(format!(
                    "the angle of tilt {number} is {angle}, but must be -720 to 720 degrees"
                ));
            }
        }
        match self.angle_range() {
            [least, most] if least == most => {
                refuse(format!("all tilts have the angle {least}, which shows no depth"))
            }
            _ => Ok(size),
        }
    }

    /// The least and the greatest angle.
    pub fn angle_range(&self) -> [f64; 2] {
        self.angles
            .iter()
            .fold([f64::MAX, f64::MIN], |[least, most], &angle| [least.min(angle), most.max(angle)])
    }

    /// Angles that are all within 2π show no depth if they are degrees.
    pub(super) fn radians_doubt(&self) -> Option<String> {
        let [least, most] = self.angle_range();
        (least.abs().max(most.abs()) < TAU + 0.01).then(|| {
            format!(
                "the angles run from {least:.3} to {most:.3}, which looks like radians, and as degrees shows no depth; \
                 multiply them by 57.2958, or write `radians` above them in their file"
            )
        })
    }
}
