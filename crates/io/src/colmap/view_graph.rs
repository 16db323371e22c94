//! The view graph in a database. Only tables and columns are read that COLMAP 3 and 4 both have.

use std::collections::HashMap;
use std::path::Path;

use nalgebra::Matrix3;
use rusqlite::{Connection, Row};
use tiepoint_core::{Error, Result};
use tiepoint_geometry::two_view::PairMatrix;
use tiepoint_geometry::{CameraModel, Intrinsics};
use tiepoint_scene::{Calibration, InitialCamera, View, ViewGraph, ViewPair};

use super::pairs::image_ids;
use super::verdicts::{in_our_pixels, whole_values};
use super::{Database, doubles, explain};
use crate::photos::by_name;

/// COLMAP's kinds of geometry that are of no use: undefined, degenerate, and that of a watermark.
const UNUSABLE_KINDS: &str = "0, 1, 7";
/// Those that show no depth: planar, panoramic, and either of the two.
const FLAT_KINDS: [i64; 3] = [4, 5, 6];

impl Database {
    /// The photos whose names are wanted, and their verified pairs without the dropped ones. No view has a time or a
    /// position.
    pub fn view_graph(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<ViewGraph> {
        read(&self.path, &self.connection, is_wanted)
    }
}

/// Why a database gives no graph.
enum Fault {
    Sql(rusqlite::Error),
    /// What is wrong with a row.
    Content(String),
}

impl<E: Into<rusqlite::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Sql(error.into())
    }
}

pub fn read(path: &Path, connection: &Connection, is_wanted: &dyn Fn(&str) -> bool) -> Result<ViewGraph> {
    let mut graph = ViewGraph::default();
    let added = add_views(connection, is_wanted, &mut graph)
        .and_then(|views| add_pairs(connection, &views, &mut graph));
    added.map(|()| graph).map_err(|fault| match fault {
        Fault::Sql(error) => explain(path, &error),
        Fault::Content(problem) => {
            Error::file(path, format!("{problem}; match the photos into a new database"))
        }
    })
}

/// Gives each view's index, by its number in the database.
fn add_views(
    connection: &Connection,
    is_wanted: &dyn Fn(&str) -> bool,
    graph: &mut ViewGraph,
) -> Result<HashMap<i64, usize>, Fault> {
    let mut query = connection.prepare("SELECT image_id, name, camera_id FROM images")?;
    let mut images: Vec<(i64, String, i64)> =
        query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    images.retain(|(_, name, _)| is_wanted(name));
    images.sort_by(|a, b| by_name(&a.1, &b.1));
    let (mut views, mut cameras) = (HashMap::new(), HashMap::new());
    for (id, name, camera_id) in images {
        let camera = *cameras.entry(camera_id).or_insert(graph.cameras.len());
        if camera == graph.cameras.len() {
            graph.cameras.push(read_camera(connection, camera_id)?);
        }
        let keypoints = read_keypoints(connection, id)?;
        views.insert(id, graph.views.len());
        graph.views.push(View { name, camera, keypoints, time: None, position: None });
    }
    Ok(views)
}

fn read_camera(connection: &Connection, id: i64) -> Result<InitialCamera, Fault> {
    let query = "SELECT model, width, height, params, prior_focal_length FROM cameras WHERE camera_id = ?";
    let (model, width, height, parameters, has_prior): (i64, u32, u32, Vec<u8>, bool) =
        connection.prepare_cached(query)?.query_one([id], |row| row.try_into())?;
    let unknown = || Fault::Content(format!("camera {id} has the model {model}, which is not supported"));
    let (model, parameters) =
        (CameraModel::from_id(model).ok_or_else(unknown)?, whole_values::<f64>(&parameters));
    let is_sound =
        parameters.len() == model.parameter_count() && parameters.iter().all(|value| value.is_finite());
    if !is_sound || parameters[0] <= 0.0 || width.min(height) == 0 {
        return Err(Fault::Content(format!("camera {id} is damaged")));
    }
    Ok(InitialCamera {
        intrinsics: Intrinsics::new(model, [width as usize, height as usize], &parameters),
        calibration: if has_prior { Calibration::Stated } else { Calibration::Guessed },
        // Any other model than the default one was chosen by the user.
        keeps_model: model != CameraModel::SimpleRadial,
    })
}

/// A keypoint has x and y, and then nothing, or a scale and an angle, or the four numbers of an affine shape.
fn read_keypoints(connection: &Connection, image: i64) -> Result<Vec<[f32; 3]>, Fault> {
    let mut query =
        connection.prepare_cached("SELECT cols, data FROM keypoints WHERE image_id = ? AND rows > 0")?;
    let mut rows = query.query([image])?;
    let Some(row) = rows.next()? else { return Ok(Vec::new()) };
    let (columns, values) = (row.get::<_, u8>(0)?, whole_values::<f32>(row.get_ref(1)?.as_blob()?));
    let keypoint = |values: &[f32]| match *values {
        _ if !values.iter().all(|value| value.is_finite()) => None,
        [x, y] => Some([x, y, 0.0]),
        [x, y, scale, _] => Some([x, y, 2.0 * scale]),
        [x, y, a11, a12, a21, a22] => Some([x, y, a11.hypot(a21) + a12.hypot(a22)]),
        _ => None,
    };
    let keypoints: Option<_> = values.chunks(columns.max(1).into()).map(keypoint).collect();
    keypoints.ok_or_else(|| Fault::Content(format!("the keypoints of image {image} are damaged")))
}

fn add_pairs(
    connection: &Connection,
    views: &HashMap<i64, usize>,
    graph: &mut ViewGraph,
) -> Result<(), Fault> {
    let mut query = connection.prepare(&format!(
        "SELECT pair_id, data, config, F, H FROM two_view_geometries WHERE rows > 0 AND config NOT IN ({UNUSABLE_KINDS})"
    ))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let ids = image_ids(row.get(0)?);
        let [Some(&a), Some(&b)] = ids.map(|id| views.get(&id)) else { continue };
        let (own, mut matches) =
            ([&graph.views[a], &graph.views[b]], whole_values::<[u32; 2]>(row.get_ref(1)?.as_blob()?));
        let fits =
            |indices: &[u32; 2]| (0..2).all(|side| (indices[side] as usize) < own[side].keypoints.len());
        if a == b || !matches.iter().all(fits) {
            return Err(Fault::Content(format!(
                "the matches of {} and {} do not fit their keypoints",
                own[0].name, own[1].name
            )));
        }
        let is_sphere =
            |view: &&View| graph.cameras[view.camera].intrinsics.model() == CameraModel::Equirectangular;
        let mut matrix = read_matrix(row).filter(|_| !own.iter().any(is_sphere));
        if a > b {
            matches.iter_mut().for_each(|indices| indices.reverse());
            matrix = matrix.and_then(PairMatrix::reversed);
        }
        matches.sort_unstable();
        graph.pairs.push(ViewPair { views: [a.min(b), a.max(b)], matches, matrix });
    }
    graph.pairs.sort_unstable_by_key(|pair| pair.views);
    Ok(())
}

/// COLMAP leaves a matrix that it has not estimated empty, or all zeros.
fn read_matrix(row: &Row) -> Option<PairMatrix> {
    let matrix = |column: &str| {
        let matrix = Matrix3::from_row_slice(&doubles::<9>(row.get_ref(column).ok()?)?);
        matrix.norm().is_normal().then_some(matrix)
    };
    let homography = matrix("H").filter(|_| row.get("config").is_ok_and(|kind| FLAT_KINDS.contains(&kind)));
    // With a homography, the fundamental matrix is not used.
    Some(in_our_pixels(matrix("F").or(homography)?, homography))
}
