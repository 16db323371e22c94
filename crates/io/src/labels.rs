//! The table of photos and their landmarks that a model is trained on.

use std::path::{Path, PathBuf};

use tiepoint_core::Result;

use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, Shape, Table, cell_text, plain_name, quoted};

const IMAGE: [&str; 6] = ["image", "photo", "file", "filename", "imagename", "path"];
const PERSON: [&str; 4] = ["person", "subject", "personid", "id"];
const YAW: [&str; 2] = ["yawdeg", "yaw"];
/// A head that is turned by this many degrees is not frontal.
const TURNED: f64 = 22.0;
const NAME_THE_COLUMNS: &str = "name the columns in a first line: image,person,view,x0,y0,x1,y1 and so on";

/// One labelled photo.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelRow {
    /// Its line in the file, from 1.
    pub line: usize,
    /// The photo, from the table's folder.
    pub image: PathBuf,
    /// Who it shows; the photo's name if the table does not say.
    pub person: String,
    /// 1 if the nose points to the photo's right, −1 if to its left, and otherwise 0.
    pub yaw_sign: i32,
    /// In pixels.
    pub points: Vec<[f64; 2]>,
    /// Whether each is in sight; empty if the table does not say.
    pub visible: Vec<bool>,
}

struct Columns {
    image: usize,
    person: Option<usize>,
    view: Option<usize>,
    yaw: Option<usize>,
    visible: Option<usize>,
    points: Vec<[usize; 2]>,
    /// The coordinates' columns that belong to no point.
    stray: Option<String>,
    names: Vec<String>,
}

/// Reads a table of landmarks, laid out as `docs/formats.md` says. It has at least one row.
pub fn read_labels(path: &Path) -> Result<Vec<LabelRow>> {
    read(path).map_err(|problem| problem.about(path))
}

fn read(path: &Path) -> Reading<Vec<LabelRow>> {
    let mut lines = Lines::decoded(open_file(path)?.0)?;
    let unusable = |cause: &str| Problem::Mistyped(format!("{cause}; {NAME_THE_COLUMNS}"));
    let table = Table::find(&mut lines, 6)?.ok_or_else(|| unusable("has no rows of three points or more"))?;
    let header = table.header(|names| Columns::named(names).is_some());
    let columns = header.as_ref().and_then(|header| Columns::named(&header.names));
    let columns =
        columns.ok_or_else(|| unusable("has no header that names a column of photos and the points"))?;
    if let Some(name) = &columns.stray {
        return Err(unusable(&format!(
            "has a column {name} that is repeated, lacks its partner, or follows a gap"
        )));
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let shape = Shape::of(&table, header.as_ref(), columns.points[0][0] > 0);
    Ok(shape.read_rows(lines, |line, cells| columns.row(table.dialect, folder, line, cells))?.0)
}

impl Columns {
    fn named(given: &[String]) -> Option<Self> {
        let names: Vec<_> = given.iter().map(|name| plain_name(name)).collect();
        let find =
            |known: &[&str]| known.iter().find_map(|known| names.iter().position(|name| name == known));
        let number = |name: &str, axis: char| name.strip_prefix(axis)?.parse::<usize>().ok();
        let column =
            |axis: char, point: usize| names.iter().position(|name| number(name, axis) == Some(point));
        let first = usize::from(column('x', 0).is_none());
        let points: Vec<_> =
            (first..).map_while(|point| Some([column('x', point)?, column('y', point)?])).collect();
        let is_stray = |&index: &usize| {
            ['x', 'y'].iter().any(|&axis| number(&names[index], axis).is_some())
                && !points.as_flattened().contains(&index)
        };
        let stray = (0..names.len()).find(is_stray).map(|index| quoted(given[index].as_bytes()));
        let (view, visible) = (find(&["view"]), find(&["visible", "visibility"]));
        (!points.is_empty()).then_some(())?;
        Some(Self {
            image: find(&IMAGE)?,
            person: find(&PERSON),
            view,
            yaw: find(&YAW),
            visible,
            points,
            stray,
            names,
        })
    }

    /// An error says what the line has.
    fn row(&self, dialect: Dialect, folder: &Path, line: usize, cells: &[&[u8]]) -> Result<LabelRow, String> {
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        if filled > self.names.len() || self.points.as_flattened().iter().any(|&column| column >= filled) {
            return Err(format!(
                "{filled} cells under {} names; keep a row on one line, with an x and a y for every point",
                self.names.len()
            ));
        }
        let cell = |column: Option<usize>| {
            column.and_then(|column| cells.get(column)).copied().filter(|cell| !cell.is_empty())
        };
        let word = |column: Option<usize>| cell(column).map(cell_text);
        let number = |column: usize| {
            let number = dialect.sure_number(cells[column]).filter(|number| number.is_finite());
            number.ok_or_else(|| dialect.slip_at(cells[column], &format!(" under {}", self.names[column])))
        };
        let image = word(Some(self.image)).ok_or("no photo; give its path, from the table's folder")?;
        let points = self
            .points
            .iter()
            .map(|&[x, y]| Ok([number(x)?, number(y)?]))
            .collect::<Result<Vec<_>, String>>()?;
        let view = word(self.view).unwrap_or_default().to_lowercase();
        let yaw_sign = match cell(self.yaw).and(self.yaw).map(number).transpose()? {
            Some(yaw) => i32::from(yaw >= TURNED) - i32::from(yaw <= -TURNED),
            None => {
                i32::from(view.contains("right") && !view.contains("bright"))
                    - i32::from(view.contains("left"))
            }
        };
        let marks = cell(self.visible).unwrap_or_default();
        if !marks.is_empty()
            && (marks.len() != points.len() || marks.iter().any(|mark| !b"01".contains(mark)))
        {
            return Err(format!(
                "{} under visible, where a 0 or 1 for each of {} points belongs; \
                 in a spreadsheet, make that column text",
                quoted(marks),
                points.len()
            ));
        }
        let (visible, person) =
            (marks.iter().map(|&mark| mark == b'1').collect(), word(self.person).unwrap_or(image.clone()));
        Ok(LabelRow { line, image: folder.join(image.replace('\\', "/")), person, yaw_sign, points, visible })
    }
}
