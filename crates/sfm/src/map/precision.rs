//! How well the geometry determines the lenses and the shape of a block.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector, Vector3};
use tiepoint_core::{Context, Result};
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::shape::{Spread, mean, median};
use tiepoint_scene::SparseModel;

use super::focal::LooseFocal;
use super::marks::ground_pixel;
use super::measurement::{Node, dynamic};
use super::network::Network;
use super::report::{LensPrecision, Precision};
use super::upright::mean_view;
use crate::adjust::{Adjustment, Unknown, covariance};

/// The covariance has this many poses at the most, from all over the block, and as many cameras.
const SAMPLE: usize = 32;
/// A focal length is undetermined if its standard deviation is more than this share of it.
const MAX_FOCAL_DEVIATION: f64 = 0.01;
/// A dome is undetermined if the standard deviation of its height is more than this many ground pixels.
const MAX_DOME_PIXELS: f64 = 3.0;
/// Only a block of so many photos, whose mean viewing direction is this long, has a dome to speak of.
const MIN_DOME_PHOTOS: usize = 4;
const MIN_DOME_VIEW: f64 = 0.7;
/// The cameras are on a line if they spread across it by less than this share of its length.
const MIN_WIDTH: f64 = 0.1;

/// The focal length of the camera with the most photos, if the tie points of a free `model` leave it open.
pub fn loose_focal(
    context: &Context,
    model: &SparseModel,
    adjustment: &Adjustment,
) -> Result<Option<LooseFocal>> {
    let are_free = adjustment.cameras.iter().all(|terms| terms.parameters.contains(&0));
    let Some(&camera) =
        most_used_cameras(model).first().filter(|_| are_free && LooseFocal::is_possible(model))
    else {
        return Ok(None);
    };
    let variance = covariance(context, model, adjustment, &(), &[], &[Unknown::Camera(camera)])?[(0, 0)];
    let focal = model.cameras[camera].parameters()[0];
    let loose = LooseFocal { camera, logarithm: focal.ln(), deviation: variance.sqrt() / focal };
    Ok((loose.deviation > MAX_FOCAL_DEVIATION).then_some(loose))
}

/// The joint covariance of a sample of the poses and cameras, and of all extras.
pub struct Covariance {
    pub matrix: DMatrix<f64>,
    /// The first row of each unknown.
    starts: BTreeMap<Unknown, usize>,
}

impl Covariance {
    pub fn of(
        context: &Context,
        model: &SparseModel,
        adjustment: &Adjustment,
        network: &Network,
    ) -> Result<Self> {
        let count = model.images.len().min(SAMPLE);
        let poses =
            (0..count).map(|index| (Unknown::Pose(index * (model.images.len() - 1) / (count - 1).max(1)), 6));
        let cameras = most_used_cameras(model)
            .into_iter()
            .map(|index| (Unknown::Camera(index), model.cameras[index].parameters().len()));
        let extras = (0..network.extras.len()).map(|index| (Unknown::Extra(index), 3));
        let (wanted, sizes): (Vec<_>, Vec<_>) = poses.chain(cameras).chain(extras).unzip();
        let starts = sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
        let matrix = covariance(context, model, adjustment, network, &network.extras, &wanted)?;
        Ok(Self { matrix, starts: wanted.into_iter().zip(starts).collect() })
    }

    /// The Jacobian by all unknowns here, from its `blocks`; `None` if one of those is not here.
    pub fn widen(&self, blocks: &[(Unknown, DMatrix<f64>)]) -> Option<DMatrix<f64>> {
        let mut whole = DMatrix::zeros(blocks.first()?.1.nrows(), self.matrix.ncols());
        for (unknown, block) in blocks {
            whole.columns_mut(*self.starts.get(unknown)?, block.ncols()).copy_from(block);
        }
        Some(whole)
    }

    /// One for each camera.
    pub fn lenses(&self, model: &SparseModel, network: &Network) -> Vec<LensPrecision> {
        let loose = network.focal_deviation(model);
        let lens = |(index, camera): (usize, &Intrinsics)| {
            let names = camera.model().parameter_names().split(' ');
            let deviation = |(term, name): (usize, &str)| match loose {
                Some(share) if name.starts_with('f') => Some(share * camera.parameters()[term]),
                _ => self.deviation(index, term),
            };
            LensPrecision {
                model: camera.model().name().into(),
                size: camera.size(),
                values: camera.parameters().to_vec(),
                deviations: names.clone().enumerate().map(deviation).collect(),
                names: names.map(String::from).collect(),
            }
        };
        model.cameras.iter().enumerate().map(lens).collect()
    }

    /// `None` for a `term` that is held, or a `camera` that is not here.
    fn deviation(&self, camera: usize, term: usize) -> Option<f64> {
        let row = self.starts.get(&Unknown::Camera(camera))? + term;
        Some(self.matrix[(row, row)].sqrt()).filter(|&own| own > 0.0)
    }

    /// Adds a warning for what is undetermined.
    pub fn verdict(&self, model: &SparseModel, network: &Network, warnings: &mut Vec<String>) -> Precision {
        let focal = network.focal_deviation(model).or_else(|| {
            let camera = *most_used_cameras(model).first()?;
            Some(self.deviation(camera, 0)? / model.cameras[camera].parameters()[0])
        });
        let loose_focal = focal.filter(|&share| share > MAX_FOCAL_DEVIATION);
        let dome_px = self.dome(model, network);
        let loose_dome = dome_px.filter(|&pixels| pixels > MAX_DOME_PIXELS);
        warnings.extend(loose_focal.map(|share| {
            format!(
                "the geometry leaves the focal length undetermined, by {:.1}%, and with it the distance from the cameras to \
                 the scene; add oblique photos or control at several heights, or give a calibration",
                100.0 * share
            )
        }));
        warnings.extend(loose_dome.map(|pixels| {
            format!(
                "the geometry leaves a dome undetermined: the middle of the block may bulge by {pixels:.0} ground pixels; add \
                 oblique photos, or control in the middle and at the edges"
            )
        }));
        Precision {
            focal_length_determined: loose_focal.is_none(),
            dome_determined: loose_dome.is_none(),
            dome_px,
            levelled_by: None,
        }
    }

    /// The standard deviation, in ground pixels, of the height of a paraboloid that is fitted to the errors of the
    /// cameras along their view. The scene bends as they do.
    fn dome(&self, model: &SparseModel, network: &Network) -> Option<f64> {
        let (view, orientation) = (mean_view(model), network.orientation(model));
        let images = self
            .starts
            .keys()
            .filter_map(|unknown| if let Unknown::Pose(image) = unknown { Some(*image) } else { None });
        let (centres, jacobians): (Vec<_>, Vec<_>) =
            images.map(|image| Node::Centre(image).locate(&orientation)).unzip();
        let view = view.try_normalize(MIN_DOME_VIEW).filter(|_| centres.len() >= MIN_DOME_PHOTOS)?;
        let row = dynamic(view.transpose());
        let parts = jacobians.into_iter().zip(dome_coefficients(&centres, &view)?);
        let blocks: Vec<_> = parts
            .map(|((unknown, jacobian), coefficient)| (unknown, &row * jacobian * coefficient))
            .collect();
        let jacobian = self.widen(&blocks)?;
        let seen =
            model.points.iter().zip(model.tracks.iter()).step_by(model.points.len() / (SAMPLE * SAMPLE) + 1);
        let pixel = median(seen.map(|(point, track)| ground_pixel(model, track[0].image as usize, point)))?;
        Some((&jacobian * &self.matrix).dot(&jacobian).max(0.0).sqrt() / pixel)
    }
}

/// A sample's worth, the most used first.
fn most_used_cameras(model: &SparseModel) -> Vec<usize> {
    let mut photos = vec![0; model.cameras.len()];
    model.images.iter().for_each(|image| photos[image.camera] += 1);
    let mut cameras: Vec<usize> = (0..photos.len()).collect();
    cameras.sort_by_key(|&camera| Reverse(photos[camera]));
    cameras.truncate(SAMPLE);
    cameras
}

/// What the displacement of each centre along the `view` adds to the height of the dome, whatever the block's tilt.
/// `None` if the centres lie on a circle or at one place.
fn dome_coefficients(centres: &[Vector3<f64>], view: &Vector3<f64>) -> Option<Vec<f64>> {
    let middle = mean(centres.iter().copied());
    let flat: Vec<_> =
        centres.iter().map(|centre| centre - middle).map(|own| own - view * view.dot(&own)).collect();
    let (spread, column) = (Spread::of(flat.iter().copied()), |value: &dyn Fn(&Vector3<f64>) -> f64| {
        DVector::from_iterator(flat.len(), flat.iter().map(value))
    });
    let mut bowl = column(&|point| point.norm_squared());
    let depth = bowl.max();
    bowl.add_scalar_mut(-bowl.mean());
    for axis in (0..2).filter(|&axis| spread.deviations[axis] > MIN_WIDTH * spread.deviations.x) {
        let tilt = column(&|point| point.dot(&spread.axes[axis])).normalize();
        bowl -= &tilt * tilt.dot(&bowl);
    }
    let is_bowl = bowl.max() - bowl.min() > depth / 2.0;
    is_bowl.then(|| (&bowl * (bowl.max() - bowl.min()) / bowl.norm_squared()).as_slice().to_vec())
}
