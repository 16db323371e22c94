//! Finds the rows of a text cloud and the meaning of its columns.

use tiepoint_cloud::Cloud;

use super::guess;
use crate::cloud::read::{Input, Scans};
use crate::cloud::rows::Rows;
use crate::cloud::slots::{POSITION, Slots};
use crate::problem::{Problem, Reading};
use crate::text::{Lines, Table};

pub fn open(input: Input, _: &std::path::Path) -> Reading<Scans> {
    let mut lines = Lines::decoded(input.from(0))?;
    let no_rows =
        "has no points; give a line of x, y and z for each, between spaces, tabs, commas or semicolons";
    let table = Table::find(&mut lines, 3)?.ok_or_else(|| Problem::Mistyped(no_rows.into()))?;
    let header = table.header(|names| Some(Slots::named(names)).filter(|slots| slots.has(POSITION)));
    let (mut above, names, slots) = match header {
        Some((index, names, _)) => {
            let slots = named(&table, &names)?;
            (index + 1, names, slots)
        }
        None => {
            let names = (1..=table.width()).map(|number| format!("column {number}")).collect();
            (table.above.len(), names, guess::slots(&table)?)
        }
    };
    let mut rows = Rows { dialect: table.dialect, remarks: true, ..Rows::of(&slots) };
    let last = table.above.iter().rposition(|cells| !cells.is_empty());
    let count_line = last.and_then(|last| Some((last, rows.count(lines.sample().ok()?.nth(last)?)?)));
    if let Some((index, _)) = count_line {
        (above, rows.counts) = (index, true);
    }
    lines.take(above as u64, 1 << 20)?;
    rows.scale_colours(&mut lines, false)?;
    let estimate = (input.length as f64 / table.row_bytes) as u64;
    Ok(Scans::one(estimate, slots.unused(&names), move || read(&input, above, &rows)))
}

/// The columns that `names` give, unless the rows have others besides.
fn named(table: &Table, names: &[String]) -> Reading<Slots> {
    let width = table.width();
    if names.len() < width {
        table.refuse_double_commas(3)?;
        guess::refuse_row_numbers(table, 0)?;
    }
    // Between spaces, a name of two words would shift all that follow it.
    let may_shift = names.len() < width || (names.len() > width && table.dialect.separator.is_none());
    let slots = Slots::named(&names[..if may_shift { 3 } else { width.min(names.len()) }]);
    if !slots.has(POSITION) {
        let cause = format!("is ambiguous: its header has {} names for {width} columns", names.len());
        return Err(Problem::Mistyped(format!("{cause}; give each column one name, without spaces")));
    }
    Ok(slots)
}

fn read(input: &Input, above: usize, rows: &Rows) -> Reading<Cloud> {
    let mut lines = Lines::decoded(input.from(0))?;
    lines.take(above as u64, 1 << 20)?;
    let (cloud, claimed) = rows.read_up_to(&mut lines, u64::MAX)?;
    let found = cloud.points.len();
    if claimed > found as u64 {
        let cause = format!("is truncated: it claims {claimed} points and holds {found}");
        return Err(Problem::Mistyped(format!(
            "{cause}; copy it again, or correct the count in line {}",
            above + 1
        )));
    }
    Ok(cloud)
}
