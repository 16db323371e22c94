//! Tie points from overlapping photos and poses from laser scans, on an NVIDIA GPU or on the CPU.
//!
//! Open a [`Context`] once, and pass it to each operation:
//!
//! ```
//! use tiepoint::{Context, Device, MatchOptions, match_images, read_image};
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//!
//! let context = Context::on(Device::Auto)?;
//! let a = read_image("sample/landsat8_224077_B4.tif".as_ref())?;
//! let b = read_image("sample/landsat8_224078_B3.tif".as_ref())?;
//! let pair = match_images(&context, &a, &b, &MatchOptions::default())?;
//! assert!(pair.tie_points.len() > 500 && pair.rms_px < 1.0);
//! # Ok::<(), tiepoint::Error>(())
//! ```
//!
//! Options start from `default()`; set the fields that you need. The functions of [`jobs`] go from files
//! to files, as the command line does.
//!
//! Pixels have x to the right and y down, with the centre of the top-left pixel at (0, 0). Matrices are
//! lists of rows, and act on column vectors.
//!
//! What is documented here keeps working in later releases, except for implementations of the traits of
//! `serde` and `bytemuck`, which are for the library's own use.

pub mod jobs;
mod preview;
#[cfg(feature = "requests")]
#[doc(hidden)]
pub mod request;

pub use tiepoint_cloud::fpfh::{Convention, FpfhOptions, fpfh};
pub use tiepoint_cloud::keypoints::{KeypointOptions, keypoints};
pub use tiepoint_cloud::normals::{NormalOptions, normals};
pub use tiepoint_cloud::outliers::{Outliers, remove_outliers};
pub use tiepoint_cloud::thin::thin;
pub use tiepoint_cloud::{
    Attribute as PointAttribute, Cloud, CoordinateSystem, Metadata, Neighbour, NeighbourIndex, Neighbours,
    Number, Pose, ValueType, Values, WithheldPoint,
};
pub use tiepoint_core::{
    Cancel, Context, ContextOptions, Device, DeviceStatus, DeviceWork, Error, Progress, ProgressCallback,
    Refusal, RefusalKind, Result, devices,
};
pub use tiepoint_crs::{Reprojection, Unit};
pub use tiepoint_face::{
    Example, Face, FaceOptions, FacePhoto, FaceView, Facing, LandmarkModel, Landmarks, TrainOptions,
    doubtful_examples, face, landmarks, train as train_asm,
};
pub use tiepoint_image::convolve::{
    Border, ConvolutionKernel, ConvolveMethod, ConvolveOptions, Convolver, convolve,
};
pub use tiepoint_image::histogram::{Histogram, HistogramOptions, histogram};
pub use tiepoint_image::lapped::{
    Coding, LappedOptions, LappedOrigin, lapped, lapped_coding, lapped_inverse,
};
pub use tiepoint_image::tiling::Rect;
pub use tiepoint_image::upscale::{UpscaleOptions, upscale};
pub use tiepoint_image::wallis::{WallisOptions, wallis};
pub use tiepoint_image::warp::{Resample, Warped};
pub use tiepoint_image::{
    Band, BandLabel, Georeference, Header, Image, MaskKind, Sample, SampleType, Samples, Source,
};
#[doc(hidden)]
pub use tiepoint_io::abandon;
pub use tiepoint_io::{
    MeshFile, decode_texture, encode_texture, open_image, parse_matrix, read_angles, read_cameras,
    read_cloud, read_crs, read_image, read_matrix, read_mesh, read_mesh_allowing,
};
pub use tiepoint_matching::align::{AlignModel, AlignOptions, ImageAlignment, align_bands, align_images};
pub use tiepoint_matching::geometry::{Lens, Model, ModelKind};
pub use tiepoint_matching::harris::{Corner, HarrisOptions, harris};
pub use tiepoint_matching::pair::{
    Coverage, MapShift, Mapping, MatchOptions, Method, PairMatch, TiePoint, match_bands, match_images,
};
pub use tiepoint_matching::sift::{Descriptor, Features, Keypoint, SiftOptions, sift};
pub use tiepoint_mesh::{
    Attribute, Census, Material, Mesh, Part, Scheme, Setting, SubdivideOptions, Subdivided, Subdivision,
    Texture, Vertices, census, subdivide,
};
pub use tiepoint_registration::{
    Alignment, ControlFit, ControlOptions, ControlPoint, FixedConflict, MAX_SCANS, Metric, Movement,
    Placement, RegisterOptions, Registration, Scan, StationReport, StationStatus, Survey, SurveyLink,
    fit_control, register, register_all, register_scans,
};
pub use tiepoint_scene::{BlockOptions, Volume};
pub use tiepoint_swarm::{Minimum, Objective, SwarmOptions, TestFunction, TestProblem, minimise};
pub use tiepoint_volume::hull::{
    Camera, Carver, Distortion, Hull, HullOptions, Occupancy, Silhouette, Threshold, hull,
};
pub use tiepoint_volume::sirt::{
    Background, Reconstruction, SirtOptions, SirtPlan, TiltSeries, Tomogram, TomogramFit, sirt,
};

pub use self::preview::{preview_alignment, preview_hull, preview_pair, preview_scans, preview_tomogram};

/// Writes `image` in the format of the extension of `path`, whole or not at all.
///
/// Returns a warning for each thing that the format cannot hold.
pub fn write_image(path: &std::path::Path, image: &Image) -> Result<Vec<String>> {
    let (pending, warnings) = tiepoint_io::write_image(&tiepoint_io::Output::create(path, &[])?, image)?;
    pending.commit().map(|()| warnings)
}

/// Writes the finite points of `cloud` in the format of the extension of `path`, whole or not at all.
///
/// Returns a warning for each thing that the format cannot hold.
pub fn write_cloud(path: &std::path::Path, cloud: &Cloud) -> Result<Vec<String>> {
    let (pending, warnings) = tiepoint_io::write_cloud(&tiepoint_io::Output::create(path, &[])?, cloud)?;
    pending.commit().map(|()| warnings)
}

/// Writes `mesh` in the format of the extension of `path`, with any MTL file and textures beside it.
///
/// Returns a warning for each thing that the format cannot hold.
pub fn write_mesh(path: &std::path::Path, mesh: &Mesh) -> Result<Vec<String>> {
    let (files, warnings) = tiepoint_io::write_mesh(&tiepoint_io::Output::create(path, &[])?, mesh)?;
    tiepoint_io::Pending::commit_all(files).map(|()| warnings)
}

/// Writes `volume` as an `.mrc` or `.rec` file, whole or not at all.
pub fn write_volume(path: &std::path::Path, volume: &Volume) -> Result<()> {
    let output = tiepoint_io::Output::create(path, &[])?;
    tiepoint_io::write_mrc(&output, volume.size, volume.voxel_size, |file| file.add(volume))?.0.commit()
}

/// The mesh of `face` with its texture, which is encoded as the `.jpg` or `.png` file `name`.
pub fn textured_mesh(face: &Face, name: &str) -> Result<Mesh> {
    let mut mesh = face.mesh.clone();
    mesh.materials[0].texture = Some(encode_texture(name, &face.texture)?);
    Ok(mesh)
}
