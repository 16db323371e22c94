//! The angles of a tilt series, as text.

use std::cmp::Reverse;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use tiepoint_core::Result;
use tiepoint_scene::MAX_TILTS;

use crate::problem::{Problem, Reading, open_file};
use crate::text::{
    Dialect, Lines, Table, Unit, cell_text, is_remark, is_whole, names_in, plain_name, quoted, words,
};

const MOST_BYTES: u64 = 1 << 22;
const COUNTERS: &[&str] = &["index", "n", "no", "nr", "number", "id", "frame", "image", "section", "view"];
/// What the name of the angles' column has in it. The earlier wins.
const NAMES: [&str; 7] = ["tiltangle", "angle", "alpha", "theta", "tilt", "tlt", "deg"];
/// Words in the names of columns that hold something else, such as the angle of the tilt axis.
const OTHER_QUANTITIES: &[&str] = &[
    "axis",
    "dose",
    "defocus",
    "time",
    "exposure",
    "shift",
    "offset",
    "step",
    "increment",
    "error",
    "residual",
    "astigmatism",
    "phase",
];
/// The units that may follow an angle in its cell.
const UNITS: &[&str] =
    &["°", "º", "deg", "deg.", "degs", "degree", "degrees", "rad", "rads", "radian", "radians"];
/// Units of angles that we do not convert.
const OTHER_UNITS: &[&str] = &["gon", "gons", "gradians", "mrad", "arcmin", "arcsec"];

/// The `.tlt` or else the `.rawtlt` file of the same name as `stack`, if there is one.
pub fn angles_beside(stack: &Path) -> Option<PathBuf> {
    ["tlt", "TLT", "rawtlt", "RAWTLT"]
        .map(|extension| stack.with_extension(extension))
        .into_iter()
        .find(|path| path.is_file())
}

/// Reads angles: one on each line, all on one line, or a column of a table.
///
/// They are given in degrees. Those in the file are in degrees too, unless their cells or their header say radians.
pub fn read_angles(path: &Path) -> Result<Vec<f64>> {
    read(path).map_err(|problem| problem.about(path))
}

struct Cell {
    line: usize,
    text: String,
    is_number: bool,
}

/// The cells of a line, without its comment and without empty ones at its end.
type Row = Vec<Cell>;

fn read(path: &Path) -> Reading<Vec<f64>> {
    let text = read_text(path)?;
    let lines: Vec<_> = text.lines().map(str::as_bytes).collect();
    let dialect = find_dialect(&text, &lines)?;
    let numbered = (1..).zip(&lines).filter(|(_, text)| !is_remark(text) || has_hashed_name(dialect, text));
    let rows: Vec<_> =
        numbered.map(|(line, text)| row(dialect, line, text)).filter(|row| !row.is_empty()).collect();
    let usual = &usual_pattern(&rows).ok_or_else(no_angles)?;
    let rows = &rows[titles(dialect, &lines, &rows, usual)..];
    let above = &lines[..rows[0][0].line - 1];
    if let [row] = rows {
        let (label, cells) = row.split_at(usual.iter().position(|&is_number| is_number).unwrap_or_default());
        let label: Vec<_> = label.iter().map(|cell| cell.text.as_str()).collect();
        return in_degrees(dialect, cells.iter(), stated_unit(&label.join(" "), above)?);
    }
    let names = header(dialect, above, usual.len());
    let column = choose_column(dialect, rows, usual, &names)?;
    // Under names, a row may lack the cells that follow its angle.
    let fits = |row: &&Row| row.len() == usual.len() || (column + 1..=names.len()).contains(&row.len());
    if let Some(row) = rows.iter().find(|row| !fits(row)) {
        return Err(mistyped(format!("line {} has other columns than most", row[0].line)));
    }
    if usual.len() == 1 && may_be_two_columns(rows, above) {
        return Err(ambiguous("its commas may be separators or decimal marks"));
    }
    let unit = stated_unit(names.get(column).map_or("", String::as_str), above)?;
    in_degrees(dialect, rows.iter().map(|row| &row[column]), unit)
}

/// Which cells of a row are numbers.
fn pattern(row: &Row) -> Vec<bool> {
    row.iter().map(|cell| cell.is_number).collect()
}

fn usual_pattern(rows: &[Row]) -> Option<Vec<bool>> {
    let mut patterns: Vec<_> = rows.iter().map(pattern).filter(|pattern| pattern.contains(&true)).collect();
    patterns.sort_by_key(|pattern| (Reverse(pattern.contains(&false)), pattern.clone()));
    Some(patterns.chunk_by(Vec::eq).max_by_key(|alike| alike.len())?[0].clone())
}

/// How many of the first `rows` are titles. A row with a slip in it is none, so that the slip is reported.
fn titles(dialect: Dialect, lines: &[&[u8]], rows: &[Row], usual: &[bool]) -> usize {
    let is_header = |line: &&[u8]| {
        let names = names_in(line, dialect);
        usual.len() > 1 && names.len() == usual.len() && names_an_angle(dialect, &names)
    };
    let first = rows.iter().find(|row| pattern(row) == usual).map_or(0, |row| row[0].line - 1);
    let header_line = lines[..first].iter().rposition(is_header).map(|index| index + 1);
    let is_word =
        |cell: &Cell| !cell.is_number && !cell.text.starts_with(|first| "+-.(0123456789".contains(first));
    let is_title = |row: &&Row| {
        let differences = pattern(row).iter().zip(usual).filter(|(own, usual)| own != usual).count();
        let is_like_a_row = row.len() == usual.len() && differences <= usize::from(usual.len() > 2);
        header_line.map_or(!is_like_a_row && row.iter().any(is_word), |header| row[0].line <= header)
    };
    rows.iter().take_while(is_title).count()
}

fn read_text(path: &Path) -> Reading<String> {
    let (file, length) = open_file(path)?;
    if length > MOST_BYTES {
        return Err(Problem::Mistyped(format!("is too long for a list of at most {MAX_TILTS} angles")));
    }
    let (mut lines, mut text) = (Lines::decoded(file)?, String::new());
    while let line @ [_, ..] = lines.take(1, 1)? {
        // The sign of degrees is no UTF-8 in a file from Windows.
        text += String::from_utf8_lossy(line).replace(char::REPLACEMENT_CHARACTER, "°").trim();
        text.push('\n');
    }
    if text.contains("[ZValue") {
        return Err(Problem::unsupported(
            "SerialEM's .mdoc",
            "write its angles to a file with IMOD's extracttilts",
        ));
    }
    // Python prints a list or an array between brackets, on as many lines as it takes.
    let list =
        text.trim().trim_start_matches("array(").strip_prefix('[').and_then(|list| list.split_once(']'));
    let list = list.filter(|(_, rest)| !rest.contains('\n')).map(|(list, _)| list);
    Ok(list.map_or_else(|| text.clone(), |list| list.replace(['\n', ','], " ")))
}

fn find_dialect(text: &str, lines: &[&[u8]]) -> Reading<Dialect> {
    let mut sample = Lines::new(Cursor::new(text.to_owned()))?;
    let Some(Table { dialect, .. }) = Table::find_with_units(&mut sample, 1, UNITS)? else {
        return Err(Table::lacking(&mut sample, "angles", "give one angle in degrees on each line"));
    };
    // Whole numbers between commas also read as decimals, unless names stand between commas above them.
    let commas = Dialect { separator: Some(b','), units: UNITS, ..Dialect::default() };
    let last = lines.iter().rfind(|line| !is_remark(line)).copied().unwrap_or_default();
    let names_them = |line: &&[u8]| {
        let names: Vec<_> = commas.cells(line).map(cell_text).collect();
        names.len() == commas.cells(last).count() && names_an_angle(commas, &names)
    };
    let is_one_cell = dialect.cells(last).count() == 1 && last.contains(&b',');
    Ok(if is_one_cell && lines.iter().any(names_them) { commas } else { dialect })
}

/// Whether a line is a row whose first cell is a name such as `#1`.
fn has_hashed_name(dialect: Dialect, line: &[u8]) -> bool {
    let mut cells = dialect.cells(line);
    let is_name = |cell: &[u8]| cell.strip_prefix(b"#").is_some_and(is_whole);
    cells.next().is_some_and(is_name) && cells.any(|cell| dialect.number(cell).is_some())
}

fn row(dialect: Dialect, line: usize, text: &[u8]) -> Row {
    let comment = text.windows(2).position(|two| two[0].is_ascii_whitespace() && two[1] == b'#');
    let mut row = Row::new();
    for text in dialect.cells(&text[..comment.unwrap_or(text.len())]).map(cell_text) {
        match row.last_mut() {
            Some(last)
                if dialect.separator.is_none()
                    && last.is_number
                    && dialect.split_unit(&text).0.is_empty() =>
            {
                last.text += &text;
            }
            _ => row.push(Cell { line, is_number: dialect.number(text.as_bytes()).is_some(), text }),
        }
    }
    while row.pop_if(|cell| cell.text.is_empty()).is_some() {}
    row
}

/// The names of the `width` columns, or none.
fn header(dialect: Dialect, above: &[&[u8]], width: usize) -> Vec<String> {
    let is_units =
        |names: &[String]| names.iter().flat_map(|name| words(name)).all(|word| Unit::of(&word).is_some());
    let mut lines = above.iter().rev().map(|line| names_in(line, dialect)).filter(|names| !is_units(names));
    let has_separator = dialect.separator.is_some_and(|mark| above.iter().any(|line| line.contains(&mark)));
    let fits = |names: &Vec<String>| names.len() == width || names.len() > width && has_separator;

    lines
        .clone()
        .find(|names| fits(names) && names_an_angle(dialect, names))
        .or_else(|| lines.find(fits))
        .unwrap_or_default()
}

/// Whether cells are names, and one of them is that of the angles.
fn names_an_angle(dialect: Dialect, cells: &[String]) -> bool {
    cells.iter().all(|cell| dialect.number(cell.as_bytes()).is_none())
        && cells.iter().any(|name| rank_of_name(name).is_some())
}

/// How surely a name is that of the angles; the least is surest.
fn rank_of_name(name: &str) -> Option<usize> {
    let words = words(name);
    let is_other = words.iter().any(|word| OTHER_QUANTITIES.contains(&&**word))
        || words.last().is_some_and(|word| COUNTERS.contains(&&**word));
    let has_unit = words.iter().any(|word| matches!(Unit::of(word), Some(Unit::Degrees | Unit::Radians)));
    let rank = NAMES.iter().position(|known| plain_name(name).contains(known));
    rank.or(has_unit.then_some(NAMES.len())).filter(|_| !is_other)
}

/// The column that `names` give, or else the only one of numbers that neither counts the rows nor is named otherwise.
fn choose_column(dialect: Dialect, rows: &[Row], usual: &[bool], names: &[String]) -> Reading<usize> {
    let text = |row: &'_ Row, column: usize| row.get(column).map_or(String::new(), |cell| cell.text.clone());
    let is_counter = |column| counts(rows.iter().map(|row| text(row, column).parse().ok()));
    let numeric: Vec<_> = (0..usual.len()).filter(|&column| usual[column]).collect();
    let mut named: Vec<_> =
        numeric.iter().filter_map(|&own| Some((rank_of_name(names.get(own)?)?, own))).collect();
    // A column `tilt` that counts the rows numbers the tilts.
    named.retain(|&(rank, column)| {
        NAMES.get(rank) != Some(&"tilt") || numeric.len() == 1 || !is_counter(column)
    });
    named.sort_unstable();
    let name_has = |column: usize, known: &[&str]| {
        names.get(column).is_some_and(|name| words(name).iter().any(|word| known.contains(&&**word)))
    };
    let has_unit =
        |&column: &usize| rows.iter().any(|row| dialect.split_unit(&text(row, column)).1.is_some());
    let mut free: Vec<_> = numeric.iter().copied().filter(|&own| !name_has(own, OTHER_QUANTITIES)).collect();
    free.retain(|&column| !name_has(column, COUNTERS) && (numeric.len() == 1 || !is_counter(column)));
    if free.iter().any(has_unit) {
        free.retain(has_unit);
    }
    match (&named[..], &free[..]) {
        ([(best, _), (next, _), ..], _) if best == next => Err(ambiguous("two columns are named as angles")),
        (&[(_, column), ..], _) => Ok(column),
        _ if names.iter().any(|name| plain_name(name).contains("angle") && rank_of_name(name).is_some()) => {
            Err(mistyped("has no angles: the column of that name holds no plain numbers".into()))
        }
        (_, &[column]) => Ok(column),
        (_, []) => Err(mistyped("has no angles: each column counts its rows, or has another name".into())),
        _ => Err(ambiguous("no one column of numbers is plainly the angle")),
    }
}

/// Whether a column counts its rows from 0 or from 1.
fn counts(cells: impl Iterator<Item = Option<f64>> + Clone) -> bool {
    [0, 1]
        .iter()
        .any(|&first| (first..).zip(cells.clone()).all(|(count, value)| value == Some(f64::from(count))))
}

/// Whether rows of one number with a decimal comma could as well be two numbers, going by them or by the line above.
fn may_be_two_columns(rows: &[Row], above: &[&[u8]]) -> bool {
    let halves = rows.iter().map(|row| row[0].text.split_once(','));
    let decimals: Vec<_> = halves.clone().map(|halves| halves.map(|(_, decimals)| decimals.len())).collect();
    let has_two_names = !decimals.contains(&None) && above.last().is_some_and(|line| line.contains(&b','));
    let is_ragged = decimals.iter().any(|length| *length != decimals[0]);
    has_two_names || is_ragged && counts(halves.map(|halves| halves?.0.parse().ok()))
}

/// The unit in the column's `name`, or else in the lines `above` the rows.
fn stated_unit(name: &str, above: &[&[u8]]) -> Reading<Option<Unit>> {
    let lines = above.iter().map(|line| String::from_utf8_lossy(line));
    // The header's other columns have units of their own.
    let others = lines.filter(|line| name.is_empty() || !line.contains(name)).flat_map(|line| words(&line));
    for words in [words(name), others.collect()] {
        if let Some(unit) = words.iter().find(|word| OTHER_UNITS.contains(&word.as_str())) {
            return Err(mistyped(format!("gives its angles in {unit}")));
        }
        let has = |unit| words.iter().any(|word| Unit::of(word) == Some(unit));
        match (has(Unit::Degrees), has(Unit::Radians)) {
            (true, true) => return Err(ambiguous("it speaks of both degrees and radians")),
            (true, false) => return Ok(Some(Unit::Degrees)),
            (false, true) => return Ok(Some(Unit::Radians)),
            (false, false) => {}
        }
    }
    Ok(None)
}

/// A cell without a unit has the `stated` one, or that of the other cells.
fn in_degrees<'a>(
    dialect: Dialect,
    cells: impl Iterator<Item = &'a Cell> + Clone,
    stated: Option<Unit>,
) -> Reading<Vec<f64>> {
    let own_units = cells.clone().filter_map(|cell| dialect.split_unit(&cell.text).1);
    let mut in_radians =
        own_units.map(|unit| unit.starts_with("rad")).chain(stated.map(|unit| unit == Unit::Radians));
    let is_radians = in_radians.next().unwrap_or_default();
    if in_radians.any(|other| other != is_radians) {
        return Err(ambiguous("it gives its angles both in degrees and in radians"));
    }
    let angle = |cell: &Cell| {
        // No angle has thousands.
        let number = Dialect { grouping: None, ..dialect }.number(cell.text.as_bytes());
        let number = number.filter(|number| number.is_finite()).ok_or_else(|| {
            let (line, found) = (cell.line, quoted(cell.text.as_bytes()));
            Problem::Mistyped(format!("line {line} has {found} for its angle; put a number there"))
        })?;
        Ok(if is_radians { number.to_degrees() } else { number })
    };
    cells.map(angle).collect()
}

fn no_angles() -> Problem {
    mistyped("has no angles".into())
}

fn ambiguous(cause: &str) -> Problem {
    mistyped(format!("is ambiguous: {cause}"))
}

fn mistyped(cause: String) -> Problem {
    Problem::Mistyped(format!("{cause}; give one angle in degrees on each line"))
}
