//! Decodes the GPS times of a LAZ file in point format 1, 3, 4 or 5.
//!
//! The crate `laz` does that by a recursion which damaged data drives until the stack overflows.

use std::io::{self, ErrorKind, Read};

use laz::decoders::ArithmeticDecoder;
use laz::decompressors::{IntegerDecompressor, IntegerDecompressorBuilder};
use laz::models::{ArithmeticModel, ArithmeticModelBuilder};
use laz::record::FieldDecompressor;

/// The version of the item that is coded so.
pub const VERSION: u16 = 2;
/// Times are predicted within this many interleaved sequences.
const SEQUENCES: usize = 4;

pub struct Times {
    /// The symbols of a sequence whose step is 0, and of one whose step is not.
    resting: ArithmeticModel,
    running: ArithmeticModel,
    corrections: IntegerDecompressor,
    sequences: [Sequence; SEQUENCES],
    current: usize,
    newest: usize,
}

#[derive(Clone, Copy, Default)]
struct Sequence {
    /// The bits of its latest time. Differences are those of the bits, taken as integers.
    time: i64,
    step: i32,
    /// The differences that were far from a multiple of the step. The fourth becomes the step.
    misses: u8,
}

impl Times {
    pub fn new() -> Self {
        let [resting, running] = [6, 516].map(|symbols| ArithmeticModelBuilder::new(symbols).build());
        let corrections = IntegerDecompressorBuilder::new().bits(32).contexts(9).build_initialized();
        Self { resting, running, corrections, sequences: Default::default(), current: 0, newest: 0 }
    }

    /// Decodes one symbol and what it announces. Gives `false` if it only changed the sequence.
    fn pass(&mut self, decoder: &mut ArithmeticDecoder<impl Read>) -> io::Result<bool> {
        let sequence = &mut self.sequences[self.current];
        let (step, resting) = (sequence.step, sequence.step == 0);
        let symbol = decoder.decode_symbol(if resting { &mut self.resting } else { &mut self.running })?;
        let mut difference = |multiple: i32, context| {
            self.corrections.decompress(decoder, step.wrapping_mul(multiple), context)
        };
        let multiple = symbol as i32;
        match (resting, symbol) {
            (true, 0) | (false, 511) => {}
            (true, 1) => {
                (sequence.step, sequence.misses) = (difference(0, 0)?, 0);
                sequence.advance(sequence.step);
            }
            (true, 2) | (false, 512) => {
                let high = self.corrections.decompress(decoder, (sequence.time >> 32) as i32, 8)?;
                let time = i64::from(high) << 32 | i64::from(decoder.read_int()?);
                self.newest = (self.newest + 1) % SEQUENCES;
                (self.current, self.sequences[self.newest]) =
                    (self.newest, Sequence { time, step: 0, misses: 0 });
            }
            (true, _) | (false, 513..) => {
                self.current = (self.current + symbol as usize - if resting { 2 } else { 512 }) % SEQUENCES;
                return Ok(false);
            }
            (false, 0) => sequence.miss(difference(0, 7)?),
            (false, 1) => {
                sequence.advance(difference(1, 1)?);
                sequence.misses = 0;
            }
            (false, 2..10) => sequence.advance(difference(multiple, 2)?),
            (false, 10..500) => sequence.advance(difference(multiple, 3)?),
            (false, 500) => sequence.miss(difference(500, 4)?),
            (false, 501..510) => sequence.advance(difference(500 - multiple, 5)?),
            (false, 510) => sequence.miss(difference(-10, 6)?),
        }
        Ok(true)
    }
}

impl Sequence {
    fn advance(&mut self, difference: i32) {
        self.time = self.time.wrapping_add(difference.into());
    }

    fn miss(&mut self, difference: i32) {
        self.advance(difference);
        self.misses += 1;
        if self.misses > 3 {
            (self.step, self.misses) = (difference, 0);
        }
    }
}

impl<R: Read> FieldDecompressor<R> for Times {
    fn size_of_field(&self) -> usize {
        size_of::<f64>()
    }

    fn decompress_first(&mut self, source: &mut R, time: &mut [u8]) -> io::Result<()> {
        source.read_exact(time)?;
        self.sequences[0].time = i64::from_le_bytes(*time.first_chunk().ok_or(ErrorKind::InvalidData)?);
        Ok(())
    }

    fn decompress_with(&mut self, decoder: &mut ArithmeticDecoder<R>, time: &mut [u8]) -> io::Result<()> {
        for _ in 0..SEQUENCES {
            if self.pass(decoder)? {
                time.copy_from_slice(&self.sequences[self.current].time.to_le_bytes());
                return Ok(());
            }
        }
        Err(ErrorKind::InvalidData.into())
    }
}
