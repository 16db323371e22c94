//! The joint histogram with AVX2, whose paired products and gathers no portable vector type offers.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice};
use fearless_simd::Level;

use super::cpu::{Joint, Row};
use super::{CLASSES, Information, PLACES, SLACK};

/// A nibble holds the counts of this many vectors.
const BATCH: usize = 8;

/// `None` if `level` lacks AVX2.
pub(super) fn joint(level: Level, information: &Information, rows: [Row; 2]) -> Option<Joint> {
    // SAFETY: this level exists only on a CPU with AVX2.
    level.as_avx2().map(|_| unsafe { count(information, rows) })
}

#[target_feature(enable = "avx2")]
fn count(information: &Information, rows: [Row; 2]) -> Joint {
    let (shifts, [width, height]) = (information.shifts.host(), information.size);
    assert!(shifts.len() == (width as usize + 1) * (height as usize + 1) + SLACK);
    let pairs = |low: i16, high: i16| cast::<_, __m256i>([[low, high]; 8]);
    let [across, down] = [(rows[0], width), (rows[1], height)].map(|(Row(x, y, translation), last)| {
        (pairs(x, y), _mm256_set1_epi32(translation), _mm256_set1_epi32(last as i32))
    });
    let stride = pairs(width as i16 + 1, 0);
    // 1 in the nibble of the class that each sample lands on. Outside, the shift is 32, which leaves 0.
    let votes = |samples: __m256i| {
        let landing = |(factors, translation, last)| {
            let place = _mm256_add_epi32(_mm256_madd_epi16(samples, factors), translation);
            _mm256_min_epu32(_mm256_srai_epi32::<{ PLACES as i32 }>(place), last)
        };
        let indices = _mm256_add_epi32(_mm256_madd_epi16(landing(down), stride), landing(across));
        // SAFETY: each row is at most `height` and each column at most `width`, which are below 2¹⁵. The length
        // was checked above, and `SLACK` covers the rest of the last word.
        let words = unsafe { _mm256_i32gather_epi32::<1>(shifts.as_ptr().cast(), indices) };
        _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_and_si256(words, _mm256_set1_epi32(0xff)))
    };
    let samples: &[[u32; 8]] = cast_slice(information.samples.host());
    let mut joint = [[0; CLASSES]; CLASSES];
    for (row, class) in joint.iter_mut().zip(samples.chunks_exact(samples.len() / CLASSES)) {
        // Vector k counts class k in the low half of each lane, and class k + 4 in the high half.
        let mut halves = [_mm256_setzero_si256(); 4];
        for batch in class.chunks(BATCH) {
            let mut nibbles = batch
                .iter()
                .fold(_mm256_setzero_si256(), |sum, &samples| _mm256_add_epi32(sum, votes(cast(samples))));
            for sums in &mut halves {
                *sums = _mm256_add_epi32(*sums, _mm256_and_si256(nibbles, _mm256_set1_epi32(0x000f_000f)));
                nibbles = _mm256_srli_epi32::<4>(nibbles);
            }
        }
        let sums = _mm256_hadd_epi32(
            _mm256_hadd_epi32(halves[0], halves[1]),
            _mm256_hadd_epi32(halves[2], halves[3]),
        );
        let totals: [[u16; 2]; 4] =
            cast(_mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums)));
        *row = std::array::from_fn(|column| totals[column % 4][column / 4]);
    }
    joint
}
