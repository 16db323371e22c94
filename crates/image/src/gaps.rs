//! Narrow gaps in the data, bridged so that a patch can lie across them.
//!
//! Dropped pixels and scan-line gaps leave no patch whole. Such a gap gets the straight line between the pixels
//! on either side, so what the file stores in it takes no part. [`Gaps`] remembers where that was.

use crate::Grey;

/// The longest run of missing pixels that is bridged. Landsat 7's gaps reach 14.
const LONGEST_BRIDGE: usize = 16;
/// A point keeps this many pixels from any gap.
const CLEARANCE: f32 = 2.0;
/// At least this share of a patch must be real.
const REAL_SHARE: f32 = 0.7;

/// Where a window holds no data.
#[derive(Default)]
pub struct Gaps {
    width: usize,
    /// Empty if all pixels hold data.
    valid: Vec<bool>,
}

impl Gaps {
    /// The levels of `grey` with its narrow gaps bridged and NaN in the others; `None` if it has no gap.
    pub(crate) fn bridge(grey: &Grey) -> Option<(Vec<f32>, Self)> {
        let (mut levels, [width, height]) = (grey.levels_with_gaps()?, grey.size());
        let valid = levels.iter().map(|level| !level.is_nan()).collect();
        // Columns first, since scan lines run along the rows. All go down together, as they lie in memory.
        let mut last_valid = vec![None; width];
        for y in 0..height {
            for (x, last) in last_valid.iter_mut().enumerate() {
                step(&mut levels[x..], width, y, last);
            }
        }
        for row in levels.chunks_exact_mut(width) {
            let mut last = None;
            (0..width).for_each(|x| step(row, 1, x, &mut last));
        }
        Some((levels, Self { width, valid }))
    }

    /// Whether `centre` is clear of gaps, and enough of the square within `radius` of it is real.
    pub fn admit(&self, centre: [f32; 2], radius: f32) -> bool {
        self.valid.is_empty()
            || self.real_share(centre, CLEARANCE) == 1.0 && self.real_share(centre, radius) >= REAL_SHARE
    }

    fn real_share(&self, centre: [f32; 2], radius: f32) -> f32 {
        let rows = crate::grey::span(centre[1], radius, self.valid.len() / self.width);
        let columns = crate::grey::span(centre[0], radius, self.width);
        let pixels = rows.len() * columns.len();
        let real = rows.flat_map(|y| &self.valid[y * self.width..][columns.clone()]).filter(|valid| **valid);
        real.count() as f32 / pixels as f32
    }
}

/// Visits place `at` of a line of every `stride`th level, and bridges back to the `last` that held data.
#[inline]
fn step(line: &mut [f32], stride: usize, at: usize, last: &mut Option<usize>) {
    if line[at * stride].is_nan() {
        return;
    }
    if let Some(from) = last.replace(at).filter(|from| (2..=LONGEST_BRIDGE + 1).contains(&(at - from))) {
        let (start, end) = (line[from * stride], line[at * stride]);
        for between in from + 1..at {
            line[between * stride] = start + (end - start) * (between - from) as f32 / (at - from) as f32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic::render;

    #[test]
    fn narrow_gaps_are_bridged_and_wide_ones_stay() {
        let missing = |x: f64, y: f64| (10.0..14.0).contains(&y) || x == 5.0 || x > 40.0 && y > 30.0;
        let mut image = render(60, 60, |x, y| if missing(x, y) { 0 } else { (1.0 + x + 2.0 * y) as u8 });
        image.nodata = Some(0.0);
        let (levels, gaps) = Gaps::bridge(&Grey::of(&image)).unwrap();
        assert_eq!([levels[11 * 60 + 20], levels[11 * 60 + 5], levels[40 * 60 + 5]], [43.0, 28.0, 86.0]);
        assert!(levels[50 * 60 + 50].is_nan());
        assert!(gaps.admit([20.0, 17.0], 10.0) && !gaps.admit([20.0, 15.0], 10.0));
        assert!(!gaps.admit([38.0, 45.0], 10.0));
    }
}
