//! No file may make a reader panic, hang or take memory out of proportion. `scripts/fuzz` runs this.
//!
//! An input is a line with a file's extension, and then the file.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use tempfile::TempDir;
use tiepoint_core::Result;
use tiepoint_io as io;

/// So small that a TIFF or NPY file is read by windows.
const CACHE_BYTES: usize = 64;
/// A few bytes can rightly hold a vast plain image, and decoding that finds nothing.
const MOST_PIXELS: usize = 1 << 18;
/// That of the seed.
const DEPTH_MAP_KEY: u64 = 7;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a temporary folder"));

type Reader = fn(&Path) -> Result<()>;

const READERS: [(&[&str], Reader); 18] = [
    (&["jpg", "jp2", "png", "pnm", "tif", "npy"], image),
    (&["mrc", "tif", "npy"], stack),
    (&["ply", "pcd", "las", "laz", "e57", "ptx", "xyz", "pts", "csv"], |path| io::read_cloud(path).map(drop)),
    (&["ply", "obj", "stl", "off", "glb", "gltf"], |path| io::read_mesh(path).map(drop)),
    (&["mtl"], library),
    (&["control"], |path| io::read_control(path).map(drop)),
    (&["gcp"], |path| io::read_gcp_list(path, &["a.jpg", "d/e.jpg"]).map(drop)),
    (&["positions"], |path| io::read_positions(path, &["a.jpg", "d/e.jpg"]).map(drop)),
    (&["bars"], |path| io::read_scale_bars(path, &["A", "B"]).map(drop)),
    (&["labels"], |path| io::read_labels(path).map(drop)),
    (&["pairs"], |path| io::read_pairs(path, &["a.jpg", "b c.jpg", "d/e.jpg"]).map(drop)),
    (&["tlt"], |path| io::read_angles(path).map(drop)),
    (&["cameras"], |path| io::read_cameras(path).map(drop)),
    (&["colmap"], |path| model(path, "txt")),
    (&["colmap-bin"], |path| model(path, "bin")),
    (&["json"], model_json),
    (&["tpdepth"], |path| io::DepthMapFile { path: path.into(), key: DEPTH_MAP_KEY }.read().map(drop)),
    (&["db"], |path| {
        io::ForeignDatabase::open(path, FOLDER.path())?
            .map_or(Ok(()), |own| own.view_graph(&|_| true).map(drop))
    }),
];

fn image(path: &Path) -> Result<()> {
    let (width, height) = io::image_size(path)?;
    io::focal_length(path, [width, height]);
    if width.saturating_mul(height) <= MOST_PIXELS {
        let source = io::open_image(path, CACHE_BYTES)?;
        source.read(source.header().rect())?;
        if let Some(place) = io::read_image(path)?.georeference {
            std::hint::black_box((place.map_from_pixel(), place.coordinate_system(), place.unit()));
        }
    }
    Ok(())
}

fn stack(path: &Path) -> Result<()> {
    for section in io::open_stack(path, CACHE_BYTES)?.sections.iter().take(3) {
        let header = section.header();
        if header.bytes() <= MOST_PIXELS as u64 {
            section.read(header.rect())?;
        }
    }
    Ok(())
}

fn library(path: &Path) -> Result<()> {
    let mesh = path.with_extension("obj");
    save(&mesh, b"mtllib input.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl a\nf 1 2 3\n");
    io::read_mesh(&mesh).map(drop)
}

/// The three files of a COLMAP model have a form feed and a line feed between them.
fn model(path: &Path, extension: &str) -> Result<()> {
    let (bytes, cameras) =
        (fs::read(path).expect("the input"), path.with_file_name("cameras").with_extension(extension));
    let mut rest = &bytes[..];
    for stem in ["cameras", "images", "points3D"] {
        let end = rest.windows(2).position(|pair| pair == b"\x0c\n").unwrap_or(rest.len());
        save(&path.with_file_name(stem).with_extension(extension), &rest[..end]);
        rest = rest.get(end + 2..).unwrap_or_default();
    }
    io::ModelFiles::find(&cameras).expect("it is a model's file").read()?;
    io::read_cameras(&cameras).map(drop)
}

/// The input is both the place of a model and the list of its files.
fn model_json(path: &Path) -> Result<()> {
    for name in ["georeference.json", "tiepoint.json"] {
        fs::copy(path, path.with_file_name(name)).expect("room for the input");
    }
    io::OutputFolder::claim(FOLDER.path(), &[], true).ok();
    io::read_map_frame(FOLDER.path()).map(|frame| _ = frame.and_then(|frame| frame.crs?.to_text()))
}

fn save(path: &Path, bytes: &[u8]) {
    fs::write(path, bytes).expect("room for the input");
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end) = input.iter().position(|&byte| byte == b'\n') else { return };
    let extension = str::from_utf8(&input[..end]).unwrap_or_default();
    for (_, read) in READERS.iter().filter(|(extensions, _)| extensions.contains(&extension)) {
        let path = FOLDER.path().join("input").with_extension(extension);
        save(&path, &input[end + 1..]);
        read(&path).ok();
    }
});
