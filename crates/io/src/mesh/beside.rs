//! The files that go beside a mesh file. They stay in its folder, and replace nothing of anyone else's.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use tiepoint_core::{Error, Result};
use tiepoint_mesh::Texture;

use super::names::as_path;
use super::rows::keyword;
use super::texture::kind;
use crate::extension::has_extension;
use crate::problem::open_file;
use crate::{ImageFormat, Output, Pending, is_same_file};

/// In characters, which leaves room for a number and an extension in 255 bytes.
const LONGEST_STEM: usize = 60;
const MOST_NAMESAKES: usize = 10_000;
/// How much of an OBJ file is searched for the MTL files that it names.
const OBJ_HEAD_BYTES: u64 = 1 << 14;

pub struct Beside<'a> {
    output: &'a Output,
    pub pending: Vec<Pending>,
    /// The names in use, in lower case, since some file systems take no notice of it.
    taken: Vec<String>,
    textures: Vec<(Texture, String)>,
}

impl<'a> Beside<'a> {
    pub fn new(output: &'a Output) -> Self {
        Self { output, pending: Vec::new(), taken: Vec::new(), textures: Vec::new() }
    }

    /// Puts a texture there, and gives its name; or none if it is no image.
    pub fn texture(&mut self, texture: &Texture) -> Result<Option<String>> {
        if let Some((_, name)) = self.textures.iter().find(|(known, _)| known == texture) {
            return Ok(Some(name.clone()));
        }
        let Some(usual) = kind(&texture.name, &texture.bytes) else { return Ok(None) };
        let name = texture.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let (stem, given) = name.rsplit_once('.').unwrap_or((name, ""));
        // The extension follows the content, so that a file's own name cannot make a script of it.
        let format = |extension| ImageFormat::of(format!("a.{extension}").as_ref()).ok();
        let fits =
            given.eq_ignore_ascii_case(usual) || format(given).is_some_and(|own| Some(own) == format(usual));
        let name = self.place(stem, if fits { given } else { usual }, &texture.bytes, None)?;
        self.textures.push((texture.clone(), name.clone()));
        Ok(Some(name))
    }

    /// Puts an MTL file there, and gives its name, which has no spaces, since `mtllib` takes a list.
    ///
    /// It may replace the one that was written with the file which the output replaces, unless another OBJ uses that.
    pub fn library(&mut self, text: &str) -> Result<String> {
        let name = self.output.path().file_name().unwrap_or_default().to_string_lossy();
        let heading = format!("# Materials of {}, written by tiepoint\n", plain(&name));
        let stem = self.output.path().file_stem().unwrap_or_default().to_string_lossy().replace(' ', "_");
        self.place(&stem, "mtl", (heading.clone() + text).as_bytes(), Some(heading.as_bytes()))
    }

    /// Takes the first name that is free, holds these `bytes` already, or has the old output's own file with this `heading`.
    fn place(&mut self, stem: &str, extension: &str, bytes: &[u8], heading: Option<&[u8]>) -> Result<String> {
        let stem = plain(stem);
        for number in 1..=MOST_NAMESAKES {
            let name = if number == 1 {
                format!("{stem}.{extension}")
            } else {
                format!("{stem}-{number}.{extension}")
            };
            let path = self.output.path().with_file_name(&name);
            if self.taken.contains(&name.to_lowercase()) {
                continue;
            }
            let is_there = fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64)
                && starts_with(&path, bytes);
            if !is_there {
                let is_own = |file: &fs::Metadata| {
                    file.is_file()
                        && heading.is_some_and(|heading| starts_with(&path, heading))
                        && self.is_only_user(&path)
                };
                let existing = fs::symlink_metadata(&path).ok();
                if self.output.reserves(&path) || existing.as_ref().is_some_and(|file| !is_own(file)) {
                    continue;
                }
                let file = Output::create(&path, &[])?.write(|writer| writer.write_all(bytes))?;
                self.pending.push(if existing.is_some() { file } else { file.only_if_free() });
            }
            self.taken.push(name.to_lowercase());
            return Ok(name);
        }
        Err(Error::file(
            self.output.path(),
            format!("no name is free for {stem}.{extension}; choose another folder"),
        ))
    }

    /// Whether the file that the output replaces names the MTL file at `library`, and no other OBJ beside it does.
    ///
    /// A heading cannot show that: long names are cut short in it, and users copy and rename OBJ files.
    fn is_only_user(&self, library: &Path) -> bool {
        let uses = |mesh: &Path| libraries_of(mesh).iter().any(|named| is_same_file(named, library));
        let Ok(entries) = fs::read_dir(Path::new(".").join(library).with_file_name("")) else { return false };
        let mut others =
            entries.flatten().filter(|entry| Some(&*entry.file_name()) != self.output.path().file_name());
        uses(self.output.path())
            && !others.any(|entry| has_extension(&entry.path(), "obj") && uses(&entry.path()))
    }
}

/// The MTL files that the start of the OBJ file at `path` names.
fn libraries_of(path: &Path) -> Vec<PathBuf> {
    let mut head = Vec::new();
    _ = open_file(path).map(|(file, _)| file.take(OBJ_HEAD_BYTES).read_to_end(&mut head));
    let statements =
        head.split(|byte| b"\r\n".contains(byte)).map(keyword).filter(|(word, _)| word == b"mtllib");
    let names = statements.flat_map(|(_, names)| names.split(u8::is_ascii_whitespace));
    names.map(|name| path.parent().unwrap_or(path).join(as_path(name))).collect()
}

fn starts_with(path: &Path, bytes: &[u8]) -> bool {
    let mut start = vec![0; bytes.len()];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == bytes
}

/// A name that no file system or MTL reader takes for a folder, a hidden file, an option or a comment.
fn plain(name: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " .-_+()[],=@".contains(letter);
    let letters = name.trim_start_matches([' ', '.', '-']).chars().take(LONGEST_STEM);
    let name: String = letters.map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    if name.is_empty() { "texture".into() } else { name.replace(" -", "_-") }
}
