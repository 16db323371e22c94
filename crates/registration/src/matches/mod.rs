//! Each feature's nearest in the other scan, by a look at every pair.
//!
//! A candidate is one integer: the leading bits of its squared distance, and then its number. So the least of
//! them is the same in whatever order they are compared.

mod cpu;
mod cuda;

use tiepoint_cloud::fpfh::Histogram;
use tiepoint_core::{Backend, Buffer, Context, Result};

pub use self::cuda::KERNELS;

/// Their numbers must fit the last bits of a candidate. Mirrors `kernel.cu`.
pub const MAX_FEATURES: usize = 1 << 15;
const DISTANCE_BITS: u32 = 0x7fff_ffff & !(MAX_FEATURES as u32 - 1);

/// Up to `most` pairs of a feature of each side: first those that are each other's nearest, and then those that
/// come nearest to being so.
pub fn best(context: &Context, sides: [&Buffer<Histogram>; 2], most: usize) -> Result<Vec<[usize; 2]>> {
    assert!(sides.iter().all(|side| side.len() <= MAX_FEATURES));
    if sides.iter().any(|side| side.is_empty()) {
        return Ok(Vec::new());
    }
    let nearest = match context.backend() {
        Backend::Cpu(level) => context.install(|| cpu::nearest(*level, sides.map(Buffer::host))),
        Backend::Cuda(gpu) => cuda::nearest(gpu, sides)?,
    };
    let mut ranked: Vec<(u32, [u16; 2])> = Vec::with_capacity(sides[0].len() + sides[1].len());
    for side in 0..2 {
        for (own, candidate) in nearest[side].iter().enumerate() {
            let other = *candidate as usize % MAX_FEATURES;
            let back = nearest[1 - side][other];
            let mutual = back as usize % MAX_FEATURES == own;
            // A difference of floats' bits grows with their ratio.
            let lag =
                if mutual { 0 } else { 1 + (candidate & DISTANCE_BITS).saturating_sub(back & DISTANCE_BITS) };
            if side == 0 || !mutual {
                // Equals are taken from all over the scan.
                let spread = (own as u32).reverse_bits() >> 17;
                ranked.push((
                    lag.next_multiple_of(MAX_FEATURES as u32) | spread,
                    if side == 0 { [own, other] } else { [other, own] }.map(|number| number as u16),
                ));
            }
        }
    }
    if most < ranked.len() {
        ranked.select_nth_unstable(most);
        ranked.truncate(most);
    }
    ranked.sort_unstable();
    Ok(ranked.into_iter().map(|(_, pair)| pair.map(usize::from)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutual_matches_come_first(context: &Context) {
        let random = tiepoint_cloud::synthetic::terrain(700 * 33, 20.0, 1).points;
        let feature = |number: usize, translation: f32| {
            Histogram(std::array::from_fn(|bin| {
                if bin < 33 { random[33 * number + bin][0] as f32 + translation } else { 0.0 }
            }))
        };
        let a: Vec<Histogram> = (0..333).map(|number| feature(number, 0.0)).collect();
        let b: Vec<Histogram> = (0..901)
            .map(|number| feature((900 - number) % 700, if number > 200 { 0.1 } else { 0.3 }))
            .collect();
        let sides = [&a, &b].map(|side| context.upload(side).unwrap());
        let found = best(context, sides.each_ref(), 534).unwrap();
        assert!(
            found[..333].iter().all(|[a, b]| a + b == 900) && found[333..].iter().all(|[a, b]| a + b == 200)
        );
        assert_eq!(best(context, sides.each_ref(), 5000).unwrap().len(), 901);
        assert!(best(context, [&sides[0], &context.upload(&[]).unwrap()], 10).unwrap().is_empty());
    }

    tiepoint_core::device_tests!(mutual_matches_come_first);
}
