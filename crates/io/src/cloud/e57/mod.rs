//! E57 (ASTM E2807): pages with checksums, which hold each scan's points in packets and then XML about them.
//!
//! The points are coded by columns and in parallel. The XML is kept as a tree, so that whatever it says of a scan
//! is written again, the elements of extensions too.

mod document;
mod fields;
mod metadata;
mod pages;
mod points;
mod prototype;
mod read;
mod streams;
mod write;
mod xml;

pub use metadata::is_descriptive;
pub use read::open;
pub use write::write;

const FILE_HEADER_BYTES: usize = 48;
/// Of the header of a scan's section, and of a blob's.
const SECTION_HEADER_BYTES: usize = 32;
const BLOB_HEADER_BYTES: usize = 16;
const SECTION_OF_POINTS: u8 = 1;
const DATA_PACKET: u8 = 1;
/// Of a data packet's header, before the lengths of its streams.
const PACKET_HEADER_BYTES: usize = 6;
const LONGEST_PACKET: usize = 1 << 16;
