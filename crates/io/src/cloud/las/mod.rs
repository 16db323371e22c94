//! LAS 1.0 to 1.4, and LAZ. The crates `las` and `laz` give the headers and the compression.

mod chunks;
mod metadata;
mod read;
mod scales;
mod times;
mod write;

pub use read::open;
pub use write::write;

/// How our own files are signed.
const SOFTWARE: &str = "tiepoint";

/// Text in a field of fixed length.
fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

/// The text of such a field.
fn unpadded(field: &[u8]) -> String {
    String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}
