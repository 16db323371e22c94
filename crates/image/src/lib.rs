//! Images and what is done to one image at a time.

mod raster;

pub use raster::{Georeference, Image, MAX_PIXELS, Sample, SampleType, Samples};
