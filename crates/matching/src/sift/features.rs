//! What SIFT gives, on the host and on the device.

use bytemuck::{Pod, Zeroable};
use tiepoint_core::{Buffer, Context, Result};
use tiepoint_image::Grey;
pub use tiepoint_scene::Descriptor;

/// A keypoint's place is taken from about this many of its sizes around it.
const SUPPORT_IN_SIZES: f32 = 1.5;

/// Where a feature lies.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Keypoint {
    /// Pixels to the right of the centre of the top-left pixel.
    pub x: f32,
    /// Pixels below it.
    pub y: f32,
    /// Twice the blur at which it was found, in pixels.
    pub size: f32,
    /// Its direction in degrees from 0 to 360, from x towards y.
    pub angle: f32,
    /// The magnitude of the difference of Gaussians there, with white as 1.
    pub response: f32,
    pub(crate) octave: u16,
    pub(crate) level: u16,
}

impl Keypoint {
    /// x and y.
    pub fn position(&self) -> [f32; 2] {
        [self.x, self.y]
    }

    /// Whether it lies clear of pixels without data, whose edge moves with the image, not with the scene.
    pub(crate) fn is_clear(&self, grey: &Grey) -> bool {
        grey.holds_data_around(self.position(), SUPPORT_IN_SIZES * self.size)
    }

    /// Whether the two differ in direction at the most.
    pub(crate) fn same_place(&self, other: &Self) -> bool {
        (self.x, self.y, self.size, self.response) == (other.x, other.y, other.size, other.response)
    }
}

/// Keypoints and their descriptors, in an order that depends on the image and the options alone.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Features {
    /// The keypoints.
    pub keypoints: Vec<Keypoint>,
    /// One for each keypoint.
    pub descriptors: Vec<Descriptor>,
}

impl Features {
    /// Without those next to pixels of `grey` that hold no data.
    pub(crate) fn clear_of_gaps(mut self, grey: &Grey) -> Self {
        let mut keypoints = self.keypoints.iter();
        self.descriptors.retain(|_| keypoints.next().is_some_and(|keypoint| keypoint.is_clear(grey)));
        self.keypoints.retain(|keypoint| keypoint.is_clear(grey));
        self
    }

    /// Those that the image of this `width` would have with left and right exchanged.
    pub(crate) fn mirrored(mut self, width: usize) -> Self {
        for keypoint in &mut self.keypoints {
            keypoint.x = (width - 1) as f32 - keypoint.x;
            keypoint.angle = (180.0 - keypoint.angle).rem_euclid(360.0);
        }
        // A descriptor is mirrored about its own direction, which runs along its rows.
        for descriptor in &mut self.descriptors {
            *descriptor = std::array::from_fn(|index| {
                let (row, column, direction) = (index / 32, index / 8 % 4, index % 8);
                descriptor[(3 - row) * 32 + column * 8 + (8 - direction) % 8]
            });
        }
        self
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.keypoints.append(&mut other.keypoints);
        self.descriptors.append(&mut other.descriptors);
    }
}

/// [`Features`] on the device.
pub struct DeviceFeatures {
    /// The keypoints.
    pub keypoints: Buffer<Keypoint>,
    /// One for each keypoint.
    pub descriptors: Buffer<Descriptor>,
}

impl DeviceFeatures {
    /// Copies features to the device.
    pub fn upload(context: &Context, features: &Features) -> Result<Self> {
        Ok(Self {
            keypoints: context.upload(&features.keypoints)?,
            descriptors: context.upload(&features.descriptors)?,
        })
    }

    /// The features, on the host.
    pub fn into_host(self) -> Result<Features> {
        Ok(Features { keypoints: self.keypoints.into_vec()?, descriptors: self.descriptors.into_vec()? })
    }
}
