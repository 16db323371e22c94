//! The files of hulls and tomograms: cameras and masks; tilt series, their angles and volumes.

mod angles;
mod cameras;
mod masks;
mod mrc;

use std::path::Path;

use tiepoint_core::Result;
use tiepoint_image::Source;

pub use self::angles::{angles_beside, read_angles};
pub use self::cameras::{camera_files, read_cameras};
pub use self::masks::{Mask, find_masks};
pub use self::mrc::{MrcWriter, check_mrc_name, is_mrc, write_mrc};
use crate::image::open_pages;

/// Images that stay in their file: the tilts of a series, or the sections of a volume.
pub struct Stack {
    /// At least one.
    pub sections: Vec<Box<dyn Source>>,
    /// In degrees, one for each section, if the file has them.
    pub angles: Option<Vec<f64>>,
    /// In ångströms, if the file has it.
    pub pixel_size: Option<f64>,
}

/// Opens an MRC, TIFF or NPY stack, whatever its name. At most `cache_bytes` of decoded strips are kept.
pub fn open_stack(path: &Path, cache_bytes: usize) -> Result<Stack> {
    match open_pages(path, cache_bytes)? {
        Some(sections) => Ok(Stack { sections, angles: None, pixel_size: None }),
        None => mrc::open(path).map_err(|problem| problem.about(path)),
    }
}
