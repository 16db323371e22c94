//! The files that a mesh file names, and what there is to say about reading them.

use std::fmt::Display;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use tiepoint_mesh::{Mesh, Texture};

use super::MeshFile;
use super::texture::{START_BYTES, kind};
use crate::problem::{Reading, open_file};

/// The most warnings of one file, and the most names in one.
const MOST_TOLD: usize = 12;
/// How many of the last folders of a path from another machine may also be here.
const DEEPEST: usize = 8;

pub struct Sources<'a> {
    path: &'a Path,
    warnings: Vec<String>,
    left_out: Vec<String>,
    companions: Vec<PathBuf>,
    textures: HashMap<PathBuf, Option<Texture>>,
}

impl<'a> Sources<'a> {
    pub fn new(path: &'a Path) -> Self {
        let (warnings, left_out, companions, textures) = Default::default();
        Self { path, warnings, left_out, companions, textures }
    }

    /// That of the mesh file.
    pub fn folder(&self) -> &'a Path {
        self.path.parent().unwrap_or(self.path)
    }

    /// The mesh file's name, without its extension.
    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    pub fn warn(&mut self, warning: impl Display) {
        note(&mut self.warnings, &warning.to_string());
    }

    /// Names something that the file has and a mesh has no place for.
    pub fn leave_out(&mut self, what: &str) {
        note(&mut self.left_out, what);
    }

    pub fn add_companion(&mut self, path: &Path) {
        if !self.companions.iter().any(|known| known == path) {
            self.companions.push(path.to_owned());
        }
    }

    /// The image that a file in `folder` names, or else a warning. No other kind of file is read past its start.
    pub fn texture(&mut self, folder: &Path, name: &str) -> Option<Texture> {
        let Some(path) = find(folder, name).or_else(|| find(self.folder(), name)) else {
            self.warn(format!("its texture \"{name}\" is missing; put it beside the file"));
            return None;
        };
        if let Some(known) = self.textures.get(&path) {
            return known.clone();
        }
        let read = read_texture(&path).map_err(|problem| problem.to_string());
        let texture = read.and_then(|texture| texture.ok_or("is not an image, and is left out".into()));
        let texture = texture.inspect_err(|cause| self.warn(format!("its texture \"{name}\" {cause}"))).ok();
        self.add_companion(&path);
        self.textures.insert(path, texture.clone());
        texture
    }

    pub fn into_file(mut self, mesh: Mesh) -> MeshFile {
        if !self.left_out.is_empty() {
            self.warnings.push(format!("not carried over: {}", self.left_out.join(", ")));
        }
        let warnings = self.warnings.iter().map(|warning| format!("{}: {warning}", self.path.display()));
        MeshFile { mesh, warnings: warnings.collect(), companions: self.companions }
    }
}

/// Adds `text` to a list for a person: once, on one line, and only while the list is short.
pub fn note(list: &mut Vec<String>, text: &str) {
    let text = if list.len() < MOST_TOLD { text } else { "and more" };
    let text = text.chars().filter(|letter| !letter.is_control()).take(400).collect();
    if !list.contains(&text) {
        list.push(text);
    }
}

/// The file that `name` means in `folder`.
///
/// A name from another machine may have backslashes, other letter case, or folders that did not come along.
pub fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let name = name.trim_matches('"').replace('\\', "/");
    // Two slashes would have Windows ask another machine for the file.
    let given = (!name.starts_with("//")).then(|| folder.join(&name)).filter(|path| path.is_file());
    given.or_else(|| {
        let steps: Vec<_> = name.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
        let mut tails = (steps.len().saturating_sub(DEEPEST)..steps.len()).map(|first| &steps[first..]);
        tails.find_map(|tail| tail.iter().try_fold(folder.to_owned(), entry).filter(|path| path.is_file()))
    })
}

/// What `folder` has by that name, in any letter case.
fn entry(folder: PathBuf, name: &&str) -> Option<PathBuf> {
    let names = fs::read_dir(Path::new(".").join(&folder)).ok()?.flatten().map(|entry| entry.file_name());
    let wanted = name.to_lowercase();
    let alike = names.filter(|other| other.to_string_lossy().to_lowercase() == wanted);
    alike.min_by_key(|other| (other != name, other.clone())).map(|found| folder.join(found))
}

fn read_texture(path: &Path) -> Reading<Option<Texture>> {
    let (mut file, mut bytes) = (open_file(path)?.0, Vec::new());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    file.by_ref().take(START_BYTES).read_to_end(&mut bytes)?;
    if kind(&name, &bytes).is_none() {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    Ok(Some(Texture::new(name, bytes)))
}
