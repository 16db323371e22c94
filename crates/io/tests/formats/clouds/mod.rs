//! Reads and writes point cloud files in temporary folders.

mod attributes;
mod control;
mod counts;
mod damage;
mod foreign;
mod las_fields;
mod peers;
mod reading;
mod stations;
mod text;
mod writing;

use std::fs;
use std::path::Path;

use rand::Rng;
use tiepoint_cloud::Cloud;
use tiepoint_core::{Result, seeded_rng};
use tiepoint_io::{CloudFile, Contents, ScanHeader, read_cloud, write_cloud, write_clouds};

use crate::folder::{Folder, assert_refused};

const UTM: [f64; 3] = [465_000.0, 5_250_000.0, 520.0];
const WRITTEN: [&str; 8] = ["ply", "pcd", "las", "laz", "e57", "xyz", "csv", "pts"];

impl Folder {
    /// Gives the warnings.
    fn save_cloud(&self, name: &str, cloud: &Cloud) -> Vec<String> {
        let (pending, warnings) = write_cloud(&self.output(name), cloud).unwrap();
        pending.commit().unwrap();
        warnings
    }

    fn save_parts(&self, name: &str, parts: &[Cloud]) -> Vec<String> {
        let contents = parts.iter().filter_map(Contents::of).reduce(Contents::union).unwrap();
        let (pending, warnings) =
            write_clouds(&self.output(name), &contents, &[], &mut parts.iter().cloned().map(Ok)).unwrap();
        pending.commit().unwrap();
        warnings
    }

    fn read_cloud(&self, name: &str) -> Cloud {
        read_cloud(&self.path(name)).unwrap()
    }
}

fn read_scan(path: &Path, index: usize) -> Result<Cloud> {
    CloudFile::open(path)?.read(index)
}

fn scan_headers(path: &Path) -> Result<Vec<ScanHeader>> {
    Ok(CloudFile::open(path)?.headers().to_vec())
}

fn read_bytes(extension: &str, bytes: impl AsRef<[u8]>) -> Result<Cloud> {
    read_cloud(&Folder::new().file(&format!("cloud.{extension}"), bytes))
}

fn encode(extension: &str, cloud: &Cloud) -> Vec<u8> {
    let (folder, name) = (Folder::new(), format!("cloud.{extension}"));
    folder.save_cloud(&name, cloud);
    fs::read(folder.path(&name)).unwrap()
}

/// Points within 40 of `centre`, with every list, in values that every format holds.
fn survey(count: usize, centre: [f64; 3]) -> Cloud {
    let mut rng = seeded_rng(count as u64);
    let mut cloud =
        Cloud::new((0..count).map(|_| centre.map(|at| at + rng.random_range(-40.0..40.0))).collect());
    cloud.colours = Some((0..count).map(|_| [(); 3].map(|()| 257 * rng.random_range(0..256))).collect());
    cloud.intensities = Some((0..count).map(|_| rng.random_range(0..4000u16).into()).collect());
    let turns = (0..count).map(|_| rng.random_range(0.0..6.0f32).sin_cos());
    cloud.normals = Some(turns.map(|(sine, cosine)| [0.6 * sine, 0.6 * cosine, 0.8]).collect());
    cloud.classes = Some((0..count).map(|_| rng.random_range(0..20)).collect());
    cloud
}

#[track_caller]
fn assert_near(found: &[[f64; 3]], wanted: &[[f64; 3]], tolerance: f64) {
    assert_eq!(found.len(), wanted.len());
    for (a, b) in found.as_flattened().iter().zip(wanted.as_flattened()) {
        assert!((a - b).abs() <= tolerance || (a.is_nan() && b.is_nan()), "{a} is not {b}");
    }
}
