//! What coefficients remember of the transform that made them.

use tiepoint_core::{Error, Result};

use super::LappedOptions;

/// How coefficients were made: all that their inverse must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LappedOrigin {
    /// The side of a block.
    pub block: usize,
    /// Whether the edges between blocks were filtered.
    pub overlap: bool,
    /// The width and height of the image, before it was filled up to whole blocks.
    pub size: [usize; 2],
}

impl LappedOrigin {
    /// Of the transform of an image of `size`.
    pub fn new(block: usize, overlap: bool, size: [usize; 2]) -> Self {
        Self { block, overlap, size }
    }

    /// The options and the size of the inverse of coefficients of `filled` size. Fails if the given ones differ.
    pub(super) fn for_inverse(
        self,
        given: &LappedOptions,
        size: Option<[usize; 2]>,
        filled: [usize; 2],
    ) -> Result<(LappedOptions, Option<[usize; 2]>)> {
        let Self { block, overlap, size: [width, height] } = self;
        let options = LappedOptions { block, overlap, ..*given };
        options.validate()?;
        // Coefficients that another program has cropped still have their block, but no longer their size.
        let own_size = Some(self.size)
            .filter(|own| own.map(|side| side.checked_next_multiple_of(block)) == filled.map(Some));
        let block_is_given = given.block_is_chosen || given.block != LappedOptions::default().block;
        let (made, option) = match size.zip(own_size) {
            _ if block_is_given && given.block != block => {
                (format!("with blocks of {block}, not {}", given.block), "block")
            }
            _ if overlap && !given.overlap => ("with overlap".into(), "no-overlap"),
            Some(([across, down], own)) if [across, down] != own => {
                (format!("from an image of {width} x {height}, not {across} x {down}"), "size")
            }
            _ => return Ok((options, size.or(own_size))),
        };
        Err(Error::InvalidInput(format!("the coefficients were made {made}; leave out --{option}")))
    }
}
