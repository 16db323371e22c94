//! Files in which each line is a record of words and numbers, as those of cameras are.

use std::path::Path;

use super::{Dialect, Lines, Table, is_remark, quoted};
use crate::problem::{Problem, Reading, open_file};

/// A line's cells that are not empty.
pub struct Row<'a> {
    line: usize,
    dialect: Dialect,
    pub cells: Vec<&'a [u8]>,
}

impl Row<'_> {
    /// Has `read` take each line that is no remark. The file's rows have at least `numbers` numbers.
    pub fn for_each(path: &Path, numbers: usize, mut read: impl FnMut(&Row) -> Reading<()>) -> Reading<()> {
        let mut lines = Lines::decoded(open_file(path)?.0)?;
        let dialect = Table::find(&mut lines, numbers)?.map_or_else(Dialect::default, |table| table.dialect);
        loop {
            let line = lines.taken + 1;
            let Some(text) = lines.line()? else { return Ok(()) };
            if !is_remark(text) {
                let cells = dialect.cells(text).filter(|cell| !cell.is_empty()).collect();
                read(&Row { line, dialect, cells })?;
            }
        }
    }

    /// A `problem` with this line.
    pub fn wrong(&self, problem: impl std::fmt::Display) -> Problem {
        Problem::Mistyped(format!("line {} {problem}", self.line))
    }

    pub fn is_number(&self, cell: &[u8]) -> bool {
        self.dialect.number(cell).is_some()
    }

    /// Fails unless all `cells` are finite numbers.
    pub fn numbers(&self, cells: &[&[u8]]) -> Reading<Vec<f64>> {
        let number = |cell: &&[u8]| {
            let found = self.dialect.number(cell).filter(|number| number.is_finite());
            found.ok_or_else(|| self.wrong(format_args!("has {}; put a number there", quoted(cell))))
        };
        cells.iter().map(number).collect()
    }

    /// The `cells` as one name, which may have spaces.
    pub fn name(cells: &[&[u8]]) -> String {
        String::from_utf8_lossy(&cells.join(&b' ')).into()
    }
}
