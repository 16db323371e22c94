//! The commands: for each, its arguments, the job that it calls, and its answer.

mod align;
mod block;
mod clouds;
mod completions;
mod convolve;
mod devices;
mod faces;
mod files;
mod harris;
mod histogram;
mod hull;
mod lapped;
mod pair;
mod register;
mod sift;
mod sirt;
mod subdivide;
mod survey;
mod swarm;
mod upscale;
mod wallis;

use clap::Subcommand;
use tiepoint::{ContextOptions, Result};

use crate::answer::Answer;

#[derive(Subcommand)]
pub enum Command {
    /// Find verified tie points between two images
    Match(pair::Match),
    /// Match a block of photos into a COLMAP database
    MatchAll(block::MatchAll),
    /// Lay one image on another of a different sensor, by mutual information
    Align(align::Align),
    /// Write an image's SIFT keypoints and descriptors
    Sift(sift::Sift),
    /// Write an image's Harris corners, the best of each cell of a grid
    Harris(harris::Harris),
    /// Even out an image's brightness and contrast
    Wallis(wallis::Wallis),
    /// Count an image's values, band by band
    Histogram(histogram::Histogram),
    /// Convolve an image with a kernel of any size, or blur it
    Convolve(convolve::Convolve),
    /// Apply or undo the lapped transform, a block DCT without blocking
    #[command(subcommand)]
    Lapped(lapped::Lapped),
    /// Enlarge an image along its edges
    Upscale(upscale::Upscale),
    /// Lay one laser scan on another
    Register(register::Register),
    /// Place all scans of a survey in one frame
    RegisterAll(survey::RegisterAll),
    /// Thin a point cloud, drop its outliers and give it normals
    Clean(clouds::Clean),
    /// Write the FPFH feature of each point of a cloud
    Fpfh(clouds::Fpfh),
    /// Make a mesh finer and smoother
    Subdivide(subdivide::Subdivide),
    /// Find 78 points of the face in a photo
    Landmarks(faces::Landmarks),
    /// Build a textured 3D face from a frontal and a turned photo
    Face(faces::Face),
    /// Train a landmark model on labelled photos
    TrainAsm(faces::TrainAsm),
    /// Carve an object's visual hull from its silhouettes
    Hull(hull::Hull),
    /// Reconstruct a tomogram from a tilt series
    Sirt(sirt::Sirt),
    /// Minimise a standard test function with several particle swarms
    Swarm(swarm::Swarm),
    /// Describe a file
    Info(files::Info),
    /// Write a file in another format
    Convert(files::Convert),
    /// List the devices, and say what stops any from being used
    Devices,
    /// Print a script that completes these commands in a shell
    Completions(completions::Completions),
}

impl Command {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        match self {
            Self::Match(command) => command.run(context, seed),
            Self::MatchAll(command) => command.run(context, seed),
            Self::Align(command) => command.run(context, seed),
            Self::Sift(command) => command.run(context),
            Self::Harris(command) => command.run(context),
            Self::Wallis(command) => command.run(context),
            Self::Histogram(command) => command.run(context),
            Self::Convolve(command) => command.run(context),
            Self::Lapped(command) => command.run(context),
            Self::Upscale(command) => command.run(context),
            Self::Register(command) => command.run(context),
            Self::RegisterAll(command) => command.run(context),
            Self::Clean(command) => command.run(context),
            Self::Fpfh(command) => command.run(context),
            Self::Subdivide(command) => command.run(context),
            Self::Landmarks(command) => command.run(context),
            Self::Face(command) => command.run(context),
            Self::TrainAsm(command) => command.run(context, seed),
            Self::Hull(command) => command.run(context),
            Self::Sirt(command) => command.run(context),
            Self::Swarm(command) => command.run(context, seed),
            Self::Info(command) => command.run(context),
            Self::Convert(command) => command.run(context),
            Self::Completions(command) => Ok(command.run()),
            Self::Devices => Ok(devices::run()),
        }
    }
}
