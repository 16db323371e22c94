//! `tiepoint hull`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::jobs::{self, HullInputs, MeshOutputs, Verdict};
use tiepoint::{ContextOptions, HullOptions, Result, Threshold};

use crate::answer::Answer;
use crate::shared::{number_or_auto, numbers};

#[derive(Args)]
pub struct Hull {
    /// Masks with the object in white, or folders of them, named after their photos
    #[arg(required = true)]
    masks: Vec<PathBuf>,
    /// A Middlebury camera file, or the folder of a COLMAP model, as text or binary
    #[arg(long, value_name = "PATH")]
    cameras: PathBuf,
    /// The mesh to write, in the format of its extension
    #[arg(short, long, value_name = "FILE", required_unless_present = "preview")]
    output: Option<PathBuf>,
    /// The box to carve [default: found from the views]
    #[arg(long, value_name = "X0,Y0,Z0,X1,Y1,Z1", value_parser = numbers::<6>, allow_hyphen_values = true)]
    bounds: Option<[f64; 6]>,
    /// Voxels along each axis
    #[arg(long, value_name = "N", default_value_t = HullOptions::default().resolution)]
    resolution: usize,
    /// Take photos on a plain background: the object differs from it by this share of full brightness
    #[arg(long, value_name = "SHARE|auto", value_parser = threshold, allow_negative_numbers = true)]
    threshold: Option<Threshold>,
    /// Keep a voxel although this many views see background there
    #[arg(long, value_name = "N", default_value_t = 0)]
    tolerance: usize,
    /// Draw the hull, and its outline over some of the masks
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
}

fn threshold(text: &str) -> Result<Threshold, String> {
    Ok(number_or_auto(text)?.map_or(Threshold::Auto, Threshold::Share))
}

impl Hull {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut inputs = HullInputs::new(self.masks.iter().map(Into::into).collect(), &self.cameras);
        let (mut outputs, mut options) = (MeshOutputs::default(), HullOptions::default());
        (outputs.mesh, outputs.preview) = (self.output.clone(), self.preview.clone());
        (inputs.threshold, options.resolution, options.tolerance) =
            (self.threshold, self.resolution, self.tolerance);
        options.bounds = self.bounds.map(|[x0, y0, z0, x1, y1, z1]| [[x0, y0, z0], [x1, y1, z1]]);
        let report = jobs::hull(context, &inputs, &outputs, &options)?;
        let hull = match &report.result {
            Verdict::Refused(reason) => return Ok(Answer::of(&report).refusal(reason)),
            Verdict::Trusted(hull) => hull,
        };
        let (vertices, triangles) = (hull.mesh.vertices.len(), hull.mesh.triangles.len());
        let fields = json!({
            "views": hull.views, "voxels": hull.voxels, "volume": hull.volume, "bounds": hull.bounds.as_flattened(),
            "vertices": vertices, "triangles": triangles,
        });
        // To about a thousandth of the box.
        let decimals = (3.0 - (hull.bounds[1][0] - hull.bounds[0][0]).log10().floor()).max(0.0) as usize;
        let bounds: Vec<_> = hull.bounds.as_flattened().iter().map(|at| format!("{at:.decimals$}")).collect();
        Ok(Answer::of(&report)
            .fields(fields)
            .line(format!(
                "{} views leave {} voxels, a volume of {:.4e}",
                hull.views, hull.voxels, hull.volume
            ))
            .line(format!("{triangles} triangles, within the bounds {}", bounds.join(",")))
            .wrote(self.output.as_deref())
            .wrote(self.preview.as_deref()))
    }
}
