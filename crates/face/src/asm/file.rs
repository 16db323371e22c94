//! A model as bytes. `docs/formats.md` gives the layout.

use nalgebra::{DMatrix, DVector};
use tiepoint_core::{Error, Result};

use super::descriptor::LENGTH;
use super::shape::{ShapeModel, as_points, as_vector};
use super::{Judge, LandmarkModel, Stage, View};

const MAGIC: &[u8] = b"tiepoint asm";
const VERSION: u32 = 1;

impl LandmarkModel {
    /// The model of 78 points that comes with tiepoint.
    pub fn built_in() -> Self {
        Self::from_bytes(include_bytes!("../../data/face78.asm")).expect("the embedded model is whole")
    }

    /// The model as a file holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut words = vec![VERSION];
        let list = |words: &mut Vec<u32>, list: &[u32]| words.extend([list.len() as u32].iter().chain(list));
        let numbers = |words: &mut Vec<u32>, numbers: &[f32]| list(words, bytemuck::cast_slice(numbers));
        list(&mut words, &self.mirror);
        words.push(self.views.len() as u32);
        for View { yaw_sign, shape, seen, stages, judge } in &self.views {
            words.push(*yaw_sign as u32);
            list(&mut words, seen);
            let mean = as_vector(&shape.mean);
            for part in [
                mean.as_slice(),
                shape.deviations.as_slice(),
                shape.modes.as_slice(),
                judge.voters.as_slice(),
            ] {
                numbers(&mut words, part);
            }
            words.extend([judge.step.to_bits(), judge.usual.to_bits(), stages.len() as u32]);
            for stage in stages {
                words.push(stage.step.to_bits());
                numbers(&mut words, stage.voters.as_slice());
                numbers(&mut words, stage.gain.as_slice());
            }
        }
        let mut bytes: Vec<u8> =
            MAGIC.iter().copied().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect();
        bytes.extend(xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    /// The model of a file's bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let refuse = |problem: &str| Error::InvalidInput(problem.into());
        let body = bytes
            .strip_prefix(MAGIC)
            .ok_or_else(|| refuse("is no landmark model; make one with train-asm"))?;
        let mut words = Words(body.as_chunks().0);
        if let Some(version) = words.word().filter(|&version| version > VERSION) {
            return Err(refuse(&format!(
                "has format version {version}, and only {VERSION} is known; update tiepoint"
            )));
        }
        let is_whole =
            |(rest, sum): (&[u8], &[u8; 8])| xxhash_rust::xxh3::xxh3_64(rest).to_le_bytes() == *sum;
        let model = bytes.split_last_chunk().is_some_and(is_whole).then(|| words.model());
        model.flatten().ok_or_else(|| refuse("is cut short or damaged; copy it again, or train it anew"))
    }
}

/// Each read gives `None` unless what it finds is usable.
struct Words<'a>(&'a [[u8; 4]]);

impl Words<'_> {
    fn word(&mut self) -> Option<u32> {
        self.0.split_off_first().map(|word| u32::from_le_bytes(*word))
    }

    fn positive(&mut self) -> Option<f32> {
        self.word().map(f32::from_bits).filter(|number| number.is_finite() && *number > 0.0)
    }

    fn list(&mut self) -> Option<Vec<u32>> {
        let count = self.word()? as usize;
        Some(self.0.split_off(..count)?.iter().map(|word| u32::from_le_bytes(*word)).collect())
    }

    fn numbers(&mut self) -> Option<Vec<f32>> {
        Some(bytemuck::cast_vec(self.list()?))
            .filter(|numbers: &Vec<f32>| numbers.iter().all(|number| number.is_finite()))
    }

    fn matrix(&mut self, rows: usize) -> Option<DMatrix<f32>> {
        let numbers =
            self.numbers().filter(|numbers| !numbers.is_empty() && numbers.len().is_multiple_of(rows))?;
        Some(DMatrix::from_vec(rows, numbers.len() / rows, numbers))
    }

    fn model(&mut self) -> Option<LandmarkModel> {
        let mirror = self.list()?;
        let views: Vec<View> = (0..self.word()?).map(|_| self.view()).collect::<Option<_>>()?;
        let points = views.first()?.shape.mean.len();
        let fits = views.iter().all(|view| view.shape.mean.len() == points)
            && [0, points].contains(&mirror.len())
            && mirror.iter().all(|&partner| (partner as usize) < points);
        fits.then_some(LandmarkModel { mirror, views })
    }

    fn view(&mut self) -> Option<View> {
        let (yaw_sign, seen) = (self.word()? as i32, self.list()?);
        let mean: Vec<_> = as_points(&self.numbers()?).collect();
        let (deviations, rows) = (DVector::from_vec(self.numbers()?), 2 * mean.len());
        let modes = self.matrix(rows).filter(|modes| modes.ncols() == deviations.len())?;
        let voters = self.matrix(LENGTH).filter(|voters| voters.ncols() == seen.len())?;
        let judge = Judge { voters, step: self.positive()?, usual: self.positive()? };
        let stages = (0..self.word()?).map(|_| {
            let step = self.positive()?;
            let voters = self.matrix(LENGTH).filter(|voters| voters.ncols().is_multiple_of(seen.len()))?;
            let gain =
                self.matrix(rows).filter(|gain| gain.ncols() == voters.ncols() + deviations.len() + 1)?;
            Some(Stage { step, voters, gain })
        });
        let stages = stages.collect::<Option<_>>()?;
        let fits = (-1..=1).contains(&yaw_sign) && seen.iter().all(|&point| (point as usize) < mean.len());
        fits.then_some(View { yaw_sign, shape: ShapeModel { mean, modes, deviations }, seen, stages, judge })
    }
}
