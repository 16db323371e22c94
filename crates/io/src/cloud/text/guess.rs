//! What the columns of a table without names hold, going by their values.

use crate::cloud::slots::{COLOUR, INTENSITY, NORMAL, POSITION, Slots};
use crate::problem::{Problem, Reading};
use crate::text::{Table, is_whole};

const NAME_THE_COLUMNS: &str = "name the columns in a first line, such as id,x,y,z";
/// A table with more columns of numbers than this is rather a grid, or a cloud with a point to a column.
const MOST_COLUMNS: usize = 24;
/// So many rows seldom rise by chance.
const RISING_ROWS: usize = 8;
/// Heights are below this, and most northings above it.
const HIGHEST: f64 = 1e5;
/// A clock that counts seconds from 1970 or 1980 shows more than this.
const CLOCK_SECONDS: f64 = 1e8;

/// The first three numbers from column `start` on are x, y and z. After them come a normal, a colour and an
/// intensity in any order. `is_counted` says that a count stands above the rows, as in Leica's PTS.
pub fn slots(table: &Table, start: usize, is_counted: bool) -> Reading<Slots> {
    table.refuse_double_commas(3)?;
    let first = (start..table.width()).find(|&column| table.is_numeric(column)).unwrap_or(start);
    if !(first..first + 3).all(|column| table.is_numeric(column)) {
        return Err(ambiguous("its first three numbers do not stand together"));
    }
    refuse_leading_columns(table, first, is_counted)?;
    let (mut slots, left_over) = after_position(table, first);
    slots.set_three(POSITION, first);
    if let [column] = left_over[..] {
        slots.0[INTENSITY] = Some(column);
    }
    Ok(slots)
}

/// Fails if the three columns from `first` on may be something else that stands before x, y and z.
pub fn refuse_leading_columns(table: &Table, first: usize, is_counted: bool) -> Reading<()> {
    let (_, left_over) = after_position(table, first);
    if left_over.len() > MOST_COLUMNS {
        return Err(ambiguous(
            "it has so many columns that it may be a grid of heights, or have a point in each",
        ));
    }
    if !table.is_numeric(first + 3) {
        return Ok(());
    }
    let is_integer = |column| table.numbers(column).all(|value| value.fract() == 0.0);
    let has_no_point = |column| table.column(column).all(|cell| is_whole(cell.as_bytes()));
    let values: Vec<_> = table.numbers(first).collect();
    let is_rising = values.len() > 2 && values.is_sorted_by(|a, b| a < b);
    let decimals = left_over.iter().filter(|&&column| !is_integer(column)).count();
    // Our own PTS files have whole coordinates as 1.0, which NumPy's ids look like too.
    let may_count = has_no_point(first) || is_integer(first) && !is_counted;
    let may_be_grouped = table.dialect.separator.is_none_or(|separator| separator == b',');
    let or_thousands = if may_be_grouped { ", or thousands marks may cut its numbers" } else { "" };
    match () {
        _ if may_count && is_integer(first + 1) && decimals >= 2 => Err(ambiguous(&format!(
            "its first columns may be row and column indices, or x and y{or_thousands}"
        ))),
        _ if may_count && is_rising || has_no_point(first) && !has_no_point(first + 1) => {
            Err(ambiguous(&format!("its first number may be a point's id, or x{or_thousands}")))
        }
        _ if !is_counted && may_be_time(table, first) => {
            Err(ambiguous("its first column may be a time, or x"))
        }
        _ => Ok(()),
    }
}

/// Whether a column never falls, and the fourth from it looks more like a height than like an intensity.
fn may_be_time(table: &Table, first: usize) -> bool {
    let reach = |column| table.numbers(column).map(f64::abs).fold(0.0, f64::max);
    let (times, fourth) = (table.numbers(first).collect::<Vec<_>>(), first + 3);
    let is_like_height = table.numbers(fourth).any(|value| value.fract() != 0.0 && value.abs() > 1.0);
    let changes = times.windows(2).filter(|two| two[0] != two[1]).count();
    let follows_northing = reach(first + 2) > HIGHEST && reach(fourth) < HIGHEST;
    let is_clock = reach(first) > CLOCK_SECONDS && reach(first + 1) < CLOCK_SECONDS;
    times.is_sorted() && (is_clock || is_like_height && (follows_northing || changes + 1 >= RISING_ROWS))
}

/// The normal and the colour that follow a position at `first`, and the columns of numbers that are neither.
fn after_position(table: &Table, first: usize) -> (Slots, Vec<usize>) {
    let mut free: Vec<_> = (first + 3..table.width()).filter(|&column| table.is_numeric(column)).collect();
    let mut slots = Slots::default();
    let is_level = |value: f64, top| (0.0..=top).contains(&value) && (top == 1.0 || value.fract() == 0.0);
    if free.len() > MOST_COLUMNS {
        return (slots, free);
    }
    if let Some(column) = take_three(table, &mut free, is_direction) {
        slots.set_three(NORMAL, column);
    }
    let colours = |top| take_three(table, &mut free, |rgb| rgb.iter().all(|&value| is_level(value, top)));
    if let Some(column) = [255.0, 1.0, 65535.0].into_iter().find_map(colours) {
        slots.set_three(COLOUR, column);
    }
    (slots, free)
}

fn ambiguous(cause: &str) -> Problem {
    Problem::Mistyped(format!("is ambiguous: {cause}; {NAME_THE_COLUMNS}"))
}

/// A unit vector, or the zeros that stand for none.
fn is_direction(vector: [f64; 3]) -> bool {
    let squared: f64 = vector.iter().map(|value| value * value).sum();
    (squared - 1.0).abs() < 0.02 || squared == 0.0
}

/// Takes from `free` three neighbouring columns that `fit` in every row, and gives the first of them.
///
/// The last such three are taken, as Leica puts the intensity before the colour, but not a constant alpha.
fn take_three(table: &Table, free: &mut Vec<usize>, fit: impl Fn([f64; 3]) -> bool) -> Option<usize> {
    let number = |row: &[String], column: usize| table.dialect.number(row.get(column)?.as_bytes());
    let fits = |first: usize| {
        let three =
            |row: &Vec<String>| Some([number(row, first)?, number(row, first + 1)?, number(row, first + 2)?]);
        let values: Vec<_> = table.rows.iter().filter_map(three).filter(|three| !three[0].is_nan()).collect();
        values.iter().all(|&three| fit(three)) && values.iter().any(|&three| three != [0.0; 3])
    };
    let starts = free.windows(3).filter(|three| three[2] == three[0] + 2).map(|three| three[0]);
    let is_alpha = |column| table.column(column).all(|cell| cell == "255");
    let first = starts.filter(|&first| fits(first)).max_by_key(|&first| !is_alpha(first + 2))?;
    free.retain(|column| !(first..first + 3).contains(column));
    Some(first)
}
