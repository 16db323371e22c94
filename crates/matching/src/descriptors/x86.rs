//! The products of descriptors with AVX2 and with AVX-512 VNNI.

use std::arch::x86_64::*;

use bytemuck::cast;
use fearless_simd::Level;

use super::Nearest;
use super::cpu::{BLOCK, Leaders, References, each_group, widen};
use crate::sift::Descriptor;

/// `None` if `level` has neither instruction set.
pub(super) fn nearest(
    level: Level,
    queries: &[Descriptor],
    references: &[Descriptor],
) -> Option<Vec<Nearest>> {
    if level.as_avx512().is_some() {
        let references = References::new(references, |descriptor| cast(descriptor.map(|value| value ^ 0x80)));
        // SAFETY: this level is Ice Lake's, which includes AVX-512 F and VNNI, and exists only on such a CPU.
        Some(each_group(queries, |group| unsafe { search_vnni(group, &references) }))
    } else if level.as_avx2().is_some() {
        let references = References::new(references, |descriptor| cast(widen(descriptor)));
        // SAFETY: this level exists only on a CPU with AVX2.
        Some(each_group(queries, |group| unsafe { search_avx2(group, &references) }))
    } else {
        None
    }
}

/// Each word holds two entries as 16-bit integers.
#[target_feature(enable = "avx2")]
fn search_avx2(group: [&Descriptor; 16], references: &References<[i32; 64]>) -> Leaders<16> {
    let words: [[i32; 64]; 16] = group.map(|query| cast(widen(query)));
    let queries: [[__m256i; 2]; 64] =
        std::array::from_fn(|word| cast(words.each_ref().map(|query| query[word])));
    references.search(|block| {
        let mut sums = [[_mm256_setzero_si256(); 2]; BLOCK];
        for (word, queries) in queries.iter().enumerate() {
            for (sums, reference) in sums.iter_mut().zip(block) {
                let entries = _mm256_set1_epi32(reference[word]);
                for (sum, &queries) in sums.iter_mut().zip(queries) {
                    *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(queries, entries));
                }
            }
        }
        cast(sums)
    })
}

/// Each word holds four entries. The instruction wants one side signed, so references come less 128.
#[target_feature(enable = "avx512f,avx512vnni")]
fn search_vnni(group: [&Descriptor; 64], references: &References<[i32; 32]>) -> Leaders<64> {
    let words: [[i32; 32]; 64] = group.map(|query| cast(*query));
    let queries: [[__m512i; 4]; 32] =
        std::array::from_fn(|word| cast(words.each_ref().map(|query| query[word])));
    let restore: [__m512i; 4] =
        cast(group.map(|query| 128 * query.iter().map(|&value| i32::from(value)).sum::<i32>()));
    references.search(|block| {
        let mut sums = [restore; BLOCK];
        for (word, queries) in queries.iter().enumerate() {
            for (sums, reference) in sums.iter_mut().zip(block) {
                let entries = _mm512_set1_epi32(reference[word]);
                for (sum, &queries) in sums.iter_mut().zip(queries) {
                    *sum = _mm512_dpbusd_epi32(*sum, queries, entries);
                }
            }
        }
        cast(sums)
    })
}
