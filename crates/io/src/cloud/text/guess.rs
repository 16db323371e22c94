//! What the columns of a table without names hold, going by their values.

use crate::cloud::slots::{COLOUR, INTENSITY, NORMAL, POSITION, Slots};
use crate::problem::{Problem, Reading};
use crate::text::{Table, is_whole};

const NAME_THE_COLUMNS: &str = "name the columns in a first line, such as id,x,y,z";

/// The first three numbers are x, y and z. After them come a normal, a colour and an intensity in any order.
pub fn slots(table: &Table) -> Reading<Slots> {
    table.refuse_double_commas(3)?;
    let mut numeric: Vec<_> = (0..table.width()).filter(|&column| table.is_numeric(column)).collect();
    let first = match numeric[..] {
        [first, _, third, ..] if third == first + 2 => first,
        _ => return Err(ambiguous("its first three numbers do not stand together")),
    };
    if numeric.contains(&(first + 3)) {
        refuse_row_numbers(table, first)?;
    }
    let mut slots = Slots::default();
    slots.set_three(POSITION, first);
    numeric.drain(..3);
    let is_level = |value: f64, top| (0.0..=top).contains(&value) && (top == 1.0 || value.fract() == 0.0);
    if let Some(column) = take_three(table, &mut numeric, is_direction) {
        slots.set_three(NORMAL, column);
    }
    let colours = |top| take_three(table, &mut numeric, |rgb| rgb.iter().all(|&value| is_level(value, top)));
    if let Some(column) = [255.0, 1.0, 65535.0].into_iter().find_map(colours) {
        slots.set_three(COLOUR, column);
    }
    if let [column] = numeric[..] {
        slots.0[INTENSITY] = Some(column);
    }
    Ok(slots)
}

/// Fails if a column may number the points, and x may be the next.
pub fn refuse_row_numbers(table: &Table, column: usize) -> Reading<()> {
    let whole = |column| table.column(column).all(|cell| is_whole(cell.as_bytes()));
    let values: Vec<_> = table.column(column).filter_map(|cell| cell.parse::<i64>().ok()).collect();
    let rising = values.len() > 2 && values.is_sorted_by(|a, b| a < b);
    if whole(column) && (rising || !whole(column + 1)) {
        return Err(ambiguous("its first number may be a point's id, or x"));
    }
    Ok(())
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
