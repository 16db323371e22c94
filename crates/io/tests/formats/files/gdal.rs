//! GDAL's own programs read what we write, and we read what they write.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::{Header, Image, Sample, Source};
use tiepoint_io::{ControlPoints, Output, open_image, read_image, write_gcps};

use crate::files::{assert_windows_match, encode, noise, utm};

const AWKWARD_NAME: &str = "b & <\"c's\">.tif";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn save(&self, name: &str, image: &Image) {
        std::fs::write(self.path(name), encode(image, "tif").0).unwrap();
    }

    fn read(&self, name: &str) -> Image {
        read_image(&self.path(name)).unwrap()
    }

    /// What a program prints. It must neither fail nor warn.
    fn run(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let done = Command::new(words.next().unwrap()).args(words).current_dir(&self.0).output().unwrap();
        assert!(
            done.status.success() && done.stderr.is_empty(),
            "{line}: {}",
            String::from_utf8_lossy(&done.stderr)
        );
        String::from_utf8(done.stdout).unwrap()
    }
}

fn ground(x: f64, y: f64) -> f32 {
    Texture(1).at(x / 3.0, y / 3.0) as f32
}

/// The shift, by least squares, at which the middle of `image` shows the [`ground`].
fn shift_from_ground(image: &Image) -> f64 {
    let tiepoint_image::Samples::F32(values) = image.samples() else { panic!("the type has changed") };
    let [mut xx, mut xy, mut yy, mut xe, mut ye] = [0.0; 5];
    for (column, row) in (40..120).flat_map(|row| (40..160).map(move |column| (column, row))) {
        let (x, y) = (column as f64, row as f64);
        let error = values[row * image.width() + column] - ground(x, y);
        let (dx, dy) = (ground(x + 0.5, y) - ground(x - 0.5, y), ground(x, y + 0.5) - ground(x, y - 0.5));
        assert!(error.abs() < 3.0, "{error} at {x}, {y}");
        [xx, xy, yy, xe, ye] = [xx + dx * dx, xy + dx * dy, yy + dy * dy, xe + dx * error, ye + dy * error];
    }
    ((yy * xe - xy * ye).hypot(xx * ye - xy * xe) / (xx * yy - xy * xy)).into()
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn gdalwarp_lands_b_on_a() {
    let a_from_b = |[x, y]: [f64; 2]| [0.7 * x - 0.2 * y + 20.3, 0.2 * x + 0.7 * y - 30.6];
    let mut b = render(280, 260, |x, y| {
        let [x, y] = a_from_b([x, y]);
        ground(x, y)
    });
    b.nodata = Some(-9999.0);
    let ties: Vec<_> =
        (0..25).map(|index| [index % 5, index / 5].map(|step| f64::from(step) * 60.1)).collect();
    let ties: Vec<_> = ties.into_iter().map(|in_b| (a_from_b(in_b), in_b)).collect();
    // A's outer corners: with pixels as areas, as points, and with no map.
    let cases = [
        (Some(utm(false)), "500000 4595200 506000 4600000"),
        (Some(utm(true)), "499985 4595215 505985 4600015"),
        (None, "0 -160 200 0"),
    ];
    for (place, extent) in cases {
        let (folder, mut a) = (Folder::new(), Header::new([200, 160], 1, f32::TYPE));
        a.georeference = place;
        folder.save(AWKWARD_NAME, &b);
        std::fs::create_dir(folder.path("out")).unwrap();
        let output = Output::create(&folder.path("out/b.vrt"), &[]).unwrap();
        write_gcps(
            &output,
            &folder.path(AWKWARD_NAME),
            &b.header(),
            &a,
            &ControlPoints::of(&ties, &b.header()),
        )
        .unwrap()
        .commit()
        .unwrap();
        folder.run(&format!("gdalwarp -order 1 -r cubic -te {extent} -ts 200 160 out/b.vrt landed.tif"));
        let landed = folder.read("landed.tif");
        assert!(shift_from_ground(&landed) < 0.05 && landed.nodata == b.nodata);
        if let Some((theirs, ours)) = landed.georeference.zip(a.georeference) {
            assert!(theirs.same_system(&ours) && theirs.map_from_pixel() == ours.map_from_pixel());
        }
    }
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn gdal_reads_our_geotiff() {
    let folder = Folder::new();
    let mut transparent = noise::<u8>(4, 255.0);
    transparent.alpha = true;
    let tiles = render(300, 270, |x, y| u16::nearest(ground(x, y).into()));
    for mut image in [
        tiles,
        transparent,
        noise::<i16>(5, 3e4),
        noise::<u32>(3, 4e9),
        noise::<f32>(2, 1.0),
        noise::<f64>(1, 1.0),
    ] {
        (image.nodata, image.georeference) = ((!image.alpha).then_some(7.0), Some(utm(false)));
        folder.save("ours.tif", &image);
        let report = folder.run("gdalinfo ours.tif");
        for fact in ["UTM zone 33N", "Origin = (500000.000", "COMPRESSION=DEFLATE", "LINE_OFF=3"] {
            assert!(report.contains(fact), "{fact}: {report}");
        }
        folder.run("gdal_translate ours.tif theirs.tif");
        let theirs = folder.read("theirs.tif");
        assert!(
            theirs.samples() == image.samples()
                && (theirs.alpha, theirs.nodata) == (image.alpha, image.nodata)
        );
    }
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn we_read_gdal_s_layouts_by_windows() {
    let folder = Folder::new();
    let (integers, floats) = (noise::<u16>(3, 2047.0), noise::<f64>(2, 1.0));
    let bilevel = render(37, 21, |x, y| if ground(9.0 * x, 9.0 * y) > 128.0 { 255u8 } else { 0 });
    let cases = [
        (&integers, "COMPRESS=ZSTD PREDICTOR=2 TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16"),
        (&integers, "COMPRESS=LZW PREDICTOR=2 ENDIANNESS=BIG INTERLEAVE=BAND BLOCKYSIZE=5"),
        (&integers, "COMPRESS=PACKBITS BIGTIFF=YES"),
        (&integers, "NBITS=12 BLOCKYSIZE=4"),
        (&integers, "NBITS=11 ENDIANNESS=BIG COMPRESS=DEFLATE INTERLEAVE=BAND"),
        (&floats, "COMPRESS=DEFLATE PREDICTOR=3 TILED=YES BLOCKXSIZE=32 BLOCKYSIZE=16"),
        (&bilevel, "COMPRESS=CCITTFAX4 NBITS=1 BLOCKYSIZE=8"),
    ];
    for (image, options) in cases {
        folder.save("ours.tif", image);
        let scale = if options.contains("FAX") { "-scale 0 255 0 1" } else { "" };
        folder.run(&format!(
            "gdal_translate {scale} -co {} ours.tif theirs.tif",
            options.replace(' ', " -co ")
        ));
        assert_windows_match(&*open_image(&folder.path("theirs.tif"), 500).unwrap(), image);
    }
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn we_read_gdal_s_jpeg_2000() {
    let folder = Folder::new();
    let signed = render(70, 50, |x, y| (ground(x, y) * 90.0 - 12e3) as i16);
    let cases = [
        (noise::<u16>(1, 32e3), "-co NBITS=15 -co GeoJP2=NO -co BLOCKXSIZE=32"),
        (noise::<u16>(4, 65e3), "-co GMLJP2=NO"),
        (noise::<u8>(3, 255.0), ""),
        (signed, ""),
    ];
    for (mut image, options) in cases {
        image.georeference = Some(utm(false));
        folder.save("ours.tif", &image);
        folder.run(&format!(
            "gdal_translate -of JP2OpenJPEG -co REVERSIBLE=YES -co QUALITY=100 {options} ours.tif a.jp2"
        ));
        let read = folder.read("a.jp2");
        assert!(read.samples() == image.samples() && !read.alpha, "{options}");
        let place = read.georeference.unwrap();
        assert_eq!((place.epsg(), place.map_from_pixel()), (Some(32633), utm(false).map_from_pixel()));
        let file = std::fs::read(folder.path("a.jp2")).unwrap();
        for end in [30, file.len() / 2, file.len() - 1] {
            crate::files::assert_refused(crate::files::read_bytes(&file[..end]), "truncated");
        }
    }
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn band_labels_pass_through_gdal_and_back() {
    let (folder, mut image) = (Folder::new(), noise::<u16>(2, 4095.0));
    let mut label = tiepoint_image::BandLabel::default();
    (label.name, label.unit) = ("Près & <\"red\">".into(), "W/(m² sr µm)".into());
    (label.scale, label.offset) = (2.75e-5, -0.2);
    image.labels = vec![Default::default(), label];
    folder.save("ours.tif", &image);
    assert!(folder.run("gdalinfo ours.tif").contains("Description = Près & <\"red\">"));
    let (output, header) = (Output::create(&folder.path("ours.vrt"), &[]).unwrap(), image.header());
    write_gcps(&output, &folder.path("ours.tif"), &header, &header, &ControlPoints::of(&[], &header))
        .unwrap()
        .commit()
        .unwrap();
    for ours in ["ours.tif", "ours.vrt"] {
        folder.run(&format!("gdal_translate {ours} theirs.tif"));
        assert_eq!(folder.read("theirs.tif").labels, image.labels);
    }
    assert!(encode(&image, "npy").1.concat().contains("scales"));
}

/// An image of several tiles whose mask has `planes` flags for each pixel.
fn masked(planes: usize) -> Image {
    let mut image =
        crate::files::image(300, 3, &(0..300 * 270 * 3).map(|index| (index / 900) as u8).collect::<Vec<_>>());
    image
        .set_mask(Some((0..300 * 270 * planes).map(|index| index % 7 > 1 || index > 70_000).collect()))
        .unwrap();
    image
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn masks_go_to_gdal_and_come_back() {
    let folder = Folder::new();
    let copies = [
        (1, "--config GDAL_TIFF_INTERNAL_MASK YES", "inside.tif"),
        (1, "--config GDAL_TIFF_INTERNAL_MASK NO", "beside.tif"),
        (1, "-of COG -co BLOCKSIZE=128", "cog.tif"),
        (1, "-of JPEG", "appended.jpg"),
        (1, "-of PNG", "beside.png"),
        (3, "-of PNG", "by_band.png"),
    ];
    for (planes, options, name) in copies {
        let ours = masked(planes);
        folder.save("ours.tif", &ours);
        folder.run(&format!("gdal_translate {options} ours.tif {name}"));
        let theirs = folder.read(name);
        assert!(theirs.mask() == ours.mask(), "{name}");
        assert_windows_match(&*open_image(&folder.path(name), 0).unwrap(), &theirs);
    }
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn a_virtual_raster_has_the_mask_of_its_source() {
    let folder = Folder::new();
    for b in [masked(1), masked(3)] {
        folder.save("b.tif", &b);
        let output = Output::create(&folder.path("b.vrt"), &[]).unwrap();
        write_gcps(
            &output,
            &folder.path("b.tif"),
            &b.header(),
            &b.header(),
            &ControlPoints::of(&[], &b.header()),
        )
        .unwrap()
        .commit()
        .unwrap();
        folder.run("gdal_translate -b mask,2 -mask none b.vrt mask.tif");
        let tiepoint_image::Samples::U8(flags) = folder.read("mask.tif").into_samples() else {
            panic!("not bytes")
        };
        assert!(flags.into_iter().map(|flag| flag > 0).eq(b.band_validity(1).unwrap()));
    }
}

#[test]
#[cfg_attr(not(gdal_tests), ignore = "needs GDAL")]
fn a_fourth_band_is_opacity_only_if_the_file_says_so() {
    let (folder, given) = (Folder::new(), noise::<u16>(4, 6e4));
    folder.save("given.tif", &given);
    for colours in [
        ["Blue", "Green", "Red", "Undefined"],
        ["Red", "Green", "Blue", "Undefined"],
        ["Red", "Green", "Blue", "Alpha"],
    ] {
        for (options, name) in [
            ("-co QUALITY=100 -co REVERSIBLE=YES --config CPL_LOG warnings.txt", "theirs.jp2"),
            ("", "theirs.tif"),
        ] {
            folder.run(&format!(
                "gdal_translate -colorinterp {} {options} given.tif {name}",
                colours.join(",")
            ));
            let theirs = folder.read(name);
            assert!(theirs.samples() == given.samples() && theirs.alpha == (colours[3] == "Alpha"), "{name}");
            folder.save("ours.tif", &theirs);
            let report = folder.run("gdalinfo ours.tif");
            assert!(
                report.lines().filter_map(|line| line.split("ColorInterp=").nth(1)).eq(colours),
                "{report}"
            );
        }
    }
}
