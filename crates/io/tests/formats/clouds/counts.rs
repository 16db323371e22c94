//! A header that counts too few points never makes the rest vanish without a word.

use tiepoint_cloud::CoordinateSystem;

use crate::clouds::damage::{renew_checksums, replaced};
use crate::clouds::{UTM, assert_refused, encode, read_bytes, reading, survey};

/// Where the header of LAS has its count of 32 bits, and that of 64.
const LEGACY_COUNT: usize = 107;
const LARGE_COUNT: usize = 247;

#[track_caller]
fn assert_all_read(extension: &str, file: Vec<u8>, count: usize) {
    let cloud = read_bytes(extension, file).unwrap();
    assert_eq!(cloud.points.len(), count);
    assert!(cloud.warnings[0].contains("its header"), "{:?}", cloud.warnings);
}

fn recounted(mut file: Vec<u8>, legacy: u32, large: u64) -> Vec<u8> {
    file[LEGACY_COUNT..][..4].copy_from_slice(&legacy.to_le_bytes());
    file[LARGE_COUNT..][..8].copy_from_slice(&large.to_le_bytes());
    file
}

#[test]
fn las_and_layered_laz_are_read_to_their_end() {
    for (extension, count) in [("las", 1000), ("laz", 1000), ("laz", 50_700)] {
        let file = encode(extension, &survey(count, UTM));
        for (legacy, large) in
            [(0, 600), (0, 0), (600, count as u64), (count as u32, 600), (600, 0), (99_999, 600)]
        {
            assert_all_read(extension, recounted(file.clone(), legacy, large), count);
        }
    }
}

#[test]
fn an_old_laz_with_too_low_a_count_is_refused() {
    let mut cloud = survey(50_700, UTM);
    let directory = vec![1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633];
    cloud.coordinate_system =
        Some(CoordinateSystem::GeoKeys { directory, doubles: Vec::new(), text: String::new() });
    let file = encode("laz", &cloud);
    for count in [0, 600, 50_000, 50_699] {
        assert_refused(read_bytes("laz", recounted(file.clone(), count, count.into())), "header counts");
    }
    for (legacy, large) in [(600, 50_700), (50_700, 600)] {
        assert_all_read("laz", recounted(file.clone(), legacy, large), 50_700);
    }
}

#[test]
fn ply_and_pcd_are_read_to_their_end() {
    let [near, far] = [[0.0; 3], UTM].map(|centre| survey(60, centre));
    for count in [" 0", "25"] {
        assert_all_read("ply", replaced(&encode("ply", &near), "vertex 60", &format!("vertex {count}")), 60);
        for cloud in [&near, &far] {
            assert_all_read(
                "pcd",
                replaced(&encode("pcd", cloud), "POINTS 60", &format!("POINTS {count}")),
                60,
            );
        }
    }
    assert_all_read("pcd", replaced(&reading::compressed_pcd(), "HEIGHT 2", "HEIGHT 1"), 2);
}

#[test]
fn padding_and_other_bytes_are_no_points() {
    for (extension, size) in [("las", 48), ("ply", 44), ("pcd", 33)] {
        let file = encode(extension, &survey(60, [0.0; 3]));
        for (tail, is_named) in
            [(vec![0; 4096], false), (b"\r\n".into(), false), (vec![b'x'; 2 * size], true)]
        {
            let cloud = read_bytes(extension, [&file[..], &tail].concat()).unwrap();
            assert_eq!((cloud.points.len(), cloud.warnings.len()), (60, is_named.into()), "{extension}");
        }
    }
}

#[test]
fn e57_and_ptx_with_too_low_a_count_are_refused() {
    for count in ["59", "00"] {
        let mut e57 =
            replaced(&encode("e57", &survey(60, UTM)), "Count=\"60\"", &format!("Count=\"{count}\""));
        renew_checksums(&mut e57);
        assert_refused(read_bytes("e57", e57), "header counts");
    }
    for count in ["1", "0"] {
        assert_refused(read_bytes("ptx", reading::ptx().replacen('2', count, 1)), "header");
    }
}
