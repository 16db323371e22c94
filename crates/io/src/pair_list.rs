//! A list of pairs: two photos' names on each line.

use std::collections::HashMap;
use std::path::Path;

use tiepoint_core::Result;

use crate::photos::EXTENSIONS;
use crate::problem::{Problem, Reading, open_file};
use crate::text::{Dialect, Lines, cell_text, quoted};

const SEPARATORS: [char; 5] = [' ', '\t', ',', ';', '|'];
const LONGEST_LINE: usize = 4096;

/// The pairs in the file at `path`, as places in `names`.
///
/// Names may hold spaces and be quoted. A title and a header above them are passed over.
pub fn read_pairs(path: &Path, names: &[&str]) -> Result<Vec<[usize; 2]>> {
    read(path, &Names::of(names)).map_err(|problem| problem.about(path))
}

fn read(path: &Path, names: &Names) -> Reading<Vec<[usize; 2]>> {
    let (mut lines, mut pairs) = (Lines::decoded(open_file(path)?.0)?, Vec::new());
    while let Some(line) = lines.line()?.map(|line| String::from_utf8_lossy(line).into_owned()) {
        let found = if line.len() > LONGEST_LINE { Vec::new() } else { names.pairs_in(&line) };
        let problem = match found[..] {
            [pair] => {
                pairs.push(pair);
                continue;
            }
            [] if line.starts_with('#') || !line.contains(char::is_alphanumeric) => continue,
            [] if pairs.is_empty() && !has_photo_extension(&line) => continue,
            [] => "does not name two of the photos",
            _ => "can be read as more than one pair",
        };
        let (number, example) = (lines.taken, names.example);
        return Err(Problem::Mistyped(format!(
            "line {number}, {}, {problem}; give two names such as \"{example}\"",
            quoted(line.as_bytes())
        )));
    }
    if pairs.is_empty() {
        return Err(Problem::Mistyped(format!(
            "has no line with two photos' names, such as \"{}\"",
            names.example
        )));
    }
    Ok(pairs)
}

fn has_photo_extension(text: &str) -> bool {
    let text = text.to_lowercase();
    EXTENSIONS.iter().any(|known| text.contains(&format!(".{known}")))
}

struct Names<'a> {
    exact: HashMap<&'a str, usize>,
    /// In lower case; `None` if several photos are alike then.
    loose: HashMap<String, Option<usize>>,
    example: &'a str,
}

impl<'a> Names<'a> {
    fn of(names: &[&'a str]) -> Self {
        let mut loose = HashMap::new();
        for (place, name) in names.iter().enumerate() {
            loose.entry(name.to_lowercase()).and_modify(|found| *found = None).or_insert(Some(place));
        }
        Self {
            exact: names.iter().copied().zip(0..).collect(),
            loose,
            example: names.first().unwrap_or(&"a.jpg"),
        }
    }

    fn find(&self, cell: &str) -> Option<usize> {
        let cell = cell.trim_matches(SEPARATORS);
        let unquoted = ['"', '\''].into_iter().find_map(|mark| cell.strip_prefix(mark)?.strip_suffix(mark));
        let name = unquoted.map_or(cell.into(), |name| name.trim().replace("\"\"", "\""));
        let loose =
            || *self.loose.get(name.replace('\\', "/").trim_start_matches("./").to_lowercase().as_str())?;
        self.exact.get(cell).or(self.exact.get(name.as_str())).copied().or_else(loose)
    }

    /// Each way to part `line` into two names.
    fn pairs_in(&self, line: &str) -> Vec<[usize; 2]> {
        let mut pairs: Vec<_> = line
            .match_indices(SEPARATORS)
            .filter_map(|(at, _)| Some([self.find(&line[..at])?, self.find(&line[at..])?]))
            .collect();
        pairs.dedup();
        if pairs.is_empty() { self.among_other_cells(line).into_iter().collect() } else { pairs }
    }

    /// The pair in a row that also has other cells, such as its number or a score, none of which is like a photo's name.
    fn among_other_cells(&self, line: &str) -> Option<[usize; 2]> {
        SEPARATORS.into_iter().filter(|_| !line.starts_with('#')).find_map(|separator| {
            let cells =
                Dialect { separator: Some(separator as u8), ..Dialect::default() }.cells(line.as_bytes());
            let photos = cells.map(cell_text).filter(|cell| has_photo_extension(cell));
            photos.map(|name| self.find(&name)).collect::<Option<Vec<_>>>()?.try_into().ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Result<Vec<[usize; 2]>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_pairs(file.path(), &["a.jpg", "day 2/b, \"x\".JPG", "é.png"])
    }

    #[test]
    fn a_list_as_people_save_it_reads_as_a_clean_one() {
        for text in [
            "a.jpg day 2/b, \"x\".JPG\né.png a.jpg",
            "\u{feff}Pairs to match\r\nleft;right\r\n;\r\nA.JPG;\"day 2/b, \"\"x\"\".JPG\";;\r\n\r\n./É.png ; a.jpg\r\n",
            ",a,b,score\n0,a.jpg,\"day 2/b, \"\"x\"\".JPG\",0.5\n1,é.png,a.jpg,0.25",
            "# a.jpg is first\n  a.jpg\tday 2\\b, \"x\".jpg\n'é.png',  'a.jpg'\n",
        ] {
            assert_eq!(pairs(text).unwrap(), [[0, 1], [2, 0]], "{text}");
        }
    }

    #[test]
    fn a_wrong_name_is_shown_with_its_line() {
        assert!(
            pairs("a.jpg é.png\n\na.jpg c.jpg")
                .unwrap_err()
                .to_string()
                .contains("line 3, \"a.jpg c.jpg\", does not name")
        );
        assert!(pairs("a.jpg é.png\na é").unwrap_err().to_string().contains("line 2"));
        assert!(pairs("1 2").unwrap_err().to_string().contains("has no line"));
    }
}
