//! How a file parts its cells and spells its numbers.

/// What programs write for a value that they lack.
const MISSING: [&str; 9] =
    ["na", "n/a", "#n/a", "null", "none", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#ind"];
/// Marks between thousands that can mean nothing else.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// What parts the cells. `None` is any run of white space.
    pub separator: Option<u8>,
    /// The point or comma that parts thousands. Any other point or comma is a decimal mark.
    pub grouping: Option<u8>,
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
        let text = str::from_utf8(cell).ok()?.trim().replace('\u{2212}', "-");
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
        // A comma at the end is a separator, and no number starts with a group of four digits.
        if text.ends_with(',') || (plain.len() < whole.len() && leading > 3) {
            return None;
        }
        plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        fast_float2::parse(plain).ok()
    }

    /// This dialect, with the mark between thousands that `cells` show.
    pub fn grouped_as<'a>(self, cells: impl Iterator<Item = &'a [u8]>) -> Self {
        let [by_commas, by_points] = [b',', b'.'].map(|mark| Self { grouping: Some(mark), ..self });
        let [mut points, mut commas, mut decimal_points, mut decimal_commas] = [false; 4];
        for cell in cells {
            let readings = [self, by_commas, by_points].map(|dialect| dialect.number(cell).is_some());
            match readings {
                [false, true, _] => return by_commas,
                [false, _, true] => return by_points,
                [true, grouped, _] if cell.contains(&b',') => {
                    commas = true;
                    decimal_commas |= !grouped;
                }
                [true, _, grouped] if cell.contains(&b'.') => {
                    points = true;
                    decimal_points |= !grouped || cell.starts_with(b"0.") || cell.starts_with(b"-0.");
                }
                _ => {}
            }
        }
        // 1,234 is a thousand and more only beside numbers such as 5.6, and 1.234 only beside 5,6.
        match (points && commas, decimal_commas, decimal_points) {
            (true, false, _) => by_commas,
            (true, true, false) => by_points,
            _ => self,
        }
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
        if dialect.grouping != Some(b'.')
            && let Ok((value, length)) = fast_float2::parse_partial(rest)
        {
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
        // Files with decimal commas have one in every cell, so this case does without the heap.
        let mut copy = [0; 32];
        if let (Some(copy), None) = (copy.get_mut(..cell.len()), self.dialect.grouping) {
            copy.iter_mut().zip(cell).for_each(|(to, &from)| *to = if from == b',' { b'.' } else { from });
            if let Ok(value) = fast_float2::parse(copy) {
                return Some(Ok(value));
            }
        }
        Some(if cell.is_empty() { Ok(f64::NAN) } else { self.dialect.number(cell).ok_or(cell) })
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
