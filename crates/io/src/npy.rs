//! One NumPy array, in a file of its own or in an archive.

use std::io::{self, Write};

use npyz::{DType, Endianness, WriteOptions, WriterBuilder};
use tiepoint_image::{Sample, SampleType};

/// Writes `values` as an array of `shape` in C order and in this machine's byte order.
pub fn write_array<T: Sample>(writer: &mut impl Write, shape: &[usize], values: &[T]) -> io::Result<()> {
    write_header(writer, shape, T::TYPE)?;
    writer.write_all(bytemuck::cast_slice(values))
}

/// Writes what comes before the values of such an array.
pub fn write_header(writer: &mut impl Write, shape: &[usize], sample_type: SampleType) -> io::Result<()> {
    let order = if sample_type.bytes() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    // NumPy's codes are the initials of its names: `uint16` is `u2`.
    let code = format!("{}{}{}", order.to_str(), &sample_type.name()[..1], sample_type.bytes());
    let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
    WriteOptions::new_header_only()
        .dtype(DType::Plain(code.parse().map_err(io::Error::other)?))
        .shape(&shape)
        .writer(writer)
        .write_header_only()
        .map(drop)
}
