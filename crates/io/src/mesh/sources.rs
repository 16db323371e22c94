//! The files that a mesh file names, and what there is to say about reading them.
//!
//! What is read may be copied to an output. So a file is read only if, past all links, it lies in or below the mesh's
//! folder or one that the user has allowed.

use std::fmt::Display;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use tiepoint_core::{Error, Result};
use tiepoint_mesh::{Mesh, Texture};

use super::MeshFile;
use super::names::{as_path, is_alike, spelt};
use super::texture::{START_BYTES, kind};
use crate::problem::{Reading, open_file};

/// The most warnings of one file, and the most names in one.
const MOST_TOLD: usize = 12;
/// How many of the last folders of a path from another machine may also be here.
const DEEPEST: usize = 8;

/// Why a file that a mesh names is not read. Each message follows the file's name.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unavailable {
    #[error("is missing; put it beside the file")]
    Missing,
    #[error("is outside its folder, and is not read; move it there, or name its folder with --allow-folder")]
    Outside,
}

pub struct Sources<'a> {
    path: &'a Path,
    /// The folders that the user has allowed besides the mesh's, past all links.
    allowed: Vec<PathBuf>,
    warnings: Vec<String>,
    left_out: Vec<String>,
    companions: Vec<PathBuf>,
    textures: HashMap<PathBuf, Option<Texture>>,
}

impl<'a> Sources<'a> {
    pub fn new(path: &'a Path, allowed: &[PathBuf]) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            let resolved = folder.canonicalize().ok().filter(|folder| folder.is_dir());
            resolved.ok_or_else(|| Error::file(folder, "is not a folder; check the path"))
        };
        let (warnings, left_out, companions, textures) = Default::default();
        Ok(Self {
            path,
            allowed: allowed.iter().map(resolve).collect::<Result<_>>()?,
            warnings,
            left_out,
            companions,
            textures,
        })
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

    /// Whether the file at `path` exists and may be read.
    pub fn may_read(&self, path: &Path) -> bool {
        let own = Path::new(".").join(self.folder()).canonicalize();
        path.canonicalize()
            .is_ok_and(|real| own.iter().chain(&self.allowed).any(|folder| real.starts_with(folder)))
    }

    /// The file that `name` means in `folder`, or else in the mesh's folder or an allowed one.
    pub fn find(&self, folder: &Path, name: &[u8]) -> Result<PathBuf, Unavailable> {
        let name = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name);
        let folders = [folder, self.folder()].into_iter().chain(self.allowed.iter().map(PathBuf::as_path));
        let mut cause = Unavailable::Missing;
        for path in folders.flat_map(|folder| candidates(folder, name)).filter(|path| path.is_file()) {
            if self.may_read(&path) {
                return Ok(path);
            }
            cause = Unavailable::Outside;
        }
        Err(cause)
    }

    /// The image that a file in `folder` names, or else a warning. No other kind of file is read past its start.
    pub fn texture(&mut self, folder: &Path, name: &[u8]) -> Option<Texture> {
        let (found, name) = (self.find(folder, name), spelt(name));
        let path = found.inspect_err(|cause| self.warn(format!("its texture \"{name}\" {cause}"))).ok()?;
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

/// Whether Windows would ask another machine for the file of this `name`.
pub fn is_on_network(name: &[u8]) -> bool {
    matches!(name, [b'/' | b'\\', b'/' | b'\\', ..])
}

/// The paths that `name` may mean in `folder`, the likeliest first.
///
/// A name from another machine may have backslashes, other letter case, or folders that did not come along.
fn candidates(folder: &Path, name: &[u8]) -> impl Iterator<Item = PathBuf> {
    let slashed: Vec<u8> = name.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect();
    let given = [name, &slashed].map(|name| (!is_on_network(name)).then(|| folder.join(as_path(name))));
    let steps: Vec<_> =
        name.split(|byte| b"/\\".contains(byte)).filter(|step| !matches!(*step, b"" | b".")).collect();
    let firsts = steps.len().saturating_sub(DEEPEST)..steps.len();
    let tails =
        firsts.filter_map(move |first| steps[first..].iter().copied().try_fold(folder.to_owned(), entry));
    given.into_iter().flatten().chain(tails)
}

/// What `folder` has by that name, in any letter case.
fn entry(folder: PathBuf, name: &[u8]) -> Option<PathBuf> {
    let names = fs::read_dir(Path::new(".").join(&folder)).ok()?.flatten().map(|entry| entry.file_name());
    let alike = names.filter(|other| is_alike(other, name));
    alike
        .min_by_key(|other| (other.as_encoded_bytes() != name, other.clone()))
        .map(|found| folder.join(found))
}

fn read_texture(path: &Path) -> Reading<Option<Texture>> {
    let (mut file, mut bytes) = (open_file(path)?.0, Vec::new());
    let name = spelt(path.file_name().unwrap_or_default().as_encoded_bytes());
    file.by_ref().take(START_BYTES).read_to_end(&mut bytes)?;
    if kind(&name, &bytes).is_none() {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    Ok(Some(Texture::new(name, bytes)))
}
