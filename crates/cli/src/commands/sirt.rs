//! `tiepoint sirt`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, SirtOutputs, TiltInputs, TomogramSummary, Verdict};
use tiepoint::{Background, ContextOptions, Error, Reconstruction, Result, SirtOptions};

use crate::answer::Answer;
use crate::shared::number_or_auto;

#[derive(Args)]
pub struct Sirt {
    /// The aligned tilt series: an MRC, TIFF or NPY stack
    tilts: PathBuf,
    /// Its angles in degrees, as text [default: a .tlt or .rawtlt file of its name, or else its header]
    #[arg(long, value_name = "FILE")]
    angles: Option<PathBuf>,
    /// The tomogram to write, as .mrc or .rec
    #[arg(short, long, value_name = "FILE", required_unless_present = "preview")]
    output: Option<PathBuf>,
    /// How the volume is found
    #[arg(long, default_value = "sirt", ignore_case = true)]
    method: Method,
    /// What SIRT starts from
    #[arg(long, default_value = "zero", ignore_case = true)]
    start: Start,
    /// More give sharper edges and more noise
    #[arg(long, value_name = "N", default_value_t = SirtOptions::default().iterations)]
    iterations: usize,
    /// The share of each correction that is applied, between 0 and 2
    #[arg(long, value_name = "SHARE", default_value_t = SirtOptions::default().relaxation, allow_negative_numbers = true)]
    relaxation: f64,
    /// Let voxels be negative
    #[arg(long)]
    allow_negative: bool,
    /// Voxels along the untilted beam [default: as many as across the axis]
    #[arg(long, value_name = "N")]
    thickness: Option<usize>,
    /// The tilt axis: along the image's x or y, or this many degrees from y
    #[arg(long, value_name = "x|y|DEGREES", default_value = "y", value_parser = axis, allow_negative_numbers = true)]
    axis: f64,
    /// Pixels from the middle of the tilts to the axis
    #[arg(long, value_name = "PX", default_value_t = 0.0, allow_negative_numbers = true)]
    axis_shift: f64,
    /// The value of a pixel that sees no specimen; auto measures it in each tilt [default: 0, if it can be]
    #[arg(long, value_name = "VALUE|auto", value_parser = background, allow_negative_numbers = true)]
    background: Option<Background>,
    /// The specimen is darker than the background
    #[arg(long)]
    bright_field: bool,
    /// Take the axis, the angles and the levels as given, without checking them against the tilts
    #[arg(long)]
    as_given: bool,
    /// The side of a pixel in ångströms [default: the header's]
    #[arg(long, value_name = "SIZE", allow_negative_numbers = true)]
    pixel_size: Option<f64>,
    /// Draw three slices through the middle, and the residual by iteration
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    /// Iterate until the volume explains the tilts
    Sirt,
    /// Weighted backprojection: a quick look
    Wbp,
}

#[derive(Clone, Copy, ValueEnum)]
enum Start {
    /// An empty volume
    Zero,
    /// The weighted backprojection: sharp sooner, but noisier
    Wbp,
}

fn axis(text: &str) -> Result<f64, String> {
    match text {
        "x" | "X" => Ok(90.0),
        "y" | "Y" => Ok(0.0),
        degrees => degrees.parse().map_err(|_| "give x, y or a number of degrees".into()),
    }
}

fn background(text: &str) -> Result<Background, String> {
    Ok(number_or_auto(text)?.map_or(Background::Measured, Background::Value))
}

impl Sirt {
    fn options(&self) -> Result<SirtOptions> {
        let mut options = SirtOptions::default();
        options.method = match (self.method, self.start) {
            (Method::Sirt, Start::Zero) => Reconstruction::Sirt,
            (Method::Sirt, Start::Wbp) => Reconstruction::SirtFromBackprojection,
            (Method::Wbp, Start::Zero) => Reconstruction::Backprojection,
            (Method::Wbp, Start::Wbp) => {
                return Err(Error::InvalidOption(
                    "--start is for SIRT; leave out --method wbp or --start".into(),
                ));
            }
        };
        (options.iterations, options.relaxation) = (self.iterations, self.relaxation);
        (options.allow_negative, options.thickness) = (self.allow_negative, self.thickness);
        (options.axis, options.axis_shift) = (self.axis, self.axis_shift);
        (options.background, options.bright_field) = (self.background.unwrap_or_default(), self.bright_field);
        options.as_given = self.as_given;
        Ok(options)
    }

    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (mut input, mut outputs) = (TiltInputs::new(&self.tilts), SirtOutputs::default());
        (input.angles, input.pixel_size) = (self.angles.as_ref().map(Into::into), self.pixel_size);
        (outputs.volume, outputs.preview) = (self.output.clone(), self.preview.clone());
        let report = jobs::sirt(context, &input, &outputs, &self.options()?)?;
        let TomogramSummary { size: size @ [x, y, z], voxel_size, angles, angle_file, fit, .. } =
            match &report.result {
                Verdict::Refused(reason) => return Ok(Answer::of(&report).refusal(reason)),
                Verdict::Trusted(summary) => summary,
            };
        let fields = json!({
            "residual": fit.residual, "residuals": fit.residuals, "background": fit.background, "size": size,
            "voxel_size": voxel_size, "angles": angles, "axis": fit.axis, "axis_shift": fit.axis_shift,
            "axis_corrected": fit.axis_corrected,
        });
        let [least, most] =
            [f64::min, f64::max].map(|extreme| angles.iter().copied().fold(f64::NAN, extreme));
        let each = voxel_size.map_or(String::new(), |size| format!(" of {size:.2} Å"));
        let origin = if fit.axis_corrected { "found in the tilts" } else { "as assumed" };
        Ok(Answer::of(&report)
            .fields(fields)
            .line(format!("{} tilts, at {least:.1}° to {most:.1}° by {}", angles.len(), angle_file.display()))
            .line(format!("axis at {}° and {} px from the middle, {origin}", fit.axis, fit.axis_shift))
            .line(format!("{x} x {y} x {z} voxels{each}, with a residual of {:.4}", fit.residual))
            .wrote(self.output.as_deref())
            .wrote(self.preview.as_deref()))
    }
}
