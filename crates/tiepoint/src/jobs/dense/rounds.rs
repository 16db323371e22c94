//! Takes the views through the four rounds of `tiepoint_stereo`, and leaves out the depth maps that an earlier run made.

use std::sync::Arc;

use rayon::prelude::*;
use tiepoint_core::cluster::encode;
use tiepoint_io::{DepthMapFile, WorkFolder};
use tiepoint_stereo::{Fused, METHOD_VERSION, Picture, Plan, Task, View};
use xxhash_rust::xxh3::xxh3_64;

use super::block::PosedBlock;
use super::budget::{Sizes, limit_heaps};
use super::pictures::{PhotoSource, PhotoSources, Pictures};
use super::remote;
use super::runner::{MapTask, Runner};
use crate::{Context, ContextOptions, Error, Result};

/// The stage of each round.
const COARSE: &str = "coarse";
const NEIGHBOURS: &str = "neighbours";
const DEPTH: &str = "depth";
const FUSE: &str = "fuse";
/// At most this many views are decoded while the device opens.
const FIRST_VIEWS: usize = 24;

pub(super) struct Rounds<'a> {
    plan: Plan,
    pictures: Arc<Pictures>,
    sizes: Sizes,
    folder: &'a WorkFolder,
    seed: u64,
    /// By view, once their round is done.
    coarse_files: Vec<DepthMapFile>,
    depth_files: Vec<DepthMapFile>,
}

impl<'a> Rounds<'a> {
    /// Does all that needs no device: plans the views, and decodes the first photos.
    pub fn prepare(
        options: &ContextOptions,
        block: &PosedBlock,
        folder: &'a WorkFolder,
        max_side: usize,
        seed: u64,
    ) -> Result<Self> {
        block.require_pair()?;
        let plan = Plan::new(&block.model, max_side)?;
        limit_heaps(options, plan.views().len());
        let source = |(place, photo)| match options.cancel.is_cancelled() {
            true => Err(Error::Cancelled),
            false => Ok((place, PhotoSource::new(photo, block.camera(place))?)),
        };
        let mut sources: PhotoSources =
            block.photos.par_iter().enumerate().map(source).collect::<Result<_>>()?;
        for view in plan.views() {
            sources.entry(view.photo).and_modify(|source| source.views.push(*view));
        }
        let sizes = Sizes::of(sources.values());
        options.memory.iter().try_for_each(|&memory| sizes.require(memory as usize))?;
        let pictures = Arc::new(Pictures::new(sources, sizes.on_host(options)));
        if options.cluster.is_none() {
            rayon::scope(|scope| pictures.prefetch(scope, plan.views().iter().take(FIRST_VIEWS)));
        }
        Ok(Self { plan, pictures, sizes, folder, seed, coarse_files: Vec::new(), depth_files: Vec::new() })
    }

    pub fn views(&self) -> &[View] {
        self.plan.views()
    }

    pub fn runner(&self, context: &Context) -> Result<Runner> {
        Runner::new(context, self.pictures.clone(), &self.sizes, self.seed)
    }

    /// Round 1.
    pub fn make_coarse_maps(&mut self, context: &Context, runner: &Runner) -> Result<()> {
        let tasks: Vec<_> = self.indices().map(|view| self.map_task(view, COARSE)).collect::<Result<_>>()?;
        self.coarse_files = tasks.iter().map(|task| task.output.clone()).collect();
        self.make_missing(context, runner, COARSE, tasks).map(drop)
    }

    /// Round 2. Gives the photos that agree with no other.
    pub fn revise(&mut self, context: &Context, runner: &Runner) -> Result<Vec<usize>> {
        context.stage(NEIGHBOURS, || {
            let coverage = runner.coverage(context, NEIGHBOURS, &self.fusion_tasks(), &self.coarse_files)?;
            self.plan.revise(&coverage)
        })
    }

    /// Round 3. Gives the number of maps that an earlier run had made.
    pub fn make_depth_maps(&mut self, context: &Context, runner: &Runner) -> Result<usize> {
        let mut tasks: Vec<_> =
            self.indices().map(|view| self.map_task(view, DEPTH)).collect::<Result<_>>()?;
        self.depth_files = tasks.iter().map(|task| task.output.clone()).collect();
        // Backwards, this round starts with what the first has left in the caches, and ends with what the last needs.
        tasks.reverse();
        self.make_missing(context, runner, DEPTH, tasks)
    }

    /// Round 4. Gives `deliver` what `convert` makes of each view, in their order.
    pub fn fuse<T: Send>(
        &self,
        context: &Context,
        runner: Runner,
        convert: impl Fn(&View, Fused, &Picture) -> Result<T> + Send + Sync,
        deliver: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        context.stage(FUSE, || {
            runner.fuse(context, FUSE, (&self.fusion_tasks(), &self.depth_files), convert, deliver)
        })
    }

    fn indices(&self) -> std::ops::Range<usize> {
        0..self.views().len()
    }

    fn fusion_tasks(&self) -> Vec<Task> {
        self.indices().map(|view| self.plan.fusion_task(view)).collect()
    }

    fn map_task(&self, view: usize, stage: &str) -> Result<MapTask> {
        let task = self.plan.task(view);
        let coarse_file = |view: &View| self.coarse_files[view.index].clone();
        let coarse: Option<Vec<_>> = (stage == DEPTH).then(|| task.views.iter().map(coarse_file).collect());
        let photos: Vec<_> =
            task.views.iter().map(|view| &self.pictures.sources[&view.photo].identity).collect();
        let coarse_keys: Vec<u64> = coarse.iter().flatten().map(|file| file.key).collect();
        let key = xxh3_64(&encode(&(METHOD_VERSION, self.seed, &task, photos, coarse_keys))?);
        let output = DepthMapFile { path: self.folder.file(&format!("{stage}-{view:06}")), key };
        Ok(MapTask { task, coarse, output })
    }

    /// Runs those of `tasks` whose maps are not in the folder, and gives the number of the others.
    fn make_missing(
        &self,
        context: &Context,
        runner: &Runner,
        stage: &'static str,
        tasks: Vec<MapTask>,
    ) -> Result<usize> {
        context.stage(stage, || {
            let count = tasks.len();
            let missing: Vec<_> = tasks.into_par_iter().filter(|task| !task.output.is_current()).collect();
            match remote::workers(context, self.sizes, self.seed)? {
                Some(workers) => {
                    remote::make_maps(context, &workers, stage, &missing, &self.pictures.sources)?
                }
                None => runner.make_maps(context, stage, &missing)?,
            }
            Ok(count - missing.len())
        })
    }
}
