//! The simple properties of an XMP packet, which may be written as attributes or as elements.

use std::collections::HashMap;
use std::io::Read;

use exif::{Context, Tag, Value};
use flate2::read::ZlibDecoder;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::container::{APP1, jpeg_headers, png_chunks};
use super::fields::Fields;

const JPEG_HEADING: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
pub const PNG_KEYWORD: &[u8] = b"XML:com.adobe.xmp\0";
const TIFF_TAG: Tag = Tag(Context::Tiff, 700);
/// No more of a packet is read.
const MOST_BYTES: usize = 1 << 20;
/// A part of each namespace's URI, and the prefix by which its properties are asked for. A file may choose another.
const NAMESPACES: [(&str, &str); 5] = [
    ("dji.com/drone-dji", "drone-dji"),
    ("ns.google.com/photos/1.0/panorama", "GPano"),
    ("pix4d.com/camera", "Camera"),
    ("ns.adobe.com/exif/1.0/aux", "aux"),
    ("ns.adobe.com/camera-raw-settings", "crs"),
];

#[derive(Default)]
pub struct Xmp {
    /// By names such as `GPano:ProjectionType`.
    properties: HashMap<String, String>,
    /// The usual prefix for each of the file's.
    prefixes: HashMap<String, &'static str>,
}

impl Xmp {
    /// That of a JPEG, PNG or TIFF `file` with these `fields`, as far as it can be read.
    pub fn of_file(file: &[u8], fields: &Fields) -> Self {
        let mut xmp = Self::default();
        jpeg_headers(file)
            .filter_map(|segment| segment.body.strip_prefix(JPEG_HEADING).filter(|_| segment.kind == APP1))
            .for_each(|packet| xmp.parse(packet));
        png_chunks(file)
            .find_map(|chunk| png_packet(chunk.body).filter(|_| &chunk.kind == b"iTXt"))
            .into_iter()
            .for_each(|packet| xmp.parse(&packet));
        match fields.value(TIFF_TAG) {
            Some(Value::Byte(packet) | Value::Undefined(packet, _)) => xmp.parse(packet),
            Some(Value::Ascii(lines)) => xmp.parse(&lines.concat()),
            _ => {}
        }
        xmp
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.text(name)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// Cameras write packets that a strict parser refuses, so this keeps whatever comes before the first error.
    fn parse(&mut self, packet: &[u8]) {
        let text = String::from_utf8_lossy(&packet[..packet.len().min(MOST_BYTES)]);
        let (mut reader, mut open) = (Reader::from_str(&text), None);
        loop {
            match reader.read_event() {
                Ok(Event::Start(element)) => {
                    self.add_attributes(&element);
                    open = Some(element);
                }
                Ok(Event::Empty(element)) => self.add_attributes(&element),
                Ok(Event::Text(value)) => open.iter().for_each(|element| self.add(element.name().0, &value)),
                Ok(Event::End(_)) => open = None,
                Ok(Event::Eof) | Err(_) => return,
                Ok(_) => {}
            }
        }
    }

    fn add_attributes(&mut self, element: &BytesStart) {
        let attributes: Vec<_> = element.attributes().with_checks(false).map_while(Result::ok).collect();
        for attribute in &attributes {
            if let Some(prefix) = attribute.key.0.strip_prefix("xmlns:")
                && let Some((_, usual)) = NAMESPACES.iter().find(|(uri, _)| attribute.value.contains(uri))
            {
                self.prefixes.insert(prefix.to_owned(), usual);
            }
        }
        attributes.iter().for_each(|attribute| self.add(attribute.key.0, &attribute.value));
    }

    /// The first value of a name holds.
    fn add(&mut self, name: &str, value: &str) {
        if let Some((prefix, local)) = name.split_once(':').filter(|_| !value.trim().is_empty()) {
            let prefix = self.prefixes.get(prefix).copied().unwrap_or(prefix);
            self.properties.entry(format!("{prefix}:{local}")).or_insert_with(|| value.trim().to_owned());
        }
    }
}

/// The XMP packet in the body of an `iTXt` chunk, if it has one.
pub fn png_packet(body: &[u8]) -> Option<Vec<u8>> {
    let [compressed, _method, rest @ ..] = body.strip_prefix(PNG_KEYWORD)? else { return None };
    // The language and the translated keyword come first.
    let stored = rest.splitn(3, |&byte| byte == 0).nth(2)?;
    if *compressed == 0 {
        return Some(stored.to_vec());
    }
    let mut packet = Vec::new();
    ZlibDecoder::new(stored).take(MOST_BYTES as u64).read_to_end(&mut packet).ok()?;
    Some(packet)
}
