//! The side files that lie beside an output already, and would make it read wrongly.

use std::path::{Path, PathBuf};

use tiepoint_core::{Error, Result};
use tiepoint_image::{Georeference, Header};

use super::names::{Neighbours, OWN_SUFFIXES, world_extensions};
use super::{erdas, mapinfo, rpc, world};
use crate::{ImageFormat, Output, is_same_file};

/// Of the images that may share a world file with the output.
const IMAGE_EXTENSIONS: [&str; 17] = [
    "tif", "tiff", "png", "jpg", "jpeg", "jpe", "jfif", "mpo", "jp2", "j2k", "pbm", "pgm", "ppm", "pnm",
    "bmp", "gif", "webp",
];
/// Two grids are one if they put the corners of the image within this many pixels of each other.
const SAME_GRID: f64 = 1e-3;

/// The files to remove when an image of `header` takes the name of `output`.
///
/// A world file that gives the image's own grid stays. Fails if another one would be read, but is not the old
/// output's alone.
pub fn stale_side_files(output: &Output, format: ImageFormat, header: &Header) -> Result<Vec<PathBuf>> {
    if format == ImageFormat::Npy {
        return Ok(Vec::new());
    }
    let (path, grid) = (output.path(), header.georeference.as_ref().and_then(Georeference::map_from_pixel));
    let (neighbours, mut stale) = (Neighbours::of(path), own_side_files(output)?);
    for world in neighbours.world_files() {
        if stale.contains(&world)
            || grid.is_some_and(|grid| gives_grid(world::read(&world).ok(), grid, header.size))
        {
            continue;
        }
        if path.exists() && !output.reserves(&world) && !is_shared(&world, path, &neighbours) {
            stale.push(world);
        } else if format != ImageFormat::Tiff || grid.is_none() {
            return Err(conflict(output, &world, "gives the grid of another image"));
        }
    }
    foreign_side_file(path, format, header, &neighbours).map_or(Ok(stale), |side| {
        Err(conflict(output, &side, "gives the georeferencing or nodata of another image"))
    })
}

/// A file of another program that would change the meaning of an image of `header` at `path`. It is never removed.
fn foreign_side_file(
    path: &Path,
    format: ImageFormat,
    header: &Header,
    neighbours: &Neighbours,
) -> Option<PathBuf> {
    let (is_tiff, place) = (format == ImageFormat::Tiff, header.georeference.clone().unwrap_or_default());
    let reads_table = format == ImageFormat::Jpeg
        || is_tiff && place.map_from_pixel().is_none() && place.tie_points.is_empty();
    let misplaces = |side: &PathBuf| match mapinfo::read(side) {
        Ok(Some(table)) => {
            !place.map_from_pixel().is_some_and(|grid| gives_grid(table.geotransform, grid, header.size))
        }
        other => other.is_err(),
    };
    let table = neighbours.mapinfo_file().filter(|side| reads_table && misplaces(side));
    let rpcs = neighbours
        .rpc_file()
        .filter(|side| is_tiff && !rpc::read(side).is_ok_and(|stated| stated == place.rpc));
    let is_telling = |side: &PathBuf| match erdas::read(side, path, header.size) {
        Ok(found) => found.is_some_and(|found| found.stated.is_telling() || found.has_other_system),
        Err(_) => true,
    };
    table.or(rpcs).or_else(|| neighbours.erdas_files().find(is_telling))
}

/// The files that GDAL reads under the whole name of `output`. Fails if one of them is an input.
pub fn own_side_files(output: &Output) -> Result<Vec<PathBuf>> {
    let neighbours = Neighbours::of(output.path());
    let own: Vec<_> = OWN_SUFFIXES.iter().filter_map(|suffix| neighbours.with_suffix(suffix)).collect();
    match own.iter().find(|side| output.reserves(side)) {
        Some(input) => Err(conflict(output, input, "is an input")),
        None => Ok(own),
    }
}

fn conflict(output: &Output, side: &Path, cause: &str) -> Error {
    let cure = "choose another name for the output, or move that file";
    Error::file(
        output.path(),
        format!("would be read together with {}, which {cause}; {cure}", side.display()),
    )
}

fn gives_grid(stated: Option<[f64; 6]>, grid: [[f64; 3]; 2], [width, height]: [usize; 2]) -> bool {
    let mut place = Georeference::default();
    let stated = stated.and_then(|stated| {
        place.set_geotransform(stated);
        place.map_from_pixel()
    });
    let row_agrees = |(own, other): ([f64; 3], [f64; 3])| {
        let [along, down, origin] = [0, 1, 2].map(|term| (own[term] - other[term]).abs());
        along * width as f64 + down * height as f64 + origin <= SAME_GRID * own[0].hypot(own[1])
    };
    stated.is_some_and(|stated| grid.into_iter().zip(stated).all(row_agrees))
}

/// Whether `world` is also the world file of another image than `output`.
fn is_shared(world: &Path, output: &Path, neighbours: &Neighbours) -> bool {
    let extension = world.extension().unwrap_or_default();
    let mut others = IMAGE_EXTENSIONS.iter().filter_map(|extension| neighbours.with_extension(extension));
    others.any(|other| {
        !is_same_file(&other, output)
            && world_extensions(&other).iter().any(|own| extension.eq_ignore_ascii_case(own))
    })
}
