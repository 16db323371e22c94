//! LAS 1.0 to 1.4, and LAZ. The crates `las` and `laz` give the header and the compression.

mod chunks;
mod extra;
mod fields;
mod frame;
mod layout;
mod metadata;
mod read;
mod scales;
mod times;
mod write;

pub use frame::unheld;
pub use read::open;
pub use scales::lies_on_grid;
pub use write::write;

/// How the files are signed that we make from other formats.
const SOFTWARE: &str = "tiepoint";

/// Text in a field of fixed length, cut between two characters if it is too long.
fn padded<const N: usize>(text: &str) -> [u8; N] {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(N)];
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// The text of such a field.
fn unpadded(field: &[u8]) -> String {
    String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}
