//! MapInfo's `.tab` file of a raster: control points, and a coordinate system.

use std::path::Path;

use nalgebra::{DMatrix, Vector2};
use tiepoint_core::Result;
use tiepoint_crs::CoordinateSystem;

use super::auxiliary::Auxiliary;
use super::{CONVERT, text_of};
use crate::image::decimal::finite_number;
use crate::problem::{Problem, Reading};

/// As in GDAL, points are a grid if that misses none of them by more than this many pixels.
const GRID_TOLERANCE: f64 = 0.25;
/// MapInfo's number for each, and its terms in a PROJ string.
const DATUMS: [(&str, &str); 5] = [
    ("74", "+datum=NAD83"),
    ("79", "+datum=OSGB36"),
    ("104", "+datum=WGS84"),
    ("115", "+ellps=GRS80 +towgs84=0,0,0"),
    ("116", "+ellps=GRS80 +towgs84=0,0,0"),
];
/// In metres.
const UNITS: [(&str, f64); 3] = [("m", 1.0), ("ft", 0.3048), ("survey ft", 1200.0 / 3937.0)];
/// MapInfo's number for each, PROJ's name, and its parameters in MapInfo's order.
const PROJECTIONS: [(&str, &str, &[&str]); 3] = [
    ("3", "lcc", &["lon_0", "lat_0", "lat_1", "lat_2", "x_0", "y_0"]),
    ("8", "tmerc", &["lon_0", "lat_0", "k", "x_0", "y_0"]),
    ("9", "aea", &["lon_0", "lat_0", "lat_1", "lat_2", "x_0", "y_0"]),
];

/// The georeferencing that the file gives; `None` if it is no raster's.
pub fn read(path: &Path) -> Result<Option<Auxiliary>> {
    text_of(path).and_then(|text| parse(&text.to_lowercase())).map_err(|problem| problem.about(path))
}

fn parse(text: &str) -> Reading<Option<Auxiliary>> {
    let lines: Vec<Vec<_>> = text.lines().map(words).collect();
    if !lines.iter().any(|line| line.starts_with(&["type", "raster"])) {
        return Ok(None);
    }
    let point = |line: &Vec<&str>| {
        let [x, y, column, row] = [0, 1, 2, 3].map(|at| finite_number(line[at]));
        Some([column?, row?, x?, y?, 0.0])
    };
    let points: Option<Vec<_>> =
        lines.iter().filter(|line| line.get(4) == Some(&"label")).map(point).collect();
    let points = points.ok_or_else(|| Problem::damaged("a control point is not four numbers"))?;
    let in_degrees = lines.iter().any(|line| line.windows(2).any(|pair| pair == ["units", "degree"]));
    let clause = lines.iter().find(|line| line.first() == Some(&"coordsys"));
    let mut found = Auxiliary::default();
    found.system = clause.map(|clause| system(clause, in_degrees)).transpose()?.flatten();
    found.geotransform = grid(&points);
    found.control_points = points;
    Ok(Some(found).filter(|found| !found.control_points.is_empty()))
}

/// What is in quotes is one word.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('"').enumerate().flat_map(|(index, part)| {
        part.split(move |letter: char| index % 2 == 0 && (letter.is_whitespace() || "(),;".contains(letter)))
    });
    parts.filter(|word| !word.is_empty()).collect()
}

/// The geotransform that fits all `points`, if there is one.
fn grid(points: &[[f64; 5]]) -> Option<[f64; 6]> {
    let first = points.first()?;
    let from_first = |start: usize| {
        DMatrix::from_fn(points.len(), 2, |row, axis| points[row][start + axis] - first[start + axis])
    };
    let (pixels, places) = (from_first(0).insert_column(2, 1.0), from_first(2));
    let fit = pixels.tr_mul(&pixels).try_inverse()? * pixels.tr_mul(&places);
    let steps = fit.fixed_view::<2, 2>(0, 0);
    let origin = Vector2::new(first[2] + fit[(2, 0)], first[3] + fit[(2, 1)])
        - steps.tr_mul(&Vector2::new(first[0], first[1]));
    let fits = (&pixels * &fit - places).amax() <= GRID_TOLERANCE * steps.abs().sum() / 2.0
        && steps.determinant().is_normal();
    fits.then(|| [origin.x, steps[(0, 0)], steps[(1, 0)], origin.y, steps[(0, 1)], steps[(1, 1)]])
}

/// `None` for coordinates that are not on the Earth. The points may be `in_degrees` although the system is projected.
fn system(clause: &[&str], in_degrees: bool) -> Reading<Option<CoordinateSystem>> {
    let definition = || {
        let ["coordsys", "earth", "projection", number, datum, rest @ ..] = clause else { return None };
        let datum = DATUMS.iter().find(|known| known.0 == *datum)?.1;
        if *number == "1" || in_degrees {
            return Some(format!("+proj=longlat {datum}"));
        }
        let (_, name, keys) = PROJECTIONS.iter().find(|known| known.0 == *number)?;
        let (unit, values) = rest.split_first().filter(|(_, values)| !values.contains(&"affine"))?;
        let metres = UNITS.iter().find(|known| known.0 == *unit)?.1;
        let term = |(at, key): (usize, &&str)| {
            // PROJ takes the false easting and northing in metres.
            let scale = if ["x_0", "y_0"].contains(key) { metres } else { 1.0 };
            Some(format!(" +{key}={}", finite_number(values.get(at)?)? * scale))
        };
        let terms: String = keys.iter().enumerate().map(term).collect::<Option<_>>()?;
        Some(format!("+proj={name}{terms} {datum} +to_meter={metres}"))
    };
    if clause.get(1) == Some(&"nonearth") {
        return Ok(None);
    }
    let system = definition().and_then(|text| CoordinateSystem::parse(&text).ok());
    system.map(Some).ok_or_else(|| Problem::unsupported("this MapInfo coordinate system", CONVERT))
}
