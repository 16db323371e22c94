//! Where each unknown of an [`Orientation`] lies in the reduced system.
//!
//! That system has *nodes* of six unknowns each: first one for each pose, then as many for each camera as its free terms
//! fill, and then one for each extra. Spare places stay zero. So all blocks of the matrix have one size.

use std::ops::Range;

use nalgebra::Vector6;
use tiepoint_geometry::{CameraModel, Intrinsics, rigid};
use tiepoint_scene::SparseModel;

use super::reduced::NODE;
use super::{FreeTerms, Orientation, Unknown};

/// The most nodes that a camera has.
pub const MAX_CAMERA_NODES: usize = Intrinsics::MAX_PARAMETERS.div_ceil(NODE);

pub struct Layout {
    pub cameras: Vec<CameraLayout>,
    first_extra: usize,
    /// How many there are in all.
    pub nodes: usize,
}

pub struct CameraLayout {
    pub nodes: Range<usize>,
    /// Each parameter that moves, and its place among the unknowns of those nodes. Two focal lengths may share one.
    pub places: Vec<(usize, usize)>,
    parameter_count: usize,
}

impl Layout {
    pub fn new(model: &SparseModel, free: &[FreeTerms], extras: usize) -> Self {
        assert_eq!(model.cameras.len(), free.len(), "each camera has its free terms");
        let mut next = model.images.len();
        let lay_out = |(camera, free): (&Intrinsics, &FreeTerms)| {
            let layout = CameraLayout::new(camera.model(), free, next);
            next = layout.nodes.end;
            layout
        };
        let cameras = model.cameras.iter().zip(free).map(lay_out).collect();
        Self { cameras, first_extra: next, nodes: next + extras }
    }

    /// The index in the reduced system of each number of an `unknown`; `None` for one that is held.
    pub fn indices(&self, unknown: Unknown) -> Vec<Option<usize>> {
        let first_of = |node: usize, count| (NODE * node..).take(count).map(Some).collect();
        match unknown {
            Unknown::Pose(image) => first_of(image, NODE),
            Unknown::Extra(extra) => first_of(self.first_extra + extra, 3),
            Unknown::Camera(camera) => {
                let CameraLayout { nodes, places, parameter_count } = &self.cameras[camera];
                let mut indices = vec![None; *parameter_count];
                places
                    .iter()
                    .for_each(|&(parameter, place)| indices[parameter] = Some(NODE * nodes.start + place));
                indices
            }
        }
    }

    /// `orientation` after the `steps` of all nodes.
    pub fn stepped(&self, orientation: &Orientation, steps: &[Vector6<f64>]) -> Orientation {
        let Orientation { poses, cameras, extras } = orientation;
        let stepped_camera = |(camera, layout): (&Intrinsics, &CameraLayout)| {
            let mut parameters = camera.parameters().to_vec();
            for &(parameter, place) in &layout.places {
                parameters[parameter] += steps[layout.nodes.start + place / NODE][place % NODE];
            }
            Intrinsics::new(camera.model(), camera.size(), &parameters)
        };
        Orientation {
            poses: poses.iter().zip(steps).map(|(pose, step)| rigid::stepped(pose, step)).collect(),
            cameras: cameras.iter().zip(&self.cameras).map(stepped_camera).collect(),
            extras: extras
                .iter()
                .zip(&steps[self.first_extra..])
                .map(|(extra, step)| extra + step.xyz())
                .collect(),
        }
    }
}

impl CameraLayout {
    fn new(model: CameraModel, free: &FreeTerms, first_node: usize) -> Self {
        // A panorama's parameters are the size of its images.
        let moving = if model == CameraModel::Equirectangular { &[][..] } else { &free.parameters };
        let mut places: Vec<_> = moving.iter().copied().zip(0..).collect();
        if free.square_pixels && model.parameter_names().starts_with("fx fy") {
            places.extend(moving.iter().position(|&parameter| parameter == 0).map(|place| (1, place)));
        }
        let nodes = first_node..first_node + moving.len().div_ceil(NODE);
        Self { nodes, places, parameter_count: model.parameter_count() }
    }
}
