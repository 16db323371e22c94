//! How a file parts its cells and spells its numbers.

use super::quoted;

/// What programs write for a value that they lack.
const MISSING: [&str; 10] =
    ["na", "<na>", "n/a", "#n/a", "null", "none", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#ind"];
/// Marks between thousands that can mean nothing else.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// What parts the cells. `None` is any run of white space.
    pub separator: Option<u8>,
    /// The point or comma that parts thousands. Any other point or comma is a decimal mark.
    pub grouping: Option<u8>,
    /// The point or comma of which the file does not show whether it parts thousands or decimals.
    pub doubtful: Option<u8>,
    /// The units that may follow a number, in small letters.
    pub units: &'static [&'static str],
}

/// The cells of a line, trimmed and without their quotes.
#[derive(Clone)]
pub struct Cells<'a> {
    dialect: Dialect,
    /// `None` after the last cell.
    rest: Option<&'a [u8]>,
}

impl Dialect {
    pub fn cells(self, line: &[u8]) -> Cells<'_> {
        Cells { dialect: self, rest: Some(line) }
    }

    /// The number that a cell spells, which is NaN for such words as `NA`.
    pub fn number(self, cell: &[u8]) -> Option<f64> {
        let text = self.split_unit(str::from_utf8(cell).ok()?.trim()).0.replace('\u{2212}', "-");
        if MISSING.iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Some(f64::NAN);
        }
        let grouping = self.grouping.map(char::from);
        let is_decimal = |mark| matches!(mark, '.' | ',') && Some(mark) != grouping;
        let (whole, fraction) = text.split_once(is_decimal).map_or((&*text, None), |(a, b)| (a, Some(b)));
        let mut groups = whole.split(|mark| Some(mark) == grouping || GROUP_MARKS.contains(&mark));
        let mut plain = groups.next()?.to_owned();
        let leading = plain.trim_start_matches(['-', '+']).len();
        for group in groups {
            plain += (group.len() == 3 && is_whole(group.as_bytes())).then_some(group)?;
        }
        // A comma at the end is a separator, and a first group has one to three digits, and no 0 in front.
        let is_first_group =
            (1..=3).contains(&leading) && !whole.trim_start_matches(['-', '+']).starts_with('0');
        if text.ends_with(',') || (plain.len() < whole.len() && !is_first_group) {
            return None;
        }
        plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        fast_float2::parse(plain).ok()
    }

    /// A cell's number, unless its one mark could part either thousands or decimals.
    pub fn sure_number(self, cell: &[u8]) -> Option<f64> {
        let Some(mark) = self.doubtful.filter(|mark| cell.contains(mark)) else { return self.number(cell) };
        let grouped = Self { grouping: Some(mark), ..self }.number(cell);
        grouped.xor(self.number(cell))
    }

    /// As [`sure_number`](Self::sure_number), but quick for the usual spellings. An empty cell is NaN.
    pub fn value(self, cell: &[u8]) -> Option<f64> {
        // Files with decimal commas have one in every cell, so this case does without the heap.
        let mut copy = [0; 32];
        if let Some(copy) = copy.get_mut(..cell.len())
            && self.grouping.or(self.doubtful).is_none_or(|mark| !cell.contains(&mark))
        {
            copy.iter_mut().zip(cell).for_each(|(to, &from)| *to = if from == b',' { b'.' } else { from });
            if let Ok(value) = fast_float2::parse(copy) {
                return Some(value);
            }
        }
        if cell.is_empty() { Some(f64::NAN) } else { self.sure_number(cell) }
    }

    /// Says what is wrong with a cell that has no [sure number](Self::sure_number), and what to do about it.
    pub fn slip(self, cell: &[u8]) -> String {
        self.slip_at(cell, "")
    }

    /// The same, with the cell's `place` after it, such as " in column 3".
    pub fn slip_at(self, cell: &[u8], place: &str) -> String {
        let found = quoted(cell);
        match self.number(cell) {
            Some(value) if value.is_finite() => format!(
                "{found}{place}, whose mark may part thousands or decimals; save the file without thousands \
                 marks, and with commas between cells and decimal points"
            ),
            _ => format!("{found}{place} where a number belongs; correct or remove it"),
        }
    }

    /// A cell without the unit at its end, and that unit.
    pub fn split_unit(self, cell: &str) -> (&str, Option<&'static str>) {
        let split = |&unit: &&'static str| {
            let (number, end) = cell.split_at_checked(cell.len().checked_sub(unit.len())?)?;
            let is_unit = end.eq_ignore_ascii_case(unit) && !number.ends_with(char::is_alphabetic);
            is_unit.then(|| (number.trim_end(), Some(unit)))
        };
        self.units.iter().find_map(split).unwrap_or((cell, None))
    }

    fn is_padding(self, byte: u8) -> bool {
        byte.is_ascii_whitespace() && Some(byte) != self.separator
    }

    fn trim_start(self, text: &[u8]) -> &[u8] {
        &text[text.iter().take_while(|&&byte| self.is_padding(byte)).count()..]
    }

    fn ends_cell(self, byte: u8) -> bool {
        self.separator.map_or(byte.is_ascii_whitespace(), |separator| byte == separator)
    }
}

impl<'a> Cells<'a> {
    /// The next cell's number, or the cell itself if it is none. An empty cell is NaN.
    #[inline]
    pub fn number(&mut self) -> Option<Result<f64, &'a [u8]>> {
        let dialect = self.dialect;
        let rest = dialect.trim_start(self.rest?);
        let points_are_decimal = dialect.grouping != Some(b'.') && dialect.doubtful != Some(b'.');
        if points_are_decimal && let Ok((value, length)) = fast_float2::parse_partial(rest) {
            match &rest[length..] {
                [next, after @ ..] if dialect.ends_cell(*next) => self.rest = Some(after),
                [] | [b'\n'] | [b'\r'] | [b'\r', b'\n'] => self.rest = None,
                _ => return self.unusual_number(),
            }
            return Some(Ok(value));
        }
        self.unusual_number()
    }

    fn unusual_number(&mut self) -> Option<Result<f64, &'a [u8]>> {
        let cell = self.next()?;
        Some(self.dialect.value(cell).ok_or(cell))
    }

    /// Takes all that is left of the line as one cell, unless the next cell is quoted.
    pub fn remainder(&mut self) -> Option<&'a [u8]> {
        let rest = self.rest?.trim_ascii();
        if rest.starts_with(b"\"") { self.next() } else { self.rest.take().map(|_| rest) }
    }

    /// Whether the line has ended. If this is false, only empty cells may be left all the same.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.rest.is_none_or(|rest| self.dialect.separator.is_none() && rest.trim_ascii_start().is_empty())
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let dialect = self.dialect;
        let rest = dialect.trim_start(self.rest.take()?);
        if rest.is_empty() && dialect.separator.is_none() {
            return None;
        }
        let (mut inside, opens) = (false, rest.starts_with(b"\""));
        let end = rest.iter().position(|&byte| {
            inside ^= opens && byte == b'"';
            !inside && dialect.ends_cell(byte)
        });
        self.rest = end.map(|end| &rest[end + 1..]);
        match rest[..end.unwrap_or(rest.len())].trim_ascii_end() {
            [b'"', cell @ .., b'"'] => Some(cell.trim_ascii()),
            cell => Some(cell),
        }
    }
}

/// Whether a cell is digits alone, after any minus sign.
pub fn is_whole(cell: &[u8]) -> bool {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}
