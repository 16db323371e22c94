//! OpenDroneMap's `gcp_list.txt`: a coordinate system, and then one row for each mark of a point in a photo.

use std::path::Path;

use tiepoint_core::Result;
use tiepoint_crs::CoordinateSystem;

use super::photo_names::{PhotoNames, photo_column};
use super::sheet::{Row, Sheet, has_word};
use crate::problem::{Problem, Reading};
use crate::text::{Coordinate, Coordinates, Family, words};

const LAYOUT: &str = "easting northing height x y photo name";
/// The numbers of a row.
const NUMBERS: usize = 5;
const PIXEL_WORDS: &[&str] = &["px", "pixel", "im", "img", "image", "photo"];
/// Names of one word for the x and the y of a mark.
const PIXEL_NAMES: [[&str; 2]; 2] = [["px", "py"], ["u", "v"]];
const NAME_WORDS: &[&str] = &["name", "gcp", "label", "point", "id", "marker", "target"];

/// What a list of ground control holds.
#[derive(Clone, Debug, PartialEq)]
pub struct GcpList {
    /// That of the points' coordinates.
    pub system: CoordinateSystem,
    /// In the order of their first rows.
    pub points: Vec<ListedPoint>,
    /// Each follows the file's name.
    pub warnings: Vec<String>,
}

/// A point and its marks.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedPoint {
    /// As listed, or else such as `line2`, after its first row.
    pub name: String,
    /// Its easting and northing, or its longitude and latitude. The end of a scale bar may have none.
    pub place: Option<[f64; 2]>,
    /// Its height, if it is known.
    pub height: Option<f64>,
    /// Those in the photos that are there.
    pub marks: Vec<ListedMark>,
}

/// Where a photo shows a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListedMark {
    /// Its line in the file, from 1.
    pub line: usize,
    /// The photo's place among the names.
    pub photo: usize,
    /// The centre of the first pixel is at (0, 0).
    pub pixel: [f64; 2],
}

/// Reads a list whose marks are in the photos with these `names`.
pub fn read_gcp_list(path: &Path, names: &[&str]) -> Result<GcpList> {
    read(path, PhotoNames::of(names)).map_err(|problem| problem.about(path))
}

fn read(path: &Path, mut photos: PhotoNames) -> Reading<GcpList> {
    let mut sheet = Sheet::read(path, NUMBERS, "control points", LAYOUT)?;
    let system = sheet.system.take().ok_or(Problem::Mistyped(
        "states no coordinate system; start it with a line such as EPSG:32632, WGS84 UTM 32N, a PROJ string or local"
            .into(),
    ))?;
    let columns = Columns::of(&sheet)?;
    let system = if system.is_local() { system } else { system.with_height_unit(columns.height_metres) };
    // Between spaces, what follows a name is either more of it, as in `GCP 1`, or a remark.
    let mut rows = columns.points(&sheet, 1);
    if rows.is_err() && sheet.table.dialect.separator.is_none() {
        rows = columns.points(&sheet, usize::MAX).or(rows);
    }
    let mut points = Vec::new();
    for (mut point, rows) in rows? {
        for row in rows {
            let pixel = [row.number(columns.pixel[0])?, row.number(columns.pixel[1])?];
            let photo = photos.find(row, columns.photo)?;
            point.marks.extend(photo.map(|photo| ListedMark { line: row.line, photo, pixel }));
        }
        points.push(point);
    }
    sheet.warnings.extend(photos.warning(sheet.rows.len())?);
    Ok(GcpList { system, points, warnings: sheet.warnings })
}

struct Columns {
    position: [usize; 3],
    /// The metres in a unit of the heights, if the header says.
    height_metres: Option<f64>,
    pixel: [usize; 2],
    photo: usize,
    name: usize,
}

impl Columns {
    /// By the header where it tells, and otherwise in OpenDroneMap's order.
    fn of(sheet: &Sheet) -> Reading<Self> {
        let photo = photo_column(sheet).unwrap_or(sheet.start + NUMBERS);
        let unclear = || {
            Problem::Mistyped(format!(
                "does not have five numbers before each photo; give rows of {LAYOUT}, with quotes around a name that has spaces"
            ))
        };
        let before_photo = || Some([photo.checked_sub(2)?, photo - 1]);
        let pixel = named_pixel(sheet).or_else(before_photo).ok_or_else(unclear)?;
        let mut others = sheet.names.clone();
        pixel.iter().for_each(|&column| others.get_mut(column).into_iter().for_each(String::clear));
        let coordinates = Coordinates::of(&others);
        let named = (coordinates.axes() > 1).then(|| coordinates.position()).transpose();
        let named = named
            .map_err(|cause| Problem::Mistyped(format!("its header {cause}; name the columns {LAYOUT}")))?;
        let before_pixel = || photo.checked_sub(NUMBERS).map(|x| [x, x + 1, x + 2]);
        let position = named.map(|position| position.columns).or_else(before_pixel).ok_or_else(unclear)?;
        let height_metres = named.and_then(|position| position.metres[1]);
        if !position.iter().chain(&pixel).all(|&column| sheet.table.is_numeric(column)) {
            return Err(unclear());
        }
        let is_free =
            |column: &usize| *column != photo && !position.contains(column) && !pixel.contains(column);
        let is_name = |column: &usize| has_word(&words(&sheet.names[*column]), NAME_WORDS);
        let named = (0..sheet.names.len()).filter(is_free).find(is_name);
        let before = Some(sheet.start).filter(|column| is_free(column) && !sheet.table.is_numeric(*column));
        let name = named.or(before).or_else(|| (photo..).find(is_free)).ok_or_else(unclear)?;
        Ok(Self { position, height_metres, pixel, photo, name })
    }

    /// Each point, without its marks, and its rows. A name has up to `name_cells` cells. Without one, the coordinates tell
    /// which rows belong together.
    fn points<'a>(&self, sheet: &'a Sheet, name_cells: usize) -> Reading<Vec<(ListedPoint, Vec<&'a Row>)>> {
        let mut points: Vec<(ListedPoint, Vec<&Row>)> = Vec::new();
        for row in &sheet.rows {
            let [x, y, z] = self.position.map(|column| row.number_or_nan(column));
            let place = Some([x?, y?]).filter(|place| !place.iter().all(|value| value.is_nan()));
            if place.is_some_and(|[x, y]| (x + y).is_nan()) {
                return Err(row.problem("only one of its easting and its northing; give both"));
            }
            let height = Some(z?).filter(|height| height.is_finite());
            let cells = row
                .cells
                .iter()
                .skip(self.name)
                .take(name_cells)
                .take_while(|cell| !cell.starts_with("# ") && *cell != "#");
            let name = cells.cloned().collect::<Vec<_>>().join(" ");
            if name.is_empty() && place.is_none() {
                return Err(row.problem("neither coordinates nor a name; name its point after the photo"));
            }
            let is_there = |point: &ListedPoint| (point.place, point.height) == (place, height);
            let is_same =
                |point: &ListedPoint| if name.is_empty() { is_there(point) } else { point.name == name };
            match points.iter_mut().find(|(point, _)| is_same(point)) {
                Some((point, rows)) if is_there(point) => rows.push(row),
                Some((_, rows)) => {
                    let first = rows[0].line;
                    return Err(row.problem(&format!(
                        "other coordinates for {name} than line {first}; correct one of them"
                    )));
                }
                None => {
                    let name = if name.is_empty() { format!("line{}", row.line) } else { name };
                    points.push((ListedPoint { name, place, height, marks: Vec::new() }, vec![row]));
                }
            }
        }
        Ok(points)
    }
}

/// The columns of a mark, if the header names them. Beside an easting or a longitude, a bare x is a mark's.
fn named_pixel(sheet: &Sheet) -> Option<[usize; 2]> {
    let is_compass = |name: &String| {
        Coordinate::named(name).is_some_and(|own| own.axis == 0 && own.family != Family::Letters)
    };
    let may_be_bare = sheet.names.iter().any(is_compass);
    let named = |axis| {
        let with_word = sheet.column(|words| has_word(words, PIXEL_WORDS) && has_word(words, &[axis]));
        with_word.or_else(|| sheet.column(|words| may_be_bare && words == [axis]))
    };
    let short = |name: &str| sheet.column(|words| words == [name]);
    let by_names = || PIXEL_NAMES.iter().find_map(|[x, y]| short(x).zip(short(y)));
    named("x").zip(named("y")).or_else(by_names).map(Into::into)
}
