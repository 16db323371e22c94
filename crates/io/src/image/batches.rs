//! Pulls an image from its source in windows of a bounded size, in the order in which a file holds them.

use std::io;

use tiepoint_core::{Context, Result};
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Image, Source};

/// Larger batches are no faster.
const MOST_BYTES: usize = 1 << 25;
/// One batch is encoded while the next is made, and the source needs memory of its own.
const SHARE_OF_MEMORY: usize = 16;

pub struct Batches<'a> {
    pub source: &'a dyn Source,
    /// Gives the memory budget, and is told of progress.
    pub context: Option<&'a Context>,
}

impl Batches<'_> {
    /// Gives `write` what `encode` makes of each window. A window is whole rows of cells, or a run of cells
    /// in one row, so the cells come in the same order at any budget.
    ///
    /// A failure of the source comes back inside an I/O error, which [`Output`](crate::Output) unwraps.
    pub fn for_each<T: Send>(
        &self,
        cell: [usize; 2],
        encode: impl Fn(Image) -> io::Result<T> + Sync,
        mut write: impl FnMut(T) -> io::Result<()>,
    ) -> io::Result<()> {
        let windows = self.windows(cell);
        let read = |index: usize| -> Result<Option<Image>> {
            let Some(&window) = windows.get(index) else { return Ok(None) };
            self.context.map_or(Ok(()), |context| context.step("write", index, windows.len()))?;
            self.source.read(window).map(Some)
        };
        let (mut next, mut index) = (read(0), 0);
        while let Some(batch) = next.map_err(io::Error::other)? {
            index += 1;
            let encoded;
            (next, encoded) = rayon::join(|| read(index), || encode(batch));
            write(encoded?)?;
        }
        Ok(())
    }

    fn windows(&self, cell: [usize; 2]) -> Vec<Rect> {
        let header = self.source.header();
        let budget = self.context.map_or(MOST_BYTES, |context| context.memory() / SHARE_OF_MEMORY);
        let cells = (budget.min(MOST_BYTES) / (cell[0] * cell[1] * header.pixel_bytes())).max(1);
        let across = header.size[0].div_ceil(cell[0]);
        header.rect().cut([cell[0] * cells.min(across), cell[1] * (cells / across).max(1)]).collect()
    }
}
