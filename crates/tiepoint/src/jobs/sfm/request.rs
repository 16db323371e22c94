//! `sfm`.

use std::borrow::Cow;

use super::map::request::MapArgs;
use super::result::subfolder;
use super::{Georeferencing, Sfm, SfmGroup, SfmOptions, SfmOutputs, SfmPhoto, sfm};
use crate::jobs::block::request::{MatchingArgs, SkippedReport};
use crate::request::prelude::*;

#[derive(Args, Deserialize)]
pub struct SfmRequest {
    /// Folders of photos, or the photos themselves
    #[arg(required = true, value_name = "PHOTOS")]
    photos: Vec<FilePath>,
    /// The folder to write the COLMAP model to
    #[arg(short, long, value_name = "DIR", required = true)]
    output: Option<FilePath>,
    /// Keep the matches in this database, and resume from it. One that COLMAP made is only read
    #[arg(long, value_name = "FILE")]
    database: Option<FilePath>,
    #[command(flatten)]
    map: MapArgs,
    /// Hold the cameras of this COLMAP model, cameras.txt or cameras.bin fixed
    #[arg(long, value_name = "PATH")]
    calibration: Option<FilePath>,
    /// COLMAP's name of the camera model to calibrate, such as OPENCV_FISHEYE [default: the one that the data supports]
    #[arg(long, value_name = "NAME")]
    camera_model: Option<String>,
    /// A folder with a mask for each photo, or one mask for all; what is black in it is left out
    #[arg(long, value_name = "PATH")]
    masks: Option<FilePath>,
    #[command(flatten)]
    matching: MatchingArgs,
    /// Write the sparse points to this cloud
    #[arg(long, value_name = "FILE")]
    cloud: Option<FilePath>,
    /// Write the poses to this .csv file, with omega, phi and kappa on a map
    #[arg(long, value_name = "FILE")]
    poses: Option<FilePath>,
    /// Also write transforms.json and undistorted photos to the folder, for Nerfstudio and Gaussian splatting
    #[arg(long)]
    transforms: bool,
    /// Draw the cameras, the points and the control's residuals to this image
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
    /// Replace a model that another program has written to the folder
    #[arg(long)]
    overwrite: bool,
}

#[derive(Serialize)]
struct SfmReport<'a> {
    images: usize,
    #[serde(flatten)]
    largest: ModelReport<'a>,
    photos: &'a [SfmPhoto],
    further_groups: Vec<GroupReport<'a>>,
    skipped: Vec<SkippedReport<'a>>,
    image_path: Cow<'a, str>,
}

#[derive(Serialize)]
struct GroupReport<'a> {
    folder: String,
    #[serde(flatten)]
    model: ModelReport<'a>,
}

#[derive(Serialize)]
struct ModelReport<'a> {
    registered: usize,
    points: usize,
    observations: usize,
    rms_px: f64,
    mean_error_px: f64,
    #[serde(flatten)]
    georeferencing: &'a Georeferencing,
}

impl<'a> ModelReport<'a> {
    fn of(group: &'a SfmGroup) -> Self {
        let &SfmGroup { points, observations, rms_px, mean_error_px, .. } = group;
        let (registered, georeferencing) = (group.photos.len(), &group.georeferencing);
        Self { registered, points, observations, rms_px, mean_error_px, georeferencing }
    }
}

impl<'a> SfmReport<'a> {
    fn of(result: &'a Sfm) -> Self {
        let group =
            |(number, group)| GroupReport { folder: subfolder(number), model: ModelReport::of(group) };
        Self {
            images: result.photos.len(),
            largest: ModelReport::of(&result.groups[0]),
            photos: &result.photos,
            further_groups: result.groups.iter().enumerate().skip(1).map(group).collect(),
            skipped: result.skipped.iter().map(SkippedReport::of).collect(),
            image_path: result.image_path.to_string_lossy(),
        }
    }
}

impl SfmRequest {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let options = SfmOptions {
            matching: self.matching.options(session),
            pairs: self.matching.pairs()?,
            masks: owned(&self.masks),
            calibration: owned(&self.calibration),
            camera_model: self.camera_model.clone(),
            map: self.map.options(),
        };
        let [model, database, cloud, poses, preview] =
            [&self.output, &self.database, &self.cloud, &self.poses, &self.preview].map(owned);
        let (transforms, overwrite) = (self.transforms, self.overwrite);
        let outputs = SfmOutputs { model, database, cloud, poses, preview, transforms, overwrite };
        let inputs: Vec<_> = self.photos.iter().map(|path| path.to_path_buf()).collect();
        Ok(sfm(session.context, &inputs, &outputs, &options)?.reply_if_trusted(|reply, result| {
            let reply = reply
                .report(SfmReport::of(&result))
                .line(&result)
                .lines(result.groups[0].georeferencing.to_string().lines().map(Into::into))
                .wrote([&self.output, &self.cloud, &self.poses, &self.preview]);
            if session.wants_data { with_arrays(reply, &result.groups[0]) } else { reply }
        }))
    }
}

/// Adds the cloud of a `group`, and for each observation its point, its photo and its pixel.
fn with_arrays(reply: Reply, group: &SfmGroup) -> Reply {
    let tracks = &group.model.tracks;
    let points = (0_u32..).zip(tracks.iter()).flat_map(|(point, track)| track.iter().map(move |_| point));
    reply
        .data("cloud", Data::Clouds(vec![group.cloud()]))
        .column("observed_points", points)
        .column(
            "observing_photos",
            tracks.observations().iter().map(|seen| group.photos[seen.image as usize] as u32),
        )
        .table("observed_pixels", tracks.observations().iter().map(|seen| seen.pixel))
}
