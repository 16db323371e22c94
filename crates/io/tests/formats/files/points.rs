//! Tie points, corners and control points as text.

use std::fs;
use std::path::Path;

use tiepoint_core::Result;
use tiepoint_image::Source;
use tiepoint_image::tiling::Rect;
use tiepoint_io::{ControlPoints, Output, Pending, check_gcps_source, write_corners, write_gcps, write_ties};
use tiff::tags::Tag;

use crate::files::{assert_refused, encode, noise, tiff::file, utm};

fn text(path: &Path, write: impl FnOnce(&Output) -> Result<Pending>) -> String {
    write(&Output::create(path, &[]).unwrap()).unwrap().commit().unwrap();
    fs::read_to_string(path).unwrap()
}

#[test]
fn ties_gain_map_coordinates_to_the_millimetre() {
    let folder = tempfile::tempdir().unwrap();
    let rows = [[1.0, 2.0001, 3.0, 4.0, 1.0, 0.0]];
    let ties =
        |map| text(&folder.path().join("ties.csv"), |output| write_ties(output, rows.into_iter(), map));
    let (metres, degrees) = (utm(true).map_from_pixel(), Some([[1e-8, 0.0, 8.0], [0.0, -1e-8, 50.0]]));
    let both = "x1,y1,x2,y2,score,residual,map_x1,map_y1,map_x2,map_y2\n\
                1.000,2.000,3.000,4.000,1.0000,0.000,500030.0000,4599939.9970,8.000000030,49.999999960\n";
    assert_eq!(ties([metres, degrees]), both);
    assert!(ties([None, metres]).ends_with(
        "residual,map_x2,map_y2\n1.000,2.000,3.000,4.000,1.0000,0.000,500090.0000,4599880.0000\n"
    ));
}

#[test]
fn corners_keep_small_responses() {
    let folder = tempfile::tempdir().unwrap();
    let written =
        text(&folder.path().join("c.csv"), |output| write_corners(output, [[1.0, 2.5, 1.25e-9]].into_iter()));
    assert_eq!(written, "x,y,response\n1.000,2.500,1.250000e-9\n");
}

#[test]
fn control_points_count_from_the_corner_and_names_stay_text() {
    let (folder, mut b) = (tempfile::tempdir().unwrap(), noise::<u16>(2, 9.0));
    let (b_path, mut a) = (folder.path().join("R&D's.tif"), b.header());
    (b.nodata, a.georeference) = (Some(0.0), Some(utm(false)));
    fs::write(&b_path, encode(&b, "tif").0).unwrap();
    let ties = [([1.0, 2.0], [3.0, 4.0])];
    let vrt = text(&folder.path().join("b.vrt"), |output| {
        write_gcps(output, &b_path, &b.header(), &a, &ControlPoints::of(&ties, &b.header()))
    });
    let parts = [
        r#"<GCPList Projection="PROJCS[&quot;WGS 84 / UTM zone 33N&quot;"#,
        r#"Pixel="3.5000" Line="4.5000" X="500045.000000000" Y="4599925.000000000""#,
        r#"<VRTRasterBand dataType="UInt16" band="2">"#,
        r#"<NoDataValue>0.0</NoDataValue>"#,
        r#"<SourceFilename relativeToVRT="1">R&amp;D&apos;s.tif</SourceFilename>"#,
    ];
    parts.into_iter().for_each(|part| assert!(vrt.contains(part), "{part}: {vrt}"));
}

#[test]
fn control_points_count_from_their_window() {
    let (folder, b) = (tempfile::tempdir().unwrap(), noise::<u8>(1, 9.0));
    let (b_path, header) = (folder.path().join("b.tif"), b.header());
    fs::write(&b_path, encode(&b, "tif").0).unwrap();
    let (anchors, window) = (&[([1.0, 2.0], [3.0, 4.0])], Rect { start: [2, 1], end: [5, 6] });
    let points = ControlPoints { ties: &[], anchors, window };
    let vrt =
        text(&folder.path().join("b.vrt"), |output| write_gcps(output, &b_path, &header, &header, &points));
    let parts = [
        r#"rasterXSize="3" rasterYSize="5""#,
        r#"Id="model-1" Pixel="1.5000" Line="3.5000""#,
        r#"<SrcRect xOff="2" yOff="1" xSize="3" ySize="5"/>"#,
    ];
    parts.into_iter().for_each(|part| assert!(vrt.contains(part), "{part}: {vrt}"));
}

#[test]
fn an_image_that_gdal_reads_otherwise_gets_no_control_points() {
    let jpeg = encode(&noise::<u8>(1, 255.0), "jpg").0;
    let exif = b"\xFF\xE1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let cases = [
        (encode(&noise::<u8>(1, 255.0), "npy").0, "NPY"),
        ([&jpeg[..2], exif, &jpeg[2..]].concat(), "EXIF"),
        (file([1, 1], &[(Tag::Orientation, &[3])], &[&[1]]), "Orientation"),
        (file([1, 1], &[(Tag::PhotometricInterpretation, &[0])], &[&[1]]), "MinIsWhite"),
    ];
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for (bytes, cause) in cases {
        fs::write(&path, bytes).unwrap();
        assert_refused(check_gcps_source(&path), cause);
    }
    for bytes in [jpeg, encode(&noise::<u16>(3, 9.0), "png").0] {
        fs::write(&path, bytes).unwrap();
        check_gcps_source(&path).unwrap();
    }
}
