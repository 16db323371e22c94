//! The mapping, evaluated at the corners of square cells and interpolated inside them.
//!
//! The cells are anchored to the grid, so a pixel's position does not depend on the block that it is in.

use std::{array, mem};

use tiepoint_core::quantile;

use crate::tiling::Rect;

/// A cell's side.
pub const STEP: usize = 16;
/// A cell whose centre is interpolated worse than this, in pixels of the source, is evaluated at every pixel.
const TOLERANCE: f64 = 0.02;
/// How far the widest kernel reaches, and one pixel more for rounding.
const REACH: f64 = 3.0;
/// A cell is coarse if a pixel of the grid spans more of the source's than this. Below it a filter changes little,
/// and the Jacobian of a displacement field would call for one between grids of the same size.
const COARSE: f64 = 1.1;

pub type Mapping<'a> = &'a (dyn Fn([f64; 2]) -> [f64; 2] + Sync);

/// The positions in the source of a cell's pixels.
pub enum Cell {
    /// None of its corners has one.
    Void,
    /// Bilinear between those of the upper and the lower two corners.
    Even([[[f64; 2]; 2]; 2]),
    /// For each row, the x and the y of each pixel.
    Exact(Box<[[[f64; STEP]; 2]; STEP]>),
}

/// The cells that a block touches.
pub struct Lattice(Vec<(Rect, Cell)>);

/// A cell whose pixels are larger than the source's.
pub struct CoarseCell {
    pub rect: Rect,
    /// Those of its pixels that are wanted.
    pub part: Rect,
    cell: Cell,
    /// The size of its pixels along each axis of the source, and at least 1.
    pub widths: [f64; 2],
}

impl CoarseCell {
    /// The index and the position of each wanted pixel that lies in a source of `size`.
    #[inline(always)]
    pub fn positions_within(&self, size: [usize; 2]) -> impl Iterator<Item = (usize, [f64; 2])> {
        let Rect { start, end } = self.part.within(self.rect);
        let in_row = move |y: usize| {
            let [xs, ys] = self.cell.row(y);
            (start[0]..end[0]).map(move |x| (y * STEP + x, [xs[x], ys[x]]))
        };
        let inside =
            move |at: &[f64; 2]| (0..2).all(|axis| (0.0..size[axis] as f64).contains(&(at[axis] + 0.5)));
        (start[1]..end[1]).flat_map(in_row).filter(move |(_, position)| inside(position))
    }

    /// The window of a source of `size` that a kernel of `radius` needs when it is widened, if any.
    pub fn footprint(&self, radius: f64, size: [usize; 2]) -> Option<Rect> {
        let reach = self.widths.map(|width| radius * width);
        // The casts saturate.
        let around = |(_, centre): (usize, [f64; 2])| Rect {
            start: [0, 1].map(|axis| (centre[axis] - reach[axis]) as usize),
            end: [0, 1].map(|axis| ((centre[axis] + reach[axis] + 1.0) as usize).min(size[axis])),
        };
        self.positions_within(size).map(around).reduce(Rect::union)
    }
}

impl Cell {
    fn new(start: [usize; 2], corners: [[[f64; 2]; 2]; 2], mapping: Mapping) -> Self {
        if corners.as_flattened().iter().all(|[x, y]| (x + y).is_nan()) {
            return Self::Void;
        }
        let at = |x: usize, y: usize| mapping([(start[0] + x) as f64, (start[1] + y) as f64]);
        let (even, centre) = (Self::Even(corners), at(STEP / 2, STEP / 2));
        let guess = even.position([STEP / 2; 2]);
        if (0..2).all(|axis| (guess[axis] - centre[axis]).abs() <= TOLERANCE) {
            return even;
        }
        Self::Exact(Box::new(array::from_fn(|y| {
            let row: [_; STEP] = array::from_fn(|x| at(x, y));
            [0, 1].map(|axis| row.map(|position| position[axis]))
        })))
    }

    /// The x and the y of each pixel in a row.
    #[inline(always)]
    pub fn row(&self, y: usize) -> [[f64; STEP]; 2] {
        let mut row = [[f64::NAN; STEP]; 2];
        match self {
            Self::Void => {}
            Self::Exact(rows) => row = rows[y],
            Self::Even([upper, lower]) => {
                let down = y as f64 / STEP as f64;
                for (axis, positions) in row.iter_mut().enumerate() {
                    let left = upper[0][axis] + (lower[0][axis] - upper[0][axis]) * down;
                    let right = upper[1][axis] + (lower[1][axis] - upper[1][axis]) * down;
                    for (x, position) in positions.iter_mut().enumerate() {
                        *position = left + (right - left) * (x as f64 / STEP as f64);
                    }
                }
            }
        }
        row
    }

    /// The size of its pixels along each axis of the source. A rotation does not change it.
    fn pixel_size(&self) -> [f64; 2] {
        [0, 1].map(|axis| match self {
            Self::Void => 0.0,
            Self::Even([upper, lower]) => {
                let [falling, rising] = [lower[1][axis] - upper[0][axis], upper[1][axis] - lower[0][axis]];
                (falling * falling).midpoint(rising * rising).sqrt() / STEP as f64
            }
            // The median, since the mapping may jump or end inside the cell.
            Self::Exact(rows) => {
                let size_at = |x: usize, y: usize| {
                    let [across, down] =
                        [rows[y][axis][x + 1], rows[y + 1][axis][x]].map(|next| next - rows[y][axis][x]);
                    (across * across + down * down).sqrt()
                };
                let probes = || (0..STEP).step_by(2);
                let sizes = probes().flat_map(|y| probes().map(move |x| size_at(x, y)));
                quantile(sizes.filter(|size| size.is_finite()), 0.5).unwrap_or(0.0)
            }
        })
    }

    fn position(&self, [x, y]: [usize; 2]) -> [f64; 2] {
        self.row(y).map(|positions| positions[x])
    }
}

impl Lattice {
    pub fn new(block: Rect, mapping: Mapping) -> Self {
        let whole = Rect {
            start: block.start.map(|at| at - at % STEP),
            end: block.end.map(|at| at.next_multiple_of(STEP)),
        };
        let nodes = |axis: usize| (whole.start[axis]..=whole.end[axis]).step_by(STEP).map(|at| at as f64);
        let positions: Vec<Vec<_>> = nodes(1).map(|y| nodes(0).map(|x| mapping([x, y])).collect()).collect();
        let cell = |rect: Rect| {
            let [column, row] = [0, 1].map(|axis| (rect.start[axis] - whole.start[axis]) / STEP);
            let corners = [row, row + 1].map(|row| [positions[row][column], positions[row][column + 1]]);
            (rect, Cell::new(rect.start, corners, mapping))
        };
        Self(whole.cut([STEP; 2]).map(cell).collect())
    }

    /// Takes out the cells of `block` whose pixels are larger than the source's.
    pub fn take_coarse(&mut self, block: Rect) -> Vec<CoarseCell> {
        let if_coarse = |(rect, cell): &mut (Rect, Cell)| {
            let part = rect.intersection(block)?;
            let widths = cell.pixel_size().map(|size| size.max(1.0));
            let is_coarse = widths.iter().any(|&width| width > COARSE);
            is_coarse.then(|| CoarseCell { rect: *rect, part, cell: mem::replace(cell, Cell::Void), widths })
        };
        self.0.iter_mut().filter_map(if_coarse).collect()
    }

    /// Each cell that has positions in `part`, with its pixels there.
    pub fn cells(&self, part: Rect) -> impl Iterator<Item = (Rect, &Cell)> {
        let mapped = self.0.iter().filter(|(_, cell)| !matches!(cell, Cell::Void));
        mapped.filter_map(move |(rect, cell)| Some((rect.intersection(part)?, cell)))
    }

    /// The window of a source of `size` that `part` needs, if any.
    pub fn footprint(&self, part: Rect, size: [usize; 2]) -> Option<Rect> {
        let (mut low, mut high) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        for (rect, cell) in self.cells(part) {
            // A bilinear function has its extremes at the corners.
            let even = matches!(cell, Cell::Even(_));
            let stride = |axis: usize| if even { (rect.size()[axis] - 1).max(1) } else { 1 };
            let probes = |axis: usize| (rect.start[axis]..rect.end[axis]).step_by(stride(axis));
            for row in probes(1).map(|y| cell.row(y % STEP)) {
                for (axis, x) in probes(0).flat_map(|x| [(0, x), (1, x)]) {
                    let position = row[axis][x % STEP];
                    (low[axis], high[axis]) = (low[axis].min(position), high[axis].max(position));
                }
            }
        }
        // The casts saturate.
        let start = low.map(|low| (low - REACH).ceil() as usize);
        let end = high.map(|high| (high + REACH + 1.0) as usize);
        Rect { start, end }.intersection(Rect { start: [0, 0], end: size })
    }
}
