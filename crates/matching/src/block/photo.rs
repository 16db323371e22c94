//! A photo's features, on the host and on a device.

use tiepoint_core::{Context, RefusalKind, Result};
use tiepoint_image::{Grey, Image};
use tiepoint_scene::{BlockOptions, Photo};

pub use crate::pair::MAX_PHOTO_PIXELS;
use crate::pair::{MIN_SUPPORT, sift_options};
use crate::sift::{Descriptor, DeviceFeatures, Keypoint, Sift};

/// Finds the features of photo after photo on one device.
pub struct Extractor<'a> {
    context: &'a Context,
    sift: Sift<'a>,
}

impl<'a> Extractor<'a> {
    /// It takes its memory with the first photo.
    pub fn new(context: &'a Context) -> Self {
        Self { context, sift: Sift::new(context) }
    }

    /// Refuses an `image` that has too few features to be matched.
    pub fn extract(&mut self, image: &Image, options: &BlockOptions) -> Result<Photo> {
        let grey = Grey::of(image);
        let options = sift_options(&grey, false, options.max_keypoints);
        let found =
            self.sift.extract(&grey.upload(self.context)?, &options)?.into_host()?.clear_of_gaps(&grey);
        let count = found.keypoints.len();
        if count < MIN_SUPPORT {
            return Err(RefusalKind::TooFewFeatures
                .error(format!("has {count} features: it is blank, blurred or too small to match")));
        }
        let keypoints = found.keypoints.iter().map(|own| [own.x, own.y, own.size, own.angle]).collect();
        Ok(Photo { size: grey.size(), spherical: false, keypoints, descriptors: found.descriptors })
    }
}

/// A photo on a device, ready to be matched.
pub struct Resident {
    pub(crate) size: [usize; 2],
    pub(crate) spherical: bool,
    pub(crate) keypoints: Vec<Keypoint>,
    pub(crate) features: DeviceFeatures,
}

impl Resident {
    /// It uses the calling thread alone, so others may wait for it.
    pub fn new(context: &Context, photo: Photo) -> Result<Self> {
        let keypoint = |&[x, y, size, angle]: &[f32; 4]| Keypoint {
            x,
            y,
            size,
            angle,
            response: 0.0,
            octave: 0,
            level: 0,
        };
        let keypoints: Vec<Keypoint> = photo.keypoints.iter().map(keypoint).collect();
        let features = DeviceFeatures {
            keypoints: context.adopt_alone(keypoints.clone())?,
            descriptors: context.adopt_alone(photo.descriptors)?,
        };
        Ok(Self { size: photo.size, spherical: photo.spherical, keypoints, features })
    }

    /// The memory that this many features take.
    pub fn bytes(features: usize) -> usize {
        features * (size_of::<Descriptor>() + 2 * size_of::<Keypoint>())
    }
}
