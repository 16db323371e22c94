//! Percentiles by counting, for the stretch of grey levels.

use super::cpu;

/// About this many values stand for an image in its typical range.
const PERCENTILE_SAMPLES: usize = 4096;

/// The bin that holds the sample of `rank`, from 0, and its rank among those of that bin.
pub(super) fn bin_of_rank<C: Copy + Into<u64>>(counts: &[C], mut rank: u64) -> Option<(usize, u64)> {
    for (bin, &count) in counts.iter().enumerate() {
        match rank.checked_sub(count.into()) {
            Some(rest) => rank = rest,
            None => return Some((bin, rank)),
        }
    }
    None
}

/// The values of two `ranks`, from 0, among fewer than 2³² `values` that are not NaN.
///
/// A histogram of the leading byte in which they differ shows each rank's bin, and that bin is searched in the
/// same way. So the answer is exact, however far off an outlier lies.
pub fn ranked(values: &[f64], ranks: [usize; 2]) -> [f64; 2] {
    // Integers that rise as the values do. The map is its own inverse.
    let ordered = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    ranks.map(|rank| {
        let mut keys: Vec<i64> = values.iter().map(|value| ordered(value.to_bits() as i64)).collect();
        let mut rank = rank as u64;
        while let Some(top) = keys.iter().fold(0, |bits, key| bits | (key ^ keys[0]) as u64).checked_ilog2() {
            let byte = |key: i64| ((key ^ i64::MIN) as u64 >> top.saturating_sub(7)) as u8;
            let counts = cpu::bytes(&keys.iter().map(|&key| byte(key)).collect::<Vec<_>>());
            let bin;
            (bin, rank) = bin_of_rank(&counts, rank).expect("the rank is below the number of values");
            keys.retain(|&key| usize::from(byte(key)) == bin);
        }
        f64::from_bits(ordered(keys[0]) as u64)
    })
}

/// The 0.5th and 99.5th percentile of `count` values, from a fixed, evenly spread sample of them.
///
/// `value` gives `None` for one that is missing. If those percentiles are equal, the answer is the least
/// and the greatest value; with no value at all, `[0, 0]`.
pub fn typical_range(count: usize, value: impl Fn(usize) -> Option<f64>) -> [f64; 2] {
    let sample: Vec<f64> = typical_places(count).filter_map(&value).collect();
    range_of_sample(&sample, (0..count).filter_map(value))
}

/// The places among `count` that [`typical_range`] looks at.
pub(crate) fn typical_places(count: usize) -> impl Iterator<Item = usize> {
    // Steps of the golden ratio fall in with no row length.
    let spread = move |step: u64| {
        ((u128::from(step.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * count as u128) >> 64) as usize
    };
    (0..PERCENTILE_SAMPLES as u64).map(spread).take_while(move |_| count > 0)
}

/// As [`typical_range`], from the values at those places and, should they not do, from `all`.
pub(crate) fn range_of_sample(sample: &[f64], all: impl Iterator<Item = f64>) -> [f64; 2] {
    if let Some(last) = sample.len().checked_sub(1) {
        let tail = sample.len() / 200;
        let range = ranked(sample, [tail, last - tail]);
        if range[0] < range[1] {
            return range;
        }
    }
    let extremes = all.map(|value| [value; 2]);
    extremes.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
}
