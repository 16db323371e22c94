//! Bad inputs are refused in one line, and never panic.

use rand::Rng;
use tiepoint_core::seeded_rng;
use tiepoint_io::read_image;

use crate::files::{assert_refused, encode, noise, npy, problem, read_bytes, tiff};

fn files() -> Vec<Vec<u8>> {
    let mut progressive = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut progressive, 90);
    encoder.set_progressive(true);
    let ramp: Vec<u8> = (0..=255).collect();
    encoder.encode(&ramp, 16, 16, jpeg_encoder::ColorType::Luma).unwrap();
    let written =
        ["jpg", "png", "ppm", "npy", "tif"].map(|extension| encode(&noise::<u16>(3, 4095.0), extension).0);
    written.into_iter().chain([progressive, tiff::planar_tiles(0).1]).collect()
}

#[test]
fn what_is_no_image_is_named() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(read_image(&folder.path().join("absent.png")), "no such file");
    assert_refused(read_image(folder.path()), "directory");
    assert_refused(read_bytes(b""), "empty");
    assert_refused(read_bytes(b"<html></html>"), "is not a JPEG");
    assert_refused(read_bytes(b"RIFF\0\0\0\0WEBPVP8 "), "WebP");
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let mut rng = seeded_rng(2);
    for file in files() {
        read_bytes(&file).unwrap();
        let ends = (0..60).map(|_| rng.random_range(8..file.len())).chain(file.len() - 8..file.len());
        ends.for_each(|end| assert_refused(read_bytes(&file[..end]), "truncated"));
    }
}

#[test]
fn changed_bytes_give_an_image_or_one_line() {
    let mut rng = seeded_rng(3);
    for file in files() {
        for round in 0..300 {
            // Headers are at the start, or for TIFF at the end.
            let places = [0..200, file.len() - 200..file.len(), 0..file.len()];
            let mut changed = file.clone();
            changed[rng.random_range(places[round % 3].clone())] = rng.random();
            if let Err(error) = read_bytes(&changed) {
                problem::<()>(Err(error));
            }
        }
    }
}

#[test]
fn a_header_cannot_claim_too_much() {
    for (side, cause) in [(60_000u16, "limit"), (30_000, "claims more data")] {
        let mut jpeg = encode(&noise::<u8>(1, 255.0), "jpg").0;
        let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
        jpeg[frame + 5..frame + 9].copy_from_slice([side.to_be_bytes(); 2].as_flattened());
        let mut png = Vec::new();
        drop(png::Encoder::new(&mut png, side.into(), side.into()).write_header().unwrap());
        let pnm = format!("P5 {side} {side} 255\n0000").into_bytes();
        let npy = npy("|u1", false, &format!("({side}, {side})"), &[0; 4]);
        for file in [jpeg, png, pnm, npy] {
            assert_refused(read_bytes(&file), cause);
        }
        assert_refused(read_bytes(&tiff::file([side, side], &[], &[&[0; 4]])), "claims more data");
    }
    assert_refused(read_bytes(&tiff::file([60_000; 2], &[], &[&[]])), "limit");
}
