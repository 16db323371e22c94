//! `tiepoint clean` and `tiepoint fpfh`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, CleanOptions, Cleaned};
use tiepoint::{ContextOptions, Convention, FpfhOptions, NormalOptions, Outliers, Result};

use crate::answer::Answer;
use crate::shared::{Crs, numbers};

#[derive(Args)]
struct Normals {
    /// The nearest points that a normal is fitted to
    #[arg(long, value_name = "N", default_value_t = NormalOptions::default().neighbours)]
    neighbours: usize,
    /// Normals face this place [default: the scanner's, if the file gives it]
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    viewpoint: Option<[f64; 3]>,
}

impl Normals {
    fn options(&self) -> NormalOptions {
        let mut options = NormalOptions::default();
        (options.neighbours, options.viewpoint) = (self.neighbours, self.viewpoint);
        options
    }
}

#[derive(Args)]
pub struct Clean {
    /// The point cloud
    input: PathBuf,
    /// The point cloud to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Keep one point in each cube of this side; in metres, for a cloud in degrees
    #[arg(long, value_name = "SIZE")]
    voxel: Option<f64>,
    /// How to find outliers [default: radius if --radius is given, else statistical]
    #[arg(long, value_name = "RULE", ignore_case = true, requires_if("radius", "radius"))]
    denoise: Option<Denoise>,
    /// Statistical: drop a point whose 20 nearest are further than theirs are, by this many deviations of 25%
    #[arg(long, value_name = "N", default_value_t = 3.0)]
    deviations: f64,
    /// Radius: drop a point with too few others this near
    #[arg(long, value_name = "R")]
    radius: Option<f64>,
    /// Radius: the fewest others that keep a point
    #[arg(long, value_name = "N", default_value_t = 3, requires = "radius")]
    min_neighbours: usize,
    /// Compute normals
    #[arg(long)]
    normals: bool,
    #[command(flatten)]
    fit: Normals,
    #[command(flatten)]
    crs: Crs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Denoise {
    Statistical,
    Radius,
    Off,
}

impl Clean {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let statistical = self.denoise.map_or(self.radius.is_none(), |rule| rule == Denoise::Statistical);
        let by_radius = self.radius.filter(|_| self.denoise != Some(Denoise::Off));
        let mut options = CleanOptions::default();
        options.outliers.extend(
            statistical.then_some(Outliers::Statistical { neighbours: 20, deviations: self.deviations }),
        );
        options
            .outliers
            .extend(by_radius.map(|radius| Outliers::Radius { radius, neighbours: self.min_neighbours }));
        (options.voxel, options.normals) =
            (self.voxel, (self.normals || self.fit.viewpoint.is_some()).then(|| self.fit.options()));
        let report = jobs::clean(context, self.crs.input(&self.input), Some(&self.output), &options)?;
        let Cleaned { input_points, thinned_out, outliers, points, .. } = report.result;
        Ok(Answer::of(&report)
            .fields(json!({ "points": points, "input_points": input_points, "thinned_out": thinned_out, "outliers": outliers }))
            .line(format!("{points} of {input_points} points kept: {thinned_out} thinned out, {outliers} outliers"))
            .wrote(Some(&self.output)))
    }
}

#[derive(Args)]
pub struct Fpfh {
    /// The point cloud. Its normals are used, if it has them
    input: PathBuf,
    /// The .npy file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// All points nearer than this are a point's neighbours
    #[arg(long, value_name = "R")]
    radius: f64,
    /// Open3D adds a point's own histogram to those of its neighbours, and PCL does not
    #[arg(long, value_name = "NAME", default_value = "open3d", ignore_case = true)]
    convention: Whose,
    #[command(flatten)]
    fit: Normals,
    #[command(flatten)]
    crs: Crs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Whose {
    Open3d,
    Pcl,
}

impl Fpfh {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut options = FpfhOptions::default();
        options.normals = self.fit.options();
        options.convention = match self.convention {
            Whose::Open3d => Convention::Open3d,
            Whose::Pcl => Convention::Pcl,
        };
        let report =
            jobs::fpfh(context, self.crs.input(&self.input), Some(&self.output), self.radius, &options)?;
        let answer = Answer::of(&report).fields(json!({ "points": report.result.len() }));
        Ok(answer.line(format!("{} features of 33 values", report.result.len())).wrote(Some(&self.output)))
    }
}
