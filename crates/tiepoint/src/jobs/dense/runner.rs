//! Runs the tasks of one round on all devices, each of which keeps the pyramids and maps that its next tasks need.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};

use rayon::Scope;
use serde::{Deserialize, Serialize};
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_io::DepthMapFile;
use tiepoint_scene::DepthMap;
use tiepoint_stereo::{Coverage, DeviceMap, Fused, Picture, Pyramid, Task, View};

use super::budget::{DeviceLimits, Sizes, release_now_and_then};
use super::cache::{Cache, Cached};
use super::pictures::Pictures;
use crate::{Context, Error, Result};

/// The caches look this many tasks ahead.
const HORIZON: usize = 48;
/// For each task that can run, this many may be running or waiting to be handed over.
const WINDOW: usize = 2;

/// The task of making one depth map.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MapTask {
    pub task: Task,
    /// The coarse maps of its views; `None` if it makes a coarse map itself.
    pub coarse: Option<Vec<DepthMapFile>>,
    pub output: DepthMapFile,
}

/// What one device keeps, by view.
struct Resident {
    limits: DeviceLimits,
    pyramids: Cache<Pyramid>,
    coarse_maps: Cache<DeviceMap>,
    maps: Cache<DeviceMap>,
}

impl Resident {
    fn new(limits: DeviceLimits) -> Self {
        let (coarse_maps, maps) = (Cache::new(limits.maps), Cache::new(limits.maps));
        Self { pyramids: Cache::new(limits.pyramids), coarse_maps, maps, limits }
    }

    /// Runs `work`, and once more with empty caches if it runs out of memory.
    fn making_room<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        match work() {
            Err(Error::OutOfMemory(_)) => {
                self.pyramids.clear();
                self.coarse_maps.clear();
                self.maps.clear();
                work()
            }
            result => result,
        }
    }
}

pub(super) struct Runner {
    pictures: Arc<Pictures>,
    /// By [`Context::id`].
    residents: HashMap<u64, Resident>,
    seed: u64,
}

impl Runner {
    /// Fails if no device can hold one task.
    pub fn new(context: &Context, pictures: Arc<Pictures>, sizes: &Sizes, seed: u64) -> Result<Self> {
        sizes.require(context.devices().iter().map(Context::memory).max().unwrap_or(0))?;
        let resident = |device: &Context| (device.id(), Resident::new(sizes.on_device(device)));
        Ok(Self { pictures, residents: context.devices().iter().map(resident).collect(), seed })
    }

    /// Makes the maps of `tasks` and writes their files. Those of the last tasks also stay on their devices.
    pub fn make_maps(&self, context: &Context, stage: &'static str, tasks: &[MapTask]) -> Result<()> {
        // Each file is written by a thread of its own, so that its device can start the next task.
        thread::scope(|writers| {
            let wait =
                |_, writer: ScopedJoinHandle<Result<()>>| writer.join().expect("writing does not panic");
            rayon::scope(|decoders| {
                let make = |device: &Context, resident: &Resident, number: usize| {
                    let map = self.make_map(device, resident, decoders, &tasks[number..])?;
                    Ok(writers.spawn(move || tasks[number].output.write(&map)))
                };
                self.run(context, stage, tasks.len(), make, wait)
            })
        })
    }

    /// The map of the first of the `remaining` tasks.
    fn make_map<'s>(
        &'s self,
        device: &Context,
        resident: &Resident,
        decoders: &Scope<'s>,
        remaining: &[MapTask],
    ) -> Result<DepthMap> {
        let MapTask { task, coarse, .. } = &remaining[0];
        let upcoming = || remaining.iter().take(HORIZON).flat_map(|next| &next.task.views);
        let indices: Vec<usize> = upcoming().map(|view| view.index).collect();
        resident.pyramids.expect(&indices);
        self.pictures.prefetch(decoders, upcoming().filter(|view| !resident.pyramids.contains(view.index)));
        let pyramid = |view: &View| {
            resident.pyramids.get(view.index, || Pyramid::new(device, &self.pictures.get(view)?))
        };
        let pyramids: Vec<_> = task.views.iter().map(pyramid).collect::<Result<_>>()?;
        let (map, cache, room) = if let Some(files) = coarse {
            resident.coarse_maps.expect(&indices);
            let coarse = load_maps(device, &resident.coarse_maps, task, files.iter())?;
            let map = tiepoint_stereo::depth_map(
                device,
                task,
                &borrowed(&pyramids),
                &borrowed(&coarse),
                self.seed,
            )?;
            (map, &resident.maps, resident.limits.fresh_maps)
        } else {
            let map = tiepoint_stereo::coarse_depth_map(device, task, &borrowed(&pyramids), self.seed)?;
            (map, &resident.coarse_maps, resident.limits.maps)
        };
        if remaining.len() <= room {
            cache.get(task.views[0].index, || DeviceMap::new(device, map.clone()))?;
        }
        Ok(map)
    }

    /// What the other views of each task confirm of its reference's coarse map. `files` are those of all views.
    pub fn coverage(
        &self,
        context: &Context,
        stage: &'static str,
        tasks: &[Task],
        files: &[DepthMapFile],
    ) -> Result<Vec<Coverage>> {
        let mut all = Vec::with_capacity(tasks.len());
        let measure = |device: &Context, resident: &Resident, number: usize| {
            let fused = fuse_first(device, &resident.coarse_maps, &tasks[number..], files)?;
            Ok(fused.coverage(&tasks[number]))
        };
        let keep = |_, coverage| {
            all.push(coverage);
            Ok(())
        };
        self.run(context, stage, tasks.len(), measure, keep).map(|()| all)
    }

    /// Fuses the depth maps of each task, and gives `deliver` what `convert` makes of that, in their order.
    pub fn fuse<T: Send>(
        self,
        context: &Context,
        stage: &'static str,
        (tasks, files): (&[Task], &[DepthMapFile]),
        convert: impl Fn(&View, Fused, &Picture) -> Result<T> + Sync,
        mut deliver: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        for resident in self.residents.values() {
            resident.pyramids.clear();
            resident.coarse_maps.clear();
        }
        rayon::scope(|decoders| {
            let fuse = |device: &Context, resident: &Resident, number: usize| {
                let (reference, remaining) = (&tasks[number].views[0], &tasks[number..]);
                self.pictures.prefetch(decoders, remaining.iter().take(HORIZON).map(|next| &next.views[0]));
                let picture = self.pictures.get(reference)?;
                convert(reference, fuse_first(device, &resident.maps, remaining, files)?, &picture)
            };
            self.run(context, stage, tasks.len(), fuse, |_, part| deliver(part))
        })
    }

    fn run<T: Send>(
        &self,
        context: &Context,
        stage: &'static str,
        count: usize,
        work: impl Fn(&Context, &Resident, usize) -> Result<T> + Sync,
        deliver: impl FnMut(usize, T) -> Result<()> + Send,
    ) -> Result<()> {
        let at_once = &|device: &Context| self.residents[&device.id()].limits.tasks;
        let window = WINDOW * context.devices().iter().map(at_once).sum::<usize>();
        let work = |device: &mut &Context, number: usize| {
            release_now_and_then(number);
            let resident = &self.residents[&device.id()];
            resident.making_room(|| work(device, resident, number))
        };
        // A GPU does dozens of tasks while the CPU does one, and needs the threads to decode its photos.
        Queue { stage, count, at_once, window, cpu: CpuRole::StandsBy }.run(
            context,
            |device| device,
            work,
            deliver,
        )
    }
}

/// Fuses the maps of the first of the `remaining` tasks. `files` are those of all views.
fn fuse_first(
    device: &Context,
    cache: &Cache<DeviceMap>,
    remaining: &[Task],
    files: &[DepthMapFile],
) -> Result<Fused> {
    let upcoming = remaining.iter().take(HORIZON).flat_map(|next| &next.views);
    cache.expect(&Vec::from_iter(upcoming.map(|view| view.index)));
    let task = &remaining[0];
    let maps = load_maps(device, cache, task, task.views.iter().map(|view| &files[view.index]))?;
    tiepoint_stereo::fuse(device, task, &borrowed(&maps))
}

/// The maps of the views of a `task`, which are in these `files` if they are not in the `cache`.
fn load_maps<'f>(
    device: &Context,
    cache: &Cache<DeviceMap>,
    task: &Task,
    files: impl Iterator<Item = &'f DepthMapFile>,
) -> Result<Vec<Cached<DeviceMap>>> {
    let load =
        |(view, file): (&View, &DepthMapFile)| cache.get(view.index, || DeviceMap::new(device, file.read()?));
    task.views.iter().zip(files).map(load).collect()
}

fn borrowed<T>(cached: &[Cached<T>]) -> Vec<&T> {
    cached.iter().map(|value| &**value).collect()
}
