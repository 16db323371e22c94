//! E57 (ASTM E2807): pages with checksums, which hold each scan's points in packets and then XML about them.
//!
//! The crate `e57` reads the XML. The points are coded here, by columns and in parallel, since that crate takes
//! them one at a time through the heap.

mod pages;
mod read;
mod streams;
mod write;
mod xml;

pub use read::open;
pub use write::write;

/// Of the header of a scan's section.
const SECTION_HEADER_BYTES: usize = 32;
const SECTION_OF_POINTS: u8 = 1;
const DATA_PACKET: u8 = 1;
/// Of a data packet's header, before the lengths of its streams.
const PACKET_HEADER_BYTES: usize = 6;
