//! The depth maps that `dense` keeps, and the spool of its cloud.

use std::fs;

use tiepoint_cloud::{Attribute, Cloud};
use tiepoint_io::{CloudFile, CloudSpool, DepthMapFile, PackedPart, read_cloud};
use tiepoint_scene::{DepthMap, DepthPixel};

use crate::folder::Folder;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../api/formats/0.1/depth.tpdepth");
const KEY: u64 = 7;
const UTM: [f64; 3] = [465_000.0, 5_250_000.0, 520.0];

/// What the stored file holds.
fn map() -> DepthMap {
    let pixel = |index: u8| DepthPixel {
        inverse_depth: f32::from(index) / 8.0,
        normal: [0, 0, -127],
        confidence: 50 * index,
    };
    DepthMap { size: [3, 2], pixels: [DepthPixel::default()].into_iter().chain((1..6).map(pixel)).collect() }
}

#[test]
fn a_stored_depth_map_opens_and_is_still_what_is_written() {
    assert_eq!(DepthMapFile { path: STORED.into(), key: KEY }.read().unwrap(), map());
    let folder = Folder::new();
    DepthMapFile { path: folder.path("new.tpdepth"), key: KEY }.write(&map()).unwrap();
    assert_eq!(fs::read(folder.path("new.tpdepth")).unwrap(), fs::read(STORED).unwrap());
}

#[test]
fn a_depth_map_with_any_byte_changed_or_missing_is_refused() {
    let (folder, sound) = (Folder::new(), fs::read(STORED).unwrap());
    let opens = |bytes: &[u8]| {
        let file = DepthMapFile { path: folder.file("map.tpdepth", bytes), key: KEY };
        assert_eq!(file.is_current(), file.read().is_ok());
        file.is_current()
    };
    assert!(opens(&sound));
    for index in 0..sound.len() {
        let mut changed = sound.clone();
        changed[index] ^= 0x80;
        assert!(!opens(&changed) && !opens(&sound[..index]), "byte {index}");
    }
}

/// `count` points within 100 of `UTM`, starting with the number `first`.
fn part(first: usize, count: usize) -> Cloud {
    let numbers = first..first + count;
    let position = |number: usize| [1.0, 2.0, 3.0].map(|pace| 50.0 * (pace * number as f64).sin());
    let mut cloud = Cloud::new(
        numbers.clone().map(position).map(|[x, y, z]| [x + UTM[0], y + UTM[1], z + UTM[2]]).collect(),
    );
    cloud.colours = Some(numbers.clone().map(|number| [257 * (number % 256) as u16, 0, 65535]).collect());
    cloud.normals = Some(vec![[0.0, -1.0, 0.0]; count]);
    cloud.attributes =
        vec![Attribute::new("confidence", Vec::from_iter(numbers.map(|number| (number % 2) as f32)))];
    cloud
}

#[test]
fn the_parts_of_a_spool_are_written_as_one_scan() {
    let (folder, whole) = (Folder::new(), part(0, 2600));
    for name in ["cloud.ply", "cloud.laz", "cloud.e57"] {
        let mut spool = CloudSpool::new_in(&folder.path(""), None).unwrap();
        for (first, count) in [(0, 3), (3, 0), (3, 1500), (1503, 1097)] {
            spool.push(PackedPart::new(&part(first, count), UTM)).unwrap();
        }
        let (pending, warnings) = spool.write(&folder.output(name), |_, _| Ok(())).unwrap();
        pending.commit().unwrap();
        let cloud = read_cloud(&folder.path(name)).unwrap();
        assert!(warnings.is_empty() && CloudFile::open(&folder.path(name)).unwrap().headers().len() == 1);
        assert!(cloud.colours == whole.colours && cloud.normals == whole.normals, "{name}");
        assert_eq!(cloud.attribute("confidence").unwrap().values, whole.attributes[0].values);
        let mut coordinates = cloud.points.as_flattened().iter().zip(whole.points.as_flattened());
        assert!(coordinates.all(|(found, wanted)| (found - wanted).abs() < 1e-4), "{name}");
        if let Some(ids) = cloud.attribute("PointSourceId") {
            assert!((0..cloud.points.len()).all(|index| ids.value(index) == ids.value(0)));
        }
    }
    let mut other_reader = e57::E57Reader::from_file(folder.path("cloud.e57")).unwrap();
    let scan = other_reader.pointclouds().remove(0);
    assert_eq!(other_reader.pointcloud_raw(&scan).unwrap().map(Result::unwrap).count(), whole.points.len());
    let highest = scan.cartesian_bounds.unwrap().z_max.unwrap();
    assert!((highest - whole.bounds().unwrap()[1][2]).abs() < 1e-4);
}
