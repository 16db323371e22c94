//! Names in mesh files, which are bytes in no stated encoding.

use std::ffi::OsStr;
use std::path::PathBuf;

/// `name` as text. A byte that is not UTF-8 is spelt as `%FC` is, so that different names stay different.
pub fn spelt(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().copied().map(percent_encoding::percent_encode_byte));
    }
    text
}

/// The path with exactly these bytes, on a system whose paths are bytes.
pub fn as_path(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into();
    #[cfg(not(unix))]
    return spelt(name).into();
}

/// Whether a file's name is `wanted` in any letter case.
pub fn is_alike(file: &OsStr, wanted: &[u8]) -> bool {
    spelt(file.as_encoded_bytes()).to_lowercase() == spelt(wanted).to_lowercase()
}
