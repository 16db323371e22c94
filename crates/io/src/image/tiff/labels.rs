//! The bands' names, units, scales and offsets, in GDAL's metadata tag.
//!
//! It is XML with an `Item` for each, whose text GDAL escapes twice.

use std::io::{Seek, Write};

use quick_xml::Reader;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::Event;
use tiepoint_image::BandLabel;
use tiff::TiffResult;
use tiff::encoder::{DirectoryEncoder, TiffKind};
use tiff::tags::Tag;

use super::tags::{Decoder, tag_bytes};
use crate::problem::Reading;

const GDAL_METADATA: Tag = Tag::Unknown(42112);

/// A label for each of `bands`, or none. As in GDAL, text that does not parse says nothing.
pub fn read(decoder: &mut Decoder, bands: usize) -> Reading<Vec<BandLabel>> {
    let labels = parse(&String::from_utf8_lossy(&tag_bytes(decoder, GDAL_METADATA)?), bands);
    Ok(labels.filter(|labels| labels.iter().any(|label| *label != BandLabel::default())).unwrap_or_default())
}

fn parse(text: &str, bands: usize) -> Option<Vec<BandLabel>> {
    let (mut reader, mut labels) = (Reader::from_str(text), vec![BandLabel::default(); bands]);
    loop {
        let item = match reader.read_event().ok()? {
            Event::Start(item) => item,
            Event::Eof => return Some(labels),
            _ => continue,
        };
        let [band, role] = ["sample", "role"].map(|name| item.try_get_attribute(name).ok().flatten());
        let label = band.and_then(|band| labels.get_mut(band.value.parse::<usize>().ok()?));
        let Some((label, role)) = label.zip(role) else { continue };
        let once = unescape(&reader.read_text(item.name()).ok()?.into_inner()).ok()?.into_owned();
        let value = unescape(&once).map_or_else(|_| once.clone(), String::from);
        match role.value.to_lowercase().as_str() {
            "description" => label.name = value,
            "unittype" => label.unit = value,
            "scale" => label.scale = value.trim().parse().ok()?,
            "offset" => label.offset = value.trim().parse().ok()?,
            _ => {}
        }
    }
}

pub fn write(
    directory: &mut DirectoryEncoder<impl Write + Seek, impl TiffKind>,
    labels: &[BandLabel],
) -> TiffResult<()> {
    let mut items = String::new();
    for (band, label) in labels.iter().enumerate() {
        for (role, value) in texts(label) {
            let (name, value) = (role.to_uppercase(), ascii(&escape(escape(value))));
            let role = role.to_lowercase();
            items += &format!("<Item name=\"{name}\" sample=\"{band}\" role=\"{role}\">{value}</Item>");
        }
    }
    if items.is_empty() {
        return Ok(());
    }
    directory.write_tag(GDAL_METADATA, format!("<GDALMetadata>{items}</GDALMetadata>").as_str())
}

/// What `label` says, under the names of a virtual raster's elements.
pub fn texts(label: &BandLabel) -> impl Iterator<Item = (&'static str, String)> {
    let scaled = (label.scale, label.offset) != (1.0, 0.0);
    let number = |value: f64| if scaled { format!("{value:?}") } else { String::new() };
    let text = |text: &str| text.replace(char::is_control, " ");
    let all = [text(&label.name), text(&label.unit), number(label.offset), number(label.scale)];
    ["Description", "UnitType", "Offset", "Scale"].into_iter().zip(all).filter(|(_, text)| !text.is_empty())
}

/// A TIFF's text is ASCII, so other letters go by their numbers.
fn ascii(xml: &str) -> String {
    let one = |letter: char| if letter.is_ascii() { letter.into() } else { format!("&#{};", letter as u32) };
    xml.chars().map(one).collect()
}
