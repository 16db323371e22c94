//! What lies outside the image, as a table for each axis.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu};

/// For kernels that read a [`PaddedOnGpu`].
pub(super) const HEADER: (&str, &str) = ("border.cuh", include_str!("border.cuh"));

/// What lies outside an image of the pixels `a b c d`, as SciPy names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Border {
    /// `b a | a b c d | d c`
    #[default]
    Reflect,
    /// `0 0 | a b c d | 0 0`
    Constant,
    /// `a a | a b c d | d d`
    Nearest,
    /// `c d | a b c d | a b`
    Wrap,
}

impl Border {
    /// The pixel that stands at `place`, along an axis of `length`.
    pub(super) fn pixel(self, place: isize, length: usize) -> Option<usize> {
        let length = length as isize;
        let pixel = match self {
            Self::Reflect => place.rem_euclid(2 * length).min((-1 - place).rem_euclid(2 * length)),
            Self::Constant => place,
            Self::Nearest => place.clamp(0, length - 1),
            Self::Wrap => place.rem_euclid(length),
        };
        (0..length).contains(&pixel).then_some(pixel as usize)
    }
}

/// A run of padded places along one axis.
pub(super) struct Line {
    /// The image's pixels that it needs. They are held one run after the other.
    pub runs: Vec<Range<usize>>,
    /// For each place, its index among the pixels held, or −1 for a zero.
    sources: Vec<i32>,
    /// The places inside the image, whose sources follow each other.
    inside: Range<usize>,
}

impl Line {
    /// `count` places from `first` on, of which at least one is inside an image of `length`.
    pub fn new(border: Border, length: usize, first: isize, count: usize) -> Self {
        let pixels: Vec<_> = (first..).take(count).map(|place| border.pixel(place, length)).collect();
        let mut held: Vec<usize> = pixels.iter().copied().flatten().collect();
        held.sort();
        held.dedup();
        let index =
            |pixel: Option<usize>| pixel.map_or(-1, |pixel| held.partition_point(|&own| own < pixel) as i32);
        Self {
            runs: held.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect(),
            sources: pixels.into_iter().map(index).collect(),
            inside: (-first).max(0) as usize..count.min((length as isize - first) as usize),
        }
    }

    /// The number of places.
    pub fn len(&self) -> usize {
        self.sources.len()
    }

    /// The number of pixels held.
    pub fn held(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// Where `place` is held; `None` for a zero, and past the end.
    #[inline]
    pub fn source(&self, place: usize) -> Option<usize> {
        usize::try_from(*self.sources.get(place)?).ok()
    }
}

/// The pixels held, row after row, seen through the lines of their columns and rows.
#[derive(Clone, Copy)]
pub(super) struct Padded<'a> {
    pub values: &'a [f32],
    pub lines: &'a [Line; 2],
}

impl Padded<'_> {
    /// Fills `target` with the padded row `y` from `left` on.
    #[inline(always)]
    pub fn read(&self, left: usize, y: usize, target: &mut [f32]) {
        let [columns, rows] = self.lines;
        let Some(row) = rows.source(y).map(|row| &self.values[row * columns.held()..]) else {
            return target.fill(0.0);
        };
        let [start, end] =
            [columns.inside.start, columns.inside.end].map(|x| x.saturating_sub(left).min(target.len()));
        if start < end {
            target[start..end].copy_from_slice(&row[columns.sources[left + start] as usize..][..end - start]);
        }
        for x in (0..start).chain(end..target.len()) {
            target[x] = columns.source(left + x).map_or(0.0, |column| row[column]);
        }
    }
}

/// Mirrors `Line` in `border.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LineOnGpu {
    sources: DevicePointer,
    length: i32,
    inside_start: i32,
    inside_length: i32,
    inside_source: i32,
}

/// Mirrors `Padded` in `border.cuh`. It is valid as long as the buffers that it was made from.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PaddedOnGpu {
    values: DevicePointer,
    width: u64,
    lines: [LineOnGpu; 2],
}

impl PaddedOnGpu {
    /// `values` of `size`, with nothing around them.
    pub fn plain(values: &DeviceBuffer<f32>, size: [usize; 2]) -> Self {
        let line = |length: usize| LineOnGpu {
            length: length as i32,
            inside_length: length as i32,
            ..Zeroable::zeroed()
        };
        Self { values: values.pointer(), width: size[0] as u64, lines: size.map(line) }
    }
}

pub(super) struct LinesOnGpu {
    empty: PaddedOnGpu,
    _sources: DeviceBuffer<i32>,
}

impl LinesOnGpu {
    pub fn new(gpu: &Gpu, [columns, rows]: &[Line; 2]) -> Result<Self> {
        let sources = gpu.upload(&[&columns.sources[..], &rows.sources].concat())?;
        let on_gpu = |line: &Line, offset: usize| LineOnGpu {
            sources: sources.pointer().offset::<i32>(offset),
            length: line.len() as i32,
            inside_start: line.inside.start as i32,
            inside_length: line.inside.len() as i32,
            inside_source: line.sources[line.inside.start],
        };
        let lines = [on_gpu(columns, 0), on_gpu(rows, columns.len())];
        let empty = PaddedOnGpu { values: DevicePointer::default(), width: columns.held() as u64, lines };
        Ok(Self { empty, _sources: sources })
    }

    /// `values` are the pixels that the lines hold.
    pub fn over(&self, values: &DeviceBuffer<f32>) -> PaddedOnGpu {
        PaddedOnGpu { values: values.pointer(), ..self.empty }
    }
}
