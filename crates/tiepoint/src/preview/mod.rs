//! Results, as the `preview` crate draws them.

mod volumes;

use tiepoint_matching::pair::Overview;
use tiepoint_preview::{Cells, Layer, Model, Portrait, Tie};

pub(crate) use self::volumes::Slices;
pub use self::volumes::{preview_hull, preview_tomogram};
use crate::{
    Band, Cloud, Context, Face, Image, ImageAlignment, Landmarks, Mesh, PairMatch, Rect, Resample, Result,
    Scan, Source, Warped,
};

/// More than a picture shows of one image.
const OVERVIEW_PIXELS: usize = 1 << 22;
/// More than a picture shows of all scans.
const DRAWN_POINTS: usize = 1 << 22;

/// A picture of both images, with the tie points coloured by residual and the parts without any hatched.
pub fn preview_pair(bands: [Band; 2], pair: &PairMatch) -> Result<Image> {
    let ties: Vec<Tie> = pair
        .tie_points
        .iter()
        .map(|point| Tie { a: point.a, b: point.b, residual: point.residual })
        .collect();
    let cells = pair.coverage.each_ref().map(|coverage| Cells {
        side: coverage.cell_side as f64,
        columns: coverage.columns,
        covered: coverage.covered.clone(),
    });
    let (a, b) = (Overview::of(&bands[0], OVERVIEW_PIXELS)?, Overview::of(&bands[1], OVERVIEW_PIXELS)?);
    Ok(tiepoint_preview::tie_points(
        [&a.image, &b.image],
        bands.map(|band| band.size(1)),
        &ties,
        cells.each_ref(),
        &pair.to_string(),
    ))
}

/// A picture of the second image, and of it laid on the first in alternate squares.
pub fn preview_alignment(bands: [Band; 2], alignment: &ImageAlignment) -> Result<Image> {
    let (a, b) = (Overview::of(&bands[0], OVERVIEW_PIXELS)?, Overview::of(&bands[1], OVERVIEW_PIXELS)?);
    let b_from_a = |pixel: [f64; 2]| {
        let in_b = alignment.b_from_a(pixel.map(|at| (at + 0.5) * a.factor as f64 - 0.5));
        in_b.map(|at| (at + 0.5) / b.factor as f64 - 0.5)
    };
    let grid = a.image.header();
    let b_on_a = Warped::new(&*b.image, &grid, &b_from_a, Resample::Bilinear)
        .read(Rect { start: [0, 0], end: grid.size })?;
    Ok(tiepoint_preview::overlay(
        [&a.image, &b.image, &b_on_a],
        bands.map(|band| band.size(1)),
        &alignment.to_string(),
    ))
}

/// A picture of placed scans under `title`, from above and from the side: by scan, and by distance from the others.
///
/// Each comes with its name and its `world_from_scan`.
pub fn preview_scans(
    context: &Context,
    scans: &[(String, &Scan, [[f64; 4]; 4])],
    title: &str,
) -> Result<Image> {
    let gaps = tiepoint_registration::gaps(
        context,
        &scans.iter().map(|&(_, scan, pose)| (scan, pose)).collect::<Vec<_>>(),
    )?;
    let stride = scans.iter().map(|(_, scan, _)| scan.points().len()).sum::<usize>().div_ceil(DRAWN_POINTS);
    let layer = |((name, scan, pose), gaps): (&(String, &Scan, _), Vec<f32>)| {
        let mut cloud = Cloud::new(scan.points().step_by(stride).collect());
        cloud.transform(pose);
        Layer { name: name.clone(), points: cloud.points, gaps: gaps.into_iter().step_by(stride).collect() }
    };
    Ok(context
        .install(|| tiepoint_preview::scans(&scans.iter().zip(gaps).map(layer).collect::<Vec<_>>(), title)))
}

/// A shaded picture of a mesh and of what was made of it, with the materials of the first.
///
/// Both pass [`Mesh::validate`]. A texture that does not decode is left out.
pub(crate) fn preview_meshes(before: &Mesh, after: &Mesh) -> Image {
    let decode = |material: &crate::Material| tiepoint_io::decode_texture(material.texture.as_ref()?).ok();
    let textures: Vec<_> = before.materials.iter().map(decode).collect();
    let captions = [("Before", before), ("After", after)]
        .map(|(when, mesh)| format!("{when}: {} triangles", mesh.triangles.len()));
    let [before, after] = [before, after].map(|mesh| Model { mesh, textures: &textures });
    tiepoint_preview::meshes([(before, &captions[0]), (after, &captions[1])])
}

fn portrait<'a>(photo: &'a Image, found: &'a Landmarks, pose: String) -> Portrait<'a> {
    let caption = format!("{pose}, confidence {:.2}", found.confidence);
    Portrait { photo, points: &found.points, visible: &found.visible, caption }
}

/// A picture of the face in `photo`, with its points.
pub(crate) fn preview_landmarks(photo: &Image, found: &Landmarks) -> Image {
    tiepoint_preview::faces(&[portrait(photo, found, format!("Facing {}", found.facing.name()))], None)
}

/// A picture of `photos` with their points, and of the face that was built from them.
pub(crate) fn preview_face(photos: &[std::borrow::Cow<Image>], face: &Face) -> Image {
    let views = photos.iter().zip(&face.views);
    let portraits: Vec<_> = views
        .map(|(photo, view)| {
            portrait(photo, &view.landmarks, format!("Turned {}°", view.yaw_deg.round() as i32))
        })
        .collect();
    tiepoint_preview::faces(
        &portraits,
        Some(Model { mesh: &face.mesh, textures: &[Some(face.texture.clone())] }),
    )
}
