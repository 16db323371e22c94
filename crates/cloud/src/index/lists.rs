//! Lists of neighbours on the CPU, made a leaf of queries at a time and used while they are in the cache.

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

use super::cpu::{TASK, Tree, bits, lanes, less};
use super::{FAN, Index, Lanes, Near, Reach};

/// A search by count first looks this many times as far, squared, as the last leaf's queries had to on average.
const GUESS: f32 = 1.6;
/// Steps of interpolation, before a list is given to a general selection.
const STEPS: usize = 8;

#[derive(Default)]
struct Lists {
    each: [Vec<Near>; FAN],
    /// A squared reach that is likely to be enough; 0 if none is known. It changes the time alone, since the
    /// order in which leaves are met does not depend on the reaches.
    guess: f32,
}

impl Lists {
    /// Replaces the lists by the neighbours of each query.
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, tree: &Tree, queries: &[Lanes; 3], reach: Reach) {
        self.each.iter_mut().for_each(Vec::clear);
        let count = match reach {
            Reach::Radius(radius) => {
                return self.add(simd, tree, queries, [radius * radius; FAN], usize::MAX / 4);
            }
            Reach::Nearest(count) => count,
        };
        self.add(simd, tree, queries, [self.guess; FAN], count);
        if self.each.iter().any(|list| list.len() < count) {
            let reaches = lanes(|lane| if self.each[lane].len() < count { f32::INFINITY } else { -1.0 });
            self.each.iter_mut().filter(|list| list.len() < count).for_each(Vec::clear);
            self.add(simd, tree, queries, reaches, count);
        }
        let mut total = 0.0;
        for list in self.each.iter_mut().filter(|list| list.len() >= count) {
            total += keep_nearest(list, count);
        }
        self.guess = GUESS * total / FAN as f32;
    }

    /// Adds what lies within the squared `reaches`. A list that grows well past `count` is cut, and its reach with it.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, tree: &Tree, queries: &[Lanes; 3], reaches: Lanes, count: usize) {
        let mut limits = lanes(|lane| if reaches[lane] == f32::INFINITY { count } else { 2 * count + 16 });
        tree.walk(
            simd,
            queries,
            reaches,
            #[inline(always)]
            |leaf, wanting, reaches| {
                for lane in bits(wanting) {
                    let (squares, list) = (tree.leaves[leaf].squares(queries, lane), &mut self.each[lane]);
                    let mut inside = less(simd, &squares, &[reaches[lane]; FAN]);
                    list.extend((0..inside.count_ones()).map(|_| {
                        let own = inside.trailing_zeros() as usize % FAN;
                        inside &= inside - 1;
                        Near::new(squares[own], leaf * FAN + own)
                    }));
                    if list.len() >= limits[lane] {
                        reaches[lane] = keep_nearest(list, count);
                        // Equals may keep it long.
                        limits[lane] = 2 * list.len() + 16;
                    }
                }
            },
        );
    }
}

/// Keeps the `count` nearest and their equals, in their order, and returns a squared reach that holds just those.
#[inline(always)]
fn keep_nearest(list: &mut Vec<Near>, count: usize) -> f32 {
    let bits = |near: &Near| near.square().to_bits() as i32;
    let within = |reach: f32| {
        list.iter().map(|near| i32::from(bits(near) < reach.to_bits() as i32)).sum::<i32>() as usize
    };
    let furthest = f32::from_bits(list.iter().map(bits).fold(0, i32::max) as u32);
    // On a surface the count grows in step with the squared reach, so interpolation soon hits it.
    let (mut low, mut high) = ((0.0, 0), (furthest.next_up(), list.len()));
    for _ in 0..STEPS {
        if high.1 == count {
            break;
        }
        let reach = low.0 + (high.0 - low.0) * (count - low.1) as f32 / (high.1 - low.1) as f32;
        let tried = (reach, within(reach));
        (low, high) = if tried.1 < count { (tried, high) } else { (low, tried) };
    }
    let reach = if high.1 == count {
        high.0
    } else {
        list.clone().select_nth_unstable(count - 1).1.square().next_up()
    };
    let (mut kept, all) = (0, &mut list[..]);
    for place in 0..all.len() {
        let near = all[place];
        all[kept] = near;
        kept += usize::from(near.square() < reach);
    }
    list.truncate(kept);
    reach
}

/// What `work` makes of each query's position and neighbours.
///
/// Mark `work` `#[inline(always)]`, so that it is compiled for the instruction set in use.
pub fn each<T: Send + Default>(
    simd: Level,
    index: &Index,
    queries: &Index,
    reach: Reach,
    work: impl Fn(usize, &[Near]) -> T + Sync,
) -> Vec<T> {
    let tree = Tree::of(index);
    let mut results: Vec<T> =
        (0..queries.len).into_par_iter().with_min_len(1 << 13).map(|_| T::default()).collect();
    let leaves = results.par_chunks_mut(FAN).zip(queries.leaves.host()).enumerate().with_min_len(TASK);
    leaves.for_each_init(Lists::default, |lists, (own, (results, leaf))| {
        dispatch!(simd, simd => {
            lists.gather(simd, &tree, &leaf.at, reach);
            for (lane, result) in results.iter_mut().enumerate() {
                *result = work(own * FAN + lane, &lists.each[lane]);
            }
        });
    });
    results
}
