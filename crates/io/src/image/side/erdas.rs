//! Erdas Imagine's `.aux` file, which older ArcGIS wrote too: a tree of named records, with little-endian numbers.
//!
//! A pointer in a record is a count and an offset, and what it points to follows it at once.

use std::io::Read;
use std::path::Path;

use tiepoint_crs::CoordinateSystem;

use super::auxiliary::Auxiliary;
use super::{CONVERT, MOST_BYTES};
use crate::problem::{Problem, Reading, open_file};

const MAGIC: &[u8] = b"EHFA_HEADER_TAG";
const POINTER: usize = 8;
/// A node has six offsets and sizes, then its name in 64 bytes, and then its type in 32.
const NODE: usize = 120;
/// The code of a value of double precision.
const DOUBLE: u32 = 10;
const SECONDS_PER_DEGREE: f64 = 3600.0;

#[derive(Clone, Copy)]
struct Node<'a> {
    file: &'a [u8],
    entry: &'a [u8],
}

/// What an `.aux` file says of its image.
pub struct Erdas {
    pub stated: Auxiliary,
    /// Whether it has a coordinate system in Erdas's own terms only, which are not read.
    pub has_other_system: bool,
}

/// `None` if the file is of another format, or belongs to another image than that of `size` at `image`.
pub fn read(path: &Path, image: &Path, size: [usize; 2]) -> Reading<Option<Erdas>> {
    let (mut file, mut bytes) = (open_file(path)?.0.take(MAGIC.len() as u64), Vec::new());
    file.read_to_end(&mut bytes)?;
    if bytes != MAGIC {
        return Ok(None);
    }
    file.into_inner().take(MOST_BYTES).read_to_end(&mut bytes)?;
    let root = word(&bytes, 16).and_then(|header| Node::at(&bytes, word(&bytes, header + 8)?));
    let root = root.ok_or_else(|| Problem::damaged("it has no root record"))?;
    let owner = root.child("DependentFile").map(|node| text(node.data().get(POINTER..).unwrap_or_default()));
    // As in GDAL, a name that no file has is taken for the image's earlier one.
    let is_foreign = owner.is_some_and(|name| {
        !image.file_name().is_some_and(|own| own.eq_ignore_ascii_case(&name))
            && image.with_file_name(name).is_file()
    });
    let layers: Vec<_> = root.children().filter(|node| node.kind() == "Eimg_Layer").collect();
    let first = layers
        .first()
        .filter(|layer| !is_foreign && [0, 4].map(|at| word(layer.data(), at)) == size.map(Some));
    first.map(|first| describe(first, &layers)).transpose()
}

fn describe(first: &Node, layers: &[Node]) -> Reading<Erdas> {
    let (mut stated, damaged) =
        (Auxiliary::default(), |what| Problem::damaged(format!("its {what} cannot be read")));
    let grid = first.children().find(|node| node.kind() == "Eprj_MapInfo");
    stated.geotransform =
        grid.map(|node| geotransform(node.data()).ok_or_else(|| damaged("grid"))).transpose()?;
    if grid.is_none() && first.child("MapToPixelXForm").is_some() {
        return Err(Problem::unsupported("Erdas's polynomial georeferencing", CONVERT));
    }
    stated.system = first.child("ProjectionX").and_then(|node| esri_system(node.data()));
    for (band, layer) in layers.iter().enumerate() {
        let node = layer.children().find(|node| node.kind() == "Eimg_NonInitializedValue");
        if let Some(node) = node {
            stated.set_nodata(band, nodata(node.data()).ok_or_else(|| damaged("nodata value"))?);
        }
    }
    Ok(Erdas { has_other_system: stated.system.is_none() && first.child("Projection").is_some(), stated })
}

/// From the projection's name, the centres of the first and the last pixel, a pixel's size, and the unit.
fn geotransform(data: &[u8]) -> Option<[f64; 6]> {
    const PAIR: usize = POINTER + 16;
    let start = POINTER + word(data, 0)?;
    let pair = |index: usize| {
        Some([
            double(data, start + index * PAIR + POINTER)?,
            double(data, start + index * PAIR + POINTER + 8)?,
        ])
    };
    let ([left, top], [_, bottom], [width, height]) = (pair(0)?, pair(1)?, pair(2)?);
    let down = if top >= bottom { -height.abs() } else { height.abs() };
    let in_seconds = text(data.get(start + 3 * PAIR + POINTER..)?).eq_ignore_ascii_case("ds");
    let grid = [left - width / 2.0, width, 0.0, top - down / 2.0, 0.0, down];
    let is_sound = (width * down).is_normal() && (left + top).is_finite();
    is_sound.then(|| grid.map(|term| if in_seconds { term / SECONDS_PER_DEGREE } else { term }))
}

/// From a table of one value: its rows, its columns, the codes of its type and its kind in 16 bits each, and the value.
fn nodata(data: &[u8]) -> Option<f64> {
    let value = POINTER + 12;
    let (code, bytes) = (word(data, POINTER + 8)? as u32 & 0xFFFF, data.get(value..)?);
    Some(match code {
        3 => (*bytes.first()?).into(),
        4 => (*bytes.first()? as i8).into(),
        5 => u16::from_le_bytes(*bytes.first_chunk()?).into(),
        6 => i16::from_le_bytes(*bytes.first_chunk()?).into(),
        7 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
        8 => i32::from_le_bytes(*bytes.first_chunk()?).into(),
        9 => f32::from_le_bytes(*bytes.first_chunk()?).into(),
        DOUBLE => double(data, value)?,
        _ => return None,
    })
}

/// ESRI's well-known text, wherever it stands in the record.
fn esri_system(data: &[u8]) -> Option<CoordinateSystem> {
    let start = data.windows(7).position(|word| word == b"PROJCS[" || word == b"GEOGCS[")?;
    CoordinateSystem::parse(&text(&data[start..])).ok()
}

impl<'a> Node<'a> {
    fn at(file: &'a [u8], offset: usize) -> Option<Self> {
        Some(Self { file, entry: file.get(offset..)?.get(..NODE).filter(|_| offset > 0)? })
    }

    fn linked(&self, field: usize) -> Option<Self> {
        Self::at(self.file, word(self.entry, field)?)
    }

    fn children(&self) -> impl Iterator<Item = Self> + use<'a> {
        // A damaged file may link its records in a loop.
        std::iter::successors(self.linked(12), |node| node.linked(0))
            .take((self.file.len() / NODE).min(1 << 12))
    }

    fn child(&self, name: &str) -> Option<Self> {
        self.children().find(|node| text(&node.entry[24..88]).eq_ignore_ascii_case(name))
    }

    fn kind(&self) -> String {
        text(&self.entry[88..])
    }

    /// Empty if it lies outside the file.
    fn data(&self) -> &'a [u8] {
        let within = || self.file.get(word(self.entry, 16)?..)?.get(..word(self.entry, 20)?);
        within().unwrap_or_default()
    }
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn double(bytes: &[u8], at: usize) -> Option<f64> {
    Some(f64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Up to the first zero.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
