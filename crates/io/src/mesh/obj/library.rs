//! Reads MTL files. Only the materials that are used have their textures read.
//!
//! Names of materials and of files are compared as bytes, since the format states no encoding.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use tiepoint_mesh::{Material, Setting};

use super::COLOUR_MAP;
use crate::mesh::names::spelt;
use crate::mesh::rows::{keyword, row, uncommented, up_to};
use crate::mesh::sources::{Sources, Unavailable};
use crate::problem::{Reading, open_file};
use crate::text::Lines;

/// The options of a map, each with the least and the most arguments that it takes. The optional ones are numbers.
const OPTIONS: [(&str, usize, usize); 14] = [
    ("-blendu", 1, 1),
    ("-blendv", 1, 1),
    ("-bm", 1, 1),
    ("-boost", 1, 1),
    ("-cc", 1, 1),
    ("-clamp", 1, 1),
    ("-colorspace", 1, 1),
    ("-imfchan", 1, 1),
    ("-mm", 1, 2),
    ("-o", 1, 3),
    ("-s", 1, 3),
    ("-t", 1, 3),
    ("-texres", 1, 1),
    ("-type", 1, 1),
];

#[derive(Default)]
pub struct Library {
    definitions: HashMap<Vec<u8>, Definition>,
    /// Whether a file could not be read, which explains a material that is not there.
    incomplete: bool,
}

struct Definition {
    /// That of its file.
    folder: PathBuf,
    /// Each keyword and its arguments.
    statements: Vec<(String, Vec<u8>)>,
}

impl Library {
    /// Reads the files that follow each `mtllib`: one whose name has spaces, or else several.
    pub fn read(statements: &[Vec<u8>], sources: &mut Sources) -> Self {
        let (mut library, folder, mut seen) = (Self::default(), sources.folder(), HashSet::default());
        for statement in
            statements.iter().filter(|statement| !statement.is_empty() && seen.insert(*statement))
        {
            let names: Vec<_> =
                statement.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).collect();
            let is_list = sources.find(folder, statement) == Err(Unavailable::Missing)
                && names.iter().all(|name| name.contains(&b'.'));
            for name in if is_list { names } else { vec![statement.as_slice()] } {
                let read = sources.find(folder, name).map_err(|cause| cause.to_string()).and_then(|path| {
                    sources.add_companion(&path);
                    library.add(&path).map_err(|problem| problem.to_string())
                });
                if let Err(cause) = read {
                    library.incomplete = true;
                    sources.warn(format!("its material file \"{}\" {cause}", spelt(name)));
                }
            }
        }
        library
    }

    /// The first definition of a name holds.
    fn add(&mut self, path: &Path) -> Reading<()> {
        let (mut lines, mut found) = (Lines::decoded(open_file(path)?.0)?, Vec::new());
        while let Some(line) = lines.line()? {
            let (word, rest) = keyword(line);
            let (word, rest) = (spelt(word), rest.to_vec());
            if word.eq_ignore_ascii_case("newmtl") {
                found.push((rest, Vec::new()));
            } else if let Some((_, statements)) = found.last_mut()
                && word.starts_with(|letter: char| letter.is_ascii_alphabetic())
            {
                statements.push((word, rest));
            }
        }
        for (name, statements) in found {
            let folder = path.parent().unwrap_or(path).to_owned();
            self.definitions.entry(name).or_insert(Definition { folder, statements });
        }
        Ok(())
    }

    /// The name of its material, if it has exactly one.
    pub fn only_name(&self) -> Option<&[u8]> {
        self.definitions.keys().next().filter(|_| self.definitions.len() == 1).map(Vec::as_slice)
    }

    pub fn material(&self, name: &[u8], sources: &mut Sources) -> Material {
        let mut material = Material::new(spelt(name));
        match self.definitions.get(name) {
            Some(definition) => definition.apply(&mut material, sources),
            None if self.incomplete => {}
            None => sources
                .warn(format!("its material \"{}\" is in no MTL file, so it is plain white", material.name)),
        }
        material
    }
}

impl Definition {
    fn apply(&self, material: &mut Material, sources: &mut Sources) {
        let (mut opacity, mut transparency) = (None, None);
        for (word, rest) in &self.statements {
            let key = word.to_ascii_lowercase();
            let numbers = row(rest).and_then(|mut cells| up_to::<3>(&mut cells).ok());
            match (&key[..], numbers.filter(|(values, _)| values.iter().all(|value| value.is_finite()))) {
                ("kd", Some((colour, 3))) => material.colour[..3].copy_from_slice(&colour),
                ("kd", Some(([grey, ..], 1))) => material.colour[..3].fill(grey),
                ("d", Some(([value, ..], 1))) => opacity = Some(value),
                ("tr", Some(([value, ..], 1))) => transparency = Some(value),
                _ if is_map(&key) => self.add_map(word, rest, material, sources),
                _ => match uncommented(rest).trim_ascii() {
                    value if may_name_a_file(value) => {
                        sources.leave_out(&format!("{word} statements that name a file"))
                    }
                    value => material.settings.push(Setting::new(word, spelt(value), None)),
                },
            }
        }
        // MeshLab writes `Tr 1` for what is opaque, and Maya a black `Kd` under a texture.
        let from_transparency = transparency.filter(|&value| value < 1.0).map(|value| 1.0 - value);
        material.colour[3] = opacity.or(from_transparency).unwrap_or(1.0);
        let is_textured = self.statements.iter().any(|(word, _)| word.eq_ignore_ascii_case("map_kd"));
        if is_textured && material.colour[..3] == [0.0; 3] {
            material.colour[..3].fill(1.0);
        }
    }

    fn add_map(&self, word: &str, rest: &[u8], material: &mut Material, sources: &mut Sources) {
        let (options, name) = split_options(rest);
        let options = if may_name_a_file(options) { String::new() } else { spelt(options) };
        let Some(texture) = (!name.is_empty()).then(|| sources.texture(&self.folder, name)).flatten() else {
            return;
        };
        if word.eq_ignore_ascii_case(COLOUR_MAP) {
            material.texture = Some(texture);
            material.settings.extend((!options.is_empty()).then(|| Setting::new(COLOUR_MAP, options, None)));
        } else {
            material.settings.push(Setting::new(word, options, Some(texture)));
        }
    }
}

fn is_map(key: &str) -> bool {
    (key.starts_with("map_") && key != "map_aat")
        || matches!(key, "bump" | "disp" | "decal" | "refl" | "norm")
}

/// Whether arguments that we would pass on could send the output's reader to a file, as `Ks spectral ../a.rfl` does.
fn may_name_a_file(arguments: &[u8]) -> bool {
    let has_extension =
        |word: &[u8]| word.windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic());
    let is_file = |word: &[u8]| has_extension(word) && fast_float2::parse::<f32, _>(word).is_err();
    arguments.iter().any(|byte| b"/\\".contains(byte))
        || arguments.split(u8::is_ascii_whitespace).any(is_file)
}

/// A map's options, and the name of its file, which may have spaces.
fn split_options(text: &[u8]) -> (&[u8], &[u8]) {
    let next = |text| Some(keyword(text)).filter(|(_, rest)| !rest.is_empty());
    let mut name = text;
    while let Some((word, rest)) = next(name)
        && let Some(&(_, least, most)) =
            OPTIONS.iter().find(|(option, ..)| word.eq_ignore_ascii_case(option.as_bytes()))
    {
        name = rest;
        for taken in 0..most {
            match next(name) {
                Some((word, rest)) if taken < least || fast_float2::parse::<f32, _>(word).is_ok() => {
                    name = rest
                }
                _ => break,
            }
        }
    }
    (text[..text.len() - name.len()].trim_ascii_end(), name)
}
