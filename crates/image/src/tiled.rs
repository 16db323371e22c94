//! A filter on an image of any size, as a [`Source`] that computes its windows a tile at a time.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tiepoint_core::queue::{Queue, SharingTrial};
use tiepoint_core::{Context, Error, Result};

use crate::source::Mosaic;
use crate::tiling::Rect;
use crate::{Header, Image, Sample, Samples, Source, with_samples};

/// A tile takes this share of the memory budget; the rest is for reading and writing.
const TILE_SHARE: usize = 4;
/// Larger tiles are no faster.
const MOST_TILE_BYTES: usize = 1 << 31;
/// Tiles that the next windows will need too take this share of the budget.
const KEPT_SHARE: usize = 3;
/// From a grain of this height on, it pays to keep tiles instead of computing their rest again.
const COARSE_GRAIN: usize = 64;
const LEAST_SIDE: usize = 32;
/// With several devices, a window is cut into this many tiles for each,
const TILES_PER_DEVICE: usize = 4;
/// but into none of fewer pixels than this.
const MIN_SHARED_PIXELS: usize = 1 << 18;

/// How a filter's result may be cut, and what that costs.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// Tiles start at multiples of this.
    pub grain: [usize; 2],
    /// How far around a tile it reads, in pixels of the result.
    pub halo: usize,
    /// Its memory for each pixel of a tile and its halo.
    pub pixel_bytes: usize,
}

/// A filter whose pixels are the same however the result is cut.
pub(crate) trait TileFilter: Send + Sync {
    /// What its time is booked as.
    const STAGE: &'static str;

    /// Of the result.
    fn header(&self) -> Header;
    fn needs(&self) -> Needs;
    /// Reads what `core` of the result depends on.
    fn input(&self, context: &Context, core: Rect) -> Result<Cow<'_, Image>>;
    /// The pixels of `core`, from its `input`.
    fn apply(&self, context: &Context, input: &Image, core: Rect) -> Result<Image>;
}

/// A window of `source`; borrowed if it is all of an image in memory.
pub(crate) fn borrow_window(source: &dyn Source, window: Rect) -> Result<Cow<'_, Image>> {
    match source.in_memory() {
        Some(image) if window.size() == [image.width(), image.height()] => Ok(Cow::Borrowed(image)),
        _ => source.read(window).map(Cow::Owned),
    }
}

/// The pixels of `part`, of an `image` that holds those of `whole`.
pub(crate) fn crop(image: Image, whole: Rect, part: Rect) -> Result<Image> {
    if part == whole { Ok(image) } else { image.read(part.within(whole)) }
}

pub(crate) struct Tiled<'a, F> {
    context: &'a Context,
    filter: F,
    header: Header,
    needs: Needs,
    kept: Mutex<Vec<(Rect, Arc<Image>)>>,
    trial: Mutex<SharingTrial>,
}

impl<'a, F: TileFilter> Tiled<'a, F> {
    pub fn new(context: &'a Context, filter: F) -> Self {
        Self {
            context,
            header: filter.header(),
            needs: filter.needs(),
            filter,
            kept: Mutex::default(),
            trial: Mutex::default(),
        }
    }

    fn trial(&self) -> MutexGuard<'_, SharingTrial> {
        self.trial.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// All of the result, with its georeferencing.
    pub fn whole(self) -> Result<Image> {
        Ok(self.header.describe(self.read(self.header.rect())?))
    }

    /// Of a tile of `window`, with its halo.
    fn most_pixels(&self, window: Rect, shares: bool) -> usize {
        let devices = self.context.devices();
        let memory = devices.iter().map(Context::memory).min().unwrap_or(0) / devices.len();
        let shared = if shares {
            (window.pixels() / (TILES_PER_DEVICE * devices.len()))
                .max(MIN_SHARED_PIXELS)
                .max(64 * self.needs.halo.pow(2))
        } else {
            usize::MAX
        };
        ((memory / TILE_SHARE).min(MOST_TILE_BYTES) / self.needs.pixel_bytes).min(shared)
    }

    /// The size of a tile of at most `height`. The budget is passed only where the halo would outweigh it.
    fn core_size(&self, pixels: usize, height: usize) -> [usize; 2] {
        let Needs { grain, halo, .. } = self.needs;
        let inside = |extent: usize, grain: usize| {
            (extent.saturating_sub(2 * halo).max(halo).max(LEAST_SIDE) / grain).max(1) * grain
        };
        let height = inside(pixels.isqrt(), grain[1]).min(height);
        [inside(pixels / (height + 2 * halo), grain[0]), height]
    }

    fn tile(&self, device: &Context, core: Rect) -> Result<Image> {
        let (input, start) = (self.filter.input(device, core)?, Instant::now());
        let mut tile = self.filter.apply(device, &input, core)?;
        self.context.book(F::STAGE, start.elapsed());
        (tile.alpha, tile.nodata) = (self.header.alpha, self.header.nodata);
        Ok(tile)
    }

    /// As [`tile`](Self::tile), in halves if it does not fit the device's memory.
    fn fitting_tile<T: Sample>(&self, device: &Context, core: Rect) -> Result<Image> {
        let (size, Needs { grain, halo, .. }) = (core.size(), self.needs);
        let half = |axis: usize| size[axis].div_ceil(2).next_multiple_of(grain[axis]);
        let axis = (0..2)
            .filter(|&axis| (halo.max(LEAST_SIDE)..size[axis]).contains(&half(axis)))
            .max_by_key(|&axis| size[axis]);
        match (self.tile(device, core), axis) {
            (Err(Error::OutOfMemory(_)), Some(axis)) => {
                let mosaic = Mosaic::<T>::new(&self.header, core);
                for part in core.cut([0, 1].map(|own| if own == axis { half(own) } else { size[own] })) {
                    mosaic.paste(part, &self.fitting_tile::<T>(device, part)?, part);
                }
                mosaic.finish()
            }
            (tile, _) => tile,
        }
    }

    /// As [`fitting_tile`](Self::fitting_tile), through those that are kept. Windows are taken to come from the top down.
    fn kept_tile<T: Sample>(&self, device: &Context, core: Rect, window: Rect) -> Result<Arc<Image>> {
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept().retain(|(core, _)| core.end[1] > window.start[1]);
        if let Some((_, tile)) = kept().iter().find(|(own, _)| *own == core) {
            return Ok(Arc::clone(tile));
        }
        let (tile, mut kept) = (Arc::new(self.fitting_tile::<T>(device, core)?), kept());
        let pixels = kept.iter().map(|(core, _)| core).chain([&core]).map(Rect::pixels).sum::<usize>();
        let fits = pixels * self.header.pixel_bytes() <= self.context.memory() / KEPT_SHARE;
        if fits && core.intersection(window) != Some(core) {
            kept.push((core, Arc::clone(&tile)));
        }
        Ok(tile)
    }

    fn window<T: Sample>(&self, _type: &[T], window: Rect) -> Result<Image> {
        let (Needs { grain, halo, .. }, cpu) = (self.needs, self.trial().role(self.context));
        let pixels = self.most_pixels(window, cpu.divides_work(self.context));
        let mut covering = window.aligned(grain, self.header.size);
        let small = covering.size().map(|side| side + 2 * halo).iter().product::<usize>() <= pixels;
        let (coarse, context) = (grain[1] >= COARSE_GRAIN, self.context.quiet());
        let queue = |count| Queue { stage: F::STAGE, count, at_once: &|_| 1, window: usize::MAX, cpu };
        if small && (!coarse || covering == window) {
            return crop(
                queue(1).collect(&context, |device, _| self.fitting_tile::<T>(device, covering))?.remove(0),
                covering,
                window,
            );
        }
        let size = self.core_size(pixels, if coarse { grain[1] } else { covering.size()[1] });
        if coarse {
            covering = window.aligned(size, self.header.size);
        }
        let (mosaic, cores) =
            (Mosaic::<T>::new(&self.header, window), covering.cut(size).collect::<Vec<_>>());
        queue(cores.len()).collect(&context, |device, task| {
            let core = cores[task];
            let tile = if coarse {
                self.kept_tile::<T>(device, core, window)?
            } else {
                Arc::new(self.fitting_tile::<T>(device, core)?)
            };
            let part = core.intersection(window).expect("each tile meets the window");
            mosaic.paste(part, &tile, core);
            Ok(())
        })?;
        mosaic.finish()
    }
}

impl<F: TileFilter> Source for Tiled<'_, F> {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.header.check_window(window)?;
        let (none, start) = (Samples::empty(self.header.sample_type), Instant::now());
        let image = self.context.install(|| with_samples!(none, none => self.window(&none, window)))?;
        self.trial()
            .note(window.pixels() as f64 / self.header.rect().pixels() as f64, start.elapsed().as_secs_f64());
        Ok(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic::Texture;

    /// Copies an image, on a device that holds only so many pixels.
    struct Copy<'a>(&'a Image, usize);

    impl TileFilter for Copy<'_> {
        const STAGE: &'static str = "copy";

        fn header(&self) -> Header {
            self.0.header()
        }

        fn needs(&self) -> Needs {
            Needs { grain: [8, 8], halo: 0, pixel_bytes: 1 }
        }

        fn input(&self, _: &Context, core: Rect) -> Result<Cow<'_, Image>> {
            assert_eq!(core.start.map(|start| start % 8), [0, 0]);
            borrow_window(self.0, core)
        }

        fn apply(&self, _: &Context, input: &Image, core: Rect) -> Result<Image> {
            if core.pixels() <= self.1 { Ok(input.clone()) } else { Err(Error::OutOfMemory("full".into())) }
        }
    }

    #[test]
    fn a_tile_that_does_not_fit_is_split_as_far_as_that_makes_sense() {
        let (context, image) = (tiepoint_core::testing::cpu(), Texture(1).image(301, 203));
        assert!(Tiled::new(&context, Copy(&image, 5000)).whole().unwrap() == image);
        assert!(matches!(Tiled::new(&context, Copy(&image, 100)).whole(), Err(Error::OutOfMemory(_))));
    }
}
