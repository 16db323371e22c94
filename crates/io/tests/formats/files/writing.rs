//! What each writer keeps, and what it says when it cannot.

use std::fs::{self, File};
use std::path::Path;

use tiepoint_core::Error;
use tiepoint_image::{Georeference, Image, Samples};
use tiepoint_io::{ImageFormat, Output, require_extension, write_features, write_image, write_ties};

use crate::files::{assert_refused, encode, image, noise, read_bytes};

#[track_caller]
fn assert_written(source: &Image, extension: &str, expected: &Image, losses: &[&str]) {
    let (bytes, warnings) = encode(source, extension);
    assert_eq!(&read_bytes(&bytes).unwrap(), expected, "{extension}");
    assert_eq!(warnings.len(), losses.len(), "{warnings:?}");
    assert!(warnings.iter().zip(losses).all(|(warning, loss)| warning.contains(loss)), "{warnings:?}");
}

fn with_alpha(mut image: Image) -> Image {
    image.alpha = true;
    image
}

#[test]
fn lossless_formats_give_the_image_back() {
    let plain = [noise::<u8>(1, 255.0), noise::<u8>(3, 255.0), noise::<u16>(1, 65e3), noise::<u16>(3, 65e3)];
    let transparent = [noise::<u8>(2, 255.0), noise::<u16>(4, 65e3)].map(with_alpha);
    let other = [
        noise::<i8>(1, 99.0),
        noise::<i16>(2, 3e4),
        noise::<u32>(3, 4e9),
        noise::<i32>(4, 2e9),
        noise::<f32>(5, 1.0),
        noise::<f64>(1, 1e-9),
    ];
    let cases: [(&[Image], &[&str]); 3] = [
        (&plain, &["PNG", "pnm", "tiff", "npy"]),
        (&transparent, &["png", "tif"]),
        (&other, &["tif", "npy"]),
    ];
    for (images, extensions) in cases {
        for source in images {
            extensions.iter().for_each(|extension| assert_written(source, extension, source, &[]));
        }
    }
}

#[test]
fn jpeg_is_close() {
    let ramp: Vec<u8> =
        (0..32 * 32).flat_map(|index| [(index % 32 * 4) as u8, (index / 8) as u8, 90]).collect();
    let (bytes, warnings) = encode(&image(32, 3, &ramp), "jpeg");
    let Samples::U8(read) = read_bytes(&bytes).unwrap().into_samples() else { panic!() };
    assert!(
        read.len() == ramp.len()
            && read.iter().zip(&ramp).all(|(read, true_value)| read.abs_diff(*true_value) <= 4)
    );
    assert_eq!(warnings.len(), 1);
    let folder = tempfile::tempdir().unwrap();
    let output = Output::create(&folder.path().join("wide.jpg"), &[]).unwrap();
    assert_refused(write_image(&output, &image(70_000, 1, &[0u8; 70_000])), "65500");
}

#[test]
fn other_types_are_kept_rounded_or_stretched() {
    let cases = [
        (image(2, 1, &[3i32, 200]), image(2, 1, &[3u8, 200]), "same values"),
        (image(2, 1, &[3i16, 4000]), image(2, 1, &[3u16, 4000]), "same values"),
        (image(3, 1, &[-2.5f32, 99.6, 260.0]), image(3, 1, &[0u8, 100, 255]), "rounded"),
        (image(2, 1, &[0.2f32, 0.6]), image(2, 1, &[13_107u16, 39_321]), "0.0..1.0 stretched"),
        (image(3, 1, &[-100i16, 0, 400]), image(3, 1, &[0u16, 13_107, 65_535]), "-100.0..400.0 stretched"),
    ];
    for (source, expected, loss) in cases {
        assert_written(&source, "png", &expected, &[loss]);
    }
    assert_written(&image(2, 1, &[f32::NAN, 7.0]), "png", &image(2, 1, &[0u8, 7]), &["float32", "NaN"]);
}

#[test]
fn each_lost_band_and_tag_has_its_warning() {
    assert_written(&image(1, 5, &[1u8, 2, 3, 4, 5]), "png", &image(1, 3, &[1u8, 2, 3]), &["5 bands"]);
    assert_written(&image(1, 1, &[9u8]), "ppm", &image(1, 3, &[9u8; 3]), &[]);
    let mut source = with_alpha(image(1, 4, &[200u8, 100, 0, 255]));
    (source.nodata, source.georeference) = (Some(0.0), Some(Georeference::default()));
    assert_written(
        &source,
        "pgm",
        &image(1, 1, &[118u8]),
        &["colour", "opacity", "nodata", "georeferencing"],
    );
}

#[test]
fn extensions_are_checked_in_any_case() {
    assert_eq!(ImageFormat::of(Path::new("a.b.JPeG")).unwrap(), ImageFormat::Jpeg);
    assert!(
        matches!(ImageFormat::of(Path::new("png")), Err(Error::InvalidOption(text)) if text.contains(".tiff, .npy"))
    );
    require_extension(Path::new("ties.CSV"), "csv").unwrap();
    assert!(matches!(require_extension(Path::new("ties.txt"), "csv"), Err(Error::InvalidOption(_))));
}

#[test]
fn ties_are_csv() {
    let folder = tempfile::tempdir().unwrap();
    let output = Output::create(&folder.path().join("ties.csv"), &[]).unwrap();
    write_ties(&output, [[1.0, 2.0004, -0.25, 4e4, 0.98765, 0.1236]].into_iter(), [None; 2])
        .unwrap()
        .commit()
        .unwrap();
    let expected = "x1,y1,x2,y2,score,residual\n1.000,2.000,-0.250,40000.000,0.9877,0.124\n";
    assert_eq!(fs::read_to_string(output.path()).unwrap(), expected);
}

#[test]
fn features_are_an_undated_archive_of_arrays() {
    fn array<T: npyz::Deserialize>(path: &Path, name: &str) -> (Vec<u64>, Vec<T>) {
        let mut archive = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
        let entry = archive.by_name(name).unwrap();
        assert_eq!(entry.last_modified(), Some(zip::DateTime::DEFAULT));
        let array = npyz::NpyFile::new(entry).unwrap();
        (array.shape().to_vec(), array.into_vec().unwrap())
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("features.npz");
    let output = Output::create(&path, &[]).unwrap();
    for count in [0, 3] {
        let keypoints = vec![[1.5f32, 2.0, 3.0, 359.0]; count];
        write_features(&output, &keypoints, &vec![[7; 128]; count]).unwrap().commit().unwrap();
        assert_eq!(array(&path, "keypoints.npy"), (vec![count as u64, 4], keypoints.concat()));
        assert_eq!(array(&path, "descriptors.npy"), (vec![count as u64, 128], vec![7u8; count * 128]));
        assert_eq!(array(&path, "format_version.npy"), (vec![], vec![1i32]));
    }
    assert!(write_features(&output, &[[0.0; 4]], &[]).is_err());
}

#[test]
fn png_holds_a_grey_image_s_nodata_and_shows_a_mask() {
    for (mut source, nodata) in [(image(2, 1, &[7u8, 9]), 7.0), (image(2, 1, &[700u16, 9]), 700.0)] {
        source.nodata = Some(nodata);
        assert_written(&source, "png", &source, &[]);
    }
    let mut masked = image(2, 1, &[7u8, 9]);
    masked.set_mask(Some(vec![false, true])).unwrap();
    assert_written(&masked, "png", &with_alpha(image(2, 2, &[7u8, 0, 9, 255])), &["transparent"]);
    assert_written(&masked, "pgm", &image(2, 1, &[7u8, 9]), &["mask band"]);
}

#[test]
fn labelled_colours_stay_those_colours_and_a_fourth_band_does_not_become_opacity() {
    let mut source = image(1, 4, &[0u8, 100, 200, 4]);
    source.labels = vec![Default::default(); 4];
    let colours = ["Blue", "Green", "Red", "NIR"];
    source.labels.iter_mut().zip(colours).for_each(|(label, colour)| label.colour = colour.into());
    assert_written(&source, "png", &image(1, 3, &[200u8, 100, 0]), &["bands 3, 2 and 1"]);
    assert_written(&source, "pgm", &image(1, 1, &[118u8]), &["bands 3, 2 and 1", "luma"]);
    assert_written(&source, "npy", &image(1, 4, &[0u8, 100, 200, 4]), &["colour interpretation"]);
}
