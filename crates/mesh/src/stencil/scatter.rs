//! An array that many threads write, each at places of its own.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use bytemuck::Pod;

/// Its words are relaxed atomics, which cost what plain ones do.
#[derive(Clone, Copy)]
pub struct Scatter<'a, V> {
    words: &'a [AtomicU32],
    value: PhantomData<V>,
}

impl<'a, V: Pod> Scatter<'a, V> {
    const WORDS: usize = size_of::<V>() / 4;

    pub fn new(values: &'a mut [V]) -> Self {
        let words: &mut [u32] = bytemuck::cast_slice_mut(values);
        // SAFETY: `AtomicU32` is laid out as an aligned `u32`, and the words are borrowed exclusively for `'a`.
        Self { words: unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) }, value: PhantomData }
    }

    #[inline(always)]
    pub fn set(&self, index: u32, value: V) {
        for (place, &word) in self.at(index).iter().zip(bytemuck::cast_slice::<V, u32>(&[value])) {
            place.store(word, Ordering::Relaxed);
        }
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> V {
        let mut value = [V::zeroed()];
        for (place, word) in self.at(index).iter().zip(bytemuck::cast_slice_mut::<V, u32>(&mut value)) {
            *word = place.load(Ordering::Relaxed);
        }
        value[0]
    }

    #[inline(always)]
    fn at(&self, index: u32) -> &[AtomicU32] {
        &self.words[index as usize * Self::WORDS..][..Self::WORDS]
    }
}
