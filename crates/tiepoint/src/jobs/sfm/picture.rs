//! The preview of the largest model.

use nalgebra::Vector3;
use tiepoint_preview::{ControlMark, SparseScene};

use super::Sfm;
use crate::Image;

pub(super) fn draw(result: &Sfm) -> Image {
    let (model, map) = (&result.groups[0].model, &result.groups[0].georeferencing);
    let control = map.control.iter().flat_map(|control| &control.points).filter_map(|point| {
        Some(ControlMark {
            name: &point.name,
            position: Vector3::from(point.position?) - Vector3::from(map.offset),
            residual: point.residual?.into(),
            is_check: point.check,
            is_used: point.used,
        })
    });
    let unit =
        map.crs.as_ref().map(|crs| crs.horizontal_unit().and_then(|unit| unit.symbol()).unwrap_or("units"));
    let is_upright = map.crs.is_some() || map.precision.levelled_by.is_some();
    let scene = SparseScene { model, control: control.collect(), unit, is_upright };
    tiepoint_preview::sparse_model(&scene, &result.to_string())
}
