//! An image's SIFT features, to a file.

use std::path::Path;

use super::ImageInput;
use super::outputs::output;
use super::run::{Report, Run, Work};
use crate::{ContextOptions, Features, Result, SiftOptions};

/// From the time on one thread in `docs/benchmarks.md`.
const SIFT: Work = Work::PerPixel(150);

/// Finds an image's [SIFT features](crate::sift), and may write them to an `.npz` file.
pub fn sift(
    context: &ContextOptions,
    input: impl Into<ImageInput>,
    out: Option<&Path>,
    options: &SiftOptions,
) -> Result<Report<Features>> {
    options.validate()?;
    let input = input.into();
    let out = out.map(|out| output(out, "npz", &[input.path()])).transpose()?;
    let (mut run, [image]) = Run::start(context, SIFT, [&input])?;
    let features = crate::sift(&run.context, &image, options)?;
    if let Some(out) = out {
        let rows: Vec<_> =
            features.keypoints.iter().map(|point| [point.x, point.y, point.size, point.angle]).collect();
        run.write("write", || tiepoint_io::write_features(&out, &rows, &features.descriptors))?;
    }
    run.finish(features)
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::request::prelude::*;
    use crate::{Features, SiftOptions, jobs};

    #[derive(Args, Deserialize)]
    pub struct Sift {
        /// The image
        #[arg(value_name = "INPUT")]
        image: FilePath,
        /// The .npz file to write
        #[arg(short, long, value_name = "FILE", required = true)]
        output: Option<FilePath>,
        /// Keep at most this many keypoints, the strongest, spread over the image [default: all]
        #[arg(long, value_name = "N")]
        max_keypoints: Option<usize>,
        /// The least contrast, as OpenCV counts it
        #[arg(long, value_name = "T", default_value_t = SiftOptions::default().contrast_threshold)]
        contrast_threshold: f64,
        /// The greatest ratio of a keypoint's two curvatures
        #[arg(long, value_name = "T", default_value_t = SiftOptions::default().edge_threshold)]
        edge_threshold: f64,
    }

    #[derive(Serialize)]
    struct SiftReport {
        features: usize,
    }

    impl Sift {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let mut options = SiftOptions::default();
            options.max_keypoints = self.max_keypoints;
            options.contrast_threshold = self.contrast_threshold;
            options.edge_threshold = self.edge_threshold;
            let report =
                jobs::sift(session.context, session.input(&self.image), self.output.as_deref(), &options)?;
            Ok(report.reply(|reply, Features { keypoints, descriptors, .. }| {
                reply
                    .report(SiftReport { features: keypoints.len() })
                    .line(format!("{} features", keypoints.len()))
                    .wrote([&self.output])
                    .table(
                        "keypoints",
                        keypoints.iter().map(|point| [point.x, point.y, point.size, point.angle]),
                    )
                    .table("descriptors", descriptors)
            }))
        }
    }
}
