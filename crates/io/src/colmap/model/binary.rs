//! The binary form of a COLMAP model, which is little-endian.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use tiepoint_geometry::{CameraModel, Intrinsics};

use super::check_count;
use super::draft::{Draft, known_model};
use crate::problem::{Problem, Reading, open_file};

/// A keypoint's x and y, and the number of its point.
const KEYPOINT_BYTES: u64 = 24;
/// An image's number, and a keypoint's index in it.
const TRACK_ELEMENT_BYTES: u64 = 8;
const LONGEST_NAME: u64 = 1 << 12;

struct Records {
    reader: BufReader<File>,
    /// The bytes that have not been read.
    left: u64,
}

impl Records {
    /// Has `read` take each record of a file, which starts with their number.
    fn for_each(path: &Path, mut read: impl FnMut(&mut Self) -> Reading<()>) -> Reading<()> {
        let (file, left) = open_file(path)?;
        let mut records = Self { reader: BufReader::new(file), left };
        let count = records.long()?;
        if count > records.left {
            return Err(Problem::ClaimsTooMuch);
        }
        (0..count).try_for_each(|_| read(&mut records))?;
        if records.left == 0 { Ok(()) } else { Err(Problem::damaged("it goes on after its last record")) }
    }

    fn consume(&mut self, bytes: u64) -> Reading<()> {
        self.left = self.left.checked_sub(bytes).ok_or(Problem::CutShort)?;
        Ok(())
    }

    fn bytes<const N: usize>(&mut self) -> Reading<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes)?;
        self.consume(N as u64).map(|()| bytes)
    }

    fn word(&mut self) -> Reading<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn long(&mut self) -> Reading<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn number(&mut self) -> Reading<f64> {
        let number = f64::from_le_bytes(self.bytes()?);
        if number.is_finite() { Ok(number) } else { Err(Problem::damaged("a number is not finite")) }
    }

    fn numbers(&mut self, count: usize) -> Reading<Vec<f64>> {
        (0..count).map(|_| self.number()).collect()
    }

    fn name(&mut self) -> Reading<String> {
        let mut name = Vec::new();
        let length = self.reader.by_ref().take(LONGEST_NAME).read_until(0, &mut name)?;
        self.consume(length as u64)?;
        match name.strip_suffix(&[0]) {
            Some(name) => Ok(String::from_utf8_lossy(name).into()),
            None if self.left == 0 => Err(Problem::CutShort),
            None => Err(Problem::damaged("an image's name has no end")),
        }
    }

    /// Passes over a count, and that many items.
    fn skip_list(&mut self, item_bytes: u64) -> Reading<()> {
        let bytes = self.long()?.saturating_mul(item_bytes);
        self.consume(bytes)?;
        Ok(self.reader.seek_relative(bytes as i64)?)
    }
}

pub fn read_cameras(path: &Path, draft: &mut Draft) -> Reading<()> {
    Records::for_each(path, |records| {
        let (id, number) = (records.word()?, records.word()?);
        let model = known_model(CameraModel::from_id(number.into()), number.to_string().as_bytes())?;
        let size = [records.long()? as usize, records.long()? as usize];
        let intrinsics = Intrinsics::new(model, size, &records.numbers(model.parameter_count())?);
        draft.add_camera(id.into(), intrinsics).map_err(Problem::Mistyped)?;
        check_count(draft.model.cameras.len())
    })
}

pub fn read_points(path: &Path, draft: &mut Draft) -> Reading<()> {
    Records::for_each(path, |records| {
        let (id, position, colour) = (records.long()?, records.numbers(3)?, records.bytes()?);
        let _error = records.long()?;
        records.skip_list(TRACK_ELEMENT_BYTES)?;
        draft.add_point(id, &position, colour).map_err(Problem::Mistyped)
    })
}

pub fn read_images(path: &Path, draft: &mut Draft) -> Reading<()> {
    Records::for_each(path, |records| {
        let (_id, pose, camera, name) =
            (records.word()?, records.numbers(7)?, records.word()?, records.name()?);
        draft.add_image(name, camera.into(), &pose).map_err(Problem::Mistyped)?;
        check_count(draft.model.images.len())?;
        if !draft.has_points() {
            return records.skip_list(KEYPOINT_BYTES);
        }
        for feature in 0..records.long()? {
            let pixel = [records.number()?, records.number()?];
            draft.add_keypoint(feature as usize, pixel, records.long()?);
        }
        Ok(())
    })
}
