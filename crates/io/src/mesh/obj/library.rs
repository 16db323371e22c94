//! Reads MTL files. Only the materials that are used have their textures read.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use tiepoint_mesh::{Material, Setting};

use super::COLOUR_MAP;
use crate::mesh::rows::{keyword, row, uncommented, up_to};
use crate::mesh::sources::{Sources, find};
use crate::problem::{Problem, Reading, open_file};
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
    definitions: HashMap<String, Definition>,
    /// Whether a file could not be read, which explains a material that is not there.
    incomplete: bool,
}

struct Definition {
    /// That of its file.
    folder: PathBuf,
    /// Each keyword and its arguments.
    statements: Vec<[String; 2]>,
}

impl Library {
    /// Reads the files that follow each `mtllib`: one whose name has spaces, or else several.
    pub fn read(statements: &[String], sources: &mut Sources) -> Self {
        let (mut library, folder, mut seen) = (Self::default(), sources.folder(), HashSet::default());
        for statement in
            statements.iter().filter(|statement| !statement.is_empty() && seen.insert(*statement))
        {
            let names: Vec<_> = statement.split_whitespace().collect();
            let is_list = find(folder, statement).is_none() && names.iter().all(|name| name.contains('.'));
            for name in if is_list { names } else { vec![statement.as_str()] } {
                let read = find(folder, name).ok_or(Problem::Missing).and_then(|path| {
                    sources.add_companion(&path);
                    library.add(&path)
                });
                library.incomplete |= read.is_err();
                match read {
                    Ok(()) => {}
                    Err(Problem::Missing) => sources
                        .warn(format!("its material file \"{name}\" is missing; put it beside the file")),
                    Err(problem) => sources.warn(format!("its material file \"{name}\" {problem}")),
                }
            }
        }
        library
    }

    /// The first definition of a name holds.
    fn add(&mut self, path: &Path) -> Reading<()> {
        let (mut lines, mut found) = (Lines::decoded(open_file(path)?.0)?, Vec::new());
        while let Some(line) = lines.line()? {
            let [word, rest] =
                <[_; 2]>::from(keyword(line)).map(|text| String::from_utf8_lossy(text).into_owned());
            if word.eq_ignore_ascii_case("newmtl") {
                found.push((rest, Vec::new()));
            } else if let Some((_, statements)) = found.last_mut()
                && word.starts_with(|letter: char| letter.is_ascii_alphabetic())
            {
                statements.push([word, rest]);
            }
        }
        for (name, statements) in found {
            let folder = path.parent().unwrap_or(path).to_owned();
            self.definitions.entry(name).or_insert(Definition { folder, statements });
        }
        Ok(())
    }

    /// The name of its material, if it has exactly one.
    pub fn only_name(&self) -> Option<&str> {
        self.definitions.keys().next().filter(|_| self.definitions.len() == 1).map(String::as_str)
    }

    pub fn material(&self, name: &str, sources: &mut Sources) -> Material {
        let mut material = Material::new(name);
        match self.definitions.get(name) {
            Some(definition) => definition.apply(&mut material, sources),
            None if self.incomplete => {}
            None => sources.warn(format!("its material \"{name}\" is in no MTL file, so it is plain white")),
        }
        material
    }
}

impl Definition {
    fn apply(&self, material: &mut Material, sources: &mut Sources) {
        let (mut opacity, mut transparency) = (None, None);
        for [word, rest] in &self.statements {
            let key = word.to_ascii_lowercase();
            let numbers = row(rest.as_bytes()).and_then(|mut cells| up_to::<3>(&mut cells).ok());
            match (&key[..], numbers.filter(|(values, _)| values.iter().all(|value| value.is_finite()))) {
                ("kd", Some((colour, 3))) => material.colour[..3].copy_from_slice(&colour),
                ("kd", Some(([grey, ..], 1))) => material.colour[..3].fill(grey),
                ("d", Some(([value, ..], 1))) => opacity = Some(value),
                ("tr", Some(([value, ..], 1))) => transparency = Some(value),
                _ if is_map(&key) => self.add_map(word, rest, material, sources),
                _ => {
                    let value = String::from_utf8_lossy(uncommented(rest.as_bytes()).trim_ascii());
                    material.settings.push(Setting::new(word, value, None));
                }
            }
        }
        // MeshLab writes `Tr 1` for what is opaque, and Maya a black `Kd` under a texture.
        let from_transparency = transparency.filter(|&value| value < 1.0).map(|value| 1.0 - value);
        material.colour[3] = opacity.or(from_transparency).unwrap_or(1.0);
        let is_textured = self.statements.iter().any(|[word, _]| word.eq_ignore_ascii_case("map_kd"));
        if is_textured && material.colour[..3] == [0.0; 3] {
            material.colour[..3].fill(1.0);
        }
    }

    fn add_map(&self, word: &str, rest: &str, material: &mut Material, sources: &mut Sources) {
        let (options, name) = split_options(rest);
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

/// A map's options, and the name of its file, which may have spaces.
fn split_options(text: &str) -> (&str, &str) {
    fn next(text: &str) -> Option<(&str, &str)> {
        text.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start()))
    }
    let mut name = text;
    while let Some((word, rest)) = next(name)
        && let Some(&(_, least, most)) = OPTIONS.iter().find(|(option, ..)| word.eq_ignore_ascii_case(option))
    {
        name = rest;
        for taken in 0..most {
            match next(name) {
                Some((word, rest)) if taken < least || word.parse::<f32>().is_ok() => name = rest,
                _ => break,
            }
        }
    }
    (text[..text.len() - name.len()].trim_end(), name)
}
