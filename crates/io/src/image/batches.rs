//! Pulls an image from its source in windows of a bounded size, in the order in which a file holds them.

use std::io;

use tiepoint_core::{Context, Result};
use tiepoint_image::{Image, Source};

pub struct Batches<'a> {
    pub source: &'a dyn Source,
    /// Gives the memory budget, and is told of progress.
    pub context: Option<&'a Context>,
}

impl Batches<'_> {
    /// Gives `write` what `encode` makes of each window. The windows are made of cells of the given size,
    /// and each is read while the one before it is encoded.
    ///
    /// A failure of the source comes back inside an I/O error, which [`Output`](crate::Output) unwraps.
    pub fn for_each<T: Send>(
        &self,
        cell: [usize; 2],
        encode: impl Fn(Image) -> io::Result<T> + Sync,
        mut write: impl FnMut(T) -> io::Result<()>,
    ) -> io::Result<()> {
        let windows = self.source.header().batches(cell, self.context.map_or(usize::MAX, Context::memory));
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
}
