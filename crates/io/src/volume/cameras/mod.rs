//! Calibrated cameras, from a Middlebury file or a COLMAP model.

mod binary;
mod model;
mod offset;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use tiepoint_core::{Error, Result};
use tiepoint_geometry::{Camera, Intrinsics};

use self::model::{posed, supported_model};
pub use self::offset::{georeference_file, read_map_offset};
use crate::extension::has_extension;
use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, Table, is_remark, quoted};

const MOST_CAMERAS: usize = 1 << 20;
/// K, R and t.
const MIDDLEBURY_NUMBERS: usize = 21;
/// The stems of the files of a COLMAP model. The first two are read.
const MODEL_FILES: [&str; 5] = ["cameras", "images", "points3D", "rigs", "frames"];

/// The files that [`read_cameras`] reads for `path`: that one, or the two of a COLMAP model.
pub fn camera_files(path: &Path) -> Vec<PathBuf> {
    let model = |folder: &Path, extension| {
        MODEL_FILES[..2].iter().map(|stem| folder.join(stem).with_extension(extension)).collect::<Vec<_>>()
    };
    let is_whole = |files: &[PathBuf]| files.iter().all(|file| file.is_file());
    if path.is_dir() {
        let (text, binary) = (model(path, "txt"), model(path, "bin"));
        return if !is_whole(&text) && binary.iter().any(|file| file.exists()) { binary } else { text };
    }
    let is_of_model = path.file_stem().is_some_and(|stem| MODEL_FILES.iter().any(|known| stem == *known));
    let folder = path.parent().unwrap_or(path);
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("bin") if is_of_model => model(folder, "bin"),
        Some("txt") if is_of_model && is_whole(&model(folder, "txt")) => model(folder, "txt"),
        _ => vec![path.to_owned()],
    }
}

/// Reads a Middlebury file, or the COLMAP model that `path` is the folder or a file of.
///
/// A model may be text or binary. A folder that has both is refused unless they agree.
pub fn read_cameras(path: &Path) -> Result<Vec<Camera>> {
    let (cameras, binary) = (read_one_form(path)?, path.join("cameras.bin"));
    let has_both =
        camera_files(&binary).iter().all(|file| file.is_file()) && !camera_files(path).contains(&binary);
    if has_both && !are_same(&cameras, &read_one_form(&binary)?) {
        let cure = "name its cameras.txt or its cameras.bin";
        return Err(Error::file(path, format!("holds a model as text and another in binary; {cure}")));
    }
    Ok(cameras)
}

/// Whether two models differ only in their order and by the digits of a text file.
fn are_same(text: &[Camera], binary: &[Camera]) -> bool {
    const DIGITS: f64 = 1e-4;
    let by_name: HashMap<_, _> = binary.iter().map(|camera| (&camera.name, camera)).collect();
    let is_close = |own: &[f64], other: &[f64]| {
        let largest = own.iter().fold(0.0, |largest, value| value.abs().max(largest));
        own.iter().zip(other).all(|(own, other)| (own - other).abs() <= DIGITS * largest)
    };
    let has_twin = |own: &Camera| {
        by_name.get(&own.name).is_some_and(|other| {
            is_close(own.intrinsics.as_flattened(), other.intrinsics.as_flattened())
                && is_close(own.camera_from_world.as_flattened(), other.camera_from_world.as_flattened())
        })
    };
    text.len() == binary.len() && text.iter().all(has_twin)
}

fn read_one_form(path: &Path) -> Result<Vec<Camera>> {
    let [lenses, images] = &camera_files(path)[..] else {
        return read_middlebury(path).map_err(|problem| problem.about(path));
    };
    if has_extension(lenses, "bin") {
        let lenses = binary::read_lenses(lenses).map_err(|problem| problem.about(lenses))?;
        return binary::read_images(images, &lenses).map_err(|problem| problem.about(images));
    }
    if !lenses.exists() {
        let cure = "name a Middlebury file or the folder of a COLMAP model, such as sparse/0";
        return Err(Error::file(path, format!("has no cameras.txt or cameras.bin; {cure}")));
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
    let none = "has no cameras; give a line for each photo with its name and the 21 numbers of K, R and t, or a COLMAP model";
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

/// COLMAP's cameras by their number.
fn read_lenses(path: &Path) -> Reading<HashMap<Vec<u8>, Intrinsics>> {
    let mut ids = HashSet::new();
    let lenses = read_rows(path, 6, |row| {
        let [id, model, cells @ ..] = &row.cells[..] else { return Ok(None) };
        if !row.is_number(id) {
            return Ok(None);
        }
        if !ids.insert(id.to_vec()) {
            return Err(row.wrong(format_args!("has camera {} again; give each its own number", quoted(id))));
        }
        let (model, numbers) = (supported_model(model)?, row.numbers(cells)?);
        if numbers.len() != 2 + model.parameter_count() {
            let (name, parameters) = (model.name(), model.parameter_names());
            return Err(row.wrong(format_args!("must give the width, height and {parameters} of {name}")));
        }
        Ok(Some((
            id.to_vec(),
            Intrinsics::new(model, [numbers[0] as usize, numbers[1] as usize], &numbers[2..]),
        )))
    })?;
    Ok(lenses.into_iter().collect())
}

fn read_images(path: &Path, lenses: &HashMap<Vec<u8>, Intrinsics>) -> Reading<Vec<Camera>> {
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
        posed(lens, words(&row.cells[9..]), &pose)
            .map(Some)
            .ok_or_else(|| row.wrong("has a rotation of all zeros"))
    })
}
