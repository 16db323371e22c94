//! Reads each station, brings it into the common frame and makes a scan of it, here or on workers.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tiepoint_cloud::{CommonFrame, Conversion};
use tiepoint_core::cluster::{Remote, Task, decode, encode};
use tiepoint_core::queue::{CpuRole, Queue};
use tiepoint_io::Contents;
use tiepoint_registration::PackedScan;

use crate::jobs::CloudInput;
use crate::jobs::run::about;
use crate::jobs::stations::{Station, Stations, read_station};
use crate::jobs::worker::absolute;
use crate::{Cloud, Context, CoordinateSystem, Result, Scan};

/// What is known of a station's cloud once it is prepared.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    /// What it holds, in the common frame.
    pub contents: Contents,
    /// How it gets there.
    pub conversion: Conversion,
}

/// Each station's scan, and what is known of its cloud. One station's cloud may have been `read` already.
pub fn prepare(
    context: &Context,
    stations: &Stations,
    frame: &CommonFrame,
    read: Option<(usize, Cloud)>,
) -> Result<(Vec<Scan>, Vec<Prepared>)> {
    let read = Mutex::new(read);
    let prepare = |device: &Context, own: usize| {
        let read = read.lock().ok().and_then(|mut read| read.take_if(|(station, _)| *station == own));
        let cloud =
            read.map_or_else(|| device.stage("read", || stations.read(own)), |(_, cloud)| Ok(cloud))?;
        prepare_one(device, &stations.all[own].file, frame, cloud)
    };
    let queue = Queue {
        stage: "scans",
        count: stations.all.len(),
        at_once: &|_| 1,
        window: usize::MAX,
        cpu: CpuRole::Helps { gpu_tasks: 1.5 },
    };
    Ok(queue.collect(context, prepare)?.into_iter().unzip())
}

fn prepare_one(device: &Context, path: &Path, frame: &CommonFrame, cloud: Cloud) -> Result<(Scan, Prepared)> {
    let mut cloud = Cow::Owned(cloud);
    let conversion = device.install(|| frame.enter(&mut cloud)).map_err(|error| about(path, error))?;
    let scan = Scan::new(device, &cloud).map_err(|error| about(path, error))?;
    scan.drop_missed(cloud.to_mut());
    Ok((scan, Prepared { contents: Contents::of(&cloud).expect("it has a finite point"), conversion }))
}

/// As [`prepare`], by workers, which keep the scans.
pub fn prepare_on(
    remote: &Remote,
    context: &Context,
    stations: &Stations,
    frame: &CommonFrame,
) -> Result<(Vec<Scan>, Vec<Prepared>)> {
    let task = |(number, station): (usize, &Station)| {
        Ok(Task {
            kept_as: Some(PackedScan::key(number)),
            ..Task::of((absolute(&station.file)?, station.scan, stations.system(number), frame))
        })
    };
    let mut all = (Vec::new(), Vec::new());
    remote.run(
        context,
        "scans",
        stations.all.iter().enumerate().map(task),
        |_, (scan, prepared): (PackedScan, Prepared)| {
            scan.unpack(context).map(|scan| all.extend([(scan, prepared)]))
        },
    )?;
    Ok(all)
}

/// A worker's half of [`prepare_on`].
pub fn perform_scan(context: &Context, mut task: &[u8]) -> Result<Vec<u8>> {
    let (path, scan, system, frame): (PathBuf, usize, Option<CoordinateSystem>, CommonFrame) =
        decode(&mut task)?;
    let file = CloudInput::from(&path).with_crs(system).open()?;
    let (scan, prepared) = prepare_one(context, &path, &frame, read_station(&file, &path, scan)?)?;
    encode(&(PackedScan::of(&scan), prepared))
}
