//! Calibrated cameras, from a Middlebury file or a COLMAP text model.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use nalgebra::{Quaternion, UnitQuaternion};
use tiepoint_core::{Error, Result};
use tiepoint_volume::hull::{Camera, Distortion};

use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, Table, is_remark, quoted};

const MOST_CAMERAS: usize = 1 << 20;
/// K, R and t.
const MIDDLEBURY_NUMBERS: usize = 21;
/// The parameters of each of COLMAP's models. `d` is a term of the divisor and `s` one of the prism.
const MODELS: [(&str, &str); 12] = [
    ("SIMPLE_PINHOLE", "f cx cy"),
    ("PINHOLE", "fx fy cx cy"),
    ("SIMPLE_RADIAL", "f cx cy k1"),
    ("RADIAL", "f cx cy k1 k2"),
    ("OPENCV", "fx fy cx cy k1 k2 p1 p2"),
    ("FULL_OPENCV", "fx fy cx cy k1 k2 p1 p2 k3 d1 d2 d3"),
    ("SIMPLE_FISHEYE", "f cx cy"),
    ("FISHEYE", "fx fy cx cy"),
    ("SIMPLE_RADIAL_FISHEYE", "f cx cy k1"),
    ("RADIAL_FISHEYE", "f cx cy k1 k2"),
    ("OPENCV_FISHEYE", "fx fy cx cy k1 k2 k3 k4"),
    ("THIN_PRISM_FISHEYE", "fx fy cx cy k1 k2 p1 p2 k3 k4 s1 s2"),
];

/// The files that [`read_cameras`] reads for `path`: that one, or the two of a COLMAP model.
pub fn camera_files(path: &Path) -> Vec<PathBuf> {
    let is = |names: [&str; 2]| path.file_name().is_some_and(|name| names.iter().any(|known| name == *known));
    let model = ["cameras.txt", "images.txt"];
    match model.map(|name| path.with_file_name(name)) {
        _ if path.is_dir() => model.map(|name| path.join(name)).into(),
        both if is(["cameras.bin", "images.bin"]) || is(model) && both.iter().all(|file| file.is_file()) => {
            both.into()
        }
        _ => vec![path.to_owned()],
    }
}

/// Reads a Middlebury file, or the COLMAP text model that `path` is the folder or a file of.
pub fn read_cameras(path: &Path) -> Result<Vec<Camera>> {
    let [lenses, images] = &camera_files(path)[..] else {
        return read_middlebury(path).map_err(|problem| problem.about(path));
    };
    if !lenses.exists() {
        let problem = match lenses.with_extension("bin").exists() {
            true => {
                "is a binary COLMAP model; write it as text with colmap model_converter --output_type TXT"
            }
            false => "has no cameras.txt; name a Middlebury file or the folder of a COLMAP text model",
        };
        return Err(Error::file(path, problem));
    }
    let lenses = read_lenses(lenses).map_err(|problem| problem.about(lenses))?;
    read_images(images, &lenses).map_err(|problem| problem.about(images))
}

/// A line's cells that are not empty.
struct Row<'a> {
    line: usize,
    dialect: Dialect,
    cells: Vec<&'a [u8]>,
}

impl Row<'_> {
    fn wrong(&self, problem: impl std::fmt::Display) -> Problem {
        Problem::Mistyped(format!("line {} {problem}", self.line))
    }

    fn is_number(&self, cell: &[u8]) -> bool {
        self.dialect.number(cell).is_some()
    }

    fn numbers(&self, cells: &[&[u8]]) -> Reading<Vec<f64>> {
        let number = |cell: &&[u8]| {
            let found = self.dialect.number(cell).filter(|number| number.is_finite());
            found.ok_or_else(|| self.wrong(format_args!("has {}; put a number there", quoted(cell))))
        };
        cells.iter().map(number).collect()
    }
}

fn words(cells: &[&[u8]]) -> String {
    String::from_utf8_lossy(&cells.join(&b' ')).into()
}

/// What `read` makes of each line that is no remark. Rows have at least `numbers` numbers.
fn read_rows<T>(
    path: &Path,
    numbers: usize,
    mut read: impl FnMut(&Row) -> Reading<Option<T>>,
) -> Reading<Vec<T>> {
    let (mut lines, mut found) = (Lines::decoded(open_file(path)?.0)?, Vec::new());
    let dialect = Table::find(&mut lines, numbers)?.map_or_else(Dialect::default, |table| table.dialect);
    loop {
        let line = lines.taken + 1;
        let Some(text) = lines.line()? else { break };
        if !is_remark(text) {
            let cells = dialect.cells(text).filter(|cell| !cell.is_empty()).collect();
            found.extend(read(&Row { line, dialect, cells })?);
        }
        if found.len() > MOST_CAMERAS {
            return Err(Problem::Mistyped(format!("has more cameras than the limit of {MOST_CAMERAS}")));
        }
    }
    let none = "has no cameras; give a line for each photo with its name and the 21 numbers of K, R and t, or a COLMAP text model";
    if found.is_empty() { Err(Problem::Mistyped(none.into())) } else { Ok(found) }
}

fn read_middlebury(path: &Path) -> Reading<Vec<Camera>> {
    read_rows(path, MIDDLEBURY_NUMBERS, |row| {
        let numbers = row.cells.iter().skip(1).filter(|cell| row.is_number(cell)).count();
        // The count of cameras, a title or the columns' names.
        if numbers < 4 {
            return Ok(None);
        }
        let (name, cells) = row.cells.split_at(row.cells.len().saturating_sub(MIDDLEBURY_NUMBERS));
        if name.is_empty() || name.len() > 1 && row.is_number(name[name.len() - 1]) {
            let numbers = row.cells.len() - 1;
            return Err(row.wrong(format_args!(
                "has {numbers} cells after its name, not the {MIDDLEBURY_NUMBERS} of K, R and t; a COLMAP model needs both \
                 cameras.txt and images.txt"
            )));
        }
        let numbers = row.numbers(cells)?;
        let intrinsics = [0, 3, 6].map(|start| [0, 1, 2].map(|column| numbers[start + column]));
        let pose = [0, 1, 2]
            .map(|axis| [9 + 3 * axis, 10 + 3 * axis, 11 + 3 * axis, 18 + axis].map(|at| numbers[at]));
        Ok(Some(Camera::new(words(name), intrinsics, pose)))
    })
}

/// COLMAP's cameras by their number, with no name and no pose.
fn read_lenses(path: &Path) -> Reading<HashMap<Vec<u8>, Camera>> {
    let mut ids = HashSet::new();
    let lenses = read_rows(path, 6, |row| {
        let [id, model, cells @ ..] = &row.cells[..] else { return Ok(None) };
        if !row.is_number(id) {
            return Ok(None);
        }
        if !ids.insert(id.to_vec()) {
            return Err(row.wrong(format_args!("has camera {} again; give each its own number", quoted(id))));
        }
        let known = MODELS.iter().find(|(name, _)| model.eq_ignore_ascii_case(name.as_bytes()));
        let (model, parameters) = known.ok_or_else(|| {
            Problem::unsupported(format!("the camera model {}", quoted(model)), "undistort the photos first")
        })?;
        let (numbers, names) = (row.numbers(cells)?, parameters.split(' '));
        if numbers.len() != 2 + names.clone().count() {
            return Err(row.wrong(format_args!("must give the width, height and {parameters} of {model}")));
        }
        let named: HashMap<_, _> = names.zip(numbers[2..].iter().copied()).collect();
        let get = |name| named.get(name).copied().unwrap_or(0.0);
        // COLMAP has the centre of the first pixel at (0.5, 0.5).
        let intrinsics = [
            [get("f") + get("fx"), 0.0, get("cx") - 0.5],
            [0.0, get("f") + get("fy"), get("cy") - 0.5],
            [0.0, 0.0, 1.0],
        ];
        let (mut camera, mut lens) = (Camera::new("", intrinsics, [[0.0; 4]; 3]), Distortion::default());
        (lens.radial, lens.divisor) = (["k1", "k2", "k3", "k4"].map(get), ["d1", "d2", "d3"].map(get));
        (lens.tangential, lens.prism) = (["p1", "p2"].map(get), ["s1", "s2"].map(get));
        lens.fisheye = model.ends_with("FISHEYE");
        (camera.distortion, camera.size) = (lens, Some([numbers[0] as usize, numbers[1] as usize]));
        Ok(Some((id.to_vec(), camera)))
    })?;
    Ok(lenses.into_iter().collect())
}

fn read_images(path: &Path, lenses: &HashMap<Vec<u8>, Camera>) -> Reading<Vec<Camera>> {
    read_rows(path, 3, |row| {
        // The line of a photo's points may be blank or gone, so it is known by its triples.
        let is_number = |cell: Option<&&[u8]>| cell.is_some_and(|cell| row.is_number(cell));
        if row.cells.len() % 3 == 0 && is_number(row.cells.last()) || !is_number(row.cells.first()) {
            return Ok(None);
        }
        if row.cells.len() < 10 {
            return Err(row.wrong("must give IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID and NAME"));
        }
        let (pose, id) = (row.numbers(&row.cells[1..8])?, row.cells[8]);
        let lens = lenses
            .get(id)
            .ok_or_else(|| row.wrong(format_args!("names camera {}, which cameras.txt lacks", quoted(id))))?;
        let turn = UnitQuaternion::try_new(Quaternion::new(pose[0], pose[1], pose[2], pose[3]), 1e-9);
        let turn = turn.ok_or_else(|| row.wrong("has a rotation of all zeros"))?.to_rotation_matrix();
        let mut camera = lens.clone();
        camera.name = words(&row.cells[9..]);
        camera.camera_from_world =
            [0, 1, 2].map(|axis| [turn[(axis, 0)], turn[(axis, 1)], turn[(axis, 2)], pose[4 + axis]]);
        Ok(Some(camera))
    })
}
