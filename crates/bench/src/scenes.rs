//! The benchmark's input: aerial photos if there is a data folder, else generated textures.

use std::path::{Path, PathBuf};

use tiepoint::{Image, Result, Sample, read_image};
use tiepoint_image::Grey;
use tiepoint_image::synthetic::{Texture, render};

const PHOTOS: [&str; 6] = ["DJI_0025", "DJI_0026", "DJI_0027", "DJI_0028", "DJI_0029", "DJI_0031"];
const PHOTO_SIZE: [usize; 2] = [1600, 900];
pub const SHIFT: [f64; 2] = [37.3, -21.6];

pub struct Scenes {
    pub data: Option<PathBuf>,
    photos: Vec<Image>,
}

impl Scenes {
    pub fn new(data: Option<&Path>) -> Result<Self> {
        let photo = |(index, name): (usize, &&str)| match data {
            Some(data) => read_image(&data.join(format!("images/aerial/brighton/{name}.jpg"))),
            // Each overlaps the last by two thirds.
            None => Ok(Self::texture(PHOTO_SIZE, [0.0, 300.3 * index as f64])),
        };
        Ok(Self {
            data: data.map(Path::to_owned),
            photos: PHOTOS.iter().enumerate().map(photo).collect::<Result<_>>()?,
        })
    }

    pub fn texture([width, height]: [usize; 2], [right, down]: [f64; 2]) -> Image {
        render(width, height, |x, y| u8::nearest(Texture(0).at(x + right, y + down)))
    }

    /// A square texture, and the same shifted.
    pub fn shifted(side: usize) -> Vec<Image> {
        [[0.0; 2], SHIFT].map(|shift| Self::texture([side; 2], shift)).into()
    }

    /// Two photos that follow each other.
    pub fn pair(&self) -> Vec<Image> {
        self.photos[3..5].to_vec()
    }

    /// The photos in grey, two across and three down; cut or repeated to a square of `side`.
    pub fn mosaic(&self, side: Option<usize>) -> Image {
        let greys: Vec<Grey> = self.photos.iter().map(Grey::of).collect();
        let [width, height] = greys[0].size();
        render(side.unwrap_or(2 * width), side.unwrap_or(3 * height), |x, y| {
            let (x, y) = (x as usize, y as usize);
            greys[y / height % 3 * 2 + x / width % 2].level(x % width, y % height) as u8
        })
    }
}
