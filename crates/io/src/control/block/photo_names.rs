//! Finds the photo that a row names.

use std::collections::HashMap;

use super::sheet::{Row, Sheet, has_word};
use crate::photos::EXTENSIONS;
use crate::problem::{Problem, Reading};
use crate::text::{Coordinate, quoted};

const COLUMN_WORDS: &[&str] = &["image", "imagename", "photo", "file", "filename", "img", "picture"];

/// The column of photos: the one with their extensions, or else the one whose name says so.
pub fn photo_column(sheet: &Sheet) -> Option<usize> {
    let is_photo = |cell: &str| without_extension(&cell.to_lowercase()).len() < cell.len();
    let by_cells = (0..sheet.table.widest()).find(|&column| sheet.table.column(column).any(is_photo));
    by_cells.or_else(|| {
        sheet.column(|words| {
            has_word(words, COLUMN_WORDS) && !words.iter().any(|word| Coordinate::named(word).is_some())
        })
    })
}

pub struct PhotoNames<'a> {
    names: &'a [&'a str],
    /// The photos under each spelling in small letters: with and without their folders, and their extensions.
    by_spelling: HashMap<String, Vec<usize>>,
    /// The line and the name of each row whose photo is not there.
    unknown: Vec<(usize, String)>,
}

impl<'a> PhotoNames<'a> {
    pub fn of(names: &'a [&'a str]) -> Self {
        let mut by_spelling = HashMap::<_, Vec<_>>::new();
        for (photo, name) in names.iter().enumerate() {
            for spelling in tails(&name.to_lowercase()).flat_map(|tail| [tail, without_extension(tail)]) {
                let photos = by_spelling.entry(spelling.to_owned()).or_default();
                photos.extend((photos.last() != Some(&photo)).then_some(photo));
            }
        }
        Self { names, by_spelling, unknown: Vec::new() }
    }

    /// The photo in a `column` of a `row`; `None` if there is no such photo.
    pub fn find(&mut self, row: &Row, column: usize) -> Reading<Option<usize>> {
        let typed = row.text(column).replace('\\', "/");
        let found = self.candidates(&typed.to_lowercase());
        match (found, found.iter().find(|&&photo| self.names[photo] == typed)) {
            (_, Some(&photo)) | (&[photo], _) => Ok(Some(photo)),
            (&[first, second, ..], _) => Err(row.problem(&format!(
                "{}, which may be {} or {}; give the name in full",
                quoted(typed.as_bytes()),
                self.names[first],
                self.names[second]
            ))),
            ([], _) => {
                self.unknown.push((row.line, typed));
                Ok(None)
            }
        }
    }

    /// A table may have folders above the photos' own, but another folder is another photo.
    fn candidates(&self, typed: &str) -> &[usize] {
        let is_whole =
            |tail: &str, photo: usize| self.names[photo].matches('/').count() == tail.matches('/').count();
        let found = tails(typed).find_map(|tail| {
            self.by_spelling
                .get(tail)
                .filter(|photos| tail == typed || photos.iter().all(|&photo| is_whole(tail, photo)))
        });
        found.map_or(&[], Vec::as_slice)
    }

    /// The warning for the rows whose photos are not there. It is an error if those are all the `rows`.
    pub fn warning(&self, rows: usize) -> Reading<Option<String>> {
        let Some((line, name)) = self.unknown.first() else { return Ok(None) };
        let name = quoted(name.as_bytes());
        if self.unknown.len() == rows {
            let example = self.names.first().unwrap_or(&"a.jpg");
            return Err(Problem::Mistyped(format!(
                "names none of the photos: line {line} has {name}; give names such as \"{example}\""
            )));
        }
        Ok(Some(match self.unknown.len() {
            1 => format!("line {line} is left out, since there is no photo {name}"),
            count => format!(
                "{count} rows are left out, since their photos are not there; the first is {name} in line {line}"
            ),
        }))
    }
}

/// A path, and what is left of it without each of its folders in turn.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |tail| Some(tail.split_once('/')?.1))
}

fn without_extension(name: &str) -> &str {
    name.rsplit_once('.')
        .filter(|(_, extension)| EXTENSIONS.contains(extension))
        .map_or(name, |(stem, _)| stem)
}
