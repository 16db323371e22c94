//! A PCD header, of any version. Only the fields, a count and the data's encoding are required.

use std::collections::HashMap;
use std::str::FromStr;

use tiepoint_cloud::Pose;

use crate::cloud::records::Scalar;
use crate::problem::{Problem, Reading};
use crate::text::{Lines, quoted};

const KEYS: [&str; 11] = [
    "VERSION",
    "FIELDS",
    "COLUMNS",
    "SIZE",
    "TYPE",
    "COUNT",
    "WIDTH",
    "HEIGHT",
    "VIEWPOINT",
    "POINTS",
    "DATA",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Ascii,
    Binary,
    /// One field after another, in one block of LZF.
    Compressed,
}

pub struct Field {
    pub name: String,
    pub scalar: Scalar,
    /// Its values in each point.
    pub count: usize,
}

pub struct Header {
    pub fields: Vec<Field>,
    pub points: u64,
    /// The width and the height.
    pub grid: [u64; 2],
    /// The sensor's pose, unless the header has the default.
    pub sensor: Option<Pose>,
    pub encoding: Encoding,
}

/// The words after each key.
struct Entries(HashMap<String, Vec<String>>);

/// Whether a file starts as PCD does. Text clouds may have titles that start with one of its keys.
pub fn is_header(start: &[u8]) -> bool {
    let lines = start.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let mut entries = lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"));
    let is_entry = |line: &[u8]| KEYS.iter().any(|key| line.starts_with(key.as_bytes()));
    start.starts_with(b"# .PCD") || [(); 3].iter().all(|()| entries.next().is_some_and(is_entry))
}

impl Header {
    /// Takes the lines up to the data.
    pub fn read(lines: &mut Lines) -> Reading<Self> {
        let entries = Entries::read(lines)?;
        let encoding = match entries.list::<String>("DATA")?.concat().as_str() {
            "ascii" => Encoding::Ascii,
            "binary" => Encoding::Binary,
            "binary_compressed" => Encoding::Compressed,
            _ => return Err(wrong("DATA")),
        };
        let [points, width, height] = ["POINTS", "WIDTH", "HEIGHT"].map(|key| entries.list::<u64>(key));
        let (width, rows) = (width?.first().copied(), height?.first().copied().unwrap_or(1));
        let cells = width.map(|width| width.saturating_mul(rows));
        let points = points?.first().copied().or(cells).ok_or_else(|| wrong("POINTS"))?;
        let sensor = match entries.list::<f64>("VIEWPOINT")?[..] {
            [x, y, z, ref rest @ ..] if (x + y + z).is_finite() => {
                let is_unit =
                    |parts: &[f64; 4]| (parts.iter().map(|part| part * part).sum::<f64>() - 1.0).abs() < 0.01;
                let rotation = rest.try_into().ok().filter(is_unit).unwrap_or(Pose::IDENTITY.rotation);
                Some(Pose { rotation, translation: [x, y, z] }).filter(|&pose| pose != Pose::IDENTITY)
            }
            _ => None,
        };
        Ok(Self {
            fields: entries.fields()?,
            points,
            grid: [width.unwrap_or(points), rows],
            sensor,
            encoding,
        })
    }
}

impl Field {
    pub fn bytes(&self) -> usize {
        self.scalar.bytes() * self.count
    }
}

impl Entries {
    fn read(lines: &mut Lines) -> Reading<Self> {
        let mut entries = HashMap::new();
        while !entries.contains_key("DATA") {
            let line = lines.line()?.ok_or(Problem::CutShort)?;
            let text = String::from_utf8_lossy(line);
            let mut words = text.split_whitespace().map(str::to_owned);
            match words.next() {
                Some(key) if KEYS.contains(&&*key) => _ = entries.insert(key, words.collect()),
                Some(word) if !word.starts_with('#') => {
                    return Err(Problem::damaged(format!("its header has the line {}", quoted(line))));
                }
                _ => {}
            }
        }
        Ok(Self(entries))
    }

    /// Empty if the key is absent.
    fn list<T: FromStr>(&self, key: &str) -> Reading<Vec<T>> {
        self.0.get(key).into_iter().flatten().map(|word| word.parse().map_err(|_| wrong(key))).collect()
    }

    fn for_each_field<T: FromStr + Clone>(&self, key: &str, fields: usize, default: T) -> Reading<Vec<T>> {
        match self.list(key)? {
            values if values.is_empty() => Ok(vec![default; fields]),
            values if values.len() == fields => Ok(values),
            _ => Err(wrong(key)),
        }
    }

    fn fields(&self) -> Reading<Vec<Field>> {
        let names = [self.list::<String>("FIELDS")?, self.list("COLUMNS")?].concat();
        let kinds = self.for_each_field("TYPE", names.len(), 'F')?;
        let sizes = self.for_each_field("SIZE", names.len(), 4u8)?;
        let counts = self.for_each_field("COUNT", names.len(), 1u16)?;
        let field = |(index, name): (usize, String)| {
            let scalar = match (kinds[index], sizes[index]) {
                ('I', 1) => Scalar::I8,
                ('U', 1) => Scalar::U8,
                ('I', 2) => Scalar::I16,
                ('U', 2) => Scalar::U16,
                ('I', 4) => Scalar::I32,
                ('U', 4) => Scalar::U32,
                ('I', 8) => Scalar::I64,
                ('U', 8) => Scalar::U64,
                ('F', 4) => Scalar::F32,
                ('F', 8) => Scalar::F64,
                _ => return Err(wrong("TYPE or SIZE")),
            };
            // Early versions of PCL wrote a count of 0 for 1.
            Ok(Field { name, scalar, count: counts[index].max(1).into() })
        };
        names.into_iter().enumerate().map(field).collect()
    }
}

fn wrong(key: &str) -> Problem {
    Problem::damaged(format!("its header has no valid {key}"))
}
