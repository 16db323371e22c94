//! Reads and writes the files of hulls and tomograms in temporary folders.

mod angles;
#[path = "../common/folder.rs"]
mod folder;
mod stacks;
mod views;
