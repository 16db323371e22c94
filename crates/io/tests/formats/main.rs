//! Reads and writes real files. These tests are one binary, since each further one compiles and links the crate's generic code again.

mod clouds;
mod depth_maps;
mod files;
mod folder;
mod meshes;
mod models;
mod photo_names;
mod volumes;
