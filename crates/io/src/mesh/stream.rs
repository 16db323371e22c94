//! Encodes a long list in parallel, while what was encoded before is written.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::cloud::Line;

/// The items that one thread encodes at a time.
const CHUNK: usize = 1 << 14;

/// Writes what `encode` adds for each of `count` items, in order.
pub fn stream(
    writer: &mut (impl Write + Send),
    count: usize,
    encode: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let chunks = count.div_ceil(CHUNK).clamp(1, 4 * rayon::current_num_threads().min(16));
    let (mut filling, mut full) = (vec![Vec::new(); chunks], vec![Vec::new(); chunks]);
    let fill = |start: usize, buffer: &mut Vec<u8>| {
        // On this thread's stack, its length shares no cache line with that of another thread's buffer.
        let mut bytes = std::mem::take(buffer);
        bytes.clear();
        (start..count.min(start + CHUNK)).for_each(|index| encode(index, &mut bytes));
        *buffer = bytes;
    };
    let mut write = |buffers: &[Vec<u8>]| buffers.iter().try_for_each(|bytes| writer.write_all(bytes));
    if count <= CHUNK {
        fill(0, &mut full[0]);
        return write(&full);
    }
    for start in (0..count).step_by(chunks * CHUNK) {
        let batch = filling.par_iter_mut().enumerate();
        let next = || batch.for_each(|(chunk, buffer)| fill(start + chunk * CHUNK, buffer));
        rayon::join(|| write(&full), next).0?;
        std::mem::swap(&mut filling, &mut full);
    }
    write(&full)
}

/// As [`stream`], for lines of cells between spaces.
pub fn stream_lines(
    writer: &mut (impl Write + Send),
    count: usize,
    spell: impl Fn(usize, &mut Line) + Sync,
) -> io::Result<()> {
    stream(writer, count, |index, bytes| {
        let mut line = Line { bytes, separator: b' ' };
        spell(index, &mut line);
        line.end();
    })
}

/// Adds floats in little-endian order.
#[inline(always)]
pub fn put_floats<const N: usize>(bytes: &mut Vec<u8>, values: [f32; N]) {
    bytes.extend_from_slice(values.map(f32::to_le_bytes).as_flattened());
}
