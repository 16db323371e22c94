//! Features as NumPy files.

use std::io::{self, Seek, Write};

use tiepoint_core::{Error, Result};
use tiepoint_image::Sample;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, System, ZipWriter};

use crate::{Output, Pending, npy, require_extension};

const FORMAT_VERSION: i32 = 1;

/// Writes an `.npz` file of `keypoints` (x, y, size, angle), their `descriptors` and `format_version`.
///
/// The same features give the same bytes.
pub fn write_features(output: &Output, keypoints: &[[f32; 4]], descriptors: &[[u8; 128]]) -> Result<Pending> {
    require_extension(output.path(), "npz")?;
    let count = keypoints.len();
    if descriptors.len() != count {
        return Err(Error::InvalidInput(format!("{count} keypoints have {} descriptors", descriptors.len())));
    }
    output.write(|writer| {
        let mut archive = ZipWriter::new(writer);
        add(&mut archive, "keypoints.npy", &[count, 4], keypoints.as_flattened())?;
        add(&mut archive, "descriptors.npy", &[count, 128], descriptors.as_flattened())?;
        add(&mut archive, "format_version.npy", &[], &[FORMAT_VERSION])?;
        archive.finish()?;
        Ok(())
    })
}

/// Writes `values` as an `.npy` file of float32, with `columns` in each row.
pub fn write_table(output: &Output, columns: usize, values: &[f32]) -> Result<Pending> {
    require_extension(output.path(), "npy")?;
    if columns == 0 || !values.len().is_multiple_of(columns) {
        return Err(Error::InvalidInput(format!("{} values do not fill rows of {columns}", values.len())));
    }
    output.write(|writer| npy::write_array(writer, &[values.len() / columns, columns], values))
}

fn add<T: Sample>(
    archive: &mut ZipWriter<impl Write + Seek>,
    name: &str,
    shape: &[usize],
    values: &[T],
) -> io::Result<()> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::DEFAULT)
        .system(System::Unix)
        .large_file(size_of_val(values) >= 1 << 31);
    archive.start_file(name, options)?;
    npy::write_array(archive, shape, values)
}
