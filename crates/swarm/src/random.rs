//! A counter-based generator: each number is a hash of the seed, the step and the coordinate that it is for.
//! So no thread has a state, and the GPU draws what the CPU draws. Mirrored in `flight/kernel.cu`.

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The output function of SplitMix64.
#[inline(always)]
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The key of the numbers of one step.
pub fn key(seed: u64, step: usize) -> u64 {
    mix(mix(seed.wrapping_add(GOLDEN_RATIO)).wrapping_add(GOLDEN_RATIO.wrapping_mul(step as u64)))
}

/// Two independent numbers, uniform strictly between 0 and 1.
#[inline(always)]
pub fn uniform(key: u64, counter: usize) -> [f64; 2] {
    let bits = mix(key.wrapping_add(GOLDEN_RATIO.wrapping_mul(counter as u64)));
    [(bits >> 32) as u32, bits as u32].map(|half| (f64::from(half) + 0.5) / 4_294_967_296.0)
}
