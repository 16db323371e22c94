//! Point cloud files: one module for each format, under the code that chooses between them.
//!
//! A reader says which of a file's columns fill which [`slots`], and leaves the decoding to [`records`] for
//! binary data or to [`rows`] for text. Both work in parallel, on blocks that are small beside the cloud.

mod columns;
mod contents;
mod e57;
mod las;
mod lists;
mod losses;
mod names;
mod parts;
mod pcd;
pub mod ply;
mod precision;
mod properties;
mod ptx;
mod read;
mod records;
mod rows;
pub mod slots;
mod spool;
mod summary;
mod surplus;
mod system;
mod text;
mod write;

pub use contents::{Contents, Fields};
pub use lists::index_grid;
pub use read::{CloudFile, Detail, Input, ScanHeader, is_cloud, read_cloud};
pub use records::Scalar;
pub use spool::{CloudSpool, PackedPart};
pub use text::Line;
pub use write::{write_cloud, write_clouds};
