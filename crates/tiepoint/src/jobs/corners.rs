//! An image file to its Harris corners.

use std::path::Path;

use super::BandInput;
use super::outputs::output;
use super::run::{Report, Run, Work, open_mask};
use crate::{ContextOptions, Corner, HarrisOptions, Result};

/// From the time on one thread in `docs/benchmarks.md`.
const HARRIS: Work = Work::PerPixel(4);

/// Finds an image's [Harris corners](crate::harris), and may write them to a `.csv` file.
pub fn harris(
    context: &ContextOptions,
    input: &BandInput,
    out: Option<&Path>,
    options: &HarrisOptions,
) -> Result<Report<Vec<Corner>>> {
    options.validate()?;
    let out = out.map(|out| output(out, "csv", &input.paths().collect::<Vec<_>>())).transpose()?;
    let (mut run, [source]) = Run::open(context, HARRIS, [&input.image])?;
    let mask = open_mask(&run, input)?;
    let corners = crate::harris(&run.context, input.band(&*source, mask.as_deref())?, options)?;
    if let Some(out) = out {
        run.write("write", || {
            tiepoint_io::write_corners(
                &out,
                corners.iter().map(|corner| [corner.x, corner.y, corner.response]),
            )
        })?;
    }
    run.finish(corners)
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::HarrisOptions;
    use crate::jobs::{self, BandInput};
    use crate::request::prelude::*;

    #[derive(Args, Deserialize)]
    pub struct Harris {
        /// The image
        #[arg(value_name = "INPUT")]
        image: FilePath,
        /// The .csv file to write
        #[arg(short, long, value_name = "FILE", required = true)]
        output: Option<FilePath>,
        /// Each square of this side in pixels gives its best corner
        #[arg(long, value_name = "N", default_value_t = HarrisOptions::default().cell)]
        cell: usize,
        /// The band to use, from 1 [default: the luma of three bands, else the mean]
        #[arg(long, value_name = "N")]
        band: Option<usize>,
        /// An image of the same size; pixels where it is not 0 are left out
        #[arg(long, value_name = "FILE")]
        mask: Option<FilePath>,
    }

    #[derive(Serialize)]
    struct HarrisReport {
        corners: usize,
    }

    impl Harris {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let (image, mask) = (session.input(&self.image), session.optional(&self.mask));
            let mut options = HarrisOptions::default();
            options.cell = self.cell;
            let input = BandInput { image, number: self.band, mask };
            let report = jobs::harris(session.context, &input, self.output.as_deref(), &options)?;
            Ok(report.reply(|reply, corners| {
                reply
                    .report(HarrisReport { corners: corners.len() })
                    .line(format!("{} corners", corners.len()))
                    .wrote([&self.output])
                    .table("points", corners.iter().map(|corner| [corner.x, corner.y]))
                    .column("responses", corners.iter().map(|corner| corner.response))
            }))
        }
    }
}
