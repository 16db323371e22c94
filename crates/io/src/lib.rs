//! Every file that tiepoint reads or writes. `docs/formats.md` lists the formats and their layouts.
//!
//! Inputs are recognised by content, outputs by extension. A job claims each [`Output`] before it starts,
//! writes them all when it has its results, and then commits each [`Pending`] file.

mod checksum;
mod cloud;
mod colmap;
mod control;
mod counts;
mod depth_map;
mod extension;
mod features;
mod gcps;
mod image;
mod json;
mod labels;
mod mesh;
mod npy;
mod output;
mod pair_list;
mod photos;
mod poses;
mod prj;
mod problem;
mod shared_file;
mod tags;
mod text;
mod ties;
mod volume;

pub use cloud::{
    CloudFile, CloudSpool, Contents, Detail, Fields, PackedPart, ScanHeader, index_grid, is_cloud,
    read_cloud, write_cloud, write_clouds,
};
pub use colmap::model::{
    MapFrame, ModelFiles, georeference_file, model_file_names, read_intrinsics, read_map_frame, write_model,
};
pub use colmap::{Database, Entry, ForeignDatabase, StoredPair};
pub use control::block::{
    GcpList, ListedBar, ListedMark, ListedPoint, ListedPosition, PositionTable, read_gcp_list,
    read_positions, read_scale_bars,
};
pub use control::{ControlRow, ControlTable, read_control};
pub use counts::write_counts;
pub use depth_map::DepthMapFile;
pub use extension::{CloudFormat, ImageFormat, MeshFormat, require_extension};
pub use features::{write_features, write_table};
pub use gcps::{ControlPoints, check_gcps_source, write_gcps};
pub use image::{
    image_size, open_image, page_count, read_image, read_stored_image, write_image, write_source, write_stack,
};
pub use labels::{LabelRow, read_labels};
pub use mesh::{
    MeshFile, check_mesh_size, decode_texture, encode_texture, is_mesh, read_mesh, read_mesh_allowing,
    write_mesh,
};
pub use output::{
    Output, OutputFolder, Pending, ScratchFolder, StagedFile, WorkFolder, abandon, is_same_file,
};
pub use pair_list::read_pairs;
pub use photos::{ColourPhoto, Fingerprint, Folder, KeypointColours, PhotoFile, StoredPhoto, find_photos};
pub use poses::{PoseRow, TransformsFrame, write_poses, write_transforms};
pub use prj::read_crs;
pub use tags::{DroneTags, Geotag, Projection, Tags, focal_length};
pub use text::{parse_matrix, read_matrix};
pub use ties::{write_corners, write_ties};
pub use volume::{
    Mask, MrcWriter, Stack, angles_beside, camera_files, check_mrc_name, find_masks, is_mrc, open_stack,
    read_angles, read_cameras, write_mrc,
};
