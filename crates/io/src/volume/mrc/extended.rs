//! The extended header: one record for each section, in the layout of SerialEM, Agard or FEI.

use super::{HEADER_BYTES, Record, field};
use crate::problem::Reading;
use crate::shared_file::SharedFile;

/// The bytes that each of SerialEM's flags adds to a record. The first is the angle's.
const SERIALEM_ITEMS: [i16; 11] = [2, 6, 4, 2, 2, 4, 2, 4, 2, 4, 2];
const ANGSTROMS_PER_METRE: f64 = 1e10;

#[derive(Default)]
pub struct Extended {
    /// In degrees.
    pub angles: Option<Vec<f64>>,
    /// In ångströms; 0 if there is none.
    pub pixel_size: f64,
    pub old_fei: bool,
}

enum Layout {
    /// The angle comes first, in hundredths of a degree.
    SerialEm,
    /// The angle is the first float after this many integers. FEI's old layout has none, and 32 floats.
    Agard(usize),
    /// FEI1 and FEI2, which are always little-endian.
    Fei,
}

impl Extended {
    pub fn read(file: &SharedFile, header: Record, sections: usize) -> Reading<Self> {
        let length = header.word(field::EXTENDED_BYTES) as usize;
        let bytes_at = |start: usize, most: usize| {
            let mut bytes = vec![0; most.min(length - start)];
            file.read_at((HEADER_BYTES + start) as u64, &mut bytes).map(|()| bytes)
        };
        let (integers, reals) = (header.short(field::INTEGERS), header.short(field::REALS));
        let flagged = (0..).zip(SERIALEM_ITEMS).map(|(bit, bytes)| (reals >> bit & 1) * bytes).sum::<i16>();
        let (layout, step) = match &header.bytes[field::EXTENDED_TYPE..][..4] {
            b"FEI1" | b"FEI2" => {
                (Layout::Fei, Record { bytes: &bytes_at(0, 4)?, big_endian: false }.word(0) as usize)
            }
            kind if kind == b"SERI" || integers == flagged && kind != b"AGAR" => {
                (Layout::SerialEm, if reals & 1 == 1 { integers.max(0) as usize } else { 0 })
            }
            _ if integers >= 0 && reals > 0 => {
                (Layout::Agard(integers as usize), 4 * (integers as usize + reals as usize))
            }
            _ => return Ok(Self::default()),
        };
        if step == 0 || step.saturating_mul(sections) > length {
            return Ok(Self::default());
        }
        let (mut angles, mut metres) = (Vec::new(), 0.0);
        for section in 0..sections {
            let skipped = if let Layout::Agard(integers) = layout { 4 * integers } else { 0 };
            let bytes = bytes_at(section * step + skipped, (step - skipped).min(256))?;
            let record =
                Record { bytes: &bytes, big_endian: header.big_endian && !matches!(layout, Layout::Fei) };
            let angle;
            (angle, metres) = match layout {
                Layout::SerialEm => (f64::from(record.short(0)) / 100.0, 0.0),
                Layout::Agard(0) if reals == 32 => (record.single(0), record.single(44)),
                Layout::Agard(_) => (record.single(0), 0.0),
                Layout::Fei => (record.double(100), record.double(156)),
            };
            angles.push(angle);
        }
        let sound =
            angles.iter().all(|angle| angle.abs() <= 360.0) && angles.iter().any(|&angle| angle != angles[0]);
        // A pixel of a metre stands for an unknown one.
        let pixel_size = if metres < 1e-3 { metres * ANGSTROMS_PER_METRE } else { 0.0 };
        Ok(Self { angles: sound.then_some(angles), pixel_size, old_fei: matches!(layout, Layout::Agard(_)) })
    }
}
