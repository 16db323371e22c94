//! The positions of cameras, as PPK software writes them, and as OpenDroneMap's `geo.txt` has them.

use std::collections::HashMap;
use std::path::Path;

use tiepoint_core::Result;
use tiepoint_crs::CoordinateSystem;

use super::photo_names::{PhotoNames, photo_column};
use super::sheet::{Row, Sheet, has_word, is_accuracy};
use crate::problem::{Problem, Reading};
use crate::text::Coordinates;

const LAYOUT: &str = "photo easting northing height";
/// A height without an accuracy is taken to be this many times worse than the other coordinates.
const VERTICAL_FACTOR: f64 = 2.0;
/// For each axis, the words that make an accuracy its own.
const AXIS_WORDS: [&[&str]; 3] = [
    &[
        "x",
        "e",
        "east",
        "easting",
        "lon",
        "long",
        "longitude",
        "xy",
        "h",
        "hor",
        "horz",
        "horiz",
        "horizontal",
    ],
    &["y", "n", "north", "northing", "lat", "latitude", "xy", "h", "hor", "horz", "horiz", "horizontal"],
    &["z", "u", "up", "v", "ver", "vert", "vertical", "height", "hgt", "alt", "altitude", "elevation"],
];
/// Likewise, names of one word, as RTKLIB and receivers write them.
const AXIS_NAMES: [&[&str]; 3] =
    [&["sde", "hacc", "hrms"], &["sdn", "hacc", "hrms"], &["sdu", "vacc", "vrms"]];

/// What a table of camera positions holds.
#[derive(Clone, Debug, PartialEq)]
pub struct PositionTable {
    /// The system that it states.
    pub system: Option<CoordinateSystem>,
    /// Whether its header names a longitude and a latitude.
    pub geographic: bool,
    /// The metres in a unit of x and y, and in one of the heights, where its header says.
    pub metres: [Option<f64>; 2],
    /// One for each photo that it names. There is at least one.
    pub rows: Vec<ListedPosition>,
    /// Each follows the file's name.
    pub warnings: Vec<String>,
}

/// Where one photo was taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListedPosition {
    /// The photo's place among the names.
    pub photo: usize,
    /// Its easting and northing, or its longitude and latitude.
    pub place: [f64; 2],
    /// Its height, if it is listed.
    pub height: Option<f64>,
    /// The standard deviations towards east, north and up, in metres.
    pub deviations: Option<[f64; 3]>,
}

/// Reads the positions of the photos with these `names`.
pub fn read_positions(path: &Path, names: &[&str]) -> Result<PositionTable> {
    read(path, PhotoNames::of(names)).map_err(|problem| problem.about(path))
}

fn read(path: &Path, mut photos: PhotoNames) -> Reading<PositionTable> {
    let read = |numbers| Sheet::read(path, numbers, "positions", LAYOUT);
    let mut sheet = read(3).or_else(|problem| read(2).map_err(|_| problem))?;
    let columns = Columns::of(&sheet)?;
    let (mut rows, mut earlier) = (Vec::new(), HashMap::new());
    for row in &sheet.rows {
        let Some(photo) = photos.find(row, columns.photo)? else { continue };
        let position = columns.position(&sheet, row, photo)?;
        match earlier.insert(photo, (row.line, position)) {
            Some((line, other)) if other != position => {
                return Err(row
                    .problem(&format!("another position for the photo of line {line}; remove one of them")));
            }
            Some(_) => {}
            None => rows.push(position),
        }
    }
    sheet.warnings.extend(photos.warning(sheet.rows.len())?);
    let Columns { geographic, metres, .. } = columns;
    Ok(PositionTable { system: sheet.system, geographic, metres, rows, warnings: sheet.warnings })
}

struct Columns {
    photo: usize,
    place: [usize; 2],
    height: Option<usize>,
    deviations: [Option<usize>; 3],
    geographic: bool,
    metres: [Option<f64>; 2],
}

impl Columns {
    fn of(sheet: &Sheet) -> Reading<Self> {
        let photo = photo_column(sheet).unwrap_or(sheet.start);
        let has_values = |column| sheet.table.column(column).next().is_some();
        let coordinates = Coordinates::of(&sheet.names).with_values(has_values);
        if coordinates.axes() < 2 {
            return Self::unnamed(sheet, photo);
        }
        let position = coordinates.position().map_err(|cause| {
            Problem::Mistyped(format!("its header {cause}; name the columns photo,easting,northing,height"))
        })?;
        let [x, y, z] = [0, 1, 2].map(|axis| {
            sheet.column(|words| {
                is_accuracy(words) && has_word(words, AXIS_WORDS[axis]) || has_word(words, AXIS_NAMES[axis])
            })
        });
        let for_all = sheet.column(|words| {
            is_accuracy(words)
                && words.iter().all(|word| word == "m" || is_accuracy(std::slice::from_ref(word)))
        });
        Ok(Self {
            photo,
            place: [position.columns[0], position.columns[1]],
            height: Some(position.columns[2]),
            deviations: [x, y, z].map(|column| column.or(for_all)),
            geographic: position.geographic,
            metres: position.metres,
        })
    }

    /// The position follows the photo. Three angles may follow that, and then the horizontal and the vertical accuracy.
    fn unnamed(sheet: &Sheet, photo: usize) -> Reading<Self> {
        let numbers =
            (photo + 1..sheet.table.widest()).take_while(|&column| sheet.table.is_numeric(column)).count();
        let horizontal = match numbers {
            0 | 1 => {
                return Err(Problem::Mistyped(format!(
                    "has no position after each photo; give rows of {LAYOUT}"
                )));
            }
            5 => Some(photo + 4),
            8.. => Some(photo + 7),
            _ => None,
        };
        Ok(Self {
            photo,
            place: [photo + 1, photo + 2],
            height: (numbers > 2).then_some(photo + 3),
            deviations: [0, 0, 1].map(|offset| horizontal.map(|column| column + offset)),
            geographic: false,
            metres: [None; 2],
        })
    }

    fn position(&self, sheet: &Sheet, row: &Row, photo: usize) -> Reading<ListedPosition> {
        let metres = |column| {
            Ok::<_, Problem>(row.accuracy(column)?.map(|own| own * sheet.metres(column).unwrap_or(1.0)))
        };
        let [x, y, z] = self.deviations.map(|column| column.map_or(Ok(None), metres));
        let vertical = z?;
        let deviations = x?.zip(y?).map(|(x, y)| [x, y, vertical.unwrap_or(VERTICAL_FACTOR * x.max(y))]);
        let height = self.height.map(|column| row.number_or_nan(column)).transpose()?;
        let place = [row.number(self.place[0])?, row.number(self.place[1])?];
        Ok(ListedPosition { photo, place, height: height.filter(|height| height.is_finite()), deviations })
    }
}
