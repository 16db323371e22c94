//! The table of surveyed points that ties scans to the map.

use std::path::Path;

use tiepoint_core::Result;

use crate::CloudFormat;
use crate::extension::has_extension;
use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, Table, plain_name, quoted, rows_below};

const SCAN: [&str; 10] =
    ["scan", "station", "file", "filename", "scanname", "scanid", "scanfile", "stationid", "setup", "cloud"];
const NAME: [&str; 10] =
    ["name", "point", "pointname", "pointid", "id", "target", "targetid", "label", "marker", "gcp"];
/// Under these names, yes means a check point.
const ROLE: [&str; 7] = ["role", "check", "checkpoint", "ischeck", "type", "kind", "usage"];
/// Under these, yes means a control point.
const FITTED: [&str; 5] = ["control", "use", "used", "fit", "enabled"];
const LOCAL_FRAMES: [&str; 6] = ["local", "scan", "scanner", "source", "src", "l"];
const MAP_FRAMES: [&str; 8] = ["map", "world", "global", "grid", "survey", "utm", "target", "ref"];
const MAP_AXES: [&[&str]; 3] =
    [&["easting", "east", "e"], &["northing", "north", "n"], &["height", "elevation", "elev", "h", "rl"]];
/// Numbers this many times as large as the others are a map's.
const FAR_LARGER: f64 = 100.0;
const NAME_THE_COLUMNS: &str =
    "name the columns in a first line: scan,name,x,y,z,easting,northing,height,role";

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
    /// Where it is on the map: easting, northing and height.
    pub map: [f64; 3],
    /// Whether it only checks the fit, and takes no part in it.
    pub check: bool,
}

/// Where each value is in a row.
struct Columns {
    scan: usize,
    name: Option<usize>,
    local: [usize; 3],
    map: [usize; 3],
    /// The column, and whether yes in it means a check point.
    role: Option<(usize, bool)>,
}

/// Reads a table of control points, laid out as `docs/formats.md` says. It has at least one row.
pub fn read_control(path: &Path) -> Result<Vec<ControlRow>> {
    read(path).map_err(|problem| problem.about(path))
}

fn read(path: &Path) -> Reading<Vec<ControlRow>> {
    let mut lines = Lines::decoded(open_file(path)?.0)?;
    let no_rows = "has no control points; give rows of scan, local x y z and map x y z";
    let table = Table::find(&mut lines, 6)?.ok_or_else(|| Problem::Mistyped(no_rows.into()))?;
    let (above, columns) = match table.header(Columns::named) {
        Some((index, names, columns)) if table.width() <= names.len() => {
            (index + 1, columns.with_role(&table))
        }
        Some(_) => {
            table.refuse_double_commas(6)?;
            return Err(Problem::Mistyped("has more columns than names; name every column".into()));
        }
        None => (table.above.len(), Columns::guessed(&table)?),
    };
    rows_below(lines, above, |line, text| columns.row(table.dialect, line, text))
}

impl Columns {
    fn named(given: &[String]) -> Option<Self> {
        let names: Vec<_> = given.iter().map(|name| plain_name(name)).collect();
        let find =
            |known: &[&str]| known.iter().find_map(|known| names.iter().position(|name| name == known));
        let (mut local, mut map) = ([0; 3], [0; 3]);
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            let framed = |frames: &[&str], axis: &str| {
                frames.iter().find_map(|frame| find(&[&format!("{frame}{axis}"), &format!("{axis}{frame}")]))
            };
            let in_map = MAP_AXES[axis].iter().chain([&letter]).find_map(|name| framed(&MAP_FRAMES, name));
            // Of two bare letters the small one is local, or else the one on the side where x was.
            let mut bare: Vec<_> = (0..names.len()).filter(|&index| names[index] == letter).collect();
            if map[0] < local[0] {
                bare.reverse();
            }
            bare.sort_by_key(|&index| !given[index].contains(letter));
            let mut bare = bare.into_iter();
            local[axis] = framed(&LOCAL_FRAMES, letter).or_else(|| bare.next())?;
            map[axis] = in_map.or_else(|| find(MAP_AXES[axis])).or_else(|| bare.next())?;
        }
        let role = find(&ROLE).map(|column| (column, true)).or(find(&FITTED).map(|column| (column, false)));
        Some(Self { scan: find(&SCAN)?, name: find(&NAME), local, map, role })
    }

    /// Takes for the role a column of any name that calls a point a check point.
    fn with_role(self, table: &Table) -> Self {
        let says_check = |cell: &str| [true, false].map(|yes| is_check(cell, yes)) == [Some(true); 2];
        let mut others = (0..table.width()).filter(|&index| index != self.scan && Some(index) != self.name);
        let found = others.find(|&index| table.column(index).any(says_check));
        Self { role: self.role.or(found.map(|column| (column, true))), ..self }
    }

    /// Six numbers in a run, after the scan. A name may stand before or after them, and a role after.
    fn guessed(table: &Table) -> Reading<Self> {
        table.refuse_double_commas(6)?;
        let unclear = |cause| Problem::Mistyped(format!("is ambiguous: {cause}; {NAME_THE_COLUMNS}"));
        let (words, numbers): (Vec<_>, Vec<_>) =
            (1..table.width()).partition(|&index| !table.is_numeric(index));
        let first = match numbers[..] {
            [first @ (1 | 2), _, _, _, _, last] if last == first + 5 => first,
            _ => return Err(unclear("its rows are not a scan and then six numbers")),
        };
        if table.above.last().is_some_and(|cells| cells.len() == table.width()) {
            return Err(unclear("only some of its columns, or none, have names that tiepoint knows"));
        }
        let reach = |start: usize| {
            let cells = (start..start + 3).flat_map(|index| table.column(index));
            cells.filter_map(|cell| table.dialect.number(cell.as_bytes())).map(f64::abs).fold(0.0, f64::max)
        };
        if reach(first) > FAR_LARGER * reach(first + 3) {
            return Err(unclear("its map coordinates seem to come first"));
        }
        let scan = match [0, 1].map(|index| table.column(index).all(looks_like_scan)) {
            _ if first == 1 => 0,
            [true, false] => 0,
            [false, true] => 1,
            _ => return Err(unclear("either of its first two columns may be the scan")),
        };
        let is_role = |&&index: &&usize| table.column(index).any(|cell| is_check(cell, true).is_some());
        let role = words.iter().filter(|&&index| index > first).find(is_role).copied();
        let mut others = [0].into_iter().chain(words).filter(|&index| index != scan && Some(index) != role);
        let name = others.next();
        if others.next().is_some() {
            return Err(unclear("it has more columns of words than a scan, a name and a role"));
        }
        let [local, map] = [first, first + 3].map(|start| [start, start + 1, start + 2]);
        Ok(Self { scan, name, local, map, role: role.map(|column| (column, true)) })
    }

    fn row(&self, dialect: Dialect, line: usize, text: &[u8]) -> Reading<ControlRow> {
        let cells: Vec<_> = dialect.cells(text).collect();
        let cell = |index: usize| cells.get(index).copied().unwrap_or_default();
        let words = |index| String::from_utf8_lossy(cell(index)).into_owned();
        let wrong = |index, wanted: &str| {
            let (found, column) = (quoted(cell(index)), index + 1);
            Problem::Mistyped(format!("line {line} has {found} in column {column}; put {wanted} there"))
        };
        let number = |index| {
            dialect
                .number(cell(index))
                .filter(|value| value.is_finite())
                .ok_or_else(|| wrong(index, "a number"))
        };
        let point = |[x, y, z]: [usize; 3]| Reading::Ok([number(x)?, number(y)?, number(z)?]);
        if cell(self.scan).is_empty() {
            return Err(wrong(self.scan, "the scan's name"));
        }
        let check = match self.role {
            Some((index, yes)) => {
                is_check(&words(index), yes).ok_or_else(|| wrong(index, "check or control"))?
            }
            None => false,
        };
        let name = self.name.map(words).filter(|name| !name.is_empty());
        Ok(ControlRow {
            line,
            name,
            scan: words(self.scan),
            local: point(self.local)?,
            map: point(self.map)?,
            check,
        })
    }
}

fn looks_like_scan(cell: &str) -> bool {
    let name = cell.to_lowercase();
    SCAN.iter().any(|word| name.starts_with(word))
        || CloudFormat::of(cell.as_ref()).is_ok()
        || has_extension(cell.as_ref(), "ptx")
}

/// What a role says. `yes` is what the word yes would say.
fn is_check(role: &str, yes: bool) -> Option<bool> {
    match &*plain_name(role) {
        "check" | "checkpoint" | "chk" | "validation" | "test" => Some(true),
        "control" | "controlpoint" | "ctrl" | "gcp" | "fit" => Some(false),
        "yes" | "y" | "true" | "1" | "x" => Some(yes),
        "" | "no" | "n" | "false" | "0" => Some(!yes),
        _ => None,
    }
}
