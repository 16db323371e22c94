//! What a block has become: its models, and the part of each photo in them.

use std::fmt;
use std::path::{Path, PathBuf};

use nalgebra::Vector3;
use tiepoint_io::MapFrame;
use tiepoint_scene::SparseModel;
use tiepoint_sfm::mapper::Omission;

use super::Georeferencing;
use super::graph::MatchedBlock;
use crate::Cloud;
use crate::jobs::Skipped;

/// Warnings name this many of the photos that are left out.
const NAMED_PHOTOS: usize = 10;

/// What [`sfm`](super::sfm) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sfm {
    /// The folder that names count from: COLMAP's `image_path`.
    pub image_path: PathBuf,
    /// All photos that could be read, by name.
    pub photos: Vec<SfmPhoto>,
    /// A model for each group of photos that are tied together. There is at least one, and the largest comes first.
    pub groups: Vec<SfmGroup>,
    /// The files that could not be used.
    pub skipped: Vec<Skipped>,
}

/// One model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SfmGroup {
    /// For each of its images, the place in [`Sfm::photos`].
    pub photos: Vec<usize>,
    /// The number of its points.
    pub points: usize,
    /// The number of their observations.
    pub observations: usize,
    /// The root mean square of the distances from those to their points' projections, in pixels.
    pub rms_px: f64,
    /// The mean over the points of each one's mean distance, which is COLMAP's figure.
    pub mean_error_px: f64,
    /// Its place on the map, its lenses and their precision.
    pub georeferencing: Georeferencing,
    /// As it is written, for the jobs that follow in a chain.
    #[doc(hidden)]
    pub model: SparseModel,
}

/// A photo, and what became of it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct SfmPhoto {
    /// As in the model.
    pub name: String,
    /// Its model's place in [`Sfm::groups`]; `None` if it was not registered.
    pub group: Option<usize>,
    /// Its camera's place among that model's lenses.
    pub camera: Option<usize>,
    /// Its projection centre, in map coordinates.
    pub centre: Option<[f64; 3]>,
    /// The rows of R, where a point X lies at R (X − centre) in the camera: x right, y down and z ahead, in the stored
    /// pixels.
    pub rotation: Option<[[f64; 3]; 3]>,
    /// The number of points that it shows.
    pub observations: usize,
    /// The root mean square of their reprojection errors in it, in pixels.
    pub rms_px: Option<f64>,
    /// Why it was not registered.
    pub reason: Option<String>,
}

impl SfmGroup {
    pub(super) fn new(model: SparseModel, photos: Vec<usize>, georeferencing: Georeferencing) -> Self {
        let (mut squares, mut means) = (0.0, 0.0);
        for (point, track) in model.points.iter().zip(model.tracks.iter()) {
            for error in track.iter().map(|observation| model.reprojection_error(point, observation)) {
                squares += error * error;
                means += error / track.len() as f64;
            }
        }
        let (points, observations) = (model.points.len(), model.tracks.observations().len());
        let (rms_px, mean_error_px) = ((squares / observations as f64).sqrt(), means / points as f64);
        Self { photos, points, observations, rms_px, mean_error_px, georeferencing, model }
    }

    /// Its points with their colours, in map coordinates.
    pub fn cloud(&self) -> Cloud {
        let mut cloud = self.cloud_from(self.georeferencing.offset);
        cloud.coordinate_system = self.frame().and_then(|frame| frame.crs);
        cloud
    }

    /// Its points with their colours, with the model's origin at `offset`.
    pub(super) fn cloud_from(&self, offset: [f64; 3]) -> Cloud {
        let mut cloud = Cloud::new(
            self.model.points.iter().map(|point| (point + Vector3::from(offset)).into()).collect(),
        );
        cloud.colours = Some(
            self.model.colours.iter().map(|colour| colour.map(|level| 257 * u16::from(level))).collect(),
        );
        cloud
    }

    /// `None` if it is on no map, and in no local grid.
    pub(in crate::jobs) fn frame(&self) -> Option<MapFrame> {
        let Georeferencing { crs, offset, .. } = &self.georeferencing;
        crs.as_ref().map(|crs| MapFrame { crs: (!crs.is_local()).then(|| crs.clone()), offset: *offset })
    }

    /// Fills in its own among all `photos`, as the group of this `number`.
    fn describe(&self, number: usize, photos: &mut [SfmPhoto]) {
        let (model, mut squares) = (&self.model, vec![0.0; self.photos.len()]);
        for (point, track) in model.points.iter().zip(model.tracks.iter()) {
            for observation in track {
                squares[observation.image as usize] += model.reprojection_error(point, observation).powi(2);
                photos[self.photos[observation.image as usize]].observations += 1;
            }
        }
        for ((image, &place), squares) in model.images.iter().zip(&self.photos).zip(squares) {
            let photo = &mut photos[place];
            (photo.group, photo.camera) = (Some(number), Some(image.camera));
            photo.centre = Some((image.centre() + Vector3::from(self.georeferencing.offset)).into());
            photo.rotation =
                Some(image.camera_from_world.rotation.to_rotation_matrix().matrix().transpose().into());
            photo.rms_px = (photo.observations > 0).then(|| (squares / photo.observations as f64).sqrt());
        }
    }
}

impl Sfm {
    pub(super) fn new(
        folder: &Path,
        block: &MatchedBlock,
        groups: Vec<SfmGroup>,
        omitted: &[(usize, Omission)],
    ) -> Self {
        let names = block.graph.views.iter().map(|view| view.name.clone());
        let mut photos: Vec<_> = names.map(|name| SfmPhoto { name, ..SfmPhoto::default() }).collect();
        omitted.iter().for_each(|(view, omission)| photos[*view].reason = Some(omission.to_string()));
        groups.iter().enumerate().for_each(|(number, group)| group.describe(number, &mut photos));
        Self { image_path: folder.to_owned(), photos, groups, skipped: block.skipped.clone() }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let left_out: Vec<_> = self
            .photos
            .iter()
            .filter_map(|photo| Some(format!("left out {}: {}", photo.name, photo.reason.as_ref()?)))
            .collect();
        let more = left_out
            .len()
            .checked_sub(NAMED_PHOTOS + 1)
            .map(|more| format!("left out {} more photos, which the report lists", more + 1));
        let apart = self.groups.iter().enumerate().skip(1).map(|(number, group)| {
            let (count, first) = (group.photos.len(), &self.photos[group.photos[0]].name);
            format!(
                "{count} photos, such as {first}, are not tied to the largest model, and form the model {}",
                subfolder(number)
            )
        });
        left_out.into_iter().take(NAMED_PHOTOS).chain(more).chain(apart).collect()
    }
}

/// Where the group of this `number` is written, from the model's folder.
pub(super) fn subfolder(number: usize) -> String {
    if number == 0 { String::new() } else { format!("group-{number}") }
}

impl fmt::Display for Sfm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SfmGroup { photos, points, rms_px, .. } = &self.groups[0];
        let (registered, all) = (photos.len(), self.photos.len());
        write!(
            f,
            "{registered} of {all} photos registered, {points} points, RMS reprojection error {rms_px:.2} px"
        )
    }
}
