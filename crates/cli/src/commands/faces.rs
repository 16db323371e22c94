//! `tiepoint landmarks`, `tiepoint face` and `tiepoint train-asm`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tiepoint::jobs::{self, MeshOutputs, Verdict};
use tiepoint::{ContextOptions, FaceOptions, FaceView, Result, TrainOptions};

use super::subdivide::Rule;
use crate::answer::Answer;

#[derive(Args)]
pub struct Landmarks {
    /// The photo
    photo: PathBuf,
    /// A model from train-asm [default: the built-in one, of 78 points]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Draw the points on the face
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
}

fn fields(found: &tiepoint::Landmarks) -> Value {
    json!({
        "points": found.points, "visible": found.visible, "facing": found.facing.name(), "confidence": found.confidence,
        "faces": found.faces,
    })
}

impl Landmarks {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let report = jobs::landmarks(context, &self.photo, self.model.as_deref(), self.preview.as_deref())?;
        Ok(match &report.result {
            Verdict::Refused(reason) => Answer::of(&report).refusal(reason),
            Verdict::Trusted(found) => {
                let (count, facing) = (found.points.len(), found.facing.name());
                let line = format!(
                    "{count} points, facing {facing}, with confidence {:.2}; --json lists them",
                    found.confidence
                );
                Answer::of(&report).fields(fields(found)).line(line).wrote(self.preview.as_deref())
            }
        })
    }
}

#[derive(Args)]
pub struct Face {
    /// A photo from the front
    front: PathBuf,
    /// A photo with the head turned by about 45° either way. Without it, depth is that of a typical face
    side: Option<PathBuf>,
    /// The mesh to write: .glb in metres, or .obj or .ply in millimetres
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The rule of subdivision
    #[arg(long, value_name = "NAME", default_value = "loop", ignore_case = true)]
    scheme: Rule,
    /// How often to subdivide the 136 triangles
    #[arg(long, value_name = "N", default_value_t = FaceOptions::default().levels)]
    levels: u32,
    /// Between the pupils. It sets the scale
    #[arg(long, value_name = "MM", default_value_t = FaceOptions::default().pupil_distance, allow_negative_numbers = true)]
    pupil_distance: f64,
    /// A model from train-asm, of the same 78 points [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Draw both photos with their points, and the face from three sides
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
}

impl Face {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (mut options, mut outputs) = (FaceOptions::default(), MeshOutputs::default());
        (options.scheme, options.levels, options.pupil_distance) =
            (self.scheme.into(), self.levels, self.pupil_distance);
        (outputs.mesh, outputs.preview) = (self.output.clone(), self.preview.clone());
        let photos: Vec<PathBuf> = [&self.front].into_iter().chain(&self.side).cloned().collect();
        let report = jobs::face(
            context,
            &photos.iter().map(Into::into).collect::<Vec<_>>(),
            self.model.as_deref(),
            &outputs,
            &options,
        )?;
        let face = match &report.result {
            Verdict::Refused(reason) => return Ok(Answer::of(&report).refusal(reason)),
            Verdict::Trusted(face) => face,
        };
        let view = |(path, view): (&PathBuf, &FaceView)| {
            let mut fields = fields(&view.landmarks);
            (fields["file"], fields["yaw_deg"]) = (json!(path.to_string_lossy()), json!(view.yaw_deg));
            fields
        };
        let (vertices, triangles) = (face.mesh.vertices.len(), face.mesh.triangles.len());
        let yaws: Vec<String> =
            face.views.iter().map(|view| format!("{}°", view.yaw_deg.round() as i32)).collect();
        Ok(Answer::of(&report)
            .fields(json!({
                "landmarks_mm": face.landmarks_mm(), "vertices": vertices, "triangles": triangles, "agreement": face.agreement,
                "photos": photos.iter().zip(&face.views).map(view).collect::<Vec<_>>(), "fitted_on": "cpu",
            }))
            .line(format!("a face of {vertices} vertices and {triangles} triangles, seen at {}", yaws.join(" and ")))
            .line(self.output.as_ref().map_or("no mesh was written; give -o".into(), |path| format!("wrote {}", path.display())))
            .wrote(self.preview.as_deref()))
    }
}

#[derive(Args)]
pub struct TrainAsm {
    /// Tables with a row for each photo: image, person, view, x0, y0, x1, y1 and so on
    #[arg(required = true)]
    labels: Vec<PathBuf>,
    /// The .asm file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Leave these persons out, and report the error on them
    #[arg(long, value_name = "PERSON,...", value_delimiter = ',')]
    hold_out: Vec<String>,
    /// Altered copies of the photos for each view
    #[arg(long, value_name = "N", default_value_t = TrainOptions::default().samples)]
    samples: usize,
}

impl TrainAsm {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        let mut options = TrainOptions::default();
        (options.samples, options.seed) = (self.samples, seed);
        let report = jobs::train_asm(context, &self.labels, &self.hold_out, &self.output, &options)?;
        let jobs::Training { points, photos, held_out, missed, error, .. } = report.result;
        let mut answer = Answer::of(&report)
            .fields(json!({ "points": points, "photos": photos, "held_out": held_out, "missed": missed, "error": error }))
            .line(format!("learned {points} points from {photos} photos"));
        if held_out > 0 {
            let error =
                error.map(|error| format!("; points are off by {:.1}% of the labels' height", 100.0 * error));
            answer = answer.line(format!(
                "found {} of {held_out} held-out faces{}",
                held_out - missed,
                error.unwrap_or_default()
            ));
        }
        Ok(answer.wrote(Some(&self.output)))
    }
}
