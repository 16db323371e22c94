//! An image as a file holds it: any number of bands of one sample type, on the host.

use bytemuck::Pod;
use tiepoint_core::{Error, Result};

use crate::BandLabel;
use crate::lapped::LappedOrigin;

/// The most pixels in one image: 2³⁰, as in 32,768 × 32,768.
pub const MAX_PIXELS: u64 = 1 << 30;
/// The longest side. Positions in single precision keep an eighth of a pixel up to here.
pub(crate) const MAX_SIDE: u64 = 1 << 20;
/// The most bytes of samples in one image.
const MAX_BYTES: u64 = 1 << 33;

/// A number type that images are made of.
pub trait Sample: Pod + PartialOrd + Send + Sync + Into<f64> {
    /// Its tag.
    const TYPE: SampleType;
    /// The nearest value of this type; integers saturate, and NaN becomes 0 for them.
    fn nearest(value: f64) -> Self;
    /// Tags a vector of this type.
    fn wrap(values: Vec<Self>) -> Samples;
}

/// Adding this to a number below 2⁵¹ leaves its nearest integer, or the even one of two, in the low bits.
pub(crate) const ROUNDER: f64 = (3u64 << 51) as f64;

// `round_ties_even` would be a call, on processors that may lack the instruction.
macro_rules! nearest {
    (integer $type:ident, $value:ident) => {{
        let value = if $value.is_nan() { 0.0 } else { $value.clamp($type::MIN.into(), $type::MAX.into()) };
        (value + ROUNDER).to_bits() as $type
    }};
    (float $type:ident, $value:ident) => {
        $value as $type
    };
}

macro_rules! sample_types {
    ($($variant:ident $type:ident $name:literal $kind:ident;)*) => {
        /// The type of an image's samples.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum SampleType { $(#[doc = $name] $variant,)* }

        /// An image's samples: row after row, with the bands of a pixel side by side.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Samples { $(#[doc = $name] $variant(Vec<$type>),)* }

        impl SampleType {
            /// Its name in NumPy, such as `uint8`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The size of one sample.
            pub fn bytes(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }
        }

        impl Samples {
            /// No samples, of the given type.
            #[doc(hidden)]
            pub fn empty(sample_type: SampleType) -> Self {
                match sample_type { $(SampleType::$variant => Self::$variant(Vec::new()),)* }
            }

            /// The type of the samples.
            pub fn sample_type(&self) -> SampleType {
                match self { $(Self::$variant(_) => SampleType::$variant,)* }
            }
        }

        $(impl Sample for $type {
            const TYPE: SampleType = SampleType::$variant;

            #[inline]
            fn nearest(value: f64) -> Self {
                nearest!($kind $type, value)
            }

            fn wrap(values: Vec<Self>) -> Samples {
                Samples::$variant(values)
            }
        })*
    };
}

sample_types! {
    U8 u8 "uint8" integer;
    I8 i8 "int8" integer;
    U16 u16 "uint16" integer;
    I16 i16 "int16" integer;
    U32 u32 "uint32" integer;
    I32 i32 "int32" integer;
    F32 f32 "float32" float;
    F64 f64 "float64" float;
}

impl SampleType {
    /// Whether it holds fractions and NaN.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// Evaluates `$body` with `$values` bound to the vector inside some [`Samples`], whatever its type.
#[macro_export]
macro_rules! with_samples {
    ($samples:expr, $values:ident => $body:expr) => {
        match $samples {
            $crate::Samples::U8($values) => $body,
            $crate::Samples::I8($values) => $body,
            $crate::Samples::U16($values) => $body,
            $crate::Samples::I16($values) => $body,
            $crate::Samples::U32($values) => $body,
            $crate::Samples::I32($values) => $body,
            $crate::Samples::F32($values) => $body,
            $crate::Samples::F64($values) => $body,
        }
    };
}

/// Where an image lies on the ground, as GeoTIFF's tags say it. An empty field is an absent tag.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Georeference {
    /// `ModelPixelScaleTag`.
    pub pixel_scale: Vec<f64>,
    /// `ModelTiepointTag`.
    pub tie_points: Vec<f64>,
    /// `ModelTransformationTag`.
    pub transformation: Vec<f64>,
    /// `GeoKeyDirectoryTag`.
    pub keys: Vec<u16>,
    /// `GeoDoubleParamsTag`.
    pub doubles: Vec<f64>,
    /// `GeoAsciiParamsTag`.
    pub text: String,
    /// `RPCCoefficientTag`.
    pub rpc: Vec<f64>,
}

/// An image in host memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    width: usize,
    height: usize,
    bands: usize,
    samples: Samples,
    pub(crate) mask: Option<Vec<bool>>,
    /// Whether the last of two or more bands is opacity.
    pub alpha: bool,
    /// The value that marks a missing sample, unless there is a [mask](Self::mask). NaN always does.
    pub nodata: Option<f64>,
    /// Where the image lies on the ground, if its file said so.
    pub georeference: Option<Georeference>,
    /// What the first bands mean, if the file says so.
    pub labels: Vec<BandLabel>,
    /// How it was made, if it holds the coefficients of a lapped transform.
    pub lapped: Option<LappedOrigin>,
}

impl Image {
    /// An image of `values`, row after row, with the bands of a pixel side by side.
    pub fn new<T: Sample>(width: usize, height: usize, bands: usize, values: Vec<T>) -> Result<Self> {
        Self::check_size(width as u64, height as u64, bands as u64, T::TYPE)?;
        if values.len() != width * height * bands {
            let count = values.len();
            return Err(Error::InvalidInput(format!("{count} samples are not {width} x {height} x {bands}")));
        }
        Ok(Self {
            width,
            height,
            bands,
            samples: T::wrap(values),
            mask: None,
            alpha: false,
            nodata: None,
            georeference: None,
            labels: Vec::new(),
            lapped: None,
        })
    }

    /// Refuses an empty image, or one past the limits. Readers call it before they allocate.
    #[doc(hidden)]
    pub fn check_size(width: u64, height: u64, bands: u64, sample_type: SampleType) -> Result<()> {
        let pixels = width.saturating_mul(height);
        let bytes = pixels.saturating_mul(bands).saturating_mul(sample_type.bytes() as u64);
        let problem = if bytes == 0 {
            "empty"
        } else if pixels > MAX_PIXELS || width.max(height) > MAX_SIDE || bytes > MAX_BYTES {
            "past the limit of 2^30 pixels, 2^20 on a side and 8 GiB; crop or reduce it"
        } else {
            return Ok(());
        };
        Err(Error::InvalidInput(format!(
            "an image of {width} x {height} pixels in {bands} band(s) is {problem}"
        )))
    }

    /// Pixels in a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// Samples in a pixel, opacity included.
    pub fn bands(&self) -> usize {
        self.bands
    }

    /// The bands that are not opacity.
    pub fn value_bands(&self) -> usize {
        self.bands - usize::from(self.alpha && self.bands > 1)
    }

    /// The samples.
    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    /// The samples, without a copy.
    pub fn into_samples(self) -> Samples {
        self.samples
    }

    /// The type of the samples.
    pub fn sample_type(&self) -> SampleType {
        self.samples.sample_type()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_checked() {
        assert!(Image::new(2, 2, 1, vec![0u8; 3]).is_err());
        assert!(Image::new(0, 2, 1, Vec::<u8>::new()).unwrap_err().to_string().contains("empty"));
        assert!(Image::check_size(1 << 15, 1 << 15, 3, SampleType::U16).is_ok());
        assert!(
            Image::check_size(u64::MAX, u64::MAX, 1, SampleType::U8)
                .unwrap_err()
                .to_string()
                .contains("limit")
        );
    }

    #[test]
    fn integers_round_to_even_and_saturate() {
        for value in [f64::NAN, f64::INFINITY, -1e300, -3e9, -128.5, -2.5, -0.4, 0.5, 1.5, 254.6, 3e9 + 0.5] {
            let whole = value.round_ties_even();
            assert_eq!((u8::nearest(value), i8::nearest(value)), (whole as u8, whole as i8));
            assert_eq!((u32::nearest(value), i32::nearest(value)), (whole as u32, whole as i32));
        }
    }
}
