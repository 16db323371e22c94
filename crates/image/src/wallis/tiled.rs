//! The filter on an image of any size, in overlapping tiles.

use std::time::Instant;

use tiepoint_core::{Context, Result};

use super::WallisOptions;
use super::bands::Plan;
use crate::source::Mosaic;
use crate::tiling::Rect;
use crate::{Header, Image, Sample, Samples, Source, with_samples};

/// A tile takes this share of the memory budget; the rest is for reading and writing.
const SHARE_OF_MEMORY: usize = 4;
/// Larger tiles are no faster.
const MOST_PIXELS: usize = 1 << 23;
/// For each pixel, besides three copies of its samples: a band as floats three times over, and its validity.
const SCRATCH_BYTES: usize = 13;
const LEAST_SIDE: usize = 32;

/// A source through the Wallis filter. Its windows are those of [`wallis`](super::wallis) on the whole
/// image, at any memory budget.
pub struct Filtered<'a> {
    context: &'a Context,
    source: &'a dyn Source,
    header: Header,
    plan: Plan,
    radius: usize,
}

impl<'a> Filtered<'a> {
    /// Reads `source` once for the range of its values, unless it is plain 8-bit data.
    pub fn new(context: &'a Context, source: &'a dyn Source, options: &WallisOptions) -> Result<Self> {
        options.validate()?;
        let plan = context.stage("survey", || Plan::new(context, source, options, "survey"))?;
        Ok(Self { context, source, header: source.header(), plan, radius: options.window / 2 })
    }

    /// The size of a tile without its halo. The budget is passed only where the halo would outweigh it.
    fn core_size(&self, window: Rect) -> [usize; 2] {
        let pixel_bytes = 3 * self.header.pixel_bytes() + SCRATCH_BYTES;
        let pixels = (self.context.memory() / SHARE_OF_MEMORY / pixel_bytes).min(MOST_PIXELS);
        let inside = |extent: usize| extent.saturating_sub(2 * self.radius).max(self.radius).max(LEAST_SIDE);
        let height = inside(pixels.isqrt()).min(window.size()[1]);
        [inside(pixels / (height + 2 * self.radius)), height]
    }

    fn window<T: Sample>(&self, _type: &[T], window: Rect) -> Result<Image> {
        let mosaic = Mosaic::<T>::new(&self.header, window);
        for core in window.cut(self.core_size(window)) {
            let extent = core.grown(self.radius, self.header.size);
            let (pixels, start) = (self.source.read(extent)?, Instant::now());
            let filtered = self.plan.apply(self.context, &pixels, &|_| Ok(()))?;
            self.context.book("wallis", start.elapsed());
            with_samples!(filtered.samples(), values => mosaic.paste(core, bytemuck::cast_slice(values), extent));
        }
        mosaic.finish()
    }
}

impl Source for Filtered<'_> {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.header.check_window(window)?;
        let none = Samples::empty(self.header.sample_type);
        self.context.install(|| with_samples!(none, none => self.window(&none, window)))
    }
}
