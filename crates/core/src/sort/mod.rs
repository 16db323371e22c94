//! Sorting integer keys on the device. Equal keys keep their order, so every device gives one answer.

mod cuda;

use rayon::prelude::*;

pub use self::cuda::KERNELS;
use crate::{Backend, Buffer, Context, Result};

/// `keys` in rising order, and where each came from. They have at most `bits` bits, and are fewer than 2³¹.
pub fn sort(context: &Context, keys: Buffer<u64>, bits: u32) -> Result<(Buffer<u64>, Buffer<u32>)> {
    assert!(keys.len() < 1 << 31);
    match context.backend() {
        Backend::Cpu(_) => {
            let mut keys = keys.into_vec()?;
            let places = context.install(|| on_host(&mut keys, bits));
            Ok((Buffer::Host(keys), Buffer::Host(places)))
        }
        Backend::Cuda(gpu) => cuda::sort(gpu, keys, bits),
    }
}

fn on_host(keys: &mut [u64], bits: u32) -> Vec<u32> {
    const TASK: usize = 1 << 14;
    let spare = u64::BITS - bits.max(1);
    if keys.len() as u64 >> spare == 0 {
        // Each key has room for its place, which halves what is moved.
        keys.par_iter_mut()
            .enumerate()
            .with_min_len(TASK)
            .for_each(|(place, key)| *key = *key << spare | place as u64);
        sort_on_threads(keys);
        let split = |both: &mut u64| (std::mem::replace(both, *both >> spare) & ((1 << spare) - 1)) as u32;
        return keys.par_iter_mut().with_min_len(TASK).map(split).collect();
    }
    let join = |(place, &key): (usize, &u64)| u128::from(key) << 32 | place as u128;
    let mut joined: Vec<u128> = keys.par_iter().enumerate().with_min_len(TASK).map(join).collect();
    sort_on_threads(&mut joined);
    let split = |(key, both): (&mut u64, u128)| {
        *key = (both >> 32) as u64;
        both as u32
    };
    keys.par_iter_mut().zip(joined).with_min_len(TASK).map(split).collect()
}

/// The standard sort is faster than rayon's on one thread.
fn sort_on_threads<T: Ord + Send>(keys: &mut [T]) {
    if keys.len() < 1 << 15 || rayon::current_num_threads() == 1 {
        keys.sort_unstable()
    } else {
        keys.par_sort_unstable()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngCore;

    use super::*;

    fn any_length_and_width_sorts_stably(context: &Context) {
        let mut rng = crate::seeded_rng(1);
        for (count, bits) in [(0, 8), (1, 1), (33, 3), (2049, 20), (70_001, 39), (5000, 63)] {
            let keys: Vec<u64> = (0..count).map(|_| rng.next_u64() >> (64 - bits) & !0xff0).collect();
            let mut wanted: Vec<u32> = (0..count).collect();
            wanted.sort_by_key(|&place| keys[place as usize]);
            let (sorted, places) = sort(context, context.upload(&keys).unwrap(), bits).unwrap();
            assert_eq!(places.into_vec().unwrap(), wanted);
            assert!(
                sorted.into_vec().unwrap().into_iter().eq(wanted.iter().map(|&place| keys[place as usize]))
            );
        }
    }

    crate::device_tests!(pipeline: any_length_and_width_sorts_stably);
}
