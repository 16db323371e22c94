//! Two image files of different sensors to the motion between them, and the second laid on the first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tiepoint_image::warp::Warped;
use tiepoint_matching::align::align_bands_with_kind;

use super::BandInput;
use super::outputs::picture_outputs;
use super::run::{Report, Run, Verdict, Work, open_mask};
use crate::{AlignOptions, ContextOptions, ImageAlignment, Resample, Result, preview_alignment};

/// The swarms' time on one thread for a usual pair. It does not grow with the images, and a card takes no other part.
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
