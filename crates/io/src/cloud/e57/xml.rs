//! The XML that describes the scans that we write.

use std::hash::{DefaultHasher, Hash, Hasher};

use uuid::Builder;

const NAMESPACES: &str = "xmlns=\"http://www.astm.org/COMMIT/E57/2010-e57-v1.0\" \
                          xmlns:nor=\"http://www.libe57.org/E57_NOR_surface_normals.txt\"";

#[derive(Default)]
pub struct Scan {
    pub name: Option<String>,
    /// The translation of its pose, if it has one. Its points and bounds are relative to that.
    pub origin: Option<[f64; 3]>,
    pub bounds: [[f64; 3]; 2],
    /// The least and the greatest.
    pub intensities: Option<[f32; 2]>,
    /// The bytes of red, and likewise of green and blue.
    pub colour_bytes: Option<usize>,
    pub normals: bool,
    /// The physical offset of its section.
    pub offset: u64,
    pub points: usize,
    /// That of its packets.
    pub checksum: u32,
}

pub fn document(scans: &[Scan], system: Option<&str>) -> String {
    let listed: String = scans.iter().map(scan).collect();
    let vector = |name, inner| element(name, "Vector", " allowHeterogeneousChildren=\"1\"", inner);
    let inner = [
        string("formatName", "ASTM E57 3D Imaging Data File"),
        guid(&listed),
        element("versionMajor", "Integer", "", "1"),
        element("versionMinor", "Integer", "", "0"),
        string("e57LibraryVersion", "tiepoint"),
        string("coordinateMetadata", system.unwrap_or_default()),
        vector("data3D", &listed),
        vector("images2D", ""),
    ];
    let root = element("e57Root", "Structure", &format!(" {NAMESPACES}"), &inner.concat());
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{root}")
}

fn scan(scan: &Scan) -> String {
    let mut inner = guid(&format!("{} {:?} {:?} {}", scan.checksum, scan.name, scan.origin, scan.offset));
    inner.extend(scan.name.as_ref().map(|name| string("name", name)));
    if let Some([x, y, z]) = scan.origin {
        let rotation = floats("rotation", [("w", 1.0), ("x", 0.0), ("y", 0.0), ("z", 0.0)]);
        inner += &structure("pose", &(rotation + &floats("translation", [("x", x), ("y", y), ("z", z)])));
    }
    let limits = |axis: usize| [scan.bounds[0][axis], scan.bounds[1][axis]];
    let names = ["xMinimum", "xMaximum", "yMinimum", "yMaximum", "zMinimum", "zMaximum"];
    inner += &floats("cartesianBounds", names.into_iter().zip((0..3).flat_map(limits)));
    let mut prototype =
        ["X", "Y", "Z"].map(|axis| element(&format!("cartesian{axis}"), "Float", "", "")).concat();
    let single = |name: &str| element(name, "Float", " precision=\"single\"", "");
    if let Some([least, most]) = scan.intensities {
        inner += &floats(
            "intensityLimits",
            [("intensityMinimum", least.into()), ("intensityMaximum", most.into())],
        );
        prototype += &single("intensity");
    }
    if let Some(bytes) = scan.colour_bytes {
        let (most, mut limits) = (((1 << (8 * bytes)) - 1).to_string(), String::new());
        for name in ["colorRed", "colorGreen", "colorBlue"] {
            limits += &element(&format!("{name}Minimum"), "Integer", "", "0");
            limits += &element(&format!("{name}Maximum"), "Integer", "", &most);
            prototype += &element(name, "Integer", &format!(" minimum=\"0\" maximum=\"{most}\""), "");
        }
        inner += &structure("colorLimits", &limits);
    }
    if scan.normals {
        prototype.extend(["nor:normalX", "nor:normalY", "nor:normalZ"].map(single));
    }
    let place = format!(" fileOffset=\"{}\" recordCount=\"{}\"", scan.offset, scan.points);
    let codecs = element("codecs", "Vector", " allowHeterogeneousChildren=\"1\"", "");
    inner += &element("points", "CompressedVector", &place, &(structure("prototype", &prototype) + &codecs));
    structure("vectorChild", &inner)
}

/// An identifier that follows from what it names, so that the same points give the same file.
fn guid(contents: &str) -> String {
    let halves = [0u8, 1].map(|half| {
        let mut hasher = DefaultHasher::new();
        (half, contents).hash(&mut hasher);
        hasher.finish().to_le_bytes()
    });
    let guid = Builder::from_custom_bytes(bytemuck::cast(halves)).into_uuid();
    string("guid", &guid.braced().to_string())
}

fn element(name: &str, kind: &str, attributes: &str, inner: &str) -> String {
    format!("<{name} type=\"{kind}\"{attributes}>{inner}</{name}>\n")
}

fn structure(name: &str, inner: &str) -> String {
    element(name, "Structure", "", inner)
}

fn string(name: &str, text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    element(name, "String", "", &quick_xml::escape::escape(text))
}

fn floats<'a>(name: &str, values: impl IntoIterator<Item = (&'a str, f64)>) -> String {
    let float = |(name, value): (&str, f64)| element(name, "Float", "", &format!("{value:e}"));
    structure(name, &values.into_iter().map(float).collect::<String>())
}
