//! Reads each station and makes a scan of it, here or on workers.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tiepoint_core::cluster::{Remote, Task, decode, encode};
use tiepoint_core::queue::Queue;
use tiepoint_io::{CloudFile, Contents};
use tiepoint_registration::PackedScan;

use crate::jobs::run::about;
use crate::jobs::stations::{Station, Stations, read_station};
use crate::jobs::worker::absolute;
use crate::{Cloud, Context, Result, Scan};

/// Each station's scan, and what its cloud holds.
pub fn prepare(
    context: &Context,
    stations: &Stations,
    first: Option<Cloud>,
) -> Result<(Vec<Scan>, Vec<Contents>)> {
    let first = Mutex::new(first);
    let prepare = |device: &Context, own: usize| {
        let read = first.lock().ok().and_then(|mut first| first.take_if(|_| own == 0));
        prepare_one(
            device,
            &stations.all[own].file,
            read.map_or_else(|| device.stage("read", || stations.read(own)), Ok)?,
        )
    };
    let queue = Queue {
        stage: "scans",
        count: stations.all.len(),
        at_once: &|_| 1,
        window: usize::MAX,
        card_gain: 1.5,
    };
    Ok(queue.collect(context, prepare)?.into_iter().unzip())
}

fn prepare_one(device: &Context, path: &Path, mut cloud: Cloud) -> Result<(Scan, Contents)> {
    let scan = Scan::new(device, &cloud).map_err(|error| about(path, error))?;
    scan.drop_missed(&mut cloud);
    Ok((scan, Contents::of(&cloud).expect("it has a finite point")))
}

/// As [`prepare`], by workers, which keep the scans.
pub fn prepare_on(
    remote: &Remote,
    context: &Context,
    stations: &Stations,
) -> Result<(Vec<Scan>, Vec<Contents>)> {
    let task = |(number, station): (usize, &Station)| {
        Ok(Task {
            kept_as: Some(PackedScan::key(number)),
            ..Task::of((absolute(&station.file)?, station.scan))
        })
    };
    let mut prepared = (Vec::new(), Vec::new());
    remote.run(
        context,
        "scans",
        stations.all.iter().enumerate().map(task),
        |_, (scan, contents): (PackedScan, Contents)| {
            scan.unpack(context).map(|scan| prepared.extend([(scan, contents)]))
        },
    )?;
    Ok(prepared)
}

/// A worker's half of [`prepare_on`].
pub fn perform_scan(context: &Context, mut task: &[u8]) -> Result<Vec<u8>> {
    let (path, scan): (PathBuf, usize) = decode(&mut task)?;
    let (scan, contents) = prepare_one(context, &path, read_station(&CloudFile::open(&path)?, &path, scan)?)?;
    encode(&(PackedScan::of(&scan), contents))
}
