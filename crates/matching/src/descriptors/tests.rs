use rand::Rng;
use tiepoint_core::{Context, device_tests, seeded_rng};

use super::{distances_to_nearest_other, mutual_matches, squared_distance};
use crate::sift::Descriptor;

fn matches(context: &Context, a: &[Descriptor], b: &[Descriptor], ratio: f64) -> Vec<(usize, usize, f32)> {
    let found =
        mutual_matches(context, &context.upload(a).unwrap(), &context.upload(b).unwrap(), ratio).unwrap();
    found.iter().map(|found| (found.a, found.b, found.distance)).collect()
}

/// The definition, from the whole table.
fn reference(a: &[Descriptor], b: &[Descriptor], ratio: f64) -> Vec<(usize, usize, f32)> {
    let distance = |a: &Descriptor, b: &Descriptor| {
        a.iter().zip(b).map(|(&a, &b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>()
    };
    let table: Vec<Vec<f64>> =
        a.iter().map(|a| b.iter().map(|b| f64::from(distance(a, b)).sqrt()).collect()).collect();
    let wins = |&(i, j): &(usize, usize)| {
        let rivals = (0..b.len()).filter(|&k| k != j).map(|k| table[i][k]);
        rivals
            .chain((0..a.len()).filter(|&k| k != i).map(|k| table[k][j]))
            .all(|rival| table[i][j] < ratio * rival)
    };
    let pairs = (0..a.len()).flat_map(|i| (0..b.len()).map(move |j| (i, j)));
    pairs.filter(wins).map(|(i, j)| (i, j, table[i][j] as f32)).collect()
}

/// Noisy copies of a few originals over the full range of a byte, so that ratios of all sizes occur.
fn cousins(seed: u64, count: usize, originals: u64) -> Vec<Descriptor> {
    let mut rng = seeded_rng(seed);
    let copy = |_| {
        let (mut original, noise) =
            (seeded_rng(1000 + rng.random_range(0..originals)), rng.random_range(0..120));
        std::array::from_fn(|_| {
            (original.random_range(-20..276) + rng.random_range(-noise..=noise)).clamp(0, 255) as u8
        })
    };
    (0..count).map(copy).collect()
}

fn three_against_two_by_hand(context: &Context) {
    let level = |value: u8| std::array::from_fn(|index| if index == 77 { value } else { 0 });
    let (a, b) = ([level(10), level(100), level(200)], [level(197), level(55)]);
    // 55 lies midway between 10 and 100.
    assert_eq!(matches(context, &a, &b, 0.8), [(2, 0, 3.0)]);
}

fn any_size_gives_the_matches_of_the_whole_table(context: &Context) {
    for (seed, (in_a, in_b)) in
        (0..).zip([(1, 1), (1, 70), (65, 1), (63, 129), (257, 64), (700, 2500), (2100, 333)])
    {
        let (a, b) = (cousins(2 * seed, in_a, 500), cousins(2 * seed + 1, in_b, 500));
        for ratio in [0.75, 1.0] {
            let wanted = reference(&a, &b, ratio);
            assert!(in_a < 700 || wanted.len() > 50);
            assert_eq!(matches(context, &a, &b, ratio), wanted, "{in_a} x {in_b} at {ratio}");
        }
    }
}

fn more_queries_than_one_wave_of_blocks(context: &Context) {
    let a = cousins(20, 150_000, 1 << 40);
    let picked = [149_999, 0, 101_377, 64];
    let found = matches(context, &a, &picked.map(|index| a[index]), 0.8);
    assert_eq!(found, [(0, 1, 0.0), (64, 3, 0.0), (101_377, 2, 0.0), (149_999, 0, 0.0)]);
}

fn extremes_twins_and_nothing(context: &Context) {
    let (black, white) = ([0; 128], [255; 128]);
    assert_eq!(matches(context, &[black], &[white], 0.8), [(0, 0, (128.0f32 * 255.0 * 255.0).sqrt())]);
    assert_eq!(matches(context, &[white, black], &[black, white, white], 1.0), [(1, 0, 0.0)]);
    assert_eq!(matches(context, &[], &[white], 0.8), []);
    assert_eq!(matches(context, &[white], &[], 0.8), []);
}

fn the_nearest_other_of_one_set_is_that_of_the_whole_table(context: &Context) {
    for (count, step) in [(2, 1), (65, 1), (3000, 7)] {
        let mut all = cousins(count as u64, count, 500);
        all[count - 1] = all[0];
        let chosen: Vec<u32> = (0..count as u32).rev().step_by(step).collect();
        let nearest = |&own: &u32| {
            let others = (0..count).filter(|&other| other != own as usize);
            others.map(|other| squared_distance(&all[own as usize], &all[other])).min().unwrap()
        };
        let found = distances_to_nearest_other(context, &context.upload(&all).unwrap(), &chosen).unwrap();
        assert_eq!(found, chosen.iter().map(nearest).collect::<Vec<_>>());
    }
}

device_tests!(
    the_nearest_other_of_one_set_is_that_of_the_whole_table,
    three_against_two_by_hand,
    any_size_gives_the_matches_of_the_whole_table,
    more_queries_than_one_wave_of_blocks,
    extremes_twins_and_nothing,
);
