//! Disjoint sets.

/// Items that are joined into ever larger sets.
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    /// Each of `items` alone.
    pub fn new(items: usize) -> Self {
        Self((0..items as u32).collect())
    }

    /// The lowest item in the set of `item`.
    pub fn root(&mut self, mut item: usize) -> usize {
        while self.0[item] as usize != item {
            self.0[item] = self.0[self.0[item] as usize];
            item = self.0[item] as usize;
        }
        item
    }

    /// Joins the sets of two items.
    pub fn join(&mut self, items: [usize; 2]) {
        let [a, b] = items.map(|item| self.root(item));
        self.0[a.max(b)] = a.min(b) as u32;
    }
}
