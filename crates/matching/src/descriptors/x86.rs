//! The products of descriptors with AVX2, AVX-VNNI and AVX-512 VNNI.

use std::arch::x86_64::*;

use bytemuck::cast;
use fearless_simd::Level;

use super::Nearest;
use super::cpu::{BLOCK, Leaders, References, each_group, widen};
use crate::sift::Descriptor;

/// `None` if `level` has none of them.
pub(super) fn nearest(
    level: Level,
    queries: &[Descriptor],
    references: &[Descriptor],
) -> Option<Vec<Nearest>> {
    // Each word holds four entries. The instructions want one side signed, so these come less 128.
    let signed = || References::new(references, |descriptor| cast(descriptor.map(|value| value ^ 0x80)));
    if level.as_avx512().is_some() {
        let references = signed();
        // SAFETY: this level is Ice Lake's, which includes AVX-512 F and VNNI, and exists only on such a CPU.
        Some(each_group(queries, |group| unsafe { search_vnni_512(group, &references) }))
    } else if level.as_avx2().is_some() && is_x86_feature_detected!("avxvnni") {
        let references = signed();
        // SAFETY: the CPU has AVX-VNNI, which includes AVX2.
        Some(each_group(queries, |group| unsafe { search_vnni_256(group, &references) }))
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

/// Defines a search whose lanes fill `$vectors` vectors.
macro_rules! search_vnni {
    ($name:ident, $features:literal, $lanes:literal, [$vector:ty; $vectors:literal], $splat:ident, $dot:ident) => {
        #[target_feature(enable = $features)]
        fn $name(group: [&Descriptor; $lanes], references: &References<[i32; 32]>) -> Leaders<$lanes> {
            let words: [[i32; 32]; $lanes] = group.map(|query| cast(*query));
            let queries: [[$vector; $vectors]; 32] =
                std::array::from_fn(|word| cast(words.each_ref().map(|query| query[word])));
            let restore: [$vector; $vectors] =
                cast(group.map(|query| 128 * query.iter().map(|&value| i32::from(value)).sum::<i32>()));
            references.search(|block| {
                let mut sums = [restore; BLOCK];
                for (word, queries) in queries.iter().enumerate() {
                    for (sums, reference) in sums.iter_mut().zip(block) {
                        let entries = $splat(reference[word]);
                        for (sum, &queries) in sums.iter_mut().zip(queries) {
                            *sum = $dot(*sum, queries, entries);
                        }
                    }
                }
                cast(sums)
            })
        }
    };
}

search_vnni!(search_vnni_256, "avxvnni", 16, [__m256i; 2], _mm256_set1_epi32, _mm256_dpbusd_avx_epi32);
search_vnni!(search_vnni_512, "avx512f,avx512vnni", 64, [__m512i; 4], _mm512_set1_epi32, _mm512_dpbusd_epi32);
