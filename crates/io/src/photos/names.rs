//! Finds the photos that a model's images stand for.

use std::collections::HashMap;

use super::masks::{Key, only_best};
use super::{Folder, PhotoFile};

impl Folder {
    /// The photo for each of a model's `names`, if there is exactly one that fits best.
    ///
    /// The names may count from any folder above the photos, and a photo may have been saved in another format since.
    pub fn photos_named(&self, names: &[&str]) -> Vec<Option<&PhotoFile>> {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for photo in &self.photos {
            let key = Key::of(&photo.path.to_string_lossy());
            by_stem.entry(key.stem.clone()).or_default().push((key, photo));
        }
        let best = |name: &&str| {
            let own = Key::of(name);
            let fits = |(key, _): &&(Key, _)| key.marked == own.marked && own.is_within(key);
            let fitting = by_stem.get(&own.stem)?.iter().filter(fits).map(|&(_, photo)| photo);
            only_best(fitting, |photo| likeness(name, photo))
        };
        let found: Vec<Option<&PhotoFile>> = names.iter().map(best).collect();
        // A photo that fits several names belongs to the one that it fits best.
        let mut claims = HashMap::<&str, Vec<usize>>::new();
        for (image, photo) in found.iter().enumerate() {
            photo.iter().for_each(|photo| claims.entry(&photo.name).or_default().push(image));
        }
        let owner = |photo: &PhotoFile| {
            only_best(claims[&*photo.name].iter().copied(), |&image| likeness(names[image], photo))
        };
        let owned = |(image, photo): (usize, Option<_>)| photo.filter(|&photo| owner(photo) == Some(image));
        found.into_iter().enumerate().map(owned).collect()
    }
}

/// Highest for a photo's own name, and else the length of a `name` that is the end of its path.
fn likeness(name: &str, photo: &PhotoFile) -> usize {
    match name.replace('\\', "/") {
        name if name == photo.name => usize::MAX,
        name if photo.path.ends_with(&name) => name.len(),
        _ => 0,
    }
}
