//! `landmarks` and `face`.

use std::borrow::Cow;

use super::{face, landmarks};
use crate::jobs::subdivide::request::SchemeName;
use crate::jobs::{ImageInput, MeshOutputs};
use crate::request::prelude::*;
use crate::{FaceOptions, FaceView};

#[derive(Args, Deserialize)]
pub struct Landmarks {
    /// The photo
    photo: FilePath,
    /// A model from train-asm [default: the built-in one, of 78 points]
    #[arg(long, value_name = "FILE")]
    model: Option<FilePath>,
    /// Draw the points on the face
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
}

#[derive(Serialize)]
struct LandmarksReport<'a> {
    points: &'a [[f64; 2]],
    visible: &'a [bool],
    facing: &'static str,
    confidence: f64,
    faces: usize,
}

impl<'a> LandmarksReport<'a> {
    fn of(crate::Landmarks { points, visible, facing, confidence, faces, .. }: &'a crate::Landmarks) -> Self {
        Self { points, visible, facing: facing.name(), confidence: *confidence, faces: *faces }
    }
}

impl Landmarks {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (model, preview) = (self.model.as_deref(), self.preview.as_deref());
        Ok(landmarks(session.context, session.input(&self.photo), model, preview)?.reply_if_trusted(
            |reply, found| {
                let (count, facing, confidence) = (found.points.len(), found.facing.name(), found.confidence);
                reply
                    .report(LandmarksReport::of(&found))
                    .line(format!(
                        "{count} points, facing {facing}, with confidence {confidence:.2}; --json lists them"
                    ))
                    .wrote([&self.preview])
                    .table("points", found.points)
                    .data("visible", Data::Flags(found.visible))
            },
        ))
    }
}

#[derive(Args, Deserialize)]
pub struct Face {
    /// A photo from the front
    front: FilePath,
    /// A photo with the head turned by about 45° either way. Without it, depth is that of a typical face
    side: Option<FilePath>,
    /// The mesh to write: .glb in metres, or .obj or .ply in millimetres
    #[arg(short, long, value_name = "FILE")]
    output: Option<FilePath>,
    /// The rule of subdivision
    #[arg(long, value_name = "NAME", default_value = "loop", ignore_case = true)]
    scheme: SchemeName,
    /// How often to subdivide the 136 triangles
    #[arg(long, value_name = "N", default_value_t = FaceOptions::default().levels)]
    levels: u32,
    /// Between the pupils. It sets the scale
    #[arg(long, value_name = "MM", default_value_t = FaceOptions::default().pupil_distance)]
    pupil_distance: f64,
    /// A model from train-asm, of the same 78 points [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    model: Option<FilePath>,
    /// Draw both photos with their points, and the face from three sides
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
}

#[derive(Serialize)]
struct FaceReport<'a> {
    landmarks_mm: Vec<[f64; 3]>,
    vertices: usize,
    triangles: usize,
    agreement: Option<f64>,
    photos: Vec<ViewReport<'a>>,
    fitted_on: &'static str,
}

#[derive(Serialize)]
struct ViewReport<'a> {
    #[serde(flatten)]
    landmarks: LandmarksReport<'a>,
    file: Cow<'a, str>,
    yaw_deg: f64,
}

impl<'a> FaceReport<'a> {
    fn of(face: &'a crate::Face, photos: &'a [ImageInput]) -> Self {
        let view = |(photo, view): (&'a ImageInput, &'a FaceView)| ViewReport {
            landmarks: LandmarksReport::of(&view.landmarks),
            file: photo.path().to_string_lossy(),
            yaw_deg: view.yaw_deg,
        };
        Self {
            landmarks_mm: face.landmarks_mm(),
            vertices: face.mesh.vertices.len(),
            triangles: face.mesh.triangles.len(),
            agreement: face.agreement,
            photos: photos.iter().zip(&face.views).map(view).collect(),
            fitted_on: "cpu",
        }
    }
}

impl Face {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let photos: Vec<_> =
            [session.input(&self.front)].into_iter().chain(session.optional(&self.side)).collect();
        let outputs = MeshOutputs { mesh: owned(&self.output), preview: owned(&self.preview) };
        let mut options = FaceOptions::default();
        (options.scheme, options.levels, options.pupil_distance) =
            (self.scheme.into(), self.levels, self.pupil_distance);
        let report = face(session.context, &photos, self.model.as_deref(), &outputs, &options)?;
        Ok(report.reply_if_trusted(|reply, face| {
            let (vertices, triangles) = (face.mesh.vertices.len(), face.mesh.triangles.len());
            let yaws: Vec<_> =
                face.views.iter().map(|view| format!("{}°", view.yaw_deg.round() as i32)).collect();
            let yaws = yaws.join(" and ");
            reply
                .report(FaceReport::of(&face, &photos))
                .line(format!("a face of {vertices} vertices and {triangles} triangles, seen at {yaws}"))
                .lines(self.output.is_none().then(|| "no mesh was written; give -o".into()))
                .wrote([&self.output, &self.preview])
                .table("landmarks_mm", face.landmarks_mm())
                .data("texture", Data::Image(face.texture))
                .data("mesh", Data::Mesh(face.mesh))
        }))
    }
}
