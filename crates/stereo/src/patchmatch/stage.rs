//! What the search of one level reads, on either device.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Buffer, quantile};

use super::plane::{Field, Layout};
use super::settings::Costs;
use crate::picture::Pixel;
use crate::plan::MAX_SOURCES;
use crate::transfer::{Pinhole, Transfer};
use crate::{DeviceMap, Pyramid, Task, View};

/// A disparity is measured over the baseline that this share of the sources' stay under.
const TYPICAL_BASELINE: f64 = 0.25;
/// A source is halved once its pixels are finer than the reference's by nearly two: by 2 to the power of 1 less this.
const LEVEL_MARGIN: f64 = 0.25;

/// The numbers of one level of one task.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stage {
    pub costs: Costs,
    pub camera: Pinhole,
    pub layout: Layout,
    /// The inverse depth that makes about one pixel of disparity.
    pub disparity_unit: f32,
    /// Random planes are drawn from this range.
    pub inverse_depths: [f32; 2],
    pub source_count: i32,
    /// To each source, at its [level](source_levels).
    pub transfers: [Transfer; MAX_SOURCES],
}

/// The level of each source whose pixels are about as wide as those of a `level` of the reference.
fn source_levels(task: &Task, level: usize) -> impl Iterator<Item = usize> {
    let suited = move |(view, scale): (&View, &f64)| {
        ((level as f64 + scale.log2() + LEVEL_MARGIN) as usize).min(view.top_level())
    };
    task.views.iter().zip(&task.scales).skip(1).map(suited)
}

impl Stage {
    fn new(task: &Task, level: usize, noise_variance: f32) -> Self {
        let (view, sources) = (&task.views[0], &task.views[1..]);
        let (camera, mut transfers) = (Pinhole::new(view, level), [Transfer::zeroed(); MAX_SOURCES]);
        for (slot, source) in sources.iter().zip(source_levels(task, level)).enumerate() {
            transfers[slot] = Transfer::new((view, level), source);
        }
        let baselines = sources.iter().map(|source| (source.centre() - view.centre()).norm());
        let baseline = quantile(baselines, TYPICAL_BASELINE).expect("a search has a source") as f32;
        Self {
            costs: Costs::at_level(level, sources.len(), noise_variance),
            camera,
            layout: Layout::of(&camera),
            disparity_unit: 1.0 / (camera.focal.x * baseline),
            inverse_depths: task.inverse_depths.map(|bound| bound as f32),
            source_count: sources.len() as i32,
            transfers,
        }
    }

    /// These `views`, and as many more as a cost needs. The `seed` says at which source those start.
    pub fn completed(&self, views: u8, seed: u32) -> u8 {
        let (count, is_short) =
            (self.source_count as u32, |views: u8| views.count_ones() < self.costs.used_sources as u32);
        (0..count)
            .fold(views, |views, step| views | u8::from(is_short(views)) << (((seed >> 8) + step) % count))
    }
}

/// The planes that a level starts from, and is drawn towards.
#[derive(Clone, Copy)]
pub(super) struct Prior<'a> {
    pub field: &'a Field,
    /// Its level less the one that is searched: 0 or 1.
    pub halvings: i32,
}

/// One level of one task, with its pictures.
pub(super) struct Inputs<'a> {
    pub stage: Stage,
    pub level: usize,
    pub reference: &'a Pyramid,
    /// Each with the level to use.
    pub sources: Vec<(&'a Pyramid, usize)>,
    /// The sources' coarse maps with the way to each, or none.
    pub coarse: Vec<(Transfer, &'a DeviceMap)>,
    pub prior: Option<Prior<'a>>,
}

impl<'a> Inputs<'a> {
    /// With no coarse maps. It starts from the next `coarser` level's field, if there is one.
    pub fn new(task: &Task, pyramids: &[&'a Pyramid], level: usize, coarser: Option<&'a Field>) -> Self {
        Self {
            stage: Stage::new(task, level, pyramids[0].noise_variance),
            level,
            reference: pyramids[0],
            sources: pyramids[1..].iter().copied().zip(source_levels(task, level)).collect(),
            coarse: Vec::new(),
            prior: coarser.map(|field| Prior { field, halvings: 1 }),
        }
    }
}

/// [The colours of voids](super::blank::BlankAreas::void_colours), on the device.
pub(super) struct Voids {
    pub colours: Buffer<Pixel>,
    /// From the level that is searched to theirs.
    pub halvings: i32,
    pub width: i32,
}
