//! Decodes the items of a PLY file's elements to numbers, whatever their encoding.

use rayon::prelude::*;

use crate::cloud::ply::body::{self, split_item};
use crate::cloud::ply::header::{Element, Encoding};
use crate::cloud::{Input, Scalar};
use crate::mesh::draft::Draft;
use crate::mesh::rows::{Slip, cut_short, number, read_rows, surplus};
use crate::problem::{Problem, Reading};
use crate::text::{Cells, Lines};

/// The numbers of one item.
#[derive(Default)]
pub struct Item {
    values: Vec<f64>,
    /// Where each property's values end.
    ends: Vec<usize>,
    /// Whether its row has more than the header declares.
    pub is_overlong: bool,
}

/// What one thread works on.
#[derive(Default)]
pub struct Piece {
    pub item: Item,
    pub draft: Draft,
    /// Room for the vertices of a face.
    pub corners: Vec<u32>,
}

/// The data of a file, from the next element on.
pub enum Body<'a> {
    Text(Lines),
    Binary { input: &'a Input, offset: u64, big_endian: bool },
}

impl Item {
    #[inline]
    pub fn list(&self, property: usize) -> &[f64] {
        &self.values[if property == 0 { 0 } else { self.ends[property - 1] }..self.ends[property]]
    }

    /// The value of a property that is no list.
    #[inline]
    pub fn scalar(&self, property: usize) -> f64 {
        self.values[self.ends[property] - 1]
    }

    #[inline]
    fn clear(&mut self) {
        self.values.clear();
        self.ends.clear();
    }

    fn parse(&mut self, mut cells: Cells, element: &Element) -> Result<(), Slip> {
        self.clear();
        for property in &element.properties {
            let count = if property.length.is_some() { number(&mut cells)? } else { 1.0 };
            if count as u32 as f64 != count {
                return Err(Slip(format!("{count} as the length of a list")));
            }
            for _ in 0..count as u32 {
                self.values.push(number(&mut cells)?);
            }
            self.ends.push(self.values.len());
        }
        self.is_overlong = cells.next().is_some();
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, scalar: Scalar, mut bytes: &[u8], big_endian: bool) {
        while let Some(value) = bytes.split_off(..scalar.bytes()) {
            self.values.push(scalar.read(value, big_endian));
        }
    }

    /// Gives the bytes after the item, which must be whole.
    #[inline]
    fn decode<'a>(&mut self, bytes: &'a [u8], element: &Element, big_endian: bool) -> &'a [u8] {
        self.clear();
        let rest = split_item(bytes, element, big_endian, |property, bytes| {
            // The types that hold most of the data get loops of their own.
            match property.scalar {
                Scalar::F32 => self.add(Scalar::F32, bytes, big_endian),
                Scalar::I32 => self.add(Scalar::I32, bytes, big_endian),
                other => self.add(other, bytes, big_endian),
            }
            self.ends.push(self.values.len());
        });
        rest.unwrap_or_default()
    }
}

impl<'a> Body<'a> {
    /// `lines` are those of `input`, just past the header.
    pub fn new(input: &'a Input, lines: Lines, encoding: Encoding) -> Self {
        match encoding {
            Encoding::Ascii => Self::Text(lines),
            Encoding::Binary { big_endian } => Self::Binary { input, offset: lines.offset, big_endian },
        }
    }

    /// Reads the next element. `take` adds the item of a piece to its draft, and those are added to `all`.
    pub fn read(
        &mut self,
        element: &Element,
        all: &mut Draft,
        take: impl Fn(&mut Piece) -> Result<(), Slip> + Sync,
    ) -> Reading<()> {
        let (name, mut done) = (&element.name[..], 0);
        match self {
            _ if element.properties.is_empty() => {}
            Self::Text(lines) => {
                let parse = |piece: &mut Piece, cells: Cells| {
                    piece.item.parse(cells, element).and_then(|()| take(piece))
                };
                read_rows(lines, (name, element.count), parse, |piece| all.append(piece.draft))?;
            }
            &mut Self::Binary { input, ref mut offset, big_endian } => {
                let decode = |items: &body::Piece| {
                    let (mut piece, mut bytes) = (Piece::default(), items.bytes);
                    for index in items.first..items.first + items.count {
                        bytes = piece.item.decode(bytes, element, big_endian);
                        take(&mut piece).map_err(|slip| slip.at(format!("{name} {index}")))?;
                    }
                    Reading::Ok(piece.draft)
                };
                let end = body::blocks(input, *offset, element, big_endian, |pieces| {
                    done += pieces.iter().map(|items| items.count).sum::<u64>();
                    let drafts: Vec<_> = pieces.par_iter().map(decode).collect();
                    drafts.into_iter().try_for_each(|draft| draft.map(|draft| all.append(draft)))
                });
                *offset = end.map_err(|problem| match problem {
                    Problem::CutShort => cut_short(name, done, element.count),
                    other => other,
                })?;
            }
        }
        Ok(())
    }

    /// What to say if more follows the last element than the end of a line.
    pub fn surplus(&mut self) -> Reading<Option<String>> {
        match self {
            Self::Text(lines) => surplus(lines),
            Self::Binary { input, offset, .. } => {
                let more = input.length - *offset;
                Ok((more > 2)
                    .then(|| format!("has {more} bytes more than its header declares, which are left out")))
            }
        }
    }
}
