//! The GeoTIFF tags and GDAL's nodata tag, which are carried from file to file without being interpreted.

use std::io::{Seek, Write};

use tiepoint_image::{Georeference, Header};
use tiff::TiffResult;
use tiff::encoder::{DirectoryEncoder, TiffKind};
use tiff::tags::Tag;

use super::tags::{Decoder, tag_bytes};
use crate::image::decimal::nodata_value;
use crate::problem::{Problem, Reading};

const RPC_COEFFICIENTS: Tag = Tag::Unknown(50844);

pub fn nodata(decoder: &mut Decoder) -> Reading<Option<f64>> {
    let text = text(decoder, Tag::GdalNodata)?;
    let value = Some(text.trim()).filter(|text| !text.is_empty());
    let wrong = || Problem::damaged(format!("its nodata value {text:?} is not a number"));
    value.map(|text| nodata_value(text).ok_or_else(wrong)).transpose()
}

pub fn georeference(decoder: &mut Decoder) -> Reading<Option<Georeference>> {
    let mut doubles = |tag| decoder.find_tag(tag)?.map_or(Ok(Vec::new()), |value| value.into_f64_vec());
    let mut found = Georeference::default();
    found.pixel_scale = doubles(Tag::ModelPixelScaleTag)?;
    found.tie_points = doubles(Tag::ModelTiepointTag)?;
    found.transformation = doubles(Tag::ModelTransformationTag)?;
    found.doubles = doubles(Tag::GeoDoubleParamsTag)?;
    found.rpc = doubles(RPC_COEFFICIENTS)?;
    found.keys = decoder.find_tag_unsigned_vec(Tag::GeoKeyDirectoryTag)?.unwrap_or_default();
    found.text = text(decoder, Tag::GeoAsciiParamsTag)?;
    Ok((found != Georeference::default()).then_some(found))
}

fn text(decoder: &mut Decoder, tag: Tag) -> Reading<String> {
    let bytes = tag_bytes(decoder, tag)?;
    let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    Ok(ascii(&bytes[..end]))
}

/// Replaces each byte that TIFF does not allow in text by one that it does: the keys point into it by offset.
fn ascii(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| if matches!(byte, 1..128) { byte.into() } else { '?' }).collect()
}

pub fn write_tags(
    directory: &mut DirectoryEncoder<impl Write + Seek, impl TiffKind>,
    header: &Header,
) -> TiffResult<()> {
    if let Some(place) = &header.georeference {
        let doubles = [
            (Tag::ModelPixelScaleTag, &place.pixel_scale),
            (Tag::ModelTiepointTag, &place.tie_points),
            (Tag::ModelTransformationTag, &place.transformation),
            (Tag::GeoDoubleParamsTag, &place.doubles),
            (RPC_COEFFICIENTS, &place.rpc),
        ];
        for (tag, values) in doubles.into_iter().filter(|(_, values)| !values.is_empty()) {
            directory.write_tag(tag, values.as_slice())?;
        }
        if !place.keys.is_empty() {
            directory.write_tag(Tag::GeoKeyDirectoryTag, place.keys.as_slice())?;
        }
        if !place.text.is_empty() {
            directory.write_tag(Tag::GeoAsciiParamsTag, ascii(place.text.as_bytes()).as_str())?;
        }
    }
    let Some(nodata) = header.nodata else { return Ok(()) };
    let text = if nodata.abs() < 1e15 { nodata.to_string() } else { format!("{nodata:e}").to_lowercase() };
    directory.write_tag(Tag::GdalNodata, text.as_str())
}
