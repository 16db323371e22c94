//! Two photos to a textured face.

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_core::{Context, Error, RefusalKind, Result};
use tiepoint_image::Image;
use tiepoint_image::pyramid::Pyramid;
use tiepoint_mesh::{Attribute, Mesh, Scheme, SubdivideOptions, subdivide};

use crate::fit::fairing::sites;
use crate::fit::surface::{Surface, normals};
use crate::fit::visibility::Visibility;
use crate::fit::{Fit, Shot};
use crate::layout::{LAYOUT, POINTS, PUPILS};
use crate::locate::{SURE, locate};
use crate::{LandmarkModel, Landmarks, texture};

/// The most that the head of a frontal photo may be turned, in degrees.
const MAX_FRONT_YAW: f64 = 22.0;
/// The least that it must turn between the two photos.
const MIN_YAW_BETWEEN: f64 = 12.0;
/// The most that it may be turned in the side photo.
const MAX_SIDE_YAW: f64 = 68.0;
/// Below this median correlation, the skin of the two photos is not the same. Pairs of studio photos give 0.46 or more for
/// one person, and 0.43 or less for two.
const LEAST_AGREEMENT: f64 = 0.44;
const FRONT_ALONE: &str = "or leave it out for the depth of a typical face";
/// More triangles add nothing to a surface that is known to a millimetre or two.
const MOST_TRIANGLES: usize = 1 << 22;

/// How to build a face.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FaceOptions {
    /// Loop by default.
    pub scheme: Scheme,
    /// Of subdivision; 2 by default.
    pub levels: u32,
    /// Between the pupils, in millimetres; 63 by default. It sets the scale, which photos do not show.
    pub pupil_distance: f64,
}

impl Default for FaceOptions {
    fn default() -> Self {
        Self { scheme: Scheme::Loop, levels: 2, pupil_distance: 63.0 }
    }
}

impl FaceOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let fits =
            self.subdivision().triangles(LAYOUT.triangles.len()).is_ok_and(|count| count <= MOST_TRIANGLES);
        Error::require(
            fits,
            "levels",
            self.levels,
            &format!("so few that they give at most {MOST_TRIANGLES} triangles"),
        )?;
        Error::require(
            (20.0..=120.0).contains(&self.pupil_distance),
            "pupil distance",
            self.pupil_distance,
            "from 20 to 120 mm",
        )
    }

    pub(crate) fn subdivision(&self) -> SubdivideOptions {
        let mut options = SubdivideOptions::default();
        (options.scheme, options.levels, options.interpolate) = (self.scheme, self.levels, true);
        // The surface is bent afterwards, and gets its normals then.
        options.normals = false;
        options
    }
}

/// A photo of a face.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FacePhoto<'a> {
    /// Upright.
    pub image: &'a Image,
    /// What messages call it.
    pub name: &'a str,
    /// In pixels, if it is known.
    pub focal_length: Option<f64>,
}

impl<'a> FacePhoto<'a> {
    /// With no known focal length.
    pub fn new(image: &'a Image, name: &'a str) -> Self {
        Self { image, name, focal_length: None }
    }
}

/// What was found in one photo.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FaceView {
    /// Its points.
    pub landmarks: Landmarks,
    /// How far the nose is turned to the photo's right, in degrees.
    pub yaw_deg: f64,
}

/// A face in millimetres, around the point between its pupils: x is to the right of a frontal photo, y up, and z forward.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Face {
    /// With UVs, normals and one bare material. Its first 78 vertices are the landmarks.
    pub mesh: Mesh,
    /// For those UVs.
    pub texture: Image,
    /// For each photo, in the order given.
    pub views: Vec<FaceView>,
    /// The median correlation of the skin between the photos, if both were used.
    pub agreement: Option<f64>,
    /// What the user should know, one line each.
    pub warnings: Vec<String>,
}

impl Face {
    /// The 78 points.
    pub fn landmarks_mm(&self) -> Vec<[f64; 3]> {
        self.mesh.vertices.iter().take(POINTS).collect()
    }
}

/// Builds a face from a frontal photo and one turned by about 45° to either side, or from the first alone.
///
/// Only the subdivision runs on a GPU. Fails with [`Error::NoReliableResult`] and advice if a photo will not do.
pub fn face(
    context: &Context,
    model: &LandmarkModel,
    photos: &[FacePhoto],
    options: &FaceOptions,
) -> Result<Face> {
    face_with_kind(context, model, photos, options).map_err(Error::without_kind)
}

/// As [`face`], with the kind of a refusal.
pub fn face_with_kind(
    context: &Context,
    model: &LandmarkModel,
    photos: &[FacePhoto],
    options: &FaceOptions,
) -> Result<Face> {
    options.validate()?;
    check(model, photos)?;
    let found = context.stage("landmarks", || {
        let one = |photo: &FacePhoto| {
            let grey = Pyramid::grey(photo.image);
            locate(model, &grey)
                .map(|landmarks| (grey, landmarks))
                .map_err(|reason| refusal(RefusalKind::UnsuitablePhoto, photo, reason))
        };
        photos.par_iter().map(one).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()
    })?;
    let mut warnings: Vec<String> = photos
        .iter()
        .zip(&found)
        .filter_map(|(photo, found)| Some(format!("{}: {}", photo.name, found.1.warning()?)))
        .collect();
    let shot = |index: usize| Shot {
        photo: &found[index].0,
        landmarks: &found[index].1,
        focal_length: photos[index].focal_length,
    };
    let surface = Surface::new(context)?;
    let shots: Vec<Shot> = (0..photos.len()).map(shot).collect();
    let Solution { fit, order, yaws, agreement } =
        context.stage("fit", || solve(&surface, photos, &shots, &mut warnings))?;
    let (mut mesh, vertices) = shape(context, &surface, &fit, options)?;
    let texture = context.stage("texture", || {
        let colours: Vec<_> =
            order.par_iter().map(|&index| Pyramid::colour(photos[index].image, &found[index].0)).collect();
        let sights = fit.cameras.iter().map(|camera| Visibility::new(camera, &vertices, &mesh.triangles));
        Ok(texture::bake(&mesh, &colours.iter().zip(sights).collect::<Vec<_>>()))
    })?;
    let [left, right] = PUPILS.map(|pupil| vertices[pupil]);
    let placed = |vertex: &Vector3<f64>| {
        ((vertex - (left + right) / 2.0) * options.pupil_distance / (right - left).norm()).cast().into()
    };
    mesh.vertices = vertices.iter().map(placed).collect::<Vec<[f32; 3]>>().into();
    let views = found
        .into_iter()
        .zip(yaws)
        .map(|((_, landmarks), yaw_deg)| FaceView { landmarks, yaw_deg })
        .collect();
    Ok(Face { mesh, texture, views, agreement, warnings })
}

/// A fit, and what it says of the photos.
struct Solution {
    fit: Fit,
    /// The photo of each of its cameras.
    order: Vec<usize>,
    /// Of each photo.
    yaws: Vec<f64>,
    agreement: Option<f64>,
}

fn solve(
    surface: &Surface,
    photos: &[FacePhoto],
    shots: &[Shot],
    warnings: &mut Vec<String>,
) -> Result<Solution> {
    let mut yaws: Vec<f64> =
        shots.iter().map(|&shot| Fit::to_landmarks(surface, &[shot]).cameras[0].yaw()).collect();
    let order = roles(photos, &yaws, warnings)?;
    let shots: Vec<Shot> = order.iter().map(|&index| shots[index]).collect();
    let (mut fit, mut agreement) = (Fit::to_landmarks(surface, &shots), None);
    if let [_, side] = order[..] {
        let (refined, correlation) = fit.clone().refined(surface, &shots);
        agreement = Some(correlation);
        if correlation < LEAST_AGREEMENT {
            let reason = match shots[1].landmarks.confidence < SURE.into() {
                true => "neither its points nor its skin fit; retake it at about 45°, so that both eyes show",
                false => {
                    "its skin differs from the frontal photo's; use sharp photos of one person, with one expression and in the same light"
                }
            };
            return Err(refusal(
                RefusalKind::InconsistentInput,
                &photos[side],
                format!("{reason}, {FRONT_ALONE}"),
            ));
        }
        fit = refined;
    }
    order.iter().zip(&fit.cameras).for_each(|(&index, camera)| yaws[index] = camera.yaw());
    Ok(Solution { fit, order, yaws, agreement })
}

fn check(model: &LandmarkModel, photos: &[FacePhoto]) -> Result<()> {
    let problem = if !model.views.iter().all(|view| LAYOUT.resembles(&view.shape.mean, view.yaw_sign)) {
        format!(
            "the model's {} points are not the {POINTS} of the built-in layout, which a face is built from",
            model.points()
        )
    } else if !(1..=2).contains(&photos.len()) {
        format!("a face is built from one or two photos, not {}", photos.len())
    } else if photos
        .iter()
        .any(|photo| photo.focal_length.is_some_and(|length| !(1.0..1e7).contains(&length)))
    {
        "a focal length must be a positive number of pixels".into()
    } else {
        return Ok(());
    };
    Err(Error::InvalidInput(problem))
}

fn refusal(kind: RefusalKind, photo: &FacePhoto, reason: impl std::fmt::Display) -> Error {
    kind.error(format!("{}: {reason}", photo.name))
}

/// The photos to use, the frontal one first.
fn roles(photos: &[FacePhoto], yaws: &[f64], warnings: &mut Vec<String>) -> Result<Vec<usize>> {
    let (first, last) = (0, photos.len() - 1);
    let (front, side) =
        if yaws[last].abs() + 5.0 < yaws[first].abs() { (last, first) } else { (first, last) };
    let turned = |index: usize, advice: &str| {
        Err(refusal(
            RefusalKind::UnsuitablePhoto,
            &photos[index],
            format!("the head is turned by {:.0}°; {advice}", yaws[index].abs()),
        ))
    };
    if yaws[front].abs() > MAX_FRONT_YAW {
        return turned(front, "take one photo with the face straight to the camera");
    }
    if yaws[side].abs() > MAX_SIDE_YAW {
        return turned(side, "retake the photo at about 45°, so that both eyes show");
    }
    if front == side {
        warnings.push(
            "there is no side photo, so depth is that of a typical face; add a photo at about 45°".into(),
        );
        return Ok(vec![front]);
    }
    let between = (yaws[side] - yaws[front]).abs();
    if between < MIN_YAW_BETWEEN {
        let cause =
            format!("the head hardly turns between the photos: by {between:.0}°, which shows no depth");
        return Err(refusal(
            RefusalKind::Degenerate,
            &photos[side],
            format!("{cause}; retake it at about 45°, {FRONT_ALONE}"),
        ));
    }
    if front != first {
        warnings.push(format!("{} is the frontal photo, so the two were swapped", photos[front].name));
    }
    Ok(vec![front, side])
}

/// The mesh of a fit, as the options want it subdivided, and its vertices.
fn shape(
    context: &Context,
    surface: &Surface,
    fit: &Fit,
    options: &FaceOptions,
) -> Result<(Mesh, Vec<Vector3<f64>>)> {
    let mut mesh =
        subdivide(context, &LAYOUT.mesh(&surface.points(&fit.coefficients)), &options.subdivision())?.mesh;
    let sites = sites(context, &options.subdivision())?;
    let raised =
        |(vertex, site)| Vector3::from(mesh.vertices.at(vertex)) + surface.relief(&fit.coefficients, site);
    let vertices: Vec<Vector3<f64>> = context.install(|| sites.par_iter().enumerate().map(raised).collect());
    mesh.vertices = vertices.iter().map(|&vertex| vertex.into()).collect::<Vec<[f64; 3]>>().into();
    let normals = normals(&vertices, &mesh.triangles);
    mesh.normals = Some(Attribute::of_vertices(normals.iter().map(|normal| normal.cast().into()).collect()));
    Ok((mesh, vertices))
}
