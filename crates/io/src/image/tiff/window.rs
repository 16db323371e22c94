//! Puts a window of a TIFF image together from its chunks, in parallel.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;
use tiepoint_image::tiling::Rect;

use super::chunks::Chunks;
use super::codec::Codec;
use super::layout::Layout;
use crate::image::numbers::Decode;
use crate::problem::Reading;

pub struct Window<'a> {
    pub chunks: &'a Chunks,
    pub rect: Rect,
}

/// One task: a part of the window that lies in one chunk of each plane.
struct Share<'a, T> {
    columns: Range<usize>,
    rows: Range<usize>,
    /// Where each of its rows goes.
    targets: Vec<&'a mut [T]>,
}

impl Decode for Window<'_> {
    fn decode<T: Pod + Send + Sync>(self, fill: T) -> Reading<Vec<T>> {
        let [width, height] = self.rect.size();
        let mut values = bytemuck::zeroed_vec(width * height * self.chunks.layout.bands);
        let done = self.shares(&mut values).into_par_iter().map(|share| self.fill(share, fill));
        // The first error in the file's order, so that the message does not depend on timing.
        done.find_first(Result::is_err).unwrap_or(Ok(()))?;
        Ok(values)
    }
}

impl Window<'_> {
    fn shares<'a, T>(&self, mut values: &'a mut [T]) -> Vec<Share<'a, T>> {
        let (layout, Rect { start, end }) = (&self.chunks.layout, self.rect);
        // The pieces of a compressed chunk follow from each other, so one task takes them all.
        let most_rows =
            if layout.codec == Codec::None { self.chunks.piece_rows() } else { layout.chunk_height };
        let row_runs = cut(start[1]..end[1], layout.chunk_height, 0)
            .flat_map(|rows| cut(rows.clone(), most_rows, rows.start - rows.start % layout.chunk_height));
        let mut shares = Vec::new();
        for rows in row_runs {
            let first = shares.len();
            let share =
                |columns| Share { columns, rows: rows.clone(), targets: Vec::with_capacity(rows.len()) };
            shares.extend(cut(start[0]..end[0], layout.chunk_width, 0).map(share));
            for _ in rows {
                for share in &mut shares[first..] {
                    share.targets.extend(values.split_off_mut(..share.columns.len() * layout.bands));
                }
            }
        }
        shares
    }

    fn fill<T: Pod>(&self, mut share: Share<T>, fill: T) -> Reading<()> {
        let layout = &self.chunks.layout;
        let &Layout { planes, chunk_width, chunk_height, .. } = layout;
        let within = |run: &Range<usize>, step: usize| run.start % step..run.start % step + run.len();
        for plane in 0..planes {
            let index = layout.chunk_at(plane, [share.columns.start, share.rows.start]);
            let mut targets = share.targets.iter_mut().map(|target| &mut target[plane..]);
            if layout.extents[index] == (0, 0) {
                targets.flat_map(|target| target.iter_mut().step_by(planes)).for_each(|value| *value = fill);
                continue;
            }
            let part = [within(&share.columns, chunk_width), within(&share.rows, chunk_height)];
            self.chunks
                .read(index, part, |samples| place(samples, targets.next().unwrap_or_default(), planes))?;
        }
        Ok(())
    }
}

/// Cuts `run` at each multiple of `step` from `origin`.
fn cut(run: Range<usize>, step: usize, origin: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = (run.start - (run.start - origin) % step..run.end).step_by(step);
    starts.map(move |start| start.max(run.start)..(start + step).min(run.end))
}

/// Copies `samples` to every `planes`th place of `target`.
fn place<T: Pod>(samples: &[u8], target: &mut [T], planes: usize) {
    if planes == 1 {
        return bytemuck::cast_slice_mut(target).copy_from_slice(samples);
    }
    for (bytes, sample) in samples.chunks_exact(size_of::<T>()).zip(target.iter_mut().step_by(planes)) {
        *sample = bytemuck::pod_read_unaligned(bytes);
    }
}
