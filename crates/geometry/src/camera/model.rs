//! The list of COLMAP 4's camera models.

use super::lens::LensKind;

/// A camera model of COLMAP. Its discriminant is COLMAP's number for it.
///
/// The parameters start with one focal length or two, and the principal point. The terms of the lens follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CameraModel {
    /// No distortion, and square pixels.
    SimplePinhole,
    /// No distortion.
    Pinhole,
    /// One radial term.
    SimpleRadial,
    /// Two radial terms.
    Radial,
    /// Two radial and two tangential terms.
    OpenCv,
    /// A fisheye with four radial terms.
    OpenCvFisheye,
    /// A rational radial function, and two tangential terms.
    FullOpenCv,
    /// Devernay and Faugeras's field-of-view model.
    Fov,
    /// A fisheye with one radial term.
    SimpleRadialFisheye,
    /// A fisheye with two radial terms.
    RadialFisheye,
    /// A fisheye with radial, tangential and thin-prism terms.
    ThinPrismFisheye,
    /// A fisheye whose tangential and thin-prism terms act on the result of six radial ones.
    RadTanThinPrismFisheye,
    /// Fitzgibbon's division model, with square pixels.
    SimpleDivision,
    /// Fitzgibbon's division model.
    Division,
    /// An equidistant fisheye with square pixels.
    SimpleFisheye,
    /// An equidistant fisheye.
    Fisheye,
    /// The enhanced unified model.
    Eucm,
    /// A panorama of the whole sphere. Its only parameters are its width and height.
    Equirectangular,
}

pub(super) struct Layout {
    model: CameraModel,
    name: &'static str,
    parameter_names: &'static str,
    pub kind: LensKind,
    /// How many parameters are focal lengths.
    pub focal_lengths: usize,
    /// The place among the lens's terms of each parameter after the principal point.
    pub terms: &'static [usize],
}

#[rustfmt::skip]
static LAYOUTS: [Layout; 18] = {
    use {CameraModel as Model, LensKind::*};
    const fn row(
        model: Model, name: &'static str, parameter_names: &'static str, kind: LensKind, focal_lengths: usize, terms: &'static [usize],
    ) -> Layout {
        Layout { model, name, parameter_names, kind, focal_lengths, terms }
    }
    [
        row(Model::SimplePinhole, "SIMPLE_PINHOLE", "f cx cy", Polynomial, 1, &[]),
        row(Model::Pinhole, "PINHOLE", "fx fy cx cy", Polynomial, 2, &[]),
        row(Model::SimpleRadial, "SIMPLE_RADIAL", "f cx cy k", Polynomial, 1, &[0]),
        row(Model::Radial, "RADIAL", "f cx cy k1 k2", Polynomial, 1, &[0, 1]),
        row(Model::OpenCv, "OPENCV", "fx fy cx cy k1 k2 p1 p2", Polynomial, 2, &[0, 1, 7, 8]),
        row(Model::OpenCvFisheye, "OPENCV_FISHEYE", "fx fy cx cy k1 k2 k3 k4", Fisheye, 2, &[0, 1, 2, 3]),
        row(Model::FullOpenCv, "FULL_OPENCV", "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6", Polynomial, 2, &[0, 1, 7, 8, 2, 4, 5, 6]),
        row(Model::Fov, "FOV", "fx fy cx cy omega", Fov, 2, &[0]),
        row(Model::SimpleRadialFisheye, "SIMPLE_RADIAL_FISHEYE", "f cx cy k", Fisheye, 1, &[0]),
        row(Model::RadialFisheye, "RADIAL_FISHEYE", "f cx cy k1 k2", Fisheye, 1, &[0, 1]),
        row(Model::ThinPrismFisheye, "THIN_PRISM_FISHEYE", "fx fy cx cy k1 k2 p1 p2 k3 k4 sx1 sy1", Fisheye, 2, &[0, 1, 7, 8, 2, 3, 9, 10]),
        row(
            Model::RadTanThinPrismFisheye, "RAD_TAN_THIN_PRISM_FISHEYE", "fx fy cx cy k0 k1 k2 k3 k4 k5 p0 p1 s0 s1 s2 s3",
            TwoStageFisheye, 2, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11],
        ),
        row(Model::SimpleDivision, "SIMPLE_DIVISION", "f cx cy k", Division, 1, &[0]),
        row(Model::Division, "DIVISION", "fx fy cx cy k", Division, 2, &[0]),
        row(Model::SimpleFisheye, "SIMPLE_FISHEYE", "f cx cy", Fisheye, 1, &[]),
        row(Model::Fisheye, "FISHEYE", "fx fy cx cy", Fisheye, 2, &[]),
        row(Model::Eucm, "EUCM", "fx fy cx cy alpha beta", Unified, 2, &[0, 1]),
        row(Model::Equirectangular, "EQUIRECTANGULAR", "w h", Equirectangular, 2, &[]),
    ]
};

impl CameraModel {
    /// The model with COLMAP's number `id`.
    pub fn from_id(id: i64) -> Option<Self> {
        Some(LAYOUTS.get(usize::try_from(id).ok()?)?.model)
    }

    /// The model with COLMAP's `name`, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(LAYOUTS.iter().find(|layout| layout.name.eq_ignore_ascii_case(name))?.model)
    }

    /// COLMAP's number.
    pub const fn id(self) -> i64 {
        self as i64
    }

    /// COLMAP's name, such as `SIMPLE_RADIAL`.
    pub fn name(self) -> &'static str {
        self.layout().name
    }

    /// COLMAP's names for its parameters, in their order and between spaces.
    pub fn parameter_names(self) -> &'static str {
        self.layout().parameter_names
    }

    /// How many parameters it has.
    pub fn parameter_count(self) -> usize {
        let principal_point = if self == Self::Equirectangular { 0 } else { 2 };
        self.layout().focal_lengths + principal_point + self.layout().terms.len()
    }

    /// Whether a [`Distortion`](super::Distortion) can describe its lens, as a [`Camera`](super::Camera) needs.
    pub fn is_polynomial(self) -> bool {
        matches!(self.layout().kind, LensKind::Polynomial | LensKind::Fisheye)
    }

    #[inline]
    pub(super) fn layout(self) -> &'static Layout {
        &LAYOUTS[self as usize]
    }
}
