//! `clean` and `fpfh`.

use super::{CleanOptions, Cleaned, clean_or_refuse, fpfh};
use crate::request::prelude::*;
use crate::{Convention, FpfhOptions, NormalOptions, Outliers};

/// The nearest points that the statistical rule looks at.
const STATISTICAL_NEIGHBOURS: usize = 20;

#[derive(Args, Deserialize)]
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

#[derive(Args, Deserialize)]
pub struct Clean {
    /// The point cloud
    #[arg(value_name = "INPUT")]
    cloud: FilePath,
    /// The point cloud to write
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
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
    system: Crs,
}

// Each word says whether the statistical rule applies. Without an answer, it does unless a radius is given.
choice!(Denoise: Option<bool> {
    #[value(hide = true)]
    Auto => None,
    Statistical => Some(true),
    Radius => Some(false),
    Off => Some(false),
});

#[derive(Serialize)]
struct CleanReport {
    points: u64,
    input_points: u64,
    thinned_out: u64,
    outliers: u64,
}

impl Clean {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let normals = (self.normals || self.fit.viewpoint.is_some()).then(|| self.fit.options());
        let options = CleanOptions { voxel: self.voxel, outliers: self.outliers()?, normals };
        let input = session.input(&self.cloud).with_crs(self.system.get());
        let report = clean_or_refuse(session.context, input, self.output.as_deref(), &options)?;
        Ok(report.reply(|reply, Cleaned { input_points, thinned_out, outliers, points, scans }| {
            let reply = reply.report(CleanReport { points, input_points, thinned_out, outliers });
            if points == 0 {
                return reply;
            }
            reply
                .line(format!(
                    "{points} of {input_points} points kept: {thinned_out} thinned out, {outliers} outliers"
                ))
                .wrote([&self.output])
                .data("scans", Data::Clouds(scans))
        }))
    }

    fn outliers(&self) -> Result<Vec<Outliers>> {
        if self.denoise == Some(Denoise::Radius) && self.radius.is_none() {
            return refuse_option("radius: expected a distance, for denoise='radius'");
        }
        let is_statistical = self.denoise.and_then(Into::into).unwrap_or(self.radius.is_none());
        let statistical =
            Outliers::Statistical { neighbours: STATISTICAL_NEIGHBOURS, deviations: self.deviations };
        let radius = self.radius.filter(|_| self.denoise != Some(Denoise::Off));
        let by_radius = radius.map(|radius| Outliers::Radius { radius, neighbours: self.min_neighbours });
        Ok(is_statistical.then_some(statistical).into_iter().chain(by_radius).collect())
    }
}

#[derive(Args, Deserialize)]
pub struct Fpfh {
    /// The point cloud. Its normals are used, if it has them
    #[arg(value_name = "INPUT")]
    cloud: FilePath,
    /// The .npy file to write
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
    /// All points nearer than this are a point's neighbours
    #[arg(long, value_name = "R")]
    radius: f64,
    /// Open3D adds a point's own histogram to those of its neighbours, and PCL does not
    #[arg(long, value_name = "NAME", default_value = "open3d", ignore_case = true)]
    convention: ConventionName,
    #[command(flatten)]
    fit: Normals,
    #[command(flatten)]
    system: Crs,
}

choice!(ConventionName: Convention {
    Open3d => Convention::Open3d,
    Pcl => Convention::Pcl,
});

#[derive(Serialize)]
struct FpfhReport {
    points: usize,
}

impl Fpfh {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let mut options = FpfhOptions::default();
        (options.normals, options.convention) = (self.fit.options(), self.convention.into());
        let input = session.input(&self.cloud).with_crs(self.system.get());
        let report = fpfh(session.context, input, self.output.as_deref(), self.radius, &options)?;
        Ok(report.reply(|reply, features| {
            reply
                .report(FpfhReport { points: features.len() })
                .line(format!("{} features of 33 values", features.len()))
                .wrote([&self.output])
                .table("features", features)
        }))
    }
}
