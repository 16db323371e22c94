//! The index on the CPU. A vector's lanes are a node's children, the queries, or a leaf's points, in turn.

use fearless_simd::{Level, dispatch, prelude::*};
use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::Buffer;

use super::{FAN, Index, Lanes, Leaf, MAX_LEVELS, Motion, NONE, Near, Node, Reach};
use crate::Point;

/// Leaves to a task.
const TASK: usize = 8;

pub(super) fn build(points: &[Point], levels: &[usize]) -> (Buffer<Leaf>, Buffer<Node>) {
    let leaf = |points: &[Point]| {
        let mut leaf = Leaf { at: [[f32::NAN; FAN]; 3], numbers: [NONE; FAN] };
        for (lane, point) in points.iter().enumerate() {
            (0..3).for_each(|axis| leaf.at[axis][lane] = point.at[axis]);
            leaf.numbers[lane] = point.number;
        }
        leaf
    };
    let leaves: Vec<Leaf> = points.par_chunks(FAN).with_min_len(256).map(leaf).collect();
    let above = |leaves: &[Leaf]| Node::around(leaves.iter().map(|leaf| [&leaf.at; 2]));
    let mut nodes: Vec<Node> = leaves.par_chunks(FAN).with_min_len(8).map(above).collect();
    nodes.resize(levels[1], above(&[]));
    for level in levels[..levels.len() - 1].windows(2) {
        let above = |nodes: &[Node]| Node::around(nodes.iter().map(|node| [&node.low, &node.high]));
        nodes.extend(nodes[level[0]..level[1]].chunks(FAN).map(above).collect::<Vec<_>>());
    }
    (Buffer::Host(leaves), Buffer::Host(nodes))
}

impl Node {
    /// Each child is given by the low and the high corners of what is in it.
    fn around<'a>(children: impl Iterator<Item = [&'a [Lanes; 3]; 2]>) -> Self {
        let mut node = Self { low: [[f32::INFINITY; FAN]; 3], high: [[f32::NEG_INFINITY; FAN]; 3] };
        for (child, [low, high]) in children.enumerate() {
            for axis in 0..3 {
                (node.low[axis][child], node.high[axis][child]) = (least(&low[axis]), greatest(&high[axis]));
            }
        }
        node
    }
}

#[inline(always)]
fn lanes<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; FAN] {
    let mut values = [T::default(); FAN];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// `b`, unless `a` is greater. One instruction, unlike `f32::max`.
#[inline(always)]
fn over(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// NaN is passed over.
#[inline(always)]
fn greatest(values: &Lanes) -> f32 {
    let mut best = [f32::NEG_INFINITY; 8];
    for part in values.as_chunks::<8>().0 {
        (0..8).for_each(|lane| best[lane] = over(part[lane], best[lane]));
    }
    let half = [0, 1, 2, 3].map(|lane| over(best[lane], best[lane + 4]));
    over(over(half[0], half[2]), over(half[1], half[3]))
}

#[inline(always)]
fn least(values: &Lanes) -> f32 {
    -greatest(&lanes(|lane| -values[lane]))
}

/// A bit for each lane where `a` is less.
#[inline(always)]
pub fn less<S: Simd>(simd: S, a: &Lanes, b: &Lanes) -> u32 {
    let mut bits = 0;
    for start in (0..FAN).step_by(S::f32s::LEN) {
        let (a, b) = (
            S::f32s::from_slice(simd, &a[start..][..S::f32s::LEN]),
            S::f32s::from_slice(simd, &b[start..][..S::f32s::LEN]),
        );
        bits |= (a.simd_lt(b).to_bitmask() as u32) << start;
    }
    bits
}

/// The set bits, from the lowest.
#[inline(always)]
pub fn bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize % FAN);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

/// The squared distance between boxes, which `corners` gives along each axis: low and high of one, then of the other.
#[inline(always)]
fn gaps(corners: impl Fn(usize, usize) -> [f32; 4]) -> Lanes {
    lanes(
        #[inline(always)]
        |lane| {
            let gap = |axis| {
                let [low, high, other_low, other_high] = corners(axis, lane);
                over(over(low - other_high, other_low - high), 0.0)
            };
            gap(0) * gap(0) + gap(1) * gap(1) + gap(2) * gap(2)
        },
    )
}

/// The least of the values' bits, with their lane in the last five. The values are not negative.
#[inline(always)]
fn least_key(values: &Lanes) -> u32 {
    lanes(|lane| values[lane].to_bits() & !31 | lane as u32).into_iter().fold(u32::MAX, u32::min)
}

impl Leaf {
    /// The squared distance of each point from lane `lane` of `queries`.
    #[inline(always)]
    fn squares(&self, queries: &[Lanes; 3], lane: usize) -> Lanes {
        lanes(
            #[inline(always)]
            |own| {
                let step = |axis: usize| self.at[axis][own] - queries[axis][lane];
                step(0) * step(0) + step(1) * step(1) + step(2) * step(2)
            },
        )
    }

    /// Its points after `motion`.
    #[inline(always)]
    pub fn moved(&self, Motion { turn, shift }: &Motion) -> [Lanes; 3] {
        let ([x, y, z], mut moved) = (&self.at, [[0.0; FAN]; 3]);
        for (axis, moved) in moved.iter_mut().enumerate() {
            let (row, shift) = ([turn[(axis, 0)], turn[(axis, 1)], turn[(axis, 2)]], shift[axis]);
            *moved = lanes(|lane| row[0] * x[lane] + row[1] * y[lane] + row[2] * z[lane] + shift);
        }
        moved
    }
}

/// An index on the host.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    leaves: &'a [Leaf],
    nodes: &'a [Node],
    levels: &'a [usize],
}

impl<'a> Tree<'a> {
    /// `index` must be on the host.
    pub fn of(index: &'a Index) -> Self {
        Self { leaves: index.leaves.host(), nodes: index.nodes.host(), levels: &index.levels }
    }

    /// The point at `position`.
    #[inline(always)]
    pub fn at(&self, position: usize) -> Vector3<f32> {
        let ([x, y, z], lane) = (&self.leaves[position / FAN].at, position % FAN);
        Vector3::new(x[lane], y[lane], z[lane])
    }

    /// Calls `visit` with each leaf that some query reaches, a bit for each that does, and their squared
    /// reaches, which it may shorten.
    #[inline(always)]
    fn walk<S: Simd>(
        &self,
        simd: S,
        queries: &[Lanes; 3],
        reach: f32,
        mut visit: impl FnMut(usize, u32, &mut Lanes),
    ) {
        let mut reaches = lanes(|lane| if queries[0][lane].is_nan() { -1.0 } else { reach });
        let low = [least(&queries[0]), least(&queries[1]), least(&queries[2])];
        let high = [greatest(&queries[0]), greatest(&queries[1]), greatest(&queries[2])];
        let middle = [0, 1, 2].map(|axis| 0.5 * (low[axis] + high[axis]));
        let root = self.levels.len() - 2;
        let (mut level, mut own, mut unseen) = (root, 0, [u32::MAX; MAX_LEVELS]);
        while level <= root {
            let node = &self.nodes[self.levels[level] + own];
            let apart =
                gaps(|axis, child| [node.low[axis][child], node.high[axis][child], low[axis], high[axis]]);
            let mut order = gaps(|axis, child| {
                [node.low[axis][child], node.high[axis][child], middle[axis], middle[axis]]
            });
            (level, own) = loop {
                unseen[level] &= less(simd, &apart, &[greatest(&reaches); FAN]);
                let left = unseen[level];
                if left == 0 {
                    break (level + 1, own / FAN);
                }
                order = lanes(|child| if left & 1 << child != 0 { order[child] } else { f32::NAN });
                let child = least_key(&order) as usize % FAN;
                unseen[level] ^= 1 << child;
                let to_child = gaps(|axis, lane| {
                    [node.low[axis][child], node.high[axis][child], queries[axis][lane], queries[axis][lane]]
                });
                match (less(simd, &to_child, &reaches), level) {
                    (0, _) => {}
                    (wanting, 0) => visit(own * FAN + child, wanting, &mut reaches),
                    _ => {
                        unseen[level - 1] = u32::MAX;
                        break (level - 1, own * FAN + child);
                    }
                }
            };
        }
    }

    /// As [`Index::nearest`], for one leaf of queries.
    #[inline(always)]
    pub fn nearest<S: Simd>(&self, simd: S, queries: &[Lanes; 3], radius: f32) -> [u32; FAN] {
        let mut found = [NONE; FAN];
        self.walk(
            simd,
            queries,
            radius * radius,
            #[inline(always)]
            |leaf, wanting, reaches| {
                for lane in bits(wanting) {
                    let key = least_key(&self.leaves[leaf].squares(queries, lane));
                    let square = f32::from_bits(key & !31);
                    let own = (square, (leaf * FAN) as u32 + key % FAN as u32);
                    (reaches[lane], found[lane]) =
                        if square < reaches[lane] { own } else { (reaches[lane], found[lane]) };
                }
            },
        );
        found
    }

    /// Replaces `lists` by the neighbours of each query.
    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, queries: &[Lanes; 3], reach: Reach, lists: &mut [Vec<Near>; FAN]) {
        let (start, count) = match reach {
            Reach::Radius(radius) => (radius * radius, usize::MAX / 2),
            Reach::Nearest(count) => (f32::INFINITY, count),
        };
        lists.iter_mut().for_each(Vec::clear);
        self.walk(
            simd,
            queries,
            start,
            #[inline(always)]
            |leaf, wanting, reaches| {
                for lane in bits(wanting) {
                    let (squares, list) = (self.leaves[leaf].squares(queries, lane), &mut lists[lane]);
                    let mut inside = less(simd, &squares, &[reaches[lane]; FAN]);
                    list.extend((0..inside.count_ones()).map(|_| {
                        let own = inside.trailing_zeros() as usize % FAN;
                        inside &= inside - 1;
                        Near::new(squares[own], leaf * FAN + own)
                    }));
                    if list.len() >= if reaches[lane] == start { count } else { count + count / 2 + 8 } {
                        reaches[lane] = keep_nearest(list, count);
                    }
                }
            },
        );
        for list in lists.iter_mut().filter(|list| list.len() > count) {
            keep_nearest(list, count);
        }
    }
}

/// Keeps the `count` nearest and their equals, and returns the squared reach that holds just those.
#[inline(always)]
fn keep_nearest(list: &mut Vec<Near>, count: usize) -> f32 {
    let reach = list.select_nth_unstable(count - 1).1.square().next_up();
    let mut kept = count;
    for place in count..list.len() {
        list[kept] = list[place];
        kept += usize::from(list[kept].square() < reach);
    }
    list.truncate(kept);
    reach
}

pub(super) fn nearest(
    simd: Level,
    index: &Index,
    queries: &Index,
    motions: &[Motion],
    radius: f32,
) -> Vec<u32> {
    let (tree, mut found) = (Tree::of(index), vec![NONE; motions.len() * queries.len]);
    found.par_chunks_mut(queries.len.max(1)).zip(motions).for_each(|(found, motion)| {
        found.par_chunks_mut(FAN).zip(queries.leaves.host()).with_min_len(TASK).for_each(|(found, leaf)| {
            let own = dispatch!(simd, simd => tree.nearest(simd, &leaf.moved(motion), radius));
            found.copy_from_slice(&own[..found.len()]);
        });
    });
    found
}

/// What `work` makes of each query's position and neighbours, with scratch memory of its own.
///
/// Mark `work` `#[inline(always)]`, so that it is compiled for the instruction set in use.
pub fn each<T: Send + Default, Scratch: Default>(
    simd: Level,
    index: &Index,
    queries: &Index,
    reach: Reach,
    work: impl Fn(&mut Scratch, usize, &[Near]) -> T + Sync,
) -> Vec<T> {
    let tree = Tree::of(index);
    let mut results: Vec<T> =
        (0..queries.len).into_par_iter().with_min_len(1 << 13).map(|_| T::default()).collect();
    let leaves = results.par_chunks_mut(FAN).zip(queries.leaves.host()).enumerate().with_min_len(TASK);
    leaves.for_each_init(
        <([Vec<Near>; FAN], Scratch)>::default,
        |(lists, scratch), (own, (results, leaf))| {
            dispatch!(simd, simd => {
                tree.gather(simd, &leaf.at, reach, lists);
                for (lane, result) in results.iter_mut().enumerate() {
                    *result = work(scratch, own * FAN + lane, &lists[lane]);
                }
            });
        },
    );
    results
}
