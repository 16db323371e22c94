//! `match`, and what it shares with `align`.

use super::{BandInput, PairOutputs, match_pair};
use crate::request::prelude::*;
use crate::{MapShift, MatchOptions, Method, ModelKind, PairMatch, Resample};

#[derive(Args, Deserialize)]
pub struct Match {
    /// The first image
    a: FilePath,
    /// The second image
    b: FilePath,
    /// Write the tie points to this .csv file
    #[arg(short, long, value_name = "FILE")]
    output: Option<FilePath>,
    /// Draw both images with their tie points to this image
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
    /// Write B as a GDAL .vrt, with the tie points as ground control points
    #[arg(long, value_name = "FILE")]
    gcps: Option<FilePath>,
    /// Write all bands of B on the grid of A
    #[arg(long, value_name = "FILE")]
    warp: Option<FilePath>,
    /// How --warp finds a value between pixels
    #[arg(long, default_value = "cubic", ignore_case = true)]
    resample: ResampleName,
    /// sift for photos; ncc (correlation) for evenly spread points on scenes and orthophotos
    #[arg(long, default_value = "sift", ignore_case = true)]
    method: MethodName,
    /// How the images are related; auto takes the simplest model that explains the matches
    #[arg(long, default_value = "auto", ignore_case = true)]
    model: ModelName,
    /// Even out the contrast first; auto does so for ncc, and if much of an image lies in deep shadow
    #[arg(long, default_value = "auto", ignore_case = true)]
    wallis: Option<Switch>,
    /// Refine the points by least-squares matching; auto does
    #[arg(long, default_value = "auto", ignore_case = true)]
    refine: Option<Switch>,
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
#[derive(Args, Deserialize)]
pub struct Bands {
    /// The band to match, from 1: one for both images, or one for each [default: luma or mean]
    #[arg(long, value_name = "N[,M]", value_delimiter = ',')]
    #[serde(default)]
    band: Vec<usize>,
    /// An image of A's size; pixels where it is not 0, such as cloud, are left out
    #[arg(long, value_name = "FILE")]
    mask: Option<FilePath>,
    /// The same for B
    #[arg(long, value_name = "FILE")]
    mask_b: Option<FilePath>,
    #[command(flatten)]
    system: Crs,
}

choice!(MethodName: Method {
    Sift => Method::Sift,
    Ncc => Method::Ncc,
});

choice!(ResampleName: Resample {
    Nearest => Resample::Nearest,
    Bilinear => Resample::Bilinear,
    Cubic => Resample::Cubic,
});

choice!(ModelName: Option<ModelKind> {
    Auto => None,
    Translation => Some(ModelKind::Translation),
    Affine => Some(ModelKind::Affine),
    Homography => Some(ModelKind::Homography),
    Fundamental => Some(ModelKind::Fundamental),
    Local => Some(ModelKind::Local),
});

choice!(Switch: Option<bool> {
    Auto => None,
    On => Some(true),
    Off => Some(false),
});

#[derive(Serialize)]
struct MatchReport {
    tie_points: usize,
    rms_px: f64,
    held_out_rms_px: Option<f64>,
    coverage: [f64; 2],
    model: ModelReport,
    wallis: bool,
    features: [usize; 2],
    matches: usize,
    verified: usize,
    map_shift: Option<ShiftReport>,
}

#[derive(Serialize)]
pub struct ModelReport {
    pub kind: &'static str,
    pub matrix: [[f64; 3]; 3],
    pub lens: Option<LensReport>,
}

#[derive(Serialize)]
pub struct LensReport {
    k1: [f64; 2],
    matrix: [[f64; 3]; 3],
}

/// How far the two georeferencings disagree.
#[derive(Serialize)]
pub struct ShiftReport {
    x: f64,
    y: f64,
    unit: &'static str,
}

impl ShiftReport {
    pub fn of(MapShift { x, y, unit, .. }: MapShift) -> Self {
        Self { x, y, unit }
    }

    pub fn line(shift: MapShift) -> String {
        format!("to lie on A, B moves by {shift}")
    }
}

impl MatchReport {
    fn of(pair: &PairMatch) -> Self {
        let lens = pair.model.lens.map(|lens| LensReport { k1: lens.k1, matrix: lens.matrix });
        Self {
            tie_points: pair.tie_points.len(),
            rms_px: pair.rms_px,
            held_out_rms_px: pair.held_out_rms_px,
            coverage: pair.coverage.each_ref().map(|coverage| coverage.share),
            model: ModelReport { kind: pair.model.kind.name(), matrix: pair.model.matrix, lens },
            wallis: pair.wallis,
            features: pair.features,
            matches: pair.matches,
            verified: pair.verified,
            map_shift: pair.map_shift.map(ShiftReport::of),
        }
    }
}

impl Bands {
    pub fn of(&self, session: &Session, [a, b]: [&FilePath; 2]) -> Result<[BandInput; 2]> {
        if self.band.len() > 2 {
            return refuse_option("--band takes one number for both images, or one for each");
        }
        let sides = [(a, self.band.first(), &self.mask), (b, self.band.last(), &self.mask_b)];
        Ok(sides.map(|(image, number, mask)| BandInput {
            image: session.input(image).with_crs(self.system.get()),
            number: number.copied(),
            mask: session.optional(mask),
        }))
    }
}

impl Match {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let outputs = PairOutputs {
            ties: owned(&self.output),
            preview: owned(&self.preview),
            gcps: owned(&self.gcps),
            warp: owned(&self.warp),
            resample: self.resample.into(),
        };
        let mut options = MatchOptions::default();
        (options.method, options.model) = (self.method.into(), self.model.into());
        (options.wallis, options.refine) =
            (self.wallis.and_then(Into::into), self.refine.and_then(Into::into));
        (options.max_keypoints, options.points, options.seed) =
            (self.max_keypoints, self.points, session.seed);
        let inputs = self.bands.of(session, [&self.a, &self.b])?;
        Ok(match_pair(session.context, &inputs, &outputs, &options)?.reply_if_trusted(|reply, pair| {
            let ties = || pair.tie_points.iter();
            reply
                .report(MatchReport::of(&pair))
                .line(&pair)
                .lines(pair.map_shift.map(ShiftReport::line))
                .wrote([&self.output, &self.gcps, &self.warp, &self.preview])
                .table("points_a", ties().map(|tie| tie.a))
                .table("points_b", ties().map(|tie| tie.b))
                .column("scores", ties().map(|tie| tie.score))
                .column("residuals", ties().map(|tie| tie.residual))
        }))
    }
}
