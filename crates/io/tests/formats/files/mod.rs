//! Reads and writes real files in temporary folders.

mod damage;
mod foreign_side_files;
mod gdal;
mod output;
mod points;
mod reading;
mod side_files;
mod streams;
mod tiff;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};

use rand::Rng;
use rayon::prelude::*;
use tiepoint_core::{Error, Result, seeded_rng};
use tiepoint_image::{Georeference, Image, Sample, Source};
use tiepoint_io::{Output, read_image, write_image};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sample").join(name)
}

/// Reads `bytes` from a file whose name says nothing true about them.
fn read_bytes(bytes: &[u8]) -> Result<Image> {
    let file = tempfile::Builder::new().suffix(".jpg").tempfile().unwrap();
    fs::write(&file, bytes).unwrap();
    read_image(file.path())
}

/// The problem of a refusal, which must be one line about a file.
fn problem<T>(result: Result<T>) -> String {
    let Err(Error::File { problem, .. }) = result else { panic!("not refused as a file") };
    assert_eq!(problem.lines().count(), 1, "{problem}");
    problem
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let problem = problem(result);
    assert!(problem.contains(cause), "{problem}");
}

/// The file that `image` gives, and the warnings.
fn encode(image: &Image, extension: &str) -> (Vec<u8>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("image.{extension}"));
    let (pending, warnings) = write_image(&Output::create(&path, &[]).unwrap(), image).unwrap();
    pending.commit().unwrap();
    (fs::read(path).unwrap(), warnings)
}

fn image<T: Sample>(width: usize, bands: usize, values: &[T]) -> Image {
    Image::new(width, values.len() / (width * bands), bands, values.to_vec()).unwrap()
}

/// 37 × 21 pixels of seeded noise in `0..top`.
fn noise<T: Sample>(bands: usize, top: f64) -> Image {
    let mut rng = seeded_rng(1);
    let values: Vec<T> = (0..37 * 21 * bands).map(|_| T::nearest(rng.random_range(0.0..top))).collect();
    image(37, bands, &values)
}

fn npy(code: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{code}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// UTM zone 33N with pixels of 30 m, as areas or as points, and an RPC tag.
fn utm(points: bool) -> Georeference {
    let mut place = Georeference::default();
    (place.pixel_scale, place.tie_points) = (vec![30.0, 30.0, 0.0], vec![0.0, 0.0, 0.0, 5e5, 46e5, 0.0]);
    place.keys =
        [[1, 1, 0, 3], [1024, 0, 1, 1], [1025, 0, 1, 1 + u16::from(points)], [3072, 0, 1, 32633]].concat();
    place.rpc = (1..=92).map(f64::from).collect();
    place
}

/// Reads nine windows, from several threads and in no order.
#[track_caller]
fn assert_windows_match(source: &dyn Source, whole: &Image) {
    let header = whole.header();
    let windows: Vec<_> = header.rect().cut(header.size.map(|length| length.div_ceil(3))).collect();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let matches = |&window| source.read(window).unwrap() == whole.read(window).unwrap();
    assert!(pool.install(|| windows.par_iter().rev().all(matches)), "{header:?}");
}
