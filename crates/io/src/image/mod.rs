//! Image files: one module for each format, under the code that chooses between them.

mod batches;
mod colours;
mod decimal;
mod fit;
mod jpeg;
mod jpeg2000;
mod masked;
mod npy;
mod numbers;
mod orientation;
mod png;
mod pnm;
mod raw;
mod read;
mod side;
mod stored;
mod tiff;
mod write;
mod xml;

pub use self::tiff::label_texts;
pub use numbers::Number;
pub use orientation::Orientation;
pub use raw::Raw;
pub use read::{
    decode_image, decode_stored_grey, decode_stored_ycbcr, image_size, is_image, open_image, open_pages,
    page_count, read_image, read_stored_image, unlike_gdal,
};
pub(crate) use side::{is_side_file_of, own_side_files};
pub use write::{encode_image, write_image, write_source, write_stack};
