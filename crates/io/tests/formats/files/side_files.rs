//! World files, `.aux.xml` files, and the spellings of nodata.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tiepoint_core::{Error, Result};
use tiepoint_image::{Image, MaskKind, Source};
use tiepoint_io::{open_image, read_image};

use crate::files::{assert_windows_match, encode, image, noise, utm};

const WORLD: &str = "2\n0.5\n0.25\n-2\n100\n200\n";
const WORLD_GRID: [[f64; 3]; 2] = [[2.0, 0.25, 100.0], [0.5, -2.0, 200.0]];
const AUXILIARY: &str =
    "<PAMDataset><SRS>EPSG:32610</SRS><GeoTransform> 1e1, 4, 0, 20, 0, 4</GeoTransform></PAMDataset>";
const AUXILIARY_GRID: [[f64; 3]; 2] = [[4.0, 0.0, 12.0], [0.0, 4.0, 22.0]];

/// A folder with `image` under `name`, and the side files.
pub fn saved(image: &Image, name: &str, sides: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, encode(image, name.rsplit('.').next().unwrap()).0).unwrap();
    sides.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    (folder, path)
}

pub fn read_with(image: &Image, name: &str, sides: &[(&str, &str)]) -> Result<Image> {
    let (_folder, path) = saved(image, name, sides);
    let whole = read_image(&path)?;
    let source = open_image(&path, 0)?;
    assert_eq!(source.header().georeference, whole.georeference);
    assert_windows_match(&*source, &whole);
    Ok(whole)
}

pub fn grid(image: &Image, name: &str, sides: &[(&str, &str)]) -> Option<[[f64; 3]; 2]> {
    read_with(image, name, sides).unwrap().georeference?.map_from_pixel()
}

#[test]
fn world_files_are_found_and_read_in_every_spelling() {
    let plain = noise::<u8>(1, 255.0);
    let names = [
        ("a.tif", "a.tfw"),
        ("a.tif", "a.tifw"),
        ("a.tiff", "a.tiffw"),
        ("a.TIF", "a.TFW"),
        ("A.tif", "a.Tfw"),
        ("a.b.png", "a.b.pgw"),
        ("a.jpg", "a.jgw"),
        ("a.jpeg", "a.jpw"),
        ("a.jfif", "a.jgw"),
        ("a.pgm", "a.wld"),
    ];
    for (name, world) in names {
        assert_eq!(grid(&plain, name, &[(world, WORLD)]), Some(WORLD_GRID), "{world}");
    }
    assert_eq!(grid(&plain, "a.png", &[("a.tfw", WORLD)]), None);
    for text in [
        "\u{feff} 2,0\r\n\r\n0,5\r\n0,25\r\n-2\r\n+100\r\n200",
        "2.0D+00 size\r.5\r2.5e-1\r-2.\r100\r200\rmore",
    ] {
        assert_eq!(grid(&plain, "a.tif", &[("a.tfw", text)]), Some(WORLD_GRID), "{text}");
    }
}

#[test]
fn grids_count_in_the_order_of_gdal() {
    for points in [false, true] {
        let mut own = noise::<u8>(1, 255.0);
        own.georeference = Some(utm(points));
        assert_eq!(grid(&own, "a.tif", &[("a.tfw", "unread")]), utm(points).map_from_pixel());
        let read = read_with(&own, "a.tif", &[("a.tif.aux.xml", AUXILIARY)]).unwrap().georeference.unwrap();
        assert_eq!((read.map_from_pixel(), read.epsg()), (Some(AUXILIARY_GRID), Some(32610)));
        assert_eq!(
            grid(&own, "a.jpg", &[("a.jpg.aux.xml", AUXILIARY), ("a.wld", WORLD)]),
            Some(AUXILIARY_GRID)
        );
        assert_eq!(grid(&own, "a.png", &[("a.png.aux.xml", AUXILIARY), ("a.wld", WORLD)]), Some(WORLD_GRID));
    }
}

#[test]
fn an_aux_xml_gives_control_points_labels_and_each_band_s_nodata() {
    let text = r#"<PAMDataset>
        <GCPList Projection="EPSG:4326"><GCP Id="1" Pixel="0.5" Line="1.5" X="8" Y="50" Z="3"/></GCPList>
        <PAMRasterBand band="1"><Description>red &amp; more</Description><NoDataValue>1.0E+00</NoDataValue></PAMRasterBand>
        <PAMRasterBand band="2"><NoDataValue le_hex_equiv="0000000000000040">9</NoDataValue>
            <Scale>0.5</Scale><ColorInterp>Blue</ColorInterp></PAMRasterBand></PAMDataset>"#;
    let read = read_with(&image(3, 2, &[1u8, 1, 2, 2, 3, 3]), "a.tif", &[("a.tif.aux.xml", text)]).unwrap();
    assert_eq!((read.mask(), read.nodata), (Some(&[false, true, true, false, true, true][..]), None));
    let [first, second] = &read.labels[..] else { panic!("{:?}", read.labels) };
    assert_eq!((&*first.name, second.scale, &*second.colour), ("red & more", 0.5, "Blue"));
    let place = read.georeference.as_ref().unwrap();
    assert_eq!((&place.tie_points[..], place.epsg()), (&[0.5, 1.5, 0.0, 8.0, 50.0, 3.0][..], Some(4326)));
    assert!(read_with(&read, "copy.tif", &[]).unwrap() == read);

    let together = r#"<PAMDataset><Metadata><MDI key="NODATA_VALUES">1 2</MDI></Metadata></PAMDataset>"#;
    let read =
        read_with(&image(3, 2, &[1u8, 2, 1, 1, 2, 2]), "a.tif", &[("a.tif.aux.xml", together)]).unwrap();
    assert_eq!((read.header().mask, read.mask()), (Some(MaskKind::PerPixel), Some(&[false, true, true][..])));
}

#[test]
fn a_damaged_side_file_is_named() {
    let cases = [
        ("a.tfw", ""),
        ("a.tfw", "1\n0\n0\n-1\n5\n"),
        ("a.tfw", "1\n0\n0\n-1\n500,000.5\n7\n"),
        ("a.wld", "0\n0\n0\n-1\n5\n7\n"),
        ("a.tif.aux.xml", &AUXILIARY[..50]),
        ("a.tif.aux.xml", "<PAMDataset><GeoTransform>1, 2, 3</GeoTransform></PAMDataset>"),
        ("a.tif.aux.xml", "<PAMDataset><SRS>PROJCS[</SRS></PAMDataset>"),
        (
            "a.tif.aux.xml",
            "<PAMDataset><PAMRasterBand band='1'><NoDataValue>x</NoDataValue></PAMRasterBand></PAMDataset>",
        ),
        ("a.tif.msk", "no mask"),
    ];
    for side @ (name, text) in cases {
        let result = read_with(&noise::<u8>(1, 255.0), "a.tif", &[side]);
        assert!(matches!(result, Err(Error::File { path, .. }) if path.ends_with(name)), "{name}: {text}");
    }
}

#[test]
fn nodata_is_read_in_every_spelling() {
    const PLACEHOLDER: &[u8] = b"123456789012345";
    let cases = [
        ("-3.402823e+38", f32::MIN),
        ("1.#QNAN", f32::NAN),
        ("-1.#IND00", f32::NAN),
        ("-nan(ind)", f32::NAN),
        ("-1.#INF", f32::NEG_INFINITY),
        (" -9999,5", -9999.5),
        ("-9999.0f", -9999.0),
        ("-1.797693e+308", f32::NEG_INFINITY),
    ];
    for (text, value) in cases {
        let mut given = image(2, 1, &[value, 1.0]);
        given.nodata = Some(123_456_789_012_345.0);
        let mut file = encode(&given, "tif").0;
        let at = file.windows(PLACEHOLDER.len()).position(|bytes| bytes == PLACEHOLDER).unwrap();
        file[at..][..PLACEHOLDER.len()].copy_from_slice(format!("{text:\0<15}").as_bytes());
        assert_eq!(crate::files::read_bytes(&file).unwrap().unmasked(0), Some(vec![false, true]), "{text}");
    }
}
