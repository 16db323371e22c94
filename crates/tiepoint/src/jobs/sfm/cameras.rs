//! What the user knows of the cameras: a calibration, or the model to calibrate.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::path::{Path, PathBuf};

use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_io::{Folder, ModelFiles};
use tiepoint_scene::{Calibration, InitialCamera, ViewGraph};

use super::SfmOptions;
use crate::{Error, Result};

/// At zero, the field-of-view model has no gradient by its parameter.
const INITIAL_OMEGA: f64 = 0.01;

#[derive(Default)]
pub(super) struct GivenCameras {
    model: Option<CameraModel>,
    /// The calibrated cameras.
    known: Vec<Intrinsics>,
    /// The index among those of each photo that their model names.
    named: HashMap<String, usize>,
    /// Those that were read, the file of cameras first.
    files: Vec<PathBuf>,
}

impl GivenCameras {
    pub fn read(options: &SfmOptions) -> Result<Self> {
        let model = options.camera_model.as_deref().map(model_named).transpose()?;
        let Some(path) = &options.calibration else { return Ok(Self { model, ..Self::default() }) };
        let given = match ModelFiles::find(path) {
            Some(files) if path.is_dir() || files.images.is_file() => {
                let posed = files.read_poses()?;
                let named = posed.images.into_iter().map(|image| (image.name, image.camera)).collect();
                Self { model, known: posed.cameras, named, files: vec![files.cameras, files.images] }
            }
            _ => Self {
                model,
                known: tiepoint_io::read_intrinsics(path)?,
                files: vec![path.clone()],
                named: HashMap::new(),
            },
        };
        let has_focal_lengths = |camera: &Intrinsics| camera.calibration().diagonal().min() > 0.0;
        if given.known.is_empty() || !given.known.iter().all(has_focal_lengths) {
            let cure = "give a line such as `1 SIMPLE_RADIAL 4000 3000 3200 2000 1500 -0.02`";
            return Err(Error::file(path, format!("has no camera, or one with no focal length; {cure}")));
        }
        Ok(given)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// The calibrated cameras that a photo may have: the one that their model gives it, or else all of its `size`.
    fn candidates(&self, name: &str, size: [usize; 2]) -> Vec<usize> {
        let fits = |&index: &usize| self.known[index].size() == size;
        match self.named.get(name).copied().filter(fits) {
            Some(own) => vec![own],
            None => (0..self.known.len()).filter(fits).collect(),
        }
    }

    /// Fails if a calibration fits none of the photos, or leaves a choice for one.
    pub fn check_sizes(&self, folder: &Folder) -> Result<()> {
        let Some(file) = self.files.first() else { return Ok(()) };
        let mut fits_any = false;
        for photo in &folder.photos {
            let Ok(size) = tiepoint_io::image_size(&photo.path) else { continue };
            let candidates = self.candidates(&photo.name, size.into());
            if candidates.iter().any(|&other| self.known[other] != self.known[candidates[0]]) {
                let cure = "keep one camera of each size, or name a model that has this photo";
                return Err(Error::file(
                    file,
                    format!("has several cameras that fit {}; {cure}", photo.name),
                ));
            }
            fits_any |= !candidates.is_empty();
        }
        if fits_any {
            return Ok(());
        }
        let [width, height] = self.known[0].size();
        let cure = "calibrate at the size in which they are stored, before any EXIF orientation";
        Err(Error::file(
            file,
            format!("is for {width} x {height} pixels, which none of the photos has; {cure}"),
        ))
    }

    /// Gives each view its calibrated camera, or else the named model.
    pub fn apply(&self, graph: &mut ViewGraph, warnings: &mut Vec<String>) {
        let (own_cameras, mut indices, mut unknown) =
            (std::mem::take(&mut graph.cameras), HashMap::new(), Vec::new());
        for view in &mut graph.views {
            let own = own_cameras[view.camera];
            let known = self.candidates(&view.name, own.intrinsics.size()).first().copied();
            unknown.extend(known.is_none().then_some(&view.name));
            view.camera = *indices.entry(known.ok_or(view.camera)).or_insert_with(|| {
                graph.cameras.push(match known {
                    Some(index) => InitialCamera {
                        intrinsics: self.known[index],
                        calibration: Calibration::Known,
                        keeps_model: true,
                    },
                    None => self.model.map_or(own, |model| with_model(own, model)),
                });
                graph.cameras.len() - 1
            });
        }
        if let Some(first) = unknown.first().filter(|_| !self.known.is_empty()) {
            let count = unknown.len();
            warnings.push(format!(
                "photos of a size that the calibration lacks are calibrated anew: {count}, such as {first}"
            ));
        }
    }
}

fn model_named(name: &str) -> Result<CameraModel> {
    // A panorama has to be recognised before its pairs are verified.
    let is_offered = |model: &CameraModel| *model != CameraModel::Equirectangular;
    CameraModel::from_name(&name.replace('-', "_")).filter(is_offered).ok_or_else(|| {
        let names: Vec<_> =
            (0..).map_while(CameraModel::from_id).filter(is_offered).map(CameraModel::name).collect();
        Error::InvalidOption(format!("the camera model is {name:?}, but must be one of {}", names.join(", ")))
    })
}

/// The `camera` as one of another `model` that has no distortion yet. A panorama's stays as it is.
fn with_model(camera: InitialCamera, model: CameraModel) -> InitialCamera {
    let (own, size) = (camera.intrinsics.model(), camera.intrinsics.size());
    if own == model || own == CameraModel::Equirectangular {
        return InitialCamera { keeps_model: true, ..camera };
    }
    let calibration = camera.intrinsics.calibration();
    let focal_length = match camera.calibration {
        // The guess is that it sees 180° along the diagonal.
        Calibration::Guessed if model.name().contains("FISHEYE") => {
            (size[0] as f64).hypot(size[1] as f64) / PI
        }
        _ => calibration.m11,
    };
    let initial = |parameter| match parameter {
        "f" | "fx" | "fy" => focal_length,
        "cx" => calibration.m13,
        "cy" => calibration.m23,
        "omega" => INITIAL_OMEGA,
        "beta" => 1.0,
        _ => 0.0,
    };
    let parameters: Vec<f64> = model.parameter_names().split(' ').map(initial).collect();
    InitialCamera { intrinsics: Intrinsics::new(model, size, &parameters), keeps_model: true, ..camera }
}
