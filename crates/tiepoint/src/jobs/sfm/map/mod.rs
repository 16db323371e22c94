//! Places a model on the map.

use std::path::Path;

use nalgebra::Vector3;
use tiepoint_io::PhotoFile;
use tiepoint_scene::SparseModel;
use tiepoint_sfm::mapper::Solution;

use crate::{Context, CoordinateSystem, Result};

/// What places a model on the map.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MapOptions {}

impl MapOptions {
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        std::iter::empty()
    }
}

/// A model's place on the map.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[allow(missing_docs)]
pub struct Georeferencing {
    pub crs: Option<CoordinateSystem>,
    pub offset: [f64; 3],
    pub control: Option<ControlAccuracy>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct ControlAccuracy {
    pub points: Vec<ControlResidual>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct ControlResidual {
    pub name: String,
    pub position: Option<[f64; 3]>,
    pub residual: Option<[f64; 3]>,
    pub check: bool,
    pub used: bool,
}

impl std::fmt::Display for Georeferencing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("on no map")
    }
}

pub(super) struct Map;

impl Map {
    pub fn read(_: &MapOptions, _: &[PhotoFile]) -> Result<Self> {
        Ok(Self)
    }

    pub fn time(&self, _: &str) -> Option<f64> {
        None
    }

    pub fn position(&self, _: &str) -> Option<Vector3<f64>> {
        None
    }

    pub fn place(
        &self,
        _: &Context,
        solution: Solution,
        _: bool,
        _: &mut Vec<String>,
    ) -> Result<(SparseModel, Georeferencing)> {
        Ok((solution.model, Georeferencing::default()))
    }
}

#[cfg(feature = "requests")]
pub(super) mod request {
    #[derive(clap::Args, serde::Deserialize)]
    pub struct MapArgs {}

    impl MapArgs {
        pub fn options(&self) -> super::MapOptions {
            super::MapOptions::default()
        }
    }
}
