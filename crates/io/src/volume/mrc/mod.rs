//! MRC, the stacks and volumes of electron microscopy (Cheng et al. 2015), with the variants of IMOD and FEI.

mod extended;
mod permuted;
mod read;
mod write;

pub use self::read::{is_mrc, open};
pub use self::write::{MrcWriter, check_mrc_name, write_mrc};

const HEADER_BYTES: usize = 1024;

/// Where the header's fields start, in bytes.
mod field {
    pub const SIZE: usize = 0;
    pub const MODE: usize = 12;
    pub const SAMPLING: usize = 28;
    pub const CELL: usize = 40;
    pub const CELL_ANGLES: usize = 52;
    pub const AXES: usize = 64;
    pub const LEAST: usize = 76;
    pub const GREATEST: usize = 80;
    pub const MEAN: usize = 84;
    pub const SPACE_GROUP: usize = 88;
    pub const EXTENDED_BYTES: usize = 92;
    pub const EXTENDED_TYPE: usize = 104;
    pub const VERSION: usize = 108;
    pub const INTEGERS: usize = 128;
    pub const REALS: usize = 130;
    pub const IMOD_STAMP: usize = 152;
    pub const IMOD_FLAGS: usize = 156;
    pub const MAP: usize = 208;
    pub const MACHINE: usize = 212;
    pub const DEVIATION: usize = 216;
    pub const LABELS: usize = 220;
    pub const FIRST_LABEL: usize = 224;
}

/// Bytes that hold numbers in one byte order. Reading past their end gives zeros.
#[derive(Clone, Copy)]
struct Record<'a> {
    bytes: &'a [u8],
    big_endian: bool,
}

impl Record<'_> {
    fn little<const N: usize>(self, at: usize) -> [u8; N] {
        let mut bytes = *self.bytes.get(at..).and_then(<[u8]>::first_chunk).unwrap_or(&[0; N]);
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }

    fn short(self, at: usize) -> i16 {
        i16::from_le_bytes(self.little(at))
    }

    fn word(self, at: usize) -> u32 {
        u32::from_le_bytes(self.little(at))
    }

    fn single(self, at: usize) -> f64 {
        f32::from_le_bytes(self.little(at)).into()
    }

    fn double(self, at: usize) -> f64 {
        f64::from_le_bytes(self.little(at))
    }
}
