//! The scales that files give colours in.

use foldhash::HashMap;
use rayon::prelude::*;
use tiepoint_mesh::Attribute;

/// A level that a file does not give. It is read as the highest.
pub const UNSTATED: f32 = f32::NAN;
pub const UNCOLOURED: [f32; 4] = [UNSTATED; 4];
/// Fractions may overshoot 1 a little. Whole levels that pass 1 are at least this.
const LEAST_WHOLE: f32 = 2.0;

/// Red, green, blue and perhaps opacity, from the numbers that a line has for them.
pub fn stated(values: &[f32]) -> Option<[f32; 4]> {
    match *values {
        [red, green, blue] => Some([red, green, blue, UNSTATED]),
        [red, green, blue, opacity] => Some([red, green, blue, opacity]),
        _ => None,
    }
}

/// Levels to 255, from ones that run to 1 or to 255, whichever the highest shows.
///
/// An opacity of 0 throughout is what programs write when they have none, so it is read as opaque.
pub fn levels(colours: &[[f32; 4]]) -> Vec<[u8; 4]> {
    let highest = colours.as_flattened().iter().copied().fold(0.0, f32::max);
    let most_opaque = colours.iter().map(|colour| colour[3]).fold(0.0, f32::max);
    let scale = |highest: f32| if highest < LEAST_WHOLE { 255.0 } else { 1.0 };
    let opacity = if most_opaque > 0.0 { scale(most_opaque) } else { UNSTATED };
    let scales = [scale(highest), scale(highest), scale(highest), opacity];
    let level = |value: f32| if value.is_nan() { 255 } else { (value + 0.5) as u8 };
    let convert = |colour: &[f32; 4]| [0, 1, 2, 3].map(|band| level(colour[band] * scales[band]));
    colours.par_iter().with_min_len(1 << 14).map(convert).collect()
}

/// One colour for each triangle, as values that the corners share.
pub fn of_triangles(colours: &[[u8; 4]]) -> Attribute<[u8; 4]> {
    let (mut values, mut known) = (Vec::new(), HashMap::default());
    let index = |&colour: &[u8; 4]| {
        [*known.entry(colour).or_insert_with(|| {
            values.push(colour);
            values.len() as u32 - 1
        }); 3]
    };
    let corners = Some(colours.iter().map(index).collect());
    Attribute { values, corners }
}

/// IEC 61966-2-1, for values from 0 to 1.
pub fn linear_from_srgb(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((f64::from(value) + 0.055) / 1.055).powf(2.4) as f32 }
}

pub fn srgb_from_linear(value: f32) -> f32 {
    if value <= 0.003_130_8 {
        value * 12.92
    } else {
        (1.055 * f64::from(value).powf(1.0 / 2.4) - 0.055) as f32
    }
}

/// A colour with `convert` applied to all but its opacity, and each within 0 to 1.
pub fn in_other_space(colour: [f32; 4], convert: fn(f32) -> f32) -> [f32; 4] {
    let [red, green, blue, opacity] =
        colour.map(|value| if value.is_nan() { 1.0 } else { value.clamp(0.0, 1.0) });
    [convert(red), convert(green), convert(blue), opacity]
}
