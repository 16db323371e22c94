//! GDAL's metadata tag: the bands' labels, what it says of masks, and the origin of lapped coefficients.
//!
//! It is XML with an `Item` for each, whose text GDAL escapes twice.

use std::io::{Seek, Write};

use quick_xml::escape::escape;
use tiepoint_image::lapped::LappedOrigin;
use tiepoint_image::{BandLabel, Header};
use tiff::TiffResult;
use tiff::encoder::{DirectoryEncoder, TiffKind};
use tiff::tags::Tag;

use super::tags::{Decoder, tag_text};
use crate::image::decimal::finite_number;
use crate::image::xml::{Element, unescaped};
use crate::problem::{Problem, Reading};

const GDAL_METADATA: Tag = Tag::Unknown(42112);
/// The item that holds a [`LappedOrigin`], as `version=2 block=8 overlap=1 width=640 height=480`.
const LAPPED: &str = "TIEPOINT_LAPPED";
/// Coefficients of version 1 have no such item.
const LAPPED_VERSION: usize = 2;

pub struct Metadata(Element);

impl Metadata {
    /// As in GDAL, text that does not parse says nothing.
    pub fn read(decoder: &mut Decoder) -> Reading<Self> {
        Ok(Self(Element::parse(&tag_text(decoder, GDAL_METADATA)?).unwrap_or_default()))
    }

    /// The text of an item that is about the whole image.
    pub fn item(&self, name: &str) -> Option<&str> {
        let is_wanted = |item: &&Element| {
            item.value("name") == Some(name)
                && item.value("sample").is_none()
                && item.value("domain").is_none()
        };
        self.0.children("Item").find(is_wanted).map(|item| item.text.as_str())
    }

    /// Replaces in `labels` what is stated of their bands.
    pub fn update_labels(&self, labels: &mut [BandLabel]) {
        for item in self.0.children("Item") {
            let label = item.value("sample").and_then(|band| labels.get_mut(band.parse::<usize>().ok()?));
            let Some((label, role)) = label.zip(item.value("role")) else { continue };
            let value = unescaped(&item.text);
            match role.to_lowercase().as_str() {
                "description" => label.name = value,
                "unittype" => label.unit = value,
                "colorinterp" => label.colour = value,
                "scale" => label.scale = finite_number(&value).unwrap_or(label.scale),
                "offset" => label.offset = finite_number(&value).unwrap_or(label.offset),
                _ => {}
            }
        }
    }

    pub fn lapped_origin(&self) -> Reading<Option<LappedOrigin>> {
        let Some(text) = self.item(LAPPED) else { return Ok(None) };
        let number = |name: &str| {
            text.split_whitespace()
                .find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse::<usize>().ok())
        };
        match ["version", "block", "overlap", "width", "height"].map(number) {
            [
                Some(LAPPED_VERSION),
                Some(block @ (4 | 8 | 16)),
                Some(overlap @ (0 | 1)),
                Some(width),
                Some(height),
            ] => Ok(Some(LappedOrigin::new(block, overlap == 1, [width, height]))),
            [Some(version), ..] if version > LAPPED_VERSION => Err(Problem::unsupported(
                format!("version {version} of lapped coefficients"),
                "use a newer tiepoint",
            )),
            _ => Err(Problem::damaged(format!("its {LAPPED} item is not understood"))),
        }
    }
}

/// `tagged_colour` gives the colour interpretation that the other tags give a band.
pub fn write(
    directory: &mut DirectoryEncoder<impl Write + Seek, impl TiffKind>,
    header: &Header,
    tagged_colour: impl Fn(usize) -> &'static str,
) -> TiffResult<()> {
    let mut items = String::new();
    if let Some(LappedOrigin { block, overlap, size: [width, height], .. }) = header.lapped {
        let overlap = u8::from(overlap);
        let text =
            format!("version={LAPPED_VERSION} block={block} overlap={overlap} width={width} height={height}");
        items += &format!("<Item name=\"{LAPPED}\">{text}</Item>");
    }
    for band in 0..header.bands {
        let mut add = |name: &str, role: &str, value: &str| {
            let (name, role, value) =
                (name.to_uppercase(), role.to_lowercase(), ascii(&escape(escape(value))));
            items += &format!("<Item name=\"{name}\" sample=\"{band}\" role=\"{role}\">{value}</Item>");
        };
        header.labels.get(band).into_iter().flat_map(texts).for_each(|(role, value)| add(role, role, &value));
        if !header.colour(band).eq_ignore_ascii_case(tagged_colour(band)) {
            add("ColorInterpretation", "ColorInterp", &header.colour(band).replace(char::is_control, " "));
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
