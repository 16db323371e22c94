//! Two image files of different sensors to the motion between them, and the second laid on the first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tiepoint_image::warp::Warped;
use tiepoint_matching::align::align_bands_with_kind;

use super::BandInput;
use super::outputs::picture_outputs;
use super::run::{Report, Run, Verdict, Work, open_mask};
use crate::{AlignOptions, ContextOptions, ImageAlignment, Resample, Result, preview_alignment};

/// The swarms' time on one thread for a usual pair. It does not grow with the images, and a GPU takes no other part.
const SEARCH: Duration = Duration::from_millis(700);

/// The files that [`align`] writes. Each works without the other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AlignOutputs {
    /// An image that [shows the alignment](preview_alignment).
    pub preview: Option<PathBuf>,
    /// All bands of the second image, on the grid of the first and with its georeferencing.
    pub warp: Option<PathBuf>,
    /// How `warp` is resampled.
    pub resample: Resample,
}

/// [Aligns](crate::align_bands) two image files. Large TIFF files are read a window at a time.
pub fn align(
    context: &ContextOptions,
    inputs: &[BandInput; 2],
    outputs: &AlignOutputs,
    options: &AlignOptions,
) -> Result<Report<Verdict<ImageAlignment>>> {
    options.validate()?;
    let paths: Vec<&Path> = inputs.iter().flat_map(BandInput::paths).collect();
    let [preview, warp] = picture_outputs([&outputs.preview, &outputs.warp], &paths)?;
    let (mut run, sources) = Run::open(context, Work::Fixed(SEARCH), [&inputs[0].image, &inputs[1].image])?;
    let masks = [open_mask(&run, &inputs[0])?, open_mask(&run, &inputs[1])?];
    let band = |side: usize| inputs[side].band(&*sources[side], masks[side].as_deref());
    let bands = [band(0)?, band(1)?];
    let alignment = match align_bands_with_kind(&run.context, bands, options) {
        Ok(found) => found,
        Err(error) => return run.refuse(error),
    };
    run.warnings.clone_from(&alignment.warnings);
    if let Some(preview) = &preview {
        run.write("preview", || {
            Ok(tiepoint_io::write_image(preview, &preview_alignment(bands, &alignment)?)?.0)
        })?;
    }
    if let Some(warp) = &warp {
        let b_from_a = |pixel| alignment.b_from_a(pixel);
        run.write_source(
            warp,
            &Warped::new(&*sources[1], &sources[0].header(), &b_from_a, outputs.resample),
        )?;
    }
    run.finish(Verdict::Trusted(alignment))
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::jobs::pair::request::{Bands, ModelReport, ResampleName, ShiftReport};
    use crate::jobs::{self, AlignOutputs};
    use crate::request::prelude::*;
    use crate::{AlignModel, AlignOptions};

    #[derive(Args, Deserialize)]
    pub struct Align {
        /// The first image
        a: FilePath,
        /// The second image
        b: FilePath,
        /// How B may be moved; auto takes the simplest model that fits
        #[arg(long, default_value = "auto", ignore_case = true)]
        model: ModelName,
        /// Refuse a motion that may be more pixels off [default: 1, or a thousandth of the overlap's side]
        #[arg(long, value_name = "PX")]
        tolerance: Option<f64>,
        /// Write all bands of B on the grid of A
        #[arg(short = 'o', long, value_name = "FILE")]
        warp: Option<FilePath>,
        /// How --warp finds a value between pixels
        #[arg(long, default_value = "cubic", ignore_case = true)]
        resample: ResampleName,
        /// Draw B on A, in alternate squares, to this image
        #[arg(long, value_name = "FILE")]
        preview: Option<FilePath>,
        #[command(flatten)]
        bands: Bands,
    }

    choice!(ModelName: Option<AlignModel> {
        Auto => None,
        Rigid => Some(AlignModel::Rigid),
        Similarity => Some(AlignModel::Similarity),
        Affine => Some(AlignModel::Affine),
    });

    #[derive(Serialize)]
    struct AlignReport {
        model: ModelReport,
        error_px: f64,
        information: f64,
        patches: usize,
        agreeing: usize,
        map_shift: Option<ShiftReport>,
    }

    impl Align {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let (preview, warp) = (owned(&self.preview), owned(&self.warp));
            let outputs = AlignOutputs { preview, warp, resample: self.resample.into() };
            let mut options = AlignOptions::default();
            (options.model, options.tolerance_px, options.seed) =
                (self.model.into(), self.tolerance, session.seed);
            let inputs = self.bands.of(session, [&self.a, &self.b])?;
            let row = |name: &str, [x, y, shift]: [f64; 3]| {
                format!("{name} in B = {x:+.6} x {y:+.6} y {shift:+.3}")
            };
            Ok(jobs::align(session.context, &inputs, &outputs, &options)?.reply_if_trusted(|reply, found| {
                reply
                    .report(AlignReport {
                        model: ModelReport { kind: found.model.name(), matrix: found.matrix, lens: None },
                        error_px: found.error_px,
                        information: found.information,
                        patches: found.patches,
                        agreeing: found.agreeing,
                        map_shift: found.map_shift.map(ShiftReport::of),
                    })
                    .lines([found.to_string(), row("x", found.matrix[0]), row("y", found.matrix[1])])
                    .lines(found.map_shift.map(ShiftReport::line))
                    .wrote([&self.warp, &self.preview])
            }))
        }
    }
}
