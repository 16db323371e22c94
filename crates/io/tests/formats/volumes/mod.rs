//! Reads and writes the files of hulls and tomograms in temporary folders.

mod angles;
mod stacks;
mod views;
