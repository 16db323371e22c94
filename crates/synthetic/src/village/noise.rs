//! Value noise in octaves, down to a given size. It reads a table, since large photos take billions of samples.

use std::sync::LazyLock;

use nalgebra::Vector2;
use tiepoint_image::synthetic::Texture;

const MAX_OCTAVES: usize = 10;
/// One octave repeats after this many cells. Their sum does not, since each is rotated against the last.
const PERIOD: usize = 256;
/// Adding this makes coordinates positive, so that a cast rounds them down.
const BIAS: f64 = (1u32 << 30) as f64;
/// The shift in cells from one seed to the next.
const SEED_SHIFT: Vector2<f64> = Vector2::new(37.31, 91.73);

type Lattice = [[f32; PERIOD]; PERIOD];

static LATTICE: LazyLock<Box<Lattice>> = LazyLock::new(|| {
    Box::new(std::array::from_fn(|y| std::array::from_fn(|x| Texture(0).noise(x as i64, y as i64) as f32)))
});

/// The sum of octaves from −0.5 to 0.5 each, whose cells have the sides 1, ½, ¼ and so on.
///
/// An octave fades out as its cells shrink from two `footprint`s to one, so that it cannot alias.
pub fn fractal(seed: usize, place: Vector2<f64>, footprint: f64) -> f64 {
    let lattice = &**LATTICE;
    let [mut x, mut y] = (place + SEED_SHIFT * seed as f64).into();
    let (mut cell, mut sum) = (1.0 / footprint, 0.0);
    for _ in 0..MAX_OCTAVES {
        if cell <= 1.0 {
            break;
        }
        sum += (cell - 1.0).min(1.0) * f64::from(octave(lattice, x, y));
        (x, y, cell) = (1.6 * x - 1.2 * y, 1.2 * x + 1.6 * y, cell / 2.0);
    }
    sum
}

fn octave(lattice: &Lattice, x: f64, y: f64) -> f32 {
    // The lines of the lattice on both sides, and the smoothed share of the way between them.
    let split = |coordinate: f64| {
        let whole = (coordinate + BIAS) as i64;
        let share = (coordinate + BIAS - whole as f64) as f32;
        (whole as usize % PERIOD, (whole as usize + 1) % PERIOD, share * share * (3.0 - 2.0 * share))
    };
    let ((left, right, across), (top, bottom, down)) = (split(x), split(y));
    let along = |row: &[f32; PERIOD]| row[left] + (row[right] - row[left]) * across;
    along(&lattice[top]) + (along(&lattice[bottom]) - along(&lattice[top])) * down
}
