//! A photo in 8,192 bits: the signs of its VLAD vector (Jégou, Douze, Schmid and Pérez, 2010).
//!
//! Each descriptor goes to the nearest of 64 words. A bit says whether a word's descriptors lie above or below it, on
//! average, in one of their 128 values. Photos that share features share the push that those give.

use fearless_simd::{Level, dispatch};

use crate::descriptors::nearest_indices;
use crate::geometry::spread;
use crate::sift::Descriptor;

const WORDS: usize = 64;
const ROUNDS: usize = 8;

/// What a photo looks like as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature([u128; WORDS]);

impl Signature {
    /// The number of bits in which the two differ.
    #[inline(always)]
    pub fn distance(&self, other: &Self) -> u32 {
        let mut sum = 0;
        for (own, other) in
            bytemuck::cast_slice::<_, u64>(&self.0).iter().zip(bytemuck::cast_slice::<_, u64>(&other.0))
        {
            sum += (own ^ other).count_ones();
        }
        sum
    }
}

/// Words that suit one block.
pub struct Vocabulary {
    simd: Level,
    words: Vec<Descriptor>,
    /// The exact mean of the sample's descriptors that are nearest to each word.
    means: Vec<[f32; 128]>,
}

impl Vocabulary {
    /// It learns from this many photos,
    pub const PHOTOS: usize = 64;
    /// and from this many descriptors of each.
    const DESCRIPTORS: usize = 1024;

    /// What it needs of one photo's `descriptors`.
    pub fn sample(descriptors: &[Descriptor]) -> Vec<Descriptor> {
        spread(descriptors, Self::DESCRIPTORS).collect()
    }

    /// By k-means on the samples of photos from all over the block, of which one at least is not empty.
    pub fn learn(simd: Level, sample: &[Descriptor]) -> Self {
        let words = (0..WORDS).map(|word| sample[word * sample.len() / WORDS]).collect();
        let mut vocabulary = Self { simd, words, means: Vec::new() };
        for round in 0..=ROUNDS {
            if round > 0 {
                vocabulary.words =
                    vocabulary.means.iter().map(|mean| mean.map(|value| (value + 0.5) as u8)).collect();
            }
            vocabulary.means = vocabulary.means_of(sample);
        }
        vocabulary
    }

    /// Of a photo with these `descriptors`.
    pub fn signature(&self, descriptors: &[Descriptor]) -> Signature {
        let means = self.means_of(descriptors);
        let bits = |word: usize| {
            means[word]
                .iter()
                .zip(&self.means[word])
                .fold(0, |bits, (own, usual)| bits << 1 | u128::from(own > usual))
        };
        Signature(std::array::from_fn(bits))
    }

    /// For each word, the mean of the `descriptors` nearest to it; the word itself if there is none.
    fn means_of(&self, descriptors: &[Descriptor]) -> Vec<[f32; 128]> {
        let (mut sums, nearest) =
            (vec![([0u32; 128], 0u32); WORDS], nearest_indices(self.simd, descriptors, &self.words));
        dispatch!(self.simd, _simd => for (descriptor, &word) in descriptors.iter().zip(&nearest) {
            sums[word].0.iter_mut().zip(descriptor).for_each(|(sum, &value)| *sum += u32::from(value));
            sums[word].1 += 1;
        });
        let mean = |((sums, count), word): (&([u32; 128], u32), &Descriptor)| match count {
            0 => word.map(f32::from),
            _ => sums.map(|sum| sum as f32 / *count as f32),
        };
        sums.iter().zip(&self.words).map(mean).collect()
    }
}
