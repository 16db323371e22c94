//! `sirt`.

use clap::ValueEnum;

use super::{SirtOutputs, TiltInputs, TomogramSummary, sirt};
use crate::request::prelude::*;
use crate::{Background, Reconstruction, SirtOptions};

#[derive(Args, Deserialize)]
pub struct Sirt {
    /// The aligned tilt series: an MRC, TIFF or NPY stack
    tilts: FilePath,
    /// Its angles in degrees, as text [default: a .tlt or .rawtlt file of its name, or else its header]
    #[arg(long, value_name = "FILE")]
    angles: Option<FilePath>,
    /// The tomogram to write, as .mrc or .rec
    #[arg(short, long, value_name = "FILE", required_unless_present = "preview")]
    output: Option<FilePath>,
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
    #[arg(long, value_name = "SHARE", default_value_t = SirtOptions::default().relaxation)]
    relaxation: f64,
    /// Let voxels be negative
    #[arg(long)]
    allow_negative: bool,
    /// Voxels along the untilted beam [default: as many as across the axis]
    #[arg(long, value_name = "N")]
    thickness: Option<usize>,
    /// The tilt axis: along the image's x or y, or this many degrees from y
    #[arg(long, value_name = "x|y|DEGREES", default_value = "y")]
    axis: Option<NumberOr<Axis>>,
    /// Pixels from the middle of the tilts to the axis
    #[arg(long, value_name = "PX", default_value_t = 0.0)]
    axis_shift: f64,
    /// The value of a pixel that sees no specimen; auto measures it in each tilt [default: 0, if it can be]
    #[arg(long, value_name = "VALUE|auto")]
    background: Option<NumberOr<Auto>>,
    /// The specimen is darker than the background
    #[arg(long)]
    bright_field: bool,
    /// Take the axis, the angles and the levels as given, without checking them against the tilts
    #[arg(long)]
    as_given: bool,
    /// The side of a pixel in ångströms [default: the header's]
    #[arg(long, value_name = "SIZE")]
    pixel_size: Option<f64>,
    /// Draw three slices through the middle, and the residual by iteration
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
}

choice!(Method: Reconstruction {
    /// Iterate until the volume explains the tilts
    Sirt => Reconstruction::Sirt,
    /// Weighted backprojection: a quick look
    Wbp => Reconstruction::Backprojection,
});

choice!(Start: Reconstruction {
    /// An empty volume
    Zero => Reconstruction::Sirt,
    /// The weighted backprojection: sharp sooner, but noisier
    Wbp => Reconstruction::SirtFromBackprojection,
});

#[derive(Clone, Copy, ValueEnum)]
enum Axis {
    X,
    Y,
}

#[derive(Serialize)]
struct SirtReport<'a> {
    residual: f64,
    residuals: &'a [f64],
    background: f64,
    size: [usize; 3],
    voxel_size: Option<f64>,
    angles: &'a [f64],
    axis: f64,
    axis_shift: f64,
    axis_corrected: bool,
}

impl Sirt {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (tilts, angles) = (session.input(&self.tilts), session.optional(&self.angles));
        let input = TiltInputs { tilts, angles, pixel_size: self.pixel_size };
        let in_memory = session.wants_data && self.output.is_none();
        let outputs = SirtOutputs { volume: owned(&self.output), preview: owned(&self.preview), in_memory };
        let report = sirt(session.context, &input, &outputs, &self.options()?)?;
        Ok(report.reply_if_trusted(|reply, made| describe(reply, made).wrote([&self.output, &self.preview])))
    }

    fn options(&self) -> Result<SirtOptions> {
        let mut options = SirtOptions::default();
        options.method = match (self.method, self.start) {
            (method, Start::Zero) => method.into(),
            (Method::Sirt, start) => start.into(),
            _ => return refuse_option("--start is for SIRT; leave out --method wbp or --start"),
        };
        options.axis = match self.axis {
            Some(NumberOr::Number(degrees)) => degrees,
            Some(NumberOr::Word(Axis::X)) => 90.0,
            Some(NumberOr::Word(Axis::Y)) | None => 0.0,
        };
        if let Some(given) = self.background {
            options.background = given.number().map_or(Background::Measured, Background::Value);
        }
        (options.iterations, options.relaxation) = (self.iterations, self.relaxation);
        (options.allow_negative, options.thickness) = (self.allow_negative, self.thickness);
        (options.axis_shift, options.bright_field, options.as_given) =
            (self.axis_shift, self.bright_field, self.as_given);
        Ok(options)
    }
}

fn describe(reply: Reply, made: TomogramSummary) -> Reply {
    let TomogramSummary { size: size @ [x, y, z], voxel_size, angles, angle_file, fit, volume } = made;
    let [least, most] = [f64::min, f64::max].map(|extreme| angles.iter().copied().fold(f64::NAN, extreme));
    let each = voxel_size.map_or(String::new(), |size| format!(" of {size:.2} Å"));
    let origin = if fit.axis_corrected { "found in the tilts" } else { "as assumed" };
    reply
        .report(SirtReport {
            residual: fit.residual,
            residuals: &fit.residuals,
            background: fit.background,
            size,
            voxel_size,
            angles: &angles,
            axis: fit.axis,
            axis_shift: fit.axis_shift,
            axis_corrected: fit.axis_corrected,
        })
        .line(format!("{} tilts, at {least:.1}° to {most:.1}° by {}", angles.len(), angle_file.display()))
        .line(format!("axis at {}° and {} px from the middle, {origin}", fit.axis, fit.axis_shift))
        .line(format!("{x} x {y} x {z} voxels{each}, with a residual of {:.4}", fit.residual))
        .data("volume", volume.map(|volume| Data::Array(volume.values.into(), vec![z, y, x])))
        .column("angles", angles)
        .column("residuals", fit.residuals)
}
