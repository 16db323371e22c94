//! Where single precision is enough for positions.

use rayon::prelude::*;
use tiepoint_mesh::Vertices;

use crate::cloud::Line;

/// Below this, the shortest digits of a float are within a quarter of a millimetre of it, in metres.
const SHORT_DIGITS_REACH: f32 = 8192.0;
/// Rounding goes unmentioned up to half a millimetre, in metres,
const HARMLESS_LENGTH: f64 = 5e-4;
/// and up to this share of the mesh's size.
const HARMLESS_SHARE: f64 = 1e-5;

/// How a file holds its coordinates.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    Floats,
    Doubles,
    Text,
}

/// Single precision if that gives back every number of the file.
pub fn narrowed(positions: Vec<[f64; 3]>, stored: Stored) -> Vertices {
    let survives = |&value: &f64| {
        let has_its_digits = || fast_float2::parse(zmij::Buffer::new().format(value as f32)) == Ok(value);
        f64::from(value as f32) == value || (stored == Stored::Text && has_its_digits())
    };
    if stored != Stored::Floats && !positions.as_flattened().par_iter().with_min_len(1 << 14).all(survives) {
        return positions.into();
    }
    let floats =
        positions.par_iter().with_min_len(1 << 14).map(|position| position.map(|value| value as f32));
    let single = Vertices::Single(floats.collect());
    if stored == Stored::Floats || single.fit_single() { single } else { positions.into() }
}

/// Adds a vertex's position to a line, in the fewest digits that give it back.
#[inline]
pub fn spell(line: &mut Line, vertices: &Vertices, index: usize) {
    match vertices {
        Vertices::Single(positions)
            if positions[index].iter().all(|value| value.abs() < SHORT_DIGITS_REACH) =>
        {
            positions[index].into_iter().for_each(|value| line.float(value))
        }
        _ => line.position(vertices.at(index)),
    }
}

/// A vertex as floats, measured from `origin`.
#[inline]
pub fn offset(vertices: &Vertices, index: usize, origin: [f64; 3]) -> [f32; 3] {
    let position = vertices.at(index);
    [0, 1, 2].map(|axis| (position[axis] - origin[axis]) as f32)
}

/// How far [`offset`] moves a coordinate at most, if that is enough to matter.
pub fn harmful_rounding(vertices: &Vertices, origin: [f64; 3]) -> Option<f64> {
    let Vertices::Double(positions) = vertices else { return None };
    let error = |position: &[f64; 3]| {
        let offsets = (0..3).map(|axis| position[axis] - origin[axis]);
        offsets.map(|offset| (f64::from(offset as f32) - offset).abs()).fold(0.0, f64::max)
    };
    let worst = positions.par_iter().with_min_len(1 << 14).map(error).reduce(|| 0.0, f64::max);
    (worst > HARMLESS_LENGTH.min(HARMLESS_SHARE * vertices.size())).then_some(worst)
}
