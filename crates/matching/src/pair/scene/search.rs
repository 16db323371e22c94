//! One pass over the tiles of a level, and the correspondences of it that can be trusted.

use serde::{Deserialize, Serialize};
use tiepoint_core::cluster::{Task, decode, encode};
use tiepoint_core::{Context, Result};
use tiepoint_image::Band;
use tiepoint_image::tiling::{Rect, Tile};

use super::view::{Level, View, Windows};
use super::{Maps, by_correlation, by_features};
use crate::correlation::PATCH_RADIUS;
use crate::geometry::Field;
use crate::harris::{Cells, MAX_CELL};
use crate::pair::correspondence::Correspondence;
use crate::pair::mirror::with_b_flipped;
use crate::pair::{Method, neighbours, verdict};
use crate::tiles;

/// Around a tile of A: half a Wallis window, and a patch at the far end of a search.
const HALO: usize = 80;
/// Patches in smaller cells would mostly share their pixels.
const MIN_CELL: usize = 10;
/// Chance peaks scatter over about half the search's radius. True ones may scatter over this share of it.
const MAX_SCATTER: f32 = 0.125;
/// Of the peaks, this share must agree with their neighbours.
const MIN_AGREEING: f64 = 0.3;

#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    #[serde(skip)]
    pub stage: &'static str,
    pub method: Method,
    /// About how many correspondences are wanted.
    pub points: usize,
    /// How far from the rough map a correlation looks, in the level's pixels.
    pub radius: usize,
    pub wallis: bool,
    pub refine: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Found {
    pub features: [usize; 2],
    #[serde(with = "tiepoint_core::cluster::plain")]
    pub correspondences: Vec<Correspondence>,
    /// The corners with a strong peak, distinct or not.
    pub strong: usize,
}

/// A pass's correspondences that agree with their neighbours.
pub struct Agreed {
    pub found: Found,
    /// How many there were before.
    pub matches: usize,
}

impl Agreed {
    /// Narrows it to `correspondences`, as if the others' part of the scene had not been searched.
    pub fn keep(&mut self, correspondences: Vec<Correspondence>) {
        self.matches = self.matches * correspondences.len() / self.found.correspondences.len().max(1);
        self.found.correspondences = correspondences;
    }
}

impl Search {
    /// `size` is A's, in its own pixels.
    pub fn run(&self, level: &Level, size: [usize; 2]) -> Result<Agreed> {
        let Found { features, correspondences, strong } = self.in_tiles(level, self.cell(level))?;
        let agreeing = self.agreeing(level, size, &correspondences)?;
        if agreeing.len() < self.least_support(level)
            || (agreeing.len() as f64) < MIN_AGREEING * correspondences.len() as f64
        {
            return verdict::nothing_in_overlap(features[0], agreeing.len());
        }
        Ok(Agreed {
            matches: correspondences.len(),
            found: Found { features, strong, correspondences: agreeing },
        })
    }

    /// Those of `correspondences` that agree with their neighbours.
    pub fn agreeing(
        &self,
        level: &Level,
        size: [usize; 2],
        correspondences: &[Correspondence],
    ) -> Result<Vec<Correspondence>> {
        if correspondences.is_empty() {
            return Ok(Vec::new());
        }
        let [in_a, in_b] = level.views.map(|view| view.scale as f32);
        let tolerance = self.noise() * in_a.min(in_b);
        let mut patches = level.context.stage("verify", || {
            neighbours::agreeing(level.context.lead().backend(), size, correspondences, tolerance)
        })?;
        if self.method == Method::Ncc {
            patches.retain(|patch| patch.surface.scatter < MAX_SCATTER * self.radius as f32 * in_b);
        }
        Ok(patches.iter().map(|patch| patch.correspondence).collect())
    }

    /// The fewest correspondences that are trusted.
    pub fn least_support(&self, level: &Level) -> usize {
        // Patches that overlap find the same chance peak, and so count as one.
        let overlapping = ((2 * PATCH_RADIUS + 1) as f64 / self.cell(level) as f64).powi(2);
        let sharing = if self.method == Method::Ncc { overlapping.max(1.0) } else { 1.0 };
        (verdict::MIN_SUPPORT as f64 * sharing).ceil() as usize
    }

    /// The share of the corners that have a strong peak.
    pub fn strong_share(&self, level: &Level) -> Result<f64> {
        self.in_tiles(level, self.cell(level))
            .map(|found| found.strong as f64 / found.features[0].max(1) as f64)
    }

    /// The noise of a correspondence, in the level's pixels.
    pub fn noise(&self) -> f32 {
        match self.method {
            Method::Ncc => 0.6,
            Method::Sift => 1.0,
        }
    }

    fn cell(&self, level: &Level) -> usize {
        ((level.overlap() / self.points as f64).sqrt() as usize).clamp(MIN_CELL, MAX_CELL)
    }

    fn in_tiles(&self, level: &Level, cell: usize) -> Result<Found> {
        let size = level.views[0].size();
        let tiles = if size.contains(&0) { Vec::new() } else { tiles::cut(size, cell, HALO) };
        let in_tile = |context: &Context, tile: &Tile| {
            Ok(vec![self.in_tile(&Level { context, ..*level }, tile, cell)?])
        };
        // SIFT also holds a pyramid.
        let (context, images) = (level.context, if self.method == Method::Ncc { 2.0 } else { 8.0 });
        let each = || match context.remote().zip(level.reductions()) {
            Some((remote, reductions)) => {
                let task = |tile| Task::of((self, level.field, reductions, tile, cell));
                remote.collect(context, self.stage, tiles.iter().map(task))
            }
            None => tiles::each(context, self.stage, &tiles, images, in_tile),
        };
        let mut all = Found::default();
        for found in context.stage(self.stage, each)? {
            all.features = [0, 1].map(|side| all.features[side] + found.features[side]);
            all.strong += found.strong;
            all.correspondences.extend(found.correspondences);
        }
        Ok(all)
    }

    fn in_tile(&self, level: &Level, tile: &Tile, cell: usize) -> Result<Found> {
        let Some(in_b) = level.window(tile.core, 1.25 * HALO as f64) else { return Ok(Found::default()) };
        let tile = &Tile { extent: widened(tile.extent, level.views[0].size()[0]), ..*tile };
        let in_b = widened(in_b, level.views[1].size()[0]);
        let (windows, cells) = (Windows::new(level, [tile.extent, in_b]), Cells::of_core(tile, cell));
        let mut found = match self.method {
            Method::Ncc => by_correlation::correspondences(&windows, &cells, self)?,
            Method::Sift => by_features::correspondences(&windows, &cells, self)?,
        };
        found
            .correspondences
            .iter_mut()
            .for_each(|correspondence| *correspondence = windows.in_scenes(*correspondence));
        Ok(found)
    }
}

/// A worker's half of matching `bands` on a cluster: the result of one tile's `task`.
pub fn perform_tile(context: &Context, bands: [Band; 2], mut task: &[u8]) -> Result<Vec<u8>> {
    let (search, field, reductions, tile, cell): (Search, Field, [usize; 2], Tile, usize) =
        decode(&mut task)?;
    let in_tile = |bands: [Band; 2]| {
        let views = [0, 1].map(|side| View::full(bands[side]).reduced(reductions[side]));
        context.install(|| search.in_tile(&Level { context, views, field: &field }, &tile, cell))
    };
    encode(&if Maps::of(&bands).are_mirrored() { with_b_flipped(bands, in_tile) } else { in_tile(bands) }?)
}

/// With a width that is a multiple of 8, if the image's `width` allows: a GPU filters such rows twice as fast.
fn widened(window: Rect, width: usize) -> Rect {
    let wanted = window.size()[0].next_multiple_of(8).min(width);
    let left = window.start[0].min(width - wanted);
    Rect { start: [left, window.start[1]], end: [left + wanted, window.end[1]] }
}
