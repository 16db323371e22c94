//! The values that a point can have, and the names that files give them.

use super::Fields;
use crate::text::plain_name;

/// x, y and z come first.
pub const POSITION: usize = 0;
/// Red, green and blue.
pub const COLOUR: usize = 3;
pub const INTENSITY: usize = 6;
/// Its x, y and z.
pub const NORMAL: usize = 7;
pub const CLASS: usize = 10;
pub const SLOTS: usize = 11;

/// For each slot, as [`plain_name`] spells them. The earlier of two names wins.
const NAMES: [&[&str]; SLOTS] = [
    &["x", "easting", "east", "e", "posx", "positionx", "xcoord", "coordx", "points0", "longitude", "lon"],
    &["y", "northing", "north", "n", "posy", "positiony", "ycoord", "coordy", "points1", "latitude", "lat"],
    &[
        "z",
        "height",
        "elevation",
        "elev",
        "h",
        "posz",
        "positionz",
        "zcoord",
        "coordz",
        "points2",
        "altitude",
        "alt",
    ],
    &["red", "r", "rf", "rgb0", "colors0"],
    &["green", "g", "gf", "rgb1", "colors1"],
    &["blue", "b", "bf", "rgb2", "colors2"],
    &["intensity", "i", "intensities", "reflectance", "reflectivity"],
    &["nx", "normalx", "xnormal", "normals0"],
    &["ny", "normaly", "ynormal", "normals1"],
    &["nz", "normalz", "znormal", "normals2"],
    &["classification", "class"],
];

/// The column that fills each slot, if any does.
#[derive(Clone, Copy, Default)]
pub struct Slots(pub [Option<usize>; SLOTS]);

impl Slots {
    /// Finds the columns by their names. A position, colour or normal needs all of its three.
    pub fn named(names: &[impl AsRef<str>]) -> Self {
        let mut names: Vec<_> = names.iter().map(|name| slot_name(name.as_ref())).collect();
        // Beside j, i is an index.
        if names.iter().any(|name| name == "j") {
            names.iter_mut().filter(|name| *name == "i").for_each(String::clear);
        }
        let mut slots =
            NAMES.map(|known| known.iter().find_map(|known| names.iter().position(|name| name == known)));
        for first in [POSITION, COLOUR, NORMAL] {
            if slots[first..first + 3].contains(&None) {
                slots[first..first + 3].fill(None);
            }
        }
        Self(slots)
    }

    /// Fills three slots from three columns that follow each other.
    pub fn set_three(&mut self, slot: usize, column: usize) {
        (0..3).for_each(|step| self.0[slot + step] = Some(column + step));
    }

    pub fn has(&self, slot: usize) -> bool {
        self.0[slot].is_some()
    }

    /// Each slot that is filled, and its column.
    pub fn filled(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.into_iter().enumerate().filter_map(|(slot, column)| Some((slot, column?)))
    }

    pub fn slot_of(&self, column: usize) -> Option<usize> {
        self.0.iter().position(|&filled| filled == Some(column))
    }

    pub fn fields(&self) -> Fields {
        let [colours, intensities, normals, classes] =
            [COLOUR, INTENSITY, NORMAL, CLASS].map(|slot| self.has(slot));
        Fields { colours, intensities, normals, classes }
    }
}

/// As [`plain_name`], without such words as in `Color_R`, which add nothing to the name of a slot.
fn slot_name(name: &str) -> String {
    let name = plain_name(name);
    let mut bare =
        ["colour", "color", "rgb", "diffuse", "scalar"].iter().filter_map(|word| name.strip_prefix(word));
    let is_slot = |rest: &&str| NAMES[COLOUR..].iter().any(|known| known.contains(rest));
    bare.find(is_slot).unwrap_or(&name).to_owned()
}

pub fn is_colour(slot: usize) -> bool {
    (COLOUR..COLOUR + 3).contains(&slot)
}
