//! `tiepoint match`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tiepoint::jobs::{self, BandInput, PairOutputs, Verdict};
use tiepoint::{ContextOptions, Error, MapShift, MatchOptions, ModelKind, PairMatch, Result};

use crate::answer::Answer;
use crate::shared::Crs;

#[derive(Args)]
pub struct Match {
    /// The first image
    a: PathBuf,
    /// The second image
    b: PathBuf,
    /// Write the tie points to this .csv file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw both images with their tie points to this image
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
    /// Write B as a GDAL .vrt, with the tie points as ground control points
    #[arg(long, value_name = "FILE")]
    gcps: Option<PathBuf>,
    /// Write all bands of B on the grid of A
    #[arg(long, value_name = "FILE")]
    warp: Option<PathBuf>,
    /// How --warp finds a value between pixels
    #[arg(long, default_value = "cubic", ignore_case = true)]
    resample: Resample,
    /// sift for photos; ncc (correlation) for evenly spread points on scenes and orthophotos
    #[arg(long, default_value = "sift", ignore_case = true)]
    method: Method,
    /// How the images are related; auto takes the simplest model that explains the matches
    #[arg(long, default_value = "auto", ignore_case = true)]
    model: Model,
    /// Even out the contrast first; auto does so for ncc, and if much of an image lies in deep shadow
    #[arg(long, default_value = "auto", ignore_case = true)]
    wallis: Switch,
    /// Refine the points by least-squares matching; auto does
    #[arg(long, default_value = "auto", ignore_case = true)]
    refine: Switch,
    #[command(flatten)]
    bands: Bands,
    /// About how many points to seek in scenes that are matched in tiles [default: 10000]
    #[arg(long, value_name = "N")]
    points: Option<usize>,
    /// The most keypoints in each photo [default: 12000 to 32000, by its size]
    #[arg(long, value_name = "N")]
    max_keypoints: Option<usize>,
}

/// What is used of each image of a pair.
#[derive(Args)]
pub struct Bands {
    /// The band to match, from 1: one for both images, or one for each [default: luma or mean]
    #[arg(long, value_name = "N[,M]", value_delimiter = ',')]
    band: Vec<usize>,
    /// An image of A's size; pixels where it is not 0, such as cloud, are left out
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// The same for B
    #[arg(long, value_name = "FILE")]
    mask_b: Option<PathBuf>,
    #[command(flatten)]
    crs: Crs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    Sift,
    Ncc,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Resample {
    Nearest,
    Bilinear,
    Cubic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Auto,
    Translation,
    Affine,
    Homography,
    Fundamental,
    Local,
}

#[derive(Clone, Copy, ValueEnum)]
enum Switch {
    Auto,
    On,
    Off,
}

impl Switch {
    fn choice(self) -> Option<bool> {
        match self {
            Self::Auto => None,
            Self::On => Some(true),
            Self::Off => Some(false),
        }
    }
}

impl Bands {
    pub fn of(&self, paths: [&PathBuf; 2]) -> Result<[BandInput; 2]> {
        if self.band.len() > 2 {
            return Err(Error::InvalidOption(
                "--band takes one number for both images, or one for each".into(),
            ));
        }
        let [mut a, mut b] = paths.map(|path| BandInput::of(self.crs.input(path)));
        (a.number, b.number) = (self.band.first().copied(), self.band.last().copied());
        (a.mask, b.mask) = (self.mask.as_ref().map(Into::into), self.mask_b.as_ref().map(Into::into));
        Ok([a, b])
    }
}

impl From<Resample> for tiepoint::Resample {
    fn from(resample: Resample) -> Self {
        match resample {
            Resample::Nearest => Self::Nearest,
            Resample::Bilinear => Self::Bilinear,
            Resample::Cubic => Self::Cubic,
        }
    }
}

impl Match {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        let report = jobs::match_pair(
            context,
            &self.bands.of([&self.a, &self.b])?,
            &self.outputs(),
            &self.options(seed),
        )?;
        let pair = match &report.result {
            Verdict::Refused(reason) => return Ok(Answer::of(&report).refusal(reason)),
            Verdict::Trusted(pair) => pair,
        };
        let answer =
            with_map_shift(Answer::of(&report).fields(fields(pair)).line(pair.to_string()), pair.map_shift);
        let written = [&self.output, &self.gcps, &self.warp, &self.preview];
        Ok(written.into_iter().fold(answer, |answer, path| answer.wrote(path.as_deref())))
    }

    fn outputs(&self) -> PairOutputs {
        let mut outputs = PairOutputs::default();
        (outputs.ties, outputs.preview) = (self.output.clone(), self.preview.clone());
        (outputs.gcps, outputs.warp) = (self.gcps.clone(), self.warp.clone());
        outputs.resample = self.resample.into();
        outputs
    }

    fn options(&self, seed: u64) -> MatchOptions {
        let mut options = MatchOptions::default();
        options.method = match self.method {
            Method::Sift => tiepoint::Method::Sift,
            Method::Ncc => tiepoint::Method::Ncc,
        };
        options.model = match self.model {
            Model::Auto => None,
            Model::Translation => Some(ModelKind::Translation),
            Model::Affine => Some(ModelKind::Affine),
            Model::Homography => Some(ModelKind::Homography),
            Model::Fundamental => Some(ModelKind::Fundamental),
            Model::Local => Some(ModelKind::Local),
        };
        (options.wallis, options.refine) = (self.wallis.choice(), self.refine.choice());
        (options.max_keypoints, options.points, options.seed) = (self.max_keypoints, self.points, seed);
        options
    }
}

fn fields(pair: &PairMatch) -> Value {
    let lens = pair.model.lens.map(|lens| json!({ "k1": lens.k1, "matrix": lens.matrix }));
    json!({
        "tie_points": pair.tie_points.len(),
        "rms_px": pair.rms_px,
        "held_out_rms_px": pair.held_out_rms_px,
        "coverage": pair.coverage.each_ref().map(|coverage| coverage.share),
        "model": { "kind": pair.model.kind.name(), "matrix": pair.model.matrix, "lens": lens },
        "wallis": pair.wallis,
        "features": pair.features,
        "matches": pair.matches,
        "verified": pair.verified,
    })
}

/// Adds how far the two georeferencings disagree.
pub fn with_map_shift(answer: Answer, shift: Option<MapShift>) -> Answer {
    let Some(shift @ MapShift { x, y, unit, .. }) = shift else {
        return answer.fields(json!({ "map_shift": null }));
    };
    answer
        .fields(json!({ "map_shift": { "x": x, "y": y, "unit": unit } }))
        .line(format!("to lie on A, B moves by {shift}"))
}
