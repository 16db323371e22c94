//! How far apart rounding may have put two copies of one vertex.

use std::io::Read;

use crate::cloud::Input;
use crate::text::decoder;

/// Exporters compute each face's corners anew, with errors of up to this share of the mesh's diagonal.
const ARITHMETIC_SHARE: f64 = 2e-6;
/// Copies may differ by this many steps of the format's precision, which allows for a step or two along each axis.
const FLOAT_STEPS: f64 = 4.0;
const DECIMAL_STEPS: f64 = 2.0;
/// Text with fewer digits was typed rather than rounded.
const FEWEST_ROUNDED_DIGITS: usize = 5;
const SAMPLE_BYTES: u64 = 1 << 16;

/// The precision that the coordinates of a text file are printed with.
pub struct Digits {
    /// The most significant digits of any.
    significant: usize,
    /// The place of the finest last digit, as a power of ten.
    finest: i32,
}

impl Digits {
    /// From the start of the file.
    pub fn of(input: &Input) -> std::io::Result<Self> {
        let mut sample = Vec::new();
        decoder(input.from(0)).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let text = String::from_utf8_lossy(&sample).to_ascii_lowercase();
        let mut digits = Self { significant: 0, finest: i32::MAX };
        for number in text.split("vertex").skip(1).flat_map(|rest| rest.split_ascii_whitespace().take(3)) {
            let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
            let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32);
            let significant = mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
            digits.significant = digits.significant.max(significant.count());
            digits.finest = digits.finest.min(exponent.parse().unwrap_or(0i32).saturating_sub(decimals));
        }
        Ok(digits)
    }

    /// The step of the last digit, for coordinates up to `largest`.
    fn step(&self, largest: f64) -> f64 {
        if self.significant < FEWEST_ROUNDED_DIGITS {
            return 0.0;
        }
        let place = largest.log10().floor() + 1.0 - self.significant as f64;
        10f64.powf(place.max(self.finest.into()))
    }
}

/// The distance for a file with these `positions`, which has `digits` if it is text.
pub fn tolerance(positions: &[[f64; 3]], digits: Option<&Digits>) -> f64 {
    let [mut least, mut most] = [f64::INFINITY, f64::NEG_INFINITY].map(nalgebra::Vector3::repeat);
    for &position in positions {
        (least, most) = (least.inf(&position.into()), most.sup(&position.into()));
    }
    let largest = least.amax().max(most.amax());
    let step = digits.map_or(0.0, |digits| digits.step(largest));
    // Text with map coordinates may be finer than floats are.
    let is_float = |&value: &f64| (f64::from(value as f32) - value).abs() <= step;
    let from_floats = digits.is_none() || positions.as_flattened().iter().all(is_float);
    let float_step = if from_floats { f64::from(f32::EPSILON) * largest } else { 0.0 };
    (ARITHMETIC_SHARE * (most - least).norm()).max(FLOAT_STEPS * float_step).max(DECIMAL_STEPS * step)
}
