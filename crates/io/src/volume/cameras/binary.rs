//! The `cameras.bin` and `images.bin` of a COLMAP model, which are little-endian.
//!
//! COLMAP 3.12 added rigs and frames, but `images.bin` still gives each image's whole pose.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use tiepoint_geometry::{Camera, CameraModel, Intrinsics};

use super::MOST_CAMERAS;
use super::model::{posed, supported_model};
use crate::problem::{Problem, Reading, open_file};

/// A keypoint's x and y, and the number of its 3D point.
const POINT_BYTES: u64 = 24;
const LONGEST_NAME: u64 = 1 << 12;

struct Records {
    reader: BufReader<File>,
    /// The bytes that have not been read.
    left: u64,
}

impl Records {
    /// What `read` makes of each record of a file, which starts with their number.
    fn read_all<T>(path: &Path, mut read: impl FnMut(&mut Self) -> Reading<T>) -> Reading<Vec<T>> {
        let (file, left) = open_file(path)?;
        let mut records = Self { reader: BufReader::new(file), left };
        match records.long()? {
            0 => Err(Problem::Mistyped("has no cameras; name a model that has registered images".into())),
            count if count > records.left => Err(Problem::ClaimsTooMuch),
            count if count > MOST_CAMERAS as u64 => {
                Err(Problem::Mistyped(format!("has more cameras than the limit of {MOST_CAMERAS}")))
            }
            count => {
                let found = (0..count).map(|_| read(&mut records)).collect::<Reading<_>>()?;
                if records.left == 0 {
                    Ok(found)
                } else {
                    Err(Problem::damaged("it goes on after its last record"))
                }
            }
        }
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

    fn numbers(&mut self, count: usize) -> Reading<Vec<f64>> {
        let finite = |number: f64| {
            number.is_finite().then_some(number).ok_or_else(|| Problem::damaged("a number is not finite"))
        };
        (0..count).map(|_| finite(f64::from_le_bytes(self.bytes()?))).collect()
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

    fn skip_points(&mut self) -> Reading<()> {
        let bytes = self.long()?.saturating_mul(POINT_BYTES);
        self.consume(bytes)?;
        Ok(self.reader.seek_relative(bytes as i64)?)
    }
}

/// The cameras by their number.
pub fn read_lenses(path: &Path) -> Reading<HashMap<u32, Intrinsics>> {
    let lenses = Records::read_all(path, |records| {
        let (id, number) = (records.word()?, records.word()?);
        let name = CameraModel::from_id(number.into())
            .map_or_else(|| number.to_string(), |model| model.name().into());
        let (model, size) =
            (supported_model(name.as_bytes())?, [records.long()? as usize, records.long()? as usize]);
        Ok((id, Intrinsics::new(model, size, &records.numbers(model.parameter_count())?)))
    })?;
    let (count, by_id) = (lenses.len(), HashMap::from_iter(lenses));
    if by_id.len() == count { Ok(by_id) } else { Err(Problem::damaged("two cameras have one number")) }
}

pub fn read_images(path: &Path, lenses: &HashMap<u32, Intrinsics>) -> Reading<Vec<Camera>> {
    Records::read_all(path, |records| {
        let (_image, pose, id, name) =
            (records.word()?, records.numbers(7)?, records.word()?, records.name()?);
        records.skip_points()?;
        let lens = lenses.get(&id).ok_or_else(|| {
            Problem::Mistyped(format!(
                "names camera {id}, which cameras.bin lacks; take both files from one model"
            ))
        })?;
        posed(lens, name, &pose).ok_or_else(|| Problem::damaged("a rotation is all zeros"))
    })
}
