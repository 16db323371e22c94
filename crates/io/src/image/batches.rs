//! Pulls an image from its source in windows of a bounded size, in the order in which a file holds them.

use std::io;

use parking_lot::Mutex;
use tiepoint_core::{Context, Result};
use tiepoint_image::{Header, Image, MaskReview, Source};

pub struct Batches<'a> {
    pub source: &'a dyn Source,
    /// Gives the memory budget, and is told of progress.
    context: Option<&'a Context>,
    /// Of the windows so far, if their mask is provisional.
    review: Mutex<MaskReview>,
}

impl<'a> Batches<'a> {
    pub fn new(source: &'a dyn Source, context: Option<&'a Context>) -> Self {
        Self { source, context, review: Mutex::default() }
    }

    /// The source's header, with the mask and the nodata value that it needs. All windows must have been read.
    pub fn settled_header(&self) -> Header {
        let mut header = self.source.header();
        self.review.lock().settle(&mut header);
        header
    }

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
        let header = self.source.header();
        let windows = header.batches(cell, self.context.map_or(usize::MAX, Context::memory));
        let read = |index: usize| -> Result<Option<Image>> {
            let Some(&window) = windows.get(index) else { return Ok(None) };
            self.context.map_or(Ok(()), |context| context.step("write", index, windows.len()))?;
            let batch = self.source.read(window)?;
            if header.mask_is_provisional {
                let own = MaskReview::of(&batch);
                let mut review = self.review.lock();
                *review = review.join(own);
            }
            Ok(Some(batch))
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
