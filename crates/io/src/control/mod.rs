//! The table of surveyed points that ties scans to the map. The tables for a [`block`] of photos are beside it.

pub mod block;
mod columns;
mod status;

use std::path::Path;

use tiepoint_core::Result;
use tiepoint_crs::CoordinateSystem;

use self::columns::Columns;
use self::status::Status;
use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, Shape, Table, cell_text, passed_over};

/// What a file of control points holds.
#[derive(Clone, Debug, PartialEq)]
pub struct ControlTable {
    /// There is at least one. A disabled row that lacks its scan or a coordinate is not among them.
    pub rows: Vec<ControlRow>,
    /// That of the map coordinates, as far as the names of their columns tell it.
    pub coordinate_system: Option<CoordinateSystem>,
    /// The metres in a unit of the map's x and y, and in one of its heights, where those names say.
    pub metres: [Option<f64>; 2],
    /// Each follows the file's name.
    pub warnings: Vec<String>,
}

/// One surveyed point, as one scan saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct ControlRow {
    /// Its line in the file, from 1.
    pub line: usize,
    /// The point's name, if it has one.
    pub name: Option<String>,
    /// The scan, as typed.
    pub scan: String,
    /// Where it is in that scan.
    pub local: [f64; 3],
    /// Where it is on the map: easting, northing and height, or longitude, latitude and height.
    pub map: [f64; 3],
    /// Whether it only checks the fit, and takes no part in it.
    pub check: bool,
    /// False if a column of its status turns it off.
    pub enabled: bool,
}

/// Reads a table of control points, laid out as `docs/formats/tables.md` says.
pub fn read_control(path: &Path) -> Result<ControlTable> {
    read(path).map_err(|problem| problem.about(path))
}

fn read(path: &Path) -> Reading<ControlTable> {
    let mut lines = Lines::decoded(open_file(path)?.0)?;
    let wanted = "give rows of scan, local x y z and map x y z";
    let Some(mut table) = Table::find(&mut lines, 6)? else {
        return Err(Table::lacking(&mut lines, "control points", wanted));
    };
    let (header, columns) = Columns::of(&mut table)?;
    let starts_with_name =
        ![columns.scan].iter().chain(&columns.local).chain(&columns.map).any(|&column| column == 0);
    let shape = Shape::of(&table, header.as_ref(), starts_with_name);
    let (rows, skipped) = shape.read_rows(lines, |line, cells| row(&columns, table.dialect, line, cells))?;
    let rows: Vec<_> = rows.into_iter().flatten().collect();
    if rows.is_empty() {
        return Err(Problem::Mistyped(format!("has no control points that are enabled; {wanted}")));
    }
    Ok(ControlTable {
        rows,
        coordinate_system: columns.geographic.then(CoordinateSystem::unknown_geographic),
        metres: columns.metres,
        warnings: skipped.first().map(|&first| passed_over(skipped.len(), first)).into_iter().collect(),
    })
}

/// `None` for a disabled row that is incomplete. An error says what the line has.
fn row(
    columns: &Columns,
    dialect: Dialect,
    line: usize,
    cells: &[&[u8]],
) -> Result<Option<ControlRow>, String> {
    let cell = |column: usize| cells.get(column).copied().unwrap_or_default();
    let statuses = columns.statuses.iter().map(|own| own.read(&cell_text(cell(own.column))));
    let statuses = statuses.collect::<Result<Vec<_>, _>>()?;
    let enabled = !statuses.contains(&Status::Disabled);
    let number = |column: usize| {
        let found = dialect.sure_number(cell(column)).filter(|value| value.is_finite());
        found.ok_or_else(|| dialect.slip_at(cell(column), &format!(" in column {}", column + 1)))
    };
    let point = |[x, y, z]: [usize; 3]| Ok::<_, String>([number(x)?, number(y)?, number(z)?]);
    let complete = || {
        if cell(columns.scan).is_empty() {
            return Err(format!("nothing in column {}; put the scan's name there", columns.scan + 1));
        }
        Ok(ControlRow {
            line,
            name: columns.name.map(cell).map(cell_text).filter(|name| !name.is_empty()),
            scan: cell_text(cell(columns.scan)),
            local: point(columns.local)?,
            map: point(columns.map)?,
            check: statuses.contains(&Status::Check),
            enabled,
        })
    };
    if enabled { complete().map(Some) } else { Ok(complete().ok()) }
}
