//! Builds and prints the XML of the files that we write.

use std::fmt::Write;

use quick_xml::escape::{escape, partial_escape};
use tiepoint_cloud::{E57Element, Pose};
use uuid::Builder;

const STANDARD: &str = "http://www.astm.org/COMMIT/E57/2010-e57-v1.0";
/// Of our extension, which has a field for each attribute that the standard has none for.
pub const OUR_PREFIX: &str = "tiepoint";
const EXTENSIONS: [(&str, &str); 2] =
    [("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt"), (OUR_PREFIX, "urn:tiepoint:attributes:1")];

/// What a file has besides its fixed elements.
#[derive(Default)]
pub struct Document {
    pub scans: Vec<E57Element>,
    pub images: Vec<E57Element>,
    /// The root's other elements.
    pub others: Vec<E57Element>,
    pub namespaces: Vec<(String, String)>,
}

impl Document {
    pub fn into_text(self, system: Option<&str>) -> String {
        let mut listed = String::new();
        self.scans.iter().for_each(|scan| print(scan, &mut listed));
        let mut children = vec![
            string("formatName", "ASTM E57 3D Imaging Data File"),
            string("guid", &guid(&listed)),
            integer("versionMajor", 1),
            integer("versionMinor", 0),
            string("e57LibraryVersion", "tiepoint"),
            string("coordinateMetadata", system.unwrap_or_default()),
        ];
        children.extend(
            self.others.into_iter().chain([vector("data3D", self.scans), vector("images2D", self.images)]),
        );
        let mut root = structure("e57Root", children);
        root.attributes.push(("xmlns".into(), STANDARD.into()));
        let extensions =
            EXTENSIONS.into_iter().chain(self.namespaces.iter().map(|(prefix, uri)| (&**prefix, &**uri)));
        for (name, uri) in extensions.map(|(prefix, uri)| (format!("xmlns:{prefix}"), uri)) {
            if root.attributes.iter().all(|(own, _)| *own != name) {
                root.attributes.push((name, uri.into()));
            }
        }
        let mut text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".into();
        print(&root, &mut text);
        text
    }
}

fn print(element: &E57Element, text: &mut String) {
    let E57Element { name, attributes, children, .. } = element;
    _ = write!(text, "<{name}");
    attributes.iter().for_each(|(name, value)| _ = write!(text, " {name}=\"{}\"", escape(value)));
    let inner = element.text.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), " ");
    _ = write!(text, ">{}", partial_escape(&inner));
    children.iter().for_each(|child| print(child, text));
    _ = writeln!(text, "</{name}>");
}

/// An identifier that follows from what it names, so that the same points give the same file.
pub fn guid(contents: &str) -> String {
    let hash = xxhash_rust::xxh3::xxh3_128(contents.as_bytes());
    Builder::from_custom_bytes(hash.to_le_bytes()).into_uuid().braced().to_string()
}

pub fn element<'a>(
    name: &str,
    kind: &str,
    attributes: impl IntoIterator<Item = (&'a str, String)>,
    text: &str,
) -> E57Element {
    let attributes = [("type", kind.into())].into_iter().chain(attributes);
    let attributes = attributes.map(|(name, value)| (name.into(), value)).collect();
    E57Element { name: name.into(), attributes, text: text.into(), ..E57Element::default() }
}

pub fn structure(name: &str, children: Vec<E57Element>) -> E57Element {
    E57Element { children, ..element(name, "Structure", [], "") }
}

pub fn vector(name: &str, children: Vec<E57Element>) -> E57Element {
    E57Element { children, ..element(name, "Vector", [("allowHeterogeneousChildren", "1".into())], "") }
}

pub fn string(name: &str, text: &str) -> E57Element {
    element(name, "String", [], text)
}

pub fn integer(name: &str, value: i64) -> E57Element {
    element(name, "Integer", [], &value.to_string())
}

pub fn floats<'a>(name: &str, values: impl IntoIterator<Item = (&'a str, f64)>) -> E57Element {
    structure(
        name,
        values.into_iter().map(|(name, value)| element(name, "Float", [], &format!("{value:e}"))).collect(),
    )
}

pub fn pose(pose: &Pose) -> E57Element {
    let rotation = floats("rotation", ["w", "x", "y", "z"].into_iter().zip(pose.rotation));
    structure(
        "pose",
        vec![rotation, floats("translation", ["x", "y", "z"].into_iter().zip(pose.translation))],
    )
}
