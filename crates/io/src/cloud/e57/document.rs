//! Reads an E57 file's XML into a tree.

use std::io;
use std::path::Path;

use roxmltree::Node;
use tiepoint_cloud::{Blob, E57Element};

use super::{BLOB_HEADER_BYTES, FILE_HEADER_BYTES, pages};
use crate::cloud::read::Input;
use crate::problem::{Problem, Reading, check_claim};

/// No real file nests its elements nearly so deep.
const DEEPEST: usize = 64;

pub struct Document {
    pub root: E57Element,
    /// The prefix and the URI of each extension.
    pub namespaces: Vec<(String, String)>,
}

/// What the elements of any E57 file say.
pub trait Element {
    fn child(&self, name: &str) -> Option<&E57Element>;
    fn attribute(&self, name: &str) -> Option<&str>;
    /// Its type, such as `Structure`.
    fn kind(&self) -> &str;
    /// The value of its XML attribute `name`, or `default` if it has none.
    fn stated<T: std::str::FromStr>(&self, name: &str, default: T) -> Reading<T>;
    /// The value of a child that is a float, an integer or a scaled integer.
    fn number(&self, name: &str) -> Option<f64>;
    /// The text of a child, unless it is empty.
    fn string(&self, name: &str) -> Option<String>;
}

impl Document {
    pub fn read(input: &Input, path: &Path) -> Reading<Self> {
        let mut header = [[0; 8]; FILE_HEADER_BYTES / 8];
        input.file.read_at(0, header.as_flattened_mut())?;
        let [_, _, length, start, xml_length, page] = header.map(u64::from_le_bytes);
        if length > input.length {
            return Err(Problem::CutShort);
        }
        if page != pages::PAGE as u64 {
            return Err(Problem::damaged("its pages are not of 1,024 bytes"));
        }
        check_claim(start.saturating_add(xml_length), input.length, 1)?;
        let mut buffer = Vec::new();
        let bytes = pages::read(input, pages::logical(start), xml_length as usize, &mut buffer)?;
        let text = String::from_utf8_lossy(bytes);
        check_depth(&text)?;
        let document = roxmltree::Document::parse(text.trim_end_matches('\0')).map_err(Problem::damaged)?;
        let declared = document.descendants().flat_map(|node| node.namespaces());
        let mut namespaces: Vec<_> = declared.filter_map(|own| Some((own.name()?, own.uri()))).collect();
        namespaces.sort_by_key(|&(prefix, _)| prefix);
        namespaces.dedup_by_key(|&mut (prefix, _)| prefix);
        let namespaces = namespaces.into_iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
        Ok(Self { root: tree(document.root_element(), input, path)?, namespaces })
    }
}

/// Parsing recurses, so XML that is nested without end is refused first.
fn check_depth(text: &str) -> Reading<()> {
    let (mut reader, mut depth) = (quick_xml::Reader::from_str(text), 0usize);
    loop {
        match reader.read_event().map_err(Problem::damaged)? {
            quick_xml::events::Event::Start(_) if depth == DEEPEST => {
                return Err(Problem::damaged("its XML is nested too deeply"));
            }
            quick_xml::events::Event::Start(_) => depth += 1,
            quick_xml::events::Event::End(_) => depth = depth.saturating_sub(1),
            quick_xml::events::Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn tree(node: Node, input: &Input, path: &Path) -> Reading<E57Element> {
    let (name, uri) = (node.tag_name().name(), node.tag_name().namespace());
    let prefix =
        uri.filter(|&uri| Some(uri) != node.default_namespace()).and_then(|uri| node.lookup_prefix(uri));
    let attributes = node.attributes().filter(|own| own.namespace().is_none());
    let children = node.children().filter(Node::is_element).map(|child| tree(child, input, path));
    let mut element = E57Element {
        name: prefix.map_or_else(|| name.into(), |prefix| format!("{prefix}:{name}")),
        attributes: attributes.map(|own| (own.name().into(), own.value().into())).collect(),
        children: children.collect::<Reading<_>>()?,
        ..E57Element::default()
    };
    match element.kind() {
        "Blob" => element.blob = Some(blob(&element, input, path)?),
        "Structure" | "Vector" | "CompressedVector" => {}
        _ => element.text = node.children().filter(Node::is_text).filter_map(|own| own.text()).collect(),
    }
    Ok(element)
}

/// Its bytes are read when they are written, so a damaged image does not stand in the way of the points.
fn blob(element: &E57Element, input: &Input, path: &Path) -> Reading<Blob> {
    let (start, length): (u64, u64) = (element.stated("fileOffset", 0)?, element.stated("length", 0)?);
    check_claim(start.saturating_add(length), input.length, 1)?;
    let (start, input, path) =
        (pages::logical(start) + BLOB_HEADER_BYTES as u64, input.clone(), path.to_owned());
    let read_at = move |offset: u64, bytes: &mut [u8]| {
        let mut buffer = Vec::new();
        let found = pages::read(&input, start + offset, bytes.len(), &mut buffer);
        let whole =
            found.and_then(|found| (found.len() == bytes.len()).then_some(found).ok_or(Problem::CutShort));
        whole
            .map(|found| bytes.copy_from_slice(found))
            .map_err(|problem| io::Error::other(problem.about(&path)))
    };
    Ok(Blob::new(length, read_at))
}

impl Element for E57Element {
    fn child(&self, name: &str) -> Option<&E57Element> {
        self.children.iter().find(|child| child.name == name)
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == name).map(|(_, value)| value.trim())
    }

    fn kind(&self) -> &str {
        self.attribute("type").unwrap_or_default()
    }

    fn stated<T: std::str::FromStr>(&self, name: &str, default: T) -> Reading<T> {
        let invalid =
            |_| Problem::damaged(format!("the {name} of its element {} is not a valid number", self.name));
        self.attribute(name).map_or(Ok(default), |text| text.parse().map_err(invalid))
    }

    fn number(&self, name: &str) -> Option<f64> {
        let child = self.child(name)?;
        let value = if child.text.trim().is_empty() { 0.0 } else { child.text.trim().parse().ok()? };
        match child.kind() {
            "Float" | "Integer" => Some(value),
            "ScaledInteger" => {
                Some(value * child.stated("scale", 1.0).ok()? + child.stated("offset", 0.0).ok()?)
            }
            _ => None,
        }
    }

    fn string(&self, name: &str) -> Option<String> {
        self.child(name).map(|child| child.text.clone()).filter(|text| !text.trim().is_empty())
    }
}
