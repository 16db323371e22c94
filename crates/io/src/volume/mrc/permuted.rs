//! The sections of a file whose columns, rows and sections are not x, y and z in that order.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Header, Image, Source};

use crate::image::Raw;
use crate::problem::Problem;
use crate::shared_file::SharedFile;

/// Where z runs fastest in the file, one pass gathers a window for as many sections as fit in this.
const BATCH_BYTES: usize = 1 << 25;
/// The most that is read at once.
const READ_BYTES: usize = 1 << 20;

/// Gives the sections along z of the file that starts with `first` and has `size` values along x, y and z.
///
/// `axes` says which of x, y and z, as 0, 1 and 2, its columns, rows and sections run along.
pub fn sections(first: Raw, size: [usize; 3], axes: [usize; 3]) -> Vec<Box<dyn Source>> {
    let file = Arc::new(Permuted { first, size, axes, batch: Mutex::new(None) });
    (0..size[2]).map(|z| Box::new(Section { file: Arc::clone(&file), z }) as _).collect()
}

struct Permuted {
    first: Raw,
    size: [usize; 3],
    axes: [usize; 3],
    /// The last that was gathered.
    batch: Mutex<Option<Batch>>,
}

/// The stored bytes of a box of values, with x running fastest and z slowest.
struct Batch {
    ranges: [Range<usize>; 3],
    bytes: Vec<u8>,
}

struct Section {
    file: Arc<Permuted>,
    z: usize,
}

impl Permuted {
    /// The stored bytes of a window of the section at `z`, row after row.
    fn window(&self, Rect { start, end }: Rect, z: usize) -> io::Result<Arc<[u8]>> {
        let (across, down) = (start[0]..end[0], start[1]..end[1]);
        if self.axes[0] != 2 {
            return Ok(self.gather([across, down, z..z + 1])?.bytes.into());
        }
        let length = across.len() * down.len() * self.first.number.bytes();
        let depth = (BATCH_BYTES / length.max(1)).max(1);
        let front = z - z % depth;
        let (ranges, mut last) = ([across, down, front..self.size[2].min(front + depth)], self.batch.lock());
        let batch =
            last.take().filter(|batch| batch.ranges == ranges).map_or_else(|| self.gather(ranges), Ok)?;
        Ok(last.insert(batch).bytes[(z - front) * length..][..length].into())
    }

    fn gather(&self, ranges: [Range<usize>; 3]) -> io::Result<Batch> {
        let (item, [width, height, depth]) = (self.first.number.bytes(), ranges.each_ref().map(Range::len));
        let mut bytes = vec![0; width * height * depth * item];
        let [columns, rows, sections] = self.axes.map(|axis| ranges[axis].clone());
        let [column_step, row_step, section_step] = self.axes.map(|axis| [1, width, width * height][axis]);
        let [stored_width, stored_height, _] = self.axes.map(|axis| self.size[axis]);
        let (rows_at_once, mut stored) = ((READ_BYTES / (stored_width * item)).max(1), Vec::new());
        for (section_number, section) in sections.enumerate() {
            for top in rows.clone().step_by(rows_at_once) {
                stored.resize(
                    ((rows_at_once.min(rows.end - top) - 1) * stored_width + columns.len()) * item,
                    0,
                );
                let first = ((section * stored_height + top) * stored_width + columns.start) as u64;
                self.first.file.read_at(self.first.offset + first * item as u64, &mut stored)?;
                for (row_number, row) in (top - rows.start..).zip(stored.chunks(stored_width * item)) {
                    let places =
                        (section_number * section_step + row_number * row_step..).step_by(column_step);
                    for (value, place) in row.chunks_exact(item).take(columns.len()).zip(places) {
                        bytes[place * item..][..item].copy_from_slice(value);
                    }
                }
            }
        }
        Ok(Batch { ranges, bytes })
    }
}

impl Source for Section {
    fn header(&self) -> Header {
        let mut header = self.file.first.header.clone();
        header.size = [self.file.size[0], self.file.size[1]];
        header
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let (first, mut header) = (&self.file.first, self.header());
        header.check_window(window).map_err(|error| Problem::from(error).about(&first.path))?;
        let bytes =
            self.file.window(window, self.z).map_err(|error| Problem::from(error).about(&first.path))?;
        header.size = window.size();
        let whole = header.rect();
        Raw { file: SharedFile::InMemory(bytes), offset: 0, header, ..first.clone() }.read(whole)
    }
}
