//! Compiled kernels on disk.
//!
//! An entry is [`MAGIC`], the XXH3-128 of the code, then the code. Its name hashes everything that the
//! code depends on. Entries appear by rename, so racing processes see whole ones; a damaged entry or a
//! folder that cannot be written costs a compilation and nothing else.

use std::io::Write;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::nvrtc::FLAGS;
use super::{Nvrtc, Target, Text};
use crate::Result;

/// Names the format and its version.
const MAGIC: &[u8] = b"tiepoint kernel 1\n";

/// The code of `module`, from the cache or else from `compile` into it.
pub(super) fn code(
    nvrtc: &Nvrtc,
    module: &Text,
    target: Target,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let folder = std::env::var_os("TIEPOINT_CACHE").map(PathBuf::from);
    match folder.or_else(|| Some(dirs::cache_dir()?.join("tiepoint"))) {
        Some(folder) => read_or_make(&folder, &entry_name(module, target, nvrtc.version), compile),
        None => compile(),
    }
}

fn entry_name(module: &Text, target: Target, version: (i32, i32)) -> String {
    let headers: Vec<_> = module.all_headers().collect();
    let key = format!("{:?}", (module.source, headers, FLAGS, target, version));
    format!("{}-{:032x}.kernel", module.name, xxh3_128(key.as_bytes()))
}

fn read_or_make(folder: &Path, name: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    if let Some(code) = read(&folder.join(name)) {
        return Ok(code);
    }
    let code = make()?;
    write(folder, name, &code).ok();
    Ok(code)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let entry = std::fs::read(path).ok()?;
    let (hash, code) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
    (u128::from_le_bytes(*hash) == xxh3_128(code)).then(|| code.to_vec())
}

fn write(folder: &Path, name: &str, code: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[MAGIC, &xxh3_128(code).to_le_bytes(), code].concat())?;
    file.persist(folder.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_reused_unless_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let get = |code: &[u8]| read_or_make(folder.path(), "k", || Ok(code.to_vec())).unwrap();
        assert_eq!(get(b"first"), b"first");
        assert_eq!(get(b"second"), b"first");
        let entry = std::fs::read(folder.path().join("k")).unwrap();
        std::fs::write(folder.path().join("k"), &entry[..entry.len() - 1]).unwrap();
        assert_eq!(get(b"third"), b"third");
    }

    #[test]
    fn an_unwritable_folder_only_costs_a_compilation() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(read_or_make(&file.path().join("below"), "k", || Ok(vec![7])).unwrap(), [7]);
    }

    #[test]
    fn racing_writers_all_get_whole_code() {
        let folder = tempfile::tempdir().unwrap();
        let code = vec![42; 1 << 18];
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    assert_eq!(read_or_make(folder.path(), "k", || Ok(code.clone())).unwrap(), code)
                });
            }
        });
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn the_name_follows_source_headers_target_and_compiler() {
        let module = |source, headers| Text { name: "m", source, headers };
        let names = std::collections::HashSet::from([
            entry_name(&module("a", &[]), Target::Cubin(90), (13, 0)),
            entry_name(&module("b", &[]), Target::Cubin(90), (13, 0)),
            entry_name(&module("a", &[("h", "x")]), Target::Cubin(90), (13, 0)),
            entry_name(&module("a", &[]), Target::Ptx(90), (13, 0)),
            entry_name(&module("a", &[]), Target::Cubin(90), (13, 1)),
        ]);
        assert_eq!(names.len(), 5);
    }
}
