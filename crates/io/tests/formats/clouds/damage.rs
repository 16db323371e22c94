//! Bad clouds are refused in one line, and never panic.

use rand::Rng;
use tiepoint_cloud::CoordinateSystem;
use tiepoint_core::seeded_rng;
use tiepoint_io::{read_cloud, read_control};

use crate::clouds::{Folder, UTM, WRITTEN, assert_refused, encode, foreign, read_bytes, reading, survey};

fn files() -> Vec<(&'static str, Vec<u8>)> {
    let mut files = WRITTEN.map(|extension| (extension, encode(extension, &survey(60, UTM)))).to_vec();
    let mut old = survey(60, [0.0; 3]);
    let directory = vec![1, 1, 0, 1, 3072, 0, 1, 32633];
    old.coordinate_system =
        Some(CoordinateSystem::GeoKeys { directory, doubles: vec![1.0], text: "a|".into() });
    files.extend([
        ("laz", encode("laz", &old)),
        ("pcd", encode("pcd", &old)),
        ("pcd", reading::compressed_pcd()),
        ("ply", reading::binary_ply(true)),
        ("ply", reading::ascii_ply().into()),
        ("ptx", reading::ptx().into()),
        ("e57", foreign::e57(60)),
    ]);
    files
}

/// Without this, no change would get past an E57's checksums.
pub fn renew_checksums(file: &mut [u8]) {
    for (payload, checksum) in file.chunks_exact_mut(1024).map(|page| page.split_at_mut(1020)) {
        checksum.copy_from_slice(&crc32c::crc32c(payload).to_be_bytes());
    }
}

pub fn replaced(file: &[u8], from: &str, to: &str) -> Vec<u8> {
    let start = memchr::memmem::find(file, from.as_bytes()).unwrap();
    [&file[..start], to.as_bytes(), &file[start + from.len()..]].concat()
}

#[test]
fn what_is_no_cloud_is_named() {
    assert_refused(read_cloud(Folder::new().0.path()), "directory");
    assert_refused(read_bytes("ply", ""), "is empty");
    assert_refused(read_bytes("laz", "<html></html>"), "is not a PLY");
    let header =
        "ply\nformat binary_little_endian 1.0\nelement vertex 0\nproperty float x\nproperty float y\n";
    assert_refused(read_bytes("ply", format!("{header}end_header\n")), "no x, y and z");
    assert_refused(read_bytes("ply", format!("{header}property float z\nend_header\n")), "no points");
    assert_refused(read_bytes("ply", reading::ascii_ply() + "1 0 2 3\n"), "more rows than its header");
    let mut changed = encode("e57", &survey(60, UTM));
    changed[100] ^= 1;
    assert_refused(read_bytes("e57", changed), "checksum");
}

#[test]
fn a_file_cut_short_is_refused() {
    let mut rng = seeded_rng(2);
    // Plain text does not say how long it is, and a PTX may end after any scan.
    for (extension, file) in files().into_iter().filter(|(kind, _)| !matches!(*kind, "xyz" | "csv" | "ptx")) {
        read_bytes(extension, &file).unwrap();
        for _ in 0..40 {
            assert_refused(read_bytes(extension, &file[..rng.random_range(1..file.len() * 9 / 10)]), "");
        }
        assert_refused(read_bytes(extension, &file[..file.len() * 19 / 20]), "truncated");
    }
    let ptx = reading::ptx();
    assert_refused(read_bytes("ptx", &ptx[..ptx.rfind("1 2 3").unwrap()]), "truncated");
}

#[test]
fn a_header_cannot_claim_too_much() {
    let file = |extension| encode(extension, &survey(60, [0.0; 3]));
    let las = |extension| {
        let mut file = file(extension);
        file[247..255].copy_from_slice(&(1u64 << 40).to_le_bytes());
        (extension, file)
    };
    let mut e57 = replaced(&file("e57"), "recordCount=\"60\"", "recordCount=\"99\"");
    renew_checksums(&mut e57);
    let ply = replaced(&file("ply"), "vertex 60", "vertex 6000000000000");
    let pcd = replaced(&file("pcd"), "POINTS 60", "POINTS 6000000000000");
    for (extension, file) in [("ply", ply), ("pcd", pcd), las("las"), las("laz"), ("e57", e57)] {
        assert_refused(read_bytes(extension, file), "claims");
    }
}

#[test]
fn erased_runs_in_a_laz_give_a_cloud_or_one_line() {
    for (_, file) in files().into_iter().filter(|(extension, _)| *extension == "laz") {
        let points = u32::from_le_bytes(file[96..100].try_into().unwrap()) as usize;
        for start in (points..points + 120).chain(file.len() - 20..file.len()) {
            let mut changed = file.clone();
            changed[start..].iter_mut().take(16).for_each(|byte| *byte = 0xFF);
            if let Err(error) = read_bytes("laz", changed) {
                assert_refused::<()>(Err(error), "again");
            }
        }
    }
}

#[test]
fn changed_bytes_give_a_cloud_or_one_line() {
    let (mut rng, folder) = (seeded_rng(3), Folder::new());
    let control =
        ("control", b"scan,name,x,y,z,E,N,H,role\na,T1,1.5,2,3,4,5,6,check\nb,,1,2,3,4,5,6\n".to_vec());
    for (extension, file) in files().into_iter().chain([control]) {
        for round in 0..300 {
            let mut changed = file.clone();
            let places = [0..file.len().min(400), file.len().saturating_sub(60)..file.len(), 0..file.len()];
            for _ in 0..=round % 4 {
                let bytes = [rng.random(), 0, 255, rng.random_range(b'0'..=b'9')];
                changed[rng.random_range(places[round % 3].clone())] = bytes[rng.random_range(0..4)];
            }
            if extension == "e57" {
                renew_checksums(&mut changed);
            }
            let path = folder.file(&format!("changed.{extension}"), changed);
            let read = match extension {
                "control" => read_control(&path).map(drop),
                _ => read_cloud(&path).map(|cloud| cloud.validate().unwrap()),
            };
            if read.is_err() {
                assert_refused(read, "");
            }
        }
    }
}
