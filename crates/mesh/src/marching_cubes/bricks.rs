//! Which points of a lattice lie inside an object, as bits in bricks of 32³.
//!
//! A brick has a word for each row along x. Its count of set bits stands for its words if it is empty or full, so
//! those are never read or written.

/// Points along a side of a brick. These constants mirror `bricks.cuh`.
pub const SIDE: usize = 32;
/// Words in a brick, by z and then y.
pub const ROWS: usize = SIDE * SIDE;
/// The count of a brick that lies wholly inside.
pub const FULL: u32 = (ROWS * SIDE) as u32;

/// Bricks in any arrangement, dense or sparse. A point without a brick lies outside.
pub trait Bricks {
    /// The number of points inside, for each brick.
    fn counts(&self) -> &[u32];

    /// The words of each brick.
    fn rows(&self) -> &[[u32; ROWS]];

    /// The first point of a brick.
    fn corner(&self, brick: usize) -> [usize; 3];

    /// The brick of a point, if it has one.
    fn brick(&self, point: [usize; 3]) -> Option<usize>;

    /// The word that holds a point.
    #[inline(always)]
    fn word(&self, point @ [_, y, z]: [usize; 3]) -> u32 {
        self.brick(point).map_or(0, |brick| match self.counts()[brick] {
            0 => 0,
            FULL => u32::MAX,
            _ => self.rows()[brick][z % SIDE * SIDE + y % SIDE],
        })
    }
}

/// The positions of the set bits of `word`, from the lowest.
#[inline(always)]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}
