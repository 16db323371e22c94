//! Whole jobs, from files to files.
//!
//! An [`Input`] may be in memory instead, and so may a result that is given no file.
//!
//! Given [`Context::options`](crate::Context::options), jobs run on a context that is open already. A chain of them
//! then opens the GPU once, and can hand its results on in memory:
//!
//! ```
//! use std::sync::Arc;
//!
//! use tiepoint::jobs::{self, ImageInput};
//! use tiepoint::{Context, Device, SiftOptions, WallisOptions};
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
//!
//! let context = Context::on(Device::Auto)?;
//! let scene = "sample/landsat8_224077_B4.tif";
//! let even = jobs::wallis(context.options(), scene, None, &WallisOptions::default())?.result;
//! let even = ImageInput::given("filtered", Arc::new(even.image.expect("it was given no file")));
//! let features = jobs::sift(context.options(), even, None, &SiftOptions::default())?.result;
//! assert!(features.keypoints.len() > 500);
//! # Ok::<(), tiepoint::Error>(())
//! ```
//!
//! Each checks its outputs before it starts, opens its device while the inputs decode, and gives its
//! outputs their names only when all are complete. An output is never one of the inputs.

mod align;
mod block;
mod cloud_files;
mod cloud_memory;
mod clouds;
mod convert;
mod corners;
mod dense;
mod faces;
mod filters;
mod histogram;
mod hull;
mod info;
mod input;
mod lapped;
mod outputs;
mod pair;
mod run;
mod scan_pair;
mod sfm;
mod sift;
mod sirt;
mod stations;
mod subdivide;
mod survey;
mod swarm;
mod train;
mod worker;

pub use self::align::{AlignOutputs, align};
pub use self::block::{Block, BlockOutputs, BlockPhoto, DropCause, DroppedPair, Pairs, Skipped, match_all};
pub use self::cloud_files::CloudInfo;
pub use self::clouds::{CleanOptions, Cleaned, clean, fpfh};
pub use self::convert::{ConvertOptions, convert, convert_with};
pub use self::corners::harris;
pub use self::dense::{Dense, DenseOptions, DenseOutputs, ModelInput, Quality, dense};
pub use self::faces::{face, landmarks, read_model};
pub use self::filters::{Convolution, Filtered, Weights, convolve, upscale, wallis};
pub use self::histogram::{HistogramOutputs, histogram};
pub use self::hull::{HullInputs, hull};
pub use self::info::{Info, MeshInfo, StackInfo, info};
pub use self::input::{CloudInput, ImageInput, Input, MeshInput};
pub use self::lapped::{LappedOutputs, Transformed, lapped, lapped_inverse};
pub use self::pair::{BandInput, PairOutputs, match_pair};
pub use self::run::{Report, Verdict};
pub use self::scan_pair::{ScanOutputs, register};
pub use self::sfm::{
    ControlAccuracy, ControlResidual, Georeferencing, GpsAccuracy, GpsShift, LensPrecision, MapOptions,
    Precision, ScaleBarResidual, Sfm, SfmGroup, SfmOptions, SfmOutputs, SfmPhoto, sfm,
};
pub use self::sift::sift;
pub use self::sirt::{SirtOutputs, TiltInputs, TomogramSummary, sirt};
pub use self::stations::{Station, find_stations};
pub use self::subdivide::{MeshOutputs, SubdivisionSummary, subdivide};
pub use self::survey::{ControlFile, SurveyReport, register_all};
pub use self::swarm::{minimise, swarm};
pub use self::train::{Training, train_asm};
pub use self::worker::perform;

#[cfg(feature = "requests")]
#[doc(hidden)]
pub use self::swarm::request::GivenObjective;

// The commands, in the order of the help.
#[cfg(feature = "requests")]
crate::request::requests! {
    /// Find verified tie points between two images
    Match(pair::request::Match),
    /// Match a block of photos into a COLMAP database
    MatchAll(block::request::MatchAll),
    /// Find the poses of photos, their lenses and sparse points, on the map
    Sfm(Box<sfm::request::SfmRequest>),
    /// Find a dense cloud from photos and their cameras
    Dense(dense::request::DenseRequest),
    /// Lay one image on another of a different sensor, by mutual information
    Align(align::request::Align),
    /// Write an image's SIFT keypoints and descriptors
    Sift(sift::request::Sift),
    /// Write an image's Harris corners, the best of each cell of a grid
    Harris(corners::request::Harris),
    /// Even out an image's brightness and contrast
    Wallis(filters::request::Wallis),
    /// Count an image's values, band by band
    Histogram(histogram::request::Histogram),
    /// Convolve an image with a kernel of any size, or blur it
    Convolve(filters::request::Convolve),
    /// Apply or undo the lapped transform, a block DCT without blocking
    #[command(subcommand)]
    Lapped(lapped::request::Lapped),
    /// Enlarge an image along its edges
    Upscale(filters::request::Upscale),
    /// Lay one laser scan on another
    Register(scan_pair::request::Register),
    /// Place all scans of a survey in one frame
    RegisterAll(survey::request::RegisterAll),
    /// Thin a point cloud, drop its outliers and give it normals
    Clean(clouds::request::Clean),
    /// Write the FPFH feature of each point of a cloud
    Fpfh(clouds::request::Fpfh),
    /// Make a mesh finer and smoother
    Subdivide(subdivide::request::Subdivide),
    /// Find 78 points of the face in a photo
    Landmarks(faces::request::Landmarks),
    /// Build a textured 3D face from a frontal and a turned photo
    Face(faces::request::Face),
    /// Train a landmark model on labelled photos
    TrainAsm(train::request::TrainAsm),
    /// Carve an object's visual hull from its silhouettes
    Hull(hull::request::Hull),
    /// Reconstruct a tomogram from a tilt series
    Sirt(sirt::request::Sirt),
    /// Minimise a standard test function with several particle swarms
    Swarm(swarm::request::Swarm),
    /// Describe a file
    Info(info::request::Info),
    /// Write a file in another format
    Convert(convert::request::Convert),
    /// List the devices, and say what stops any from being used
    Devices(info::request::Devices),
}
