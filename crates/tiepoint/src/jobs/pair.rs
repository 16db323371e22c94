//! Two image files to their tie points.

use std::path::{Path, PathBuf};

use super::run::{Report, Run, Verdict, Work, image_output, output};
use crate::{ContextOptions, MatchOptions, PairMatch, Result, TiePoint, match_images, preview_pair};

/// From the times on one thread in `docs/benchmarks.md`.
const MATCH: Work = Work::PerPixel(200);

/// The files that [`match_pair`] writes. Each works without the others.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PairOutputs {
    /// A `.csv` file of the tie points.
    pub ties: Option<PathBuf>,
    /// An image that [shows them](preview_pair).
    pub preview: Option<PathBuf>,
}

/// [Matches](match_images) two image files.
pub fn match_pair(
    context: &ContextOptions,
    inputs: [&Path; 2],
    outputs: &PairOutputs,
    options: &MatchOptions,
) -> Result<Report<Verdict<PairMatch>>> {
    options.validate()?;
    let ties = outputs.ties.as_deref().map(|path| output(path, "csv", &inputs)).transpose()?;
    let preview = outputs.preview.as_deref().map(|path| image_output(path, &inputs)).transpose()?;
    let (mut run, [a, b]) = Run::start(context, MATCH, inputs)?;
    let verdict = Verdict::of(match_images(&run.context, &a, &b, options))?;
    if let Verdict::Trusted(pair) = &verdict {
        run.warnings.clone_from(&pair.warnings);
        if let Some(ties) = ties {
            let row = |&TiePoint { a, b, score, residual, .. }| [a[0], a[1], b[0], b[1], score, residual];
            run.write("write", || {
                tiepoint_io::write_ties(&ties, pair.tie_points.iter().map(row), [None; 2])
            })?;
        }
        if let Some(preview) = preview {
            // What a format loses of a picture is worth no warning.
            run.write("preview", || Ok(tiepoint_io::write_image(&preview, &preview_pair(&a, &b, pair))?.0))?;
        }
    }
    run.finish(verdict)
}
