//! JPEG, PNG, PNM and NPY as other programs write them.

use tiepoint_image::{Image, Samples};
use tiepoint_io::image_size;

use crate::files::{assert_refused, encode, image, noise, npy, read_bytes};

fn exif(orientation: u8) -> Vec<u8> {
    [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[orientation][..], &[0; 6]].concat()
}

fn png(width: u32, height: u32, data: &[u8], describe: impl FnOnce(&mut png::Info)) -> Vec<u8> {
    let (mut bytes, mut info) = (Vec::new(), png::Info::with_size(width, height));
    describe(&mut info);
    png::Encoder::with_info(&mut bytes, info)
        .unwrap()
        .write_header()
        .unwrap()
        .write_image_data(data)
        .unwrap();
    bytes
}

#[test]
fn every_orientation_is_applied() {
    let stored = [1u8, 2, 3, 4, 5, 6];
    let upright = [
        (0, 3, stored),
        (1, 3, stored),
        (2, 3, [3, 2, 1, 6, 5, 4]),
        (3, 3, [6, 5, 4, 3, 2, 1]),
        (4, 3, [4, 5, 6, 1, 2, 3]),
        (5, 2, [1, 4, 2, 5, 3, 6]),
        (6, 2, [4, 1, 5, 2, 6, 3]),
        (7, 2, [6, 3, 5, 2, 4, 1]),
        (8, 2, [3, 6, 2, 5, 1, 4]),
        (9, 3, stored),
    ];
    for (orientation, width, values) in upright {
        let file = png(3, 2, &stored, |info| info.exif_metadata = Some(exif(orientation).into()));
        assert_eq!(read_bytes(&file).unwrap(), image(width, 1, &values), "{orientation}");
    }
}

#[test]
fn a_jpeg_is_turned() {
    let file = encode(&noise::<u8>(3, 255.0), "jpg").0;
    let turned = [&file[..2], b"\xFF\xE1\0\x22Exif\0\0", &exif(6), &file[2..]].concat();
    let Samples::U8(stored) = read_bytes(&file).unwrap().into_samples() else { panic!() };
    let pixel = |index: usize| &stored[((20 - index % 21) * 37 + index / 21) * 3..][..3];
    let expected: Vec<u8> = (0..37 * 21).flat_map(pixel).copied().collect();
    assert_eq!(read_bytes(&turned).unwrap(), image(21, 3, &expected));
}

#[test]
fn a_jpeg_may_have_padding_and_trailing_data() {
    let file = encode(&noise::<u8>(3, 255.0), "jpg").0;
    let tables = file.windows(2).position(|marker| marker == [0xFF, 0xDB]).unwrap();
    let end = file.len() - 2;
    for (place, extra) in
        [(tables, &[0; 20][..]), (tables, &[0xFF; 9]), (end, &[0; 40]), (file.len(), &file[..300])]
    {
        let odd = [&file[..place], extra, &file[place..]].concat();
        assert_eq!(read_bytes(&odd).unwrap(), read_bytes(&file).unwrap());
    }
}

#[test]
fn a_png_palette_becomes_rgb() {
    let file = png(2, 1, &[0x10], |info| {
        (info.color_type, info.bit_depth) = (png::ColorType::Indexed, png::BitDepth::Four);
        info.palette = Some(vec![1, 2, 3, 4, 5, 6].into());
    });
    assert_eq!(read_bytes(&file).unwrap(), image(2, 3, &[4u8, 5, 6, 1, 2, 3]));
}

#[test]
fn pnm_keeps_its_values() {
    let cases: [(&[u8], Image); 6] = [
        (b"P1 3 1 10 1", image(3, 1, &[0u8, 255, 0])),
        (b"P2\n# note\n2 1\n4095\n7 4095", image(2, 1, &[7u16, 4095])),
        (b"P3 1 1 15 1 2 3\n", image(1, 3, &[1u8, 2, 3])),
        (b"P4 2 2\n\x80\x40", image(2, 1, &[0u8, 255, 255, 0])),
        (b"P5 2 1 4095\n\x0F\xFF\x01\x02", image(2, 1, &[4095u16, 258])),
        (b"P6 1 1 255\n\n# ", image(1, 3, b"\n# ")),
    ];
    for (file, expected) in cases {
        assert_eq!(read_bytes(file).unwrap(), expected);
    }
}

#[test]
fn npy_is_read_in_any_order_and_narrowed_without_loss() {
    let fortran: Vec<u8> = (0..12).collect();
    let cases = [
        (npy(">u2", false, "(1, 2)", &[1, 2, 0, 3]), image(2, 1, &[258u16, 3])),
        (npy("|u1", true, "(2, 3, 2)", &fortran), image(3, 2, &[0u8, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11])),
        (npy("|b1", false, "(1, 2)", &[1, 0]), image(2, 1, &[1u8, 0])),
        (npy("<f2", false, "(1, 1)", &[0, 0xBE]), image(1, 1, &[-1.5f32])),
        (npy("<i8", false, "(1, 1)", &(-7i64).to_le_bytes()), image(1, 1, &[-7i32])),
        (npy("<i8", false, "(1, 1)", &(1i64 << 31).to_le_bytes()), image(1, 1, &[1u32 << 31])),
        (npy(">u8", false, "(1, 1)", &(1u64 << 40).to_be_bytes()), image(1, 1, &[2f64.powi(40)])),
    ];
    for (file, expected) in cases {
        assert_eq!(read_bytes(&file).unwrap(), expected);
    }
    assert_refused(read_bytes(&npy("<u8", false, "(1, 1)", &[0xFF; 8])), "float64");
    assert_refused(read_bytes(&npy("<c8", false, "(1, 1)", &[0; 8])), "complex");
    assert_refused(read_bytes(&npy("|u1", false, "(4,)", &[0; 4])), "(height, width)");
}

#[test]
fn the_size_comes_from_the_header() {
    for extension in ["jpg", "png", "pnm", "npy", "tif"] {
        let bytes = encode(&noise::<u8>(3, 255.0), extension).0;
        let kept = if extension == "tif" { bytes.len() } else { bytes.len() * 2 / 3 };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes[..kept]).unwrap();
        assert_eq!(image_size(file.path()).unwrap(), (37, 21), "{extension}");
    }
}
