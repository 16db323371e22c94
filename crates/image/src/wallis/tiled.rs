//! The filter on an image of any size, in overlapping tiles.

use std::borrow::Cow;

use tiepoint_core::{Context, Result};

use super::WallisOptions;
use super::bands::{Plan, result_header};
use crate::tiled::{Needs, TileFilter, Tiled, borrow_window, crop};
use crate::tiling::Rect;
use crate::{Header, Image, Source};

/// For each pixel, besides three copies of its samples: a band as floats three times over, and its validity.
const SCRATCH_BYTES: usize = 13;

struct Filtered<'a> {
    source: &'a dyn Source,
    /// Of the result.
    header: Header,
    plan: Plan,
    radius: usize,
}

/// `source` through the Wallis filter. Its windows are those of [`wallis`](super::wallis) on the whole image,
/// at any memory budget.
///
/// Reads `source` once for the range of its values, unless it is plain 8-bit data.
pub fn filtered<'a>(
    context: &'a Context,
    source: &'a dyn Source,
    options: &WallisOptions,
) -> Result<impl Source + use<'a>> {
    options.validate()?;
    let plan = context.stage("survey", || Plan::new(context, source, options, "survey"))?;
    Ok(Tiled::new(
        context,
        Filtered { source, header: result_header(source.header()), plan, radius: options.window / 2 },
    ))
}

impl TileFilter for Filtered<'_> {
    const STAGE: &'static str = "wallis";

    fn header(&self) -> Header {
        self.header.clone()
    }

    fn needs(&self) -> Needs {
        Needs {
            grain: [1, 1],
            halo: self.radius,
            pixel_bytes: 3 * (self.header.pixel_bytes() + self.header.mask_planes()) + SCRATCH_BYTES,
        }
    }

    fn input(&self, _: &Context, core: Rect) -> Result<Cow<'_, Image>> {
        borrow_window(self.source, core.grown(self.radius, self.header.size))
    }

    fn apply(&self, context: &Context, input: &Image, core: Rect) -> Result<Image> {
        crop(
            self.plan.apply(context, input, self.header.mask_planes(), &|_| Ok(()))?,
            core.grown(self.radius, self.header.size),
            core,
        )
    }
}
