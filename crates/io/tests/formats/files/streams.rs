//! Images that are read and written a window at a time.

use std::fs;
use std::io::Write;
use std::sync::{Arc, Mutex};

use tempfile::NamedTempFile;
use tiepoint_core::{Context, ContextOptions, Device, Error, Result};
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Header, Image, Sample, SampleType, Source, with_samples};
use tiepoint_io::{Output, open_image, read_image, write_source};
use tiff::tags::Tag::{self, *};

use crate::files::tiff::{file, lzw, planar_tiles};
use crate::files::{assert_refused, assert_windows_match, encode, image, noise, npy, read_bytes, utm};

fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn options(threads: usize, memory: u64) -> ContextOptions {
    let mut options = ContextOptions::default();
    (options.device, options.threads, options.memory) = (Device::Cpu, Some(threads), Some(memory));
    options
}

fn scene() -> Image {
    let mut scene = render(700, 600, |x, y| u16::nearest(9.0 * Texture(1).at(x, y)));
    (scene.nodata, scene.georeference) = (Some(0.0), Some(utm(true)));
    scene
}

#[test]
fn windows_are_those_of_the_whole_image() {
    let levels = [1, 2, 3, 4, 5, 6].map(|level| level * 257);
    let palette: [(Tag, &[u16]); 4] =
        [(PhotometricInterpretation, &[3]), (BitsPerSample, &[1]), (ColorMap, &levels), (GdalNodata, &[1])];
    let files = [
        encode(&scene(), "tif").0,
        encode(&noise::<f32>(3, 1.0), "npy").0,
        npy(">i2", false, "(3, 2)", &[0, 1, 0, 2, 0, 3, 1, 0, 2, 0, 255, 255]),
        planar_tiles(1).1,
        file([9, 2], &palette, &[&[0xA5, 0x80, 0x3C, 0x00]]),
        file([2, 2], &[(RowsPerStrip, &[1]), (GdalNodata, &[9])], &[&[], &[1, 2]]),
    ];
    for bytes in files {
        let (file, whole) = (saved(&bytes), read_bytes(&bytes).unwrap());
        let source = open_image(file.path(), 3).unwrap();
        assert!(source.in_memory().is_none() && source.header() == whole.header());
        assert_windows_match(&*source, &whole);
        assert!(open_image(file.path(), 1 << 20).unwrap().in_memory() == Some(&whole));
    }
}

#[test]
fn what_must_be_turned_or_narrowed_is_read_whole() {
    let files = [file([2, 1], &[(Orientation, &[8])], &[&[1, 2]]), npy("<i8", false, "(1, 1)", &[0; 8])];
    for bytes in files {
        assert_eq!(
            open_image(saved(&bytes).path(), 0).unwrap().in_memory(),
            Some(&read_bytes(&bytes).unwrap())
        );
    }
}

#[test]
fn one_huge_strip_is_read_in_pieces() {
    for (width, height) in [(2000, 2200), (20_000, 220)] {
        let whole = render(width, height, |x, y| (x / 7.0 + y * 3.0) as u32 as u8);
        let bytes: &[u8] = with_samples!(whole.samples(), values => bytemuck::cast_slice(values));
        let zstandard = ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest);
        for (code, strip) in
            [(1, bytes.to_vec()), (5, lzw(bytes)), (8, fdeflate::compress_to_vec(bytes)), (50_000, zstandard)]
        {
            let file = saved(&file([width as u16, height as u16], &[(Compression, &[code])], &[&strip]));
            assert_windows_match(&*open_image(file.path(), 1 << 20).unwrap(), &whole);
        }
    }
}

#[test]
fn packed_samples_and_packbits_by_hand() {
    let twelve =
        file([3, 2], &[(BitsPerSample, &[12])], &[&[0x12, 0x3A, 0xBC, 0xFF, 0xF0, 0, 0x10, 2, 0, 0x30]]);
    assert_eq!(read_bytes(&twelve).unwrap(), image(3, 1, &[0x123u16, 0xABC, 0xFFF, 1, 2, 3]));
    let runs = file([5, 1], &[(Compression, &[32773])], &[&[0xFE, 7, 0x80, 1, 8, 9]]);
    assert_eq!(read_bytes(&runs).unwrap(), image(5, 1, &[7u8, 7, 7, 8, 9]));
}

#[test]
fn a_scene_past_the_limit_of_memory_has_windows() {
    let file = saved(&file([60_000; 2], &[(GdalNodata, &[9])], &[&[]]));
    let source = open_image(file.path(), 1 << 20).unwrap();
    let corner = source.read(Rect { start: [59_998, 59_999], end: [60_000; 2] }).unwrap();
    assert_eq!((corner.width(), corner.valid_pixels()), (2, 0));
    assert_refused(source.read(source.header().rect()), "limit");
    assert_refused(source.read(Rect { start: [0, 0], end: [60_001, 1] }), "no window");
    let output = Output::create(&file.path().with_extension("png"), &[]).unwrap();
    assert_refused(write_source(&Context::on(Device::Cpu).unwrap(), &output, &*source), "write .tif");
}

#[test]
fn a_corrupt_tile_is_named_and_leaves_no_output() {
    let mut bytes = encode(&scene(), "tif").0;
    let offsets =
        tiff::decoder::Decoder::new(std::io::Cursor::new(&bytes)).unwrap().get_tag_u64_vec(TileOffsets);
    bytes[offsets.unwrap()[7] as usize + 900] ^= 1;
    let (file, folder) = (saved(&bytes), tempfile::tempdir().unwrap());
    let source = open_image(file.path(), 1 << 18).unwrap();
    source.read(Rect { start: [0, 0], end: [700, 512] }).unwrap();
    assert_refused(read_image(file.path()), "tile 7, which starts at pixel 256, 512");
    let output = Output::create(&folder.path().join("out.tif"), &[]).unwrap();
    let failed = write_source(&Context::new(&options(2, 1 << 20)).unwrap(), &output, &*source);
    assert!(
        matches!(failed, Err(Error::File { path, problem }) if path == file.path() && problem.contains("tile 7"))
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

/// Remembers its largest window.
struct Watched(Image, Mutex<usize>);

impl Source for Watched {
    fn header(&self) -> Header {
        self.0.header()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let mut largest = self.1.lock().unwrap();
        *largest = (window.size()[0] * window.size()[1] * SampleType::U16.bytes()).max(*largest);
        self.0.read(window)
    }
}

#[test]
fn the_bytes_depend_on_neither_threads_nor_memory() {
    let (folder, scene) = (tempfile::tempdir().unwrap(), scene());
    for extension in ["tif", "npy", "png"] {
        let (wanted, wanted_warnings) = encode(&scene, extension);
        for (threads, memory) in [(1, 2 << 20), (3, 5 << 20), (2, 1 << 30)] {
            let output = Output::create(&folder.path().join(format!("out.{extension}")), &[]).unwrap();
            let (context, source) =
                (Context::new(&options(threads, memory)).unwrap(), Watched(scene.clone(), 0.into()));
            let (pending, warnings) = write_source(&context, &output, &source).unwrap();
            pending.commit().unwrap();
            assert!(fs::read(output.path()).unwrap() == wanted && warnings.len() == wanted_warnings.len());
            assert!(extension == "png" || source.1.into_inner().unwrap() as u64 <= memory / 16);
        }
    }
    let file = encode(&scene, "tif").0;
    assert!(read_bytes(&file).unwrap() == scene && (file.len() as u64) < scene.header().bytes());
}

#[test]
fn writing_reports_its_progress_and_can_be_cancelled() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), options(2, 1 << 20));
    let (seen, cancel) = (Arc::new(Mutex::new(Vec::new())), options.cancel.clone());
    let log = Arc::clone(&seen);
    options.progress = Some(Arc::new(move |progress| {
        log.lock().unwrap().push((progress.done, progress.total));
        if progress.done == 2 {
            cancel.cancel();
        }
    }));
    let output = Output::create(&folder.path().join("out.tif"), &[]).unwrap();
    let ended = write_source(&Context::new(&options).unwrap(), &output, &scene());
    assert!(matches!(ended, Err(Error::Cancelled)) && fs::read_dir(&folder).unwrap().count() == 0);
    assert_eq!(*seen.lock().unwrap(), [(0, 9), (1, 9), (2, 9)]);
}
