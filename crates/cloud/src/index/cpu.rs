//! The index on the CPU. A vector's lanes are a node's children, the queries, or a leaf's points, in turn.

use fearless_simd::{Level, dispatch, prelude::*};
use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::Buffer;

pub use super::lists::each;
use super::{FAN, Index, Lanes, Leaf, MAX_LEVELS, Motion, NONE, Node};
use crate::Point;

/// Leaves to a task.
pub(super) const TASK: usize = 8;

pub(super) fn build(points: &[Point], levels: &[usize]) -> (Buffer<Leaf>, Buffer<Node>) {
    let leaf = |points: &[Point]| Leaf::of(points.iter().copied());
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

/// A value for each lane.
#[inline(always)]
pub fn lanes<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; FAN] {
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
    /// Of at most 32 points.
    pub fn of(points: impl Iterator<Item = Point>) -> Self {
        let mut leaf = Self { at: [[f32::NAN; FAN]; 3], numbers: [NONE; FAN] };
        for (lane, point) in points.enumerate() {
            (0..3).for_each(|axis| leaf.at[axis][lane] = point.at[axis]);
            leaf.numbers[lane] = point.number;
        }
        leaf
    }

    /// The squared distance of each point from lane `lane` of `queries`.
    #[inline(always)]
    pub(super) fn squares(&self, queries: &[Lanes; 3], lane: usize) -> Lanes {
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
    pub fn moved(&self, Motion { rotation, translation }: &Motion) -> [Lanes; 3] {
        let ([x, y, z], mut moved) = (&self.at, [[0.0; FAN]; 3]);
        for (axis, moved) in moved.iter_mut().enumerate() {
            let (row, translation) =
                ([rotation[(axis, 0)], rotation[(axis, 1)], rotation[(axis, 2)]], translation[axis]);
            *moved = lanes(|lane| row[0] * x[lane] + row[1] * y[lane] + row[2] * z[lane] + translation);
        }
        moved
    }
}

/// An index on the host.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub(super) leaves: &'a [Leaf],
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
    pub(super) fn walk<S: Simd>(
        &self,
        simd: S,
        queries: &[Lanes; 3],
        reaches: Lanes,
        mut visit: impl FnMut(usize, u32, &mut Lanes),
    ) {
        let mut reaches = lanes(|lane| if queries[0][lane].is_nan() { -1.0 } else { reaches[lane] });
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
            [radius * radius; FAN],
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
