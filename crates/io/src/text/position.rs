//! Finds the three columns of a position among a table's names.

use super::names::{Coordinate, ELLIPSOIDAL, Family, ORTHOMETRIC, Unit};
use super::quoted;

/// The names of a table, and the coordinate that each of them stands for, if any.
pub struct Coordinates<'a> {
    names: &'a [String],
    found: Vec<Option<Coordinate>>,
}

/// The columns of a position.
#[derive(Clone, Copy)]
pub struct Position {
    /// Those of x, y and z.
    pub columns: [usize; 3],
    /// Whether x and y are longitude and latitude.
    pub geographic: bool,
    /// The metres in a unit of x and y, and in one of z, where the names say.
    pub metres: [Option<f64>; 2],
}

impl<'a> Coordinates<'a> {
    pub fn of(names: &'a [String]) -> Self {
        Self { names, found: names.iter().map(|name| Coordinate::named(name)).collect() }
    }

    /// Passes over the columns without values, unless that leaves no x and y. Receivers export such columns
    /// for the systems that a job does not use.
    pub fn with_values(self, has_values: impl Fn(usize) -> bool) -> Self {
        let found =
            self.found.iter().enumerate().map(|(column, own)| own.clone().filter(|_| has_values(column)));
        let filled = Self { names: self.names, found: found.collect() };
        if filled.pairs().is_empty() || filled.along(2).next().is_none() { self } else { filled }
    }

    /// How many of the three axes have a column.
    pub fn axes(&self) -> usize {
        (0..3).filter(|&axis| self.along(axis).next().is_some()).count()
    }

    /// Each x with the y that is named like it, in the order of the columns, and what the x's name says.
    pub fn pairs(&self) -> Vec<([usize; 2], &Coordinate)> {
        let mut pairs: Vec<([usize; 2], &Coordinate)> = Vec::new();
        for (column, x) in self.along(0) {
            let partners = self.along(1).filter(|(other, y)| {
                (y.family, &y.qualifiers) == (x.family, &x.qualifiers)
                    && !pairs.iter().any(|(pair, _)| pair[1] == *other)
            });
            let partner = partners.min_by_key(|&(other, _)| self.is_small(other) != self.is_small(column));
            pairs.extend(partner.map(|(other, _)| ([column, other], x)));
        }
        pairs
    }

    /// The one position of a cloud. An error is the cause, to follow "its header".
    pub fn position(&self) -> Result<Position, String> {
        let rank = |x: &Coordinate| {
            let is_doubtful = x.family == Family::Letters && !x.is_understood();
            (is_doubtful, x.family == Family::Geographic, x.qualifiers.len(), x.family)
        };
        let mut pairs = self.pairs();
        pairs.sort_by_key(|(_, x)| rank(x));
        match pairs[..] {
            [] => Err("does not name both x and y".into()),
            [(first, a), (second, b), ..] if rank(a) == rank(b) && a.qualifiers != b.qualifiers => {
                Err(self.rivals([first[0], second[0]], "x"))
            }
            [(pair, x), ..] => self.with_height(pair, x, None),
        }
    }

    /// Adds to one of the [pairs](Self::pairs) the height that goes with it, which is not in column `taken`.
    pub fn with_height(
        &self,
        pair: [usize; 2],
        x: &Coordinate,
        taken: Option<usize>,
    ) -> Result<Position, String> {
        let ranked = self.along(2).filter(|&(column, _)| Some(column) != taken);
        let mut heights: Vec<_> =
            ranked.filter_map(|(column, z)| Some((height_rank(x, z)?, column, z))).collect();
        heights.sort_by_key(|&(rank, column, _)| (rank, self.is_small(column) != self.is_small(pair[0])));
        let (column, z) = match heights[..] {
            [] => return Err(format!("names no z or height to go with {}", self.quoted(pair[0]))),
            [(best, first, a), (next, second, b), ..] if best == next && a.qualifiers != b.qualifiers => {
                return Err(self.rivals([first, second], "z"));
            }
            [(_, column, z), ..] => (column, z),
        };
        let y = self.found[pair[1]].as_ref().and_then(|y| y.unit);
        let mut lengths = [x.unit, y, z.unit].into_iter().filter_map(|unit| match unit? {
            Unit::Length(name, _) => Some(name),
            _ => None,
        });
        if let Some(first) = lengths.next()
            && let Some(other) = lengths.find(|&other| other != first)
        {
            return Err(format!(
                "gives one coordinate in {first} and another in {other}, which need one unit"
            ));
        }
        if x.unit == Some(Unit::Radians) {
            return Err(format!("gives {} in radians, which need to be degrees", self.quoted(pair[0])));
        }
        let metres = [x.unit.or(y), z.unit]
            .map(|unit| if let Some(Unit::Length(_, metres)) = unit { Some(metres) } else { None });
        Ok(Position {
            columns: [pair[0], pair[1], column],
            geographic: x.family == Family::Geographic,
            metres,
        })
    }

    /// Whether a column's name has no capitals.
    pub fn is_small(&self, column: usize) -> bool {
        !self.names[column].chars().take_while(|letter| letter.is_alphabetic()).any(char::is_uppercase)
    }

    fn along(&self, axis: usize) -> impl Iterator<Item = (usize, &Coordinate)> {
        let named = self.found.iter().enumerate().filter_map(|(column, own)| Some((column, own.as_ref()?)));
        named.filter(move |(_, coordinate)| coordinate.axis == axis)
    }

    fn quoted(&self, column: usize) -> String {
        quoted(self.names[column].as_bytes())
    }

    fn rivals(&self, columns: [usize; 2], axis: &str) -> String {
        let [first, second] = columns.map(|column| self.quoted(column));
        format!("has both {first} and {second}, and either may be {axis}")
    }
}

/// How well the height `z` goes with `x`; the least is best. `None` if it does not.
fn height_rank(x: &Coordinate, z: &Coordinate) -> Option<(u8, bool, bool, bool)> {
    let (usual, other) = match x.family {
        Family::Geographic => (ELLIPSOIDAL, ORTHOMETRIC),
        _ => (ORTHOMETRIC, ELLIPSOIDAL),
    };
    let is_weak = ["h", "level", "up"].contains(&z.word.as_str());
    let kinship = match () {
        _ if x.family == Family::Geographic && z.has(usual) => 0,
        _ if z.qualifiers == x.qualifiers => 1,
        _ if z.qualifiers.is_empty() => 2,
        _ if z.has(usual) => 3,
        _ if z.has(other) => 4,
        // A target's height is that of its pole, and a short word is too weak a sign beside unknown ones.
        _ if z.has(&["target"]) || is_weak && z.qualifiers != ["ground"] => return None,
        _ if x.family == Family::Letters && !x.qualifiers.is_empty() => return None,
        _ => 5,
    };
    let is_other_family = (x.family == Family::Letters) != (z.family == Family::Letters);

    // Beside an elevation, a height is often an object's own.
    Some((kinship, is_other_family, is_weak, z.word == "height"))
}
