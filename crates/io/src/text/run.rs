//! Runs of whole lines, which are parsed in parallel.

use memchr::{memchr, memchr_iter};
use rayon::prelude::*;

use super::Lines;
use crate::problem::Reading;

/// What one thread parses at a time.
const PIECE_BYTES: usize = 1 << 18;
/// A run has this many pieces for each thread, for up to so many threads.
const PIECES_PER_THREAD: usize = 4;
const MOST_THREADS: usize = 16;

/// Whole lines.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub text: &'a [u8],
    pub ending: u8,
    /// The number of lines before them.
    pub before: usize,
}

impl<'a> Run<'a> {
    /// Takes the next lines, up to `most` of them.
    pub fn take(lines: &'a mut Lines, most: u64) -> Reading<Option<Self>> {
        let (ending, before) = (lines.ending, lines.taken);
        let text = lines
            .take(most, PIECE_BYTES * PIECES_PER_THREAD * rayon::current_num_threads().min(MOST_THREADS))?;
        Ok((!text.is_empty()).then_some(Self { text, ending, before }))
    }

    /// Its lines, in runs for one thread each.
    pub fn pieces(self) -> Vec<Self> {
        let (mut rest, mut pieces) = (self, Vec::new());
        while !rest.text.is_empty() {
            let least = PIECE_BYTES.min(rest.text.len());
            let end =
                memchr(self.ending, &rest.text[least..]).map_or(rest.text.len(), |more| least + more + 1);
            let (text, after) = rest.text.split_at(end);
            pieces.push(Self { text, ..rest });
            rest = Self { text: after, before: rest.before + memchr_iter(self.ending, text).count(), ..self };
        }
        pieces
    }

    /// What `parse` makes of each piece, in order.
    pub fn parse<T: Send>(self, parse: impl Fn(Self) -> Reading<T> + Send + Sync) -> Reading<Vec<T>> {
        self.pieces().into_par_iter().map(parse).collect::<Vec<_>>().into_iter().collect()
    }
}
