//! Directions on the CPU: votes are worked out eight pixels at a time, then counted.

use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};
use rayon::prelude::*;

use super::{BINS, MAX_DIRECTIONS, PEAK_SHARE, RADIUS_IN_SIGMAS, SMOOTHINGS, VOTES_PER_LEVEL};
use crate::sift::Keypoint;
use crate::sift::gradient::polar;
use crate::sift::plan::{Piece, Site};

const KEYPOINTS_PER_TASK: usize = 64;

/// Each candidate once for each of its directions, by rising angle.
pub fn keypoints(simd: Level, workspace: &[f32], pieces: &[Piece], candidates: &[Keypoint]) -> Vec<Keypoint> {
    let orient = |candidates: &[Keypoint]| {
        let (mut keypoints, mut ballots) = (Vec::with_capacity(2 * candidates.len()), Vec::new());
        for candidate in candidates {
            let histogram = dispatch!(simd, simd => histogram(simd, &Site::of(candidate, pieces, workspace), &mut ballots));
            keypoints.extend(peaks(&histogram).map(|angle| Keypoint { angle, ..*candidate }));
        }
        keypoints
    };
    candidates.par_chunks(KEYPOINTS_PER_TASK).map(orient).collect::<Vec<_>>().concat()
}

/// Eight pixels' lower bins, and their votes for that bin and the next.
type Ballot = ([i32; 8], [[i32; 2]; 8]);

#[inline(always)]
fn histogram<S: Simd>(simd: S, site: &Site, ballots: &mut Vec<Ballot>) -> [f32; BINS] {
    ballots.clear();
    vote(simd, site, ballots);
    // Neighbouring pixels mostly share a bin; separate tallies keep them from waiting for each other.
    let mut tallies = [[0u64; BINS]; 4];
    for (bins, votes) in ballots.iter() {
        for lane in 0..8 {
            tallies[lane % 4][bins[lane] as usize % BINS] += bytemuck::cast::<[i32; 2], u64>(votes[lane]);
        }
    }
    let mut pairs = [[0u32; 2]; BINS];
    for (bin, pair) in pairs.iter_mut().enumerate() {
        *pair = bytemuck::cast(tallies[0][bin] + tallies[1][bin] + tallies[2][bin] + tallies[3][bin]);
    }
    // The circle is unrolled far enough for every pass.
    let mut unrolled = [0.0; BINS + 2 * SMOOTHINGS];
    for (index, height) in unrolled.iter_mut().enumerate() {
        *height = (pairs[(index + BINS - SMOOTHINGS) % BINS][0]
            + pairs[(index + BINS - SMOOTHINGS - 1) % BINS][1]) as f32;
    }
    for _ in 0..SMOOTHINGS {
        for index in 0..unrolled.len() - 2 {
            unrolled[index] = 0.25 * (unrolled[index] + unrolled[index + 2]) + 0.5 * unrolled[index + 1];
        }
    }
    *unrolled.first_chunk().expect("it is longer")
}

#[inline(always)]
fn vote<S: Simd>(simd: S, site: &Site, ballots: &mut Vec<Ballot>) {
    let [width, height, pitch] = site.view.shape().map(|length| length as i32);
    let ([column, row], radius) = (site.pixel, RADIUS_IN_SIGMAS * site.sigma);
    let (reach, falloff) = ((radius + 0.5) as i32, (radius * radius).recip());
    let lanes = f32x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    for dy in (-reach).max(1 - row)..reach.min(height - 2 - row) + 1 {
        let down = dy as f32 - site.fraction[1];
        let half_chord = ((radius * radius - down * down).max(0.0).sqrt() + 0.5) as i32;
        let (first, last) = ((-half_chord).max(1 - column), half_chord.min(width - 2 - column));
        for dx in (first..last + 1).step_by(8) {
            let centre = ((row + dy) as usize) * pitch as usize + (column + dx) as usize;
            let middle = &site.pixels[centre - 1..][..10];
            let along_x = f32x8::from_slice(simd, &middle[2..]) - f32x8::from_slice(simd, &middle[..8]);
            let along_y = f32x8::from_slice(simd, &site.pixels[centre + pitch as usize..][..8])
                - f32x8::from_slice(simd, &site.pixels[centre - pitch as usize..][..8]);
            let (length, eighths) = polar(simd, along_x, along_y);

            let columns = lanes + dx as f32;
            let across = columns - site.fraction[0];
            let window = (across.mul_add(across, down * down).mul_add(-falloff, 1.0)).max(0.0);
            let votes = columns
                .simd_le(last as f32)
                .select(window * window * window * length * VOTES_PER_LEVEL, f32x8::splat(simd, 0.0));
            let bin = eighths * (BINS / 8) as f32;
            let upper = votes * (bin - bin.floor());
            let (front, back) = (votes - upper).to_int::<i32x8<S>>().interleave(upper.to_int::<i32x8<S>>());
            ballots.push((
                bin.to_int::<i32x8<S>>().to_array(),
                bytemuck::cast([front.to_array(), back.to_array()]),
            ));
        }
    }
}

/// The directions in degrees, rising.
fn peaks(histogram: &[f32; BINS]) -> impl Iterator<Item = f32> {
    let least = PEAK_SHARE
        * histogram.iter().fold(0.0f32, |highest, &height| if height > highest { height } else { highest });
    let (mut peaks, mut count) = ([(0.0f32, 0.0f32); BINS / 2], 0);
    for (bin, &height) in histogram.iter().enumerate().filter(|(_, height)| **height >= least) {
        let (before, after) = (histogram[(bin + BINS - 1) % BINS], histogram[(bin + 1) % BINS]);
        if height > before && height >= after {
            let angle = (bin as f32 + 0.5 * (after - before) / ((height - before) + (height - after)))
                * (360.0 / BINS as f32);
            peaks[count] = (height, if angle < 0.0 { (angle + 360.0) % 360.0 } else { angle });
            count += 1;
        }
    }
    peaks[..count].sort_by(|a, b| b.0.total_cmp(&a.0));
    let count = count.min(MAX_DIRECTIONS);
    peaks[..count].sort_by(|a, b| a.1.total_cmp(&b.1));
    peaks.into_iter().take(count).map(|peak| peak.1)
}
