//! The names of attributes: those that several formats know, and how any name is fitted to a format.

use std::collections::{HashMap, HashSet};

use tiepoint_cloud::Attribute;

pub const RETURN_NUMBER: &str = "ReturnNumber";
pub const NUMBER_OF_RETURNS: &str = "NumberOfReturns";
pub const SCAN_DIRECTION: &str = "ScanDirectionFlag";
pub const EDGE_OF_FLIGHT_LINE: &str = "EdgeOfFlightLine";
pub const SYNTHETIC: &str = "Synthetic";
pub const KEY_POINT: &str = "KeyPoint";
pub const WITHHELD: &str = "Withheld";
pub const OVERLAP: &str = "Overlap";
pub const SCAN_CHANNEL: &str = "ScanChannel";
/// In degrees, in every point format.
pub const SCAN_ANGLE: &str = "ScanAngleRank";
pub const USER_DATA: &str = "UserData";
pub const SOURCE_ID: &str = "PointSourceId";
pub const GPS_TIME: &str = "GpsTime";
pub const INFRARED: &str = "Infrared";
pub const WAVE_PACKET: [&str; 4] =
    ["WavePacketIndex", "WavePacketOffset", "WavePacketSize", "WaveformLocation"];
pub const ROW: &str = "RowIndex";
pub const COLUMN: &str = "ColumnIndex";

/// Each standard name, and what laspy, CloudCompare and others call the same thing, in lower-case letters alone.
const STANDARD: [(&str, &[&str]); 23] = [
    (RETURN_NUMBER, &["returnnum"]),
    (NUMBER_OF_RETURNS, &["numreturns"]),
    (SCAN_DIRECTION, &["scandirection"]),
    (EDGE_OF_FLIGHT_LINE, &["flightlineedge"]),
    (SYNTHETIC, &["syntheticflag"]),
    (KEY_POINT, &["keypointflag"]),
    (WITHHELD, &["withheldflag"]),
    (OVERLAP, &["overlapflag"]),
    (SCAN_CHANNEL, &["scannerchannel"]),
    (SCAN_ANGLE, &["scanangle"]),
    (USER_DATA, &[]),
    (SOURCE_ID, &[]),
    (GPS_TIME, &[]),
    (INFRARED, &["nir", "nearinfrared"]),
    (WAVE_PACKET[0], &[]),
    (WAVE_PACKET[1], &[]),
    (WAVE_PACKET[2], &[]),
    (WAVE_PACKET[3], &["returnpointwavelocation"]),
    (Attribute::WAVE_DIRECTION[0], &[]),
    (Attribute::WAVE_DIRECTION[1], &[]),
    (Attribute::WAVE_DIRECTION[2], &[]),
    (ROW, &[]),
    (COLUMN, &[]),
];

/// The standard name of what `name` stands for, if it has one. CloudCompare puts `scalar_` before its names.
pub fn standard(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("scalar_").unwrap_or(name);
    let letters: String = name.chars().filter(|letter| letter.is_alphanumeric()).collect();
    let is_it = |own: &&str| own.eq_ignore_ascii_case(&letters);
    STANDARD.iter().find(|(own, others)| is_it(own) || others.iter().any(is_it)).map(|(own, _)| *own)
}

/// For each of `these`, the place among `those` of the same attribute: the one of the same name, or else one that
/// stands for the same standard attribute. No place is given twice.
pub fn counterparts<'a>(
    these: impl Iterator<Item = &'a Attribute>,
    those: impl Iterator<Item = &'a Attribute>,
) -> Vec<Option<usize>> {
    let mut free: HashMap<&str, usize> = those.map(|own| &*own.name).zip(0..).collect();
    let mut found: Vec<_> = these.map(|own| (&own.name, free.remove(&*own.name))).collect();
    let mut free: Vec<_> =
        free.into_iter().filter_map(|(name, place)| Some((place, standard(name)?))).collect();
    free.sort_unstable();
    for (name, place) in found.iter_mut().filter(|(_, place)| place.is_none()) {
        let meaning = standard(name);
        *place = free.iter().position(|&(_, own)| Some(own) == meaning).map(|at| free.remove(at).0);
    }
    found.into_iter().map(|(_, place)| place).collect()
}

/// Hands out names, no two of which are the same.
pub struct Namer {
    taken: HashSet<String>,
    /// The number that was last put after each name, so that many equal names take no more time than different ones.
    numbers: HashMap<String, usize>,
    most_bytes: usize,
}

impl Namer {
    /// One that never gives the `reserved` names.
    pub fn new<'a>(reserved: impl IntoIterator<Item = &'a str>) -> Self {
        let taken = reserved.into_iter().map(str::to_owned).collect();
        Self { taken, numbers: HashMap::new(), most_bytes: usize::MAX }
    }

    /// One that also cuts names to `most_bytes`.
    pub fn within(self, most_bytes: usize) -> Self {
        Self { most_bytes, ..self }
    }

    /// `wanted` if that is free, and else the same with `_2`, `_3` or a later number.
    pub fn name(&mut self, wanted: &str) -> String {
        let wanted = if wanted.is_empty() { "unnamed" } else { wanted };
        let cut = |room: usize| &wanted[..wanted.floor_char_boundary(room)];
        let mut name = cut(self.most_bytes).to_owned();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(cut(self.most_bytes).to_owned()).or_insert(1);
            *number += 1;
            let suffix = format!("_{number}");
            name = format!("{}{suffix}", cut(self.most_bytes - suffix.len()));
        }
        name
    }
}

/// `name` as one word of a header, with `_` for each space.
pub fn one_word(name: &str) -> String {
    name.replace(|letter: char| letter.is_whitespace() || letter.is_control(), "_")
}

/// A few names for a message, and the number of the rest.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 24;
    let names: Vec<_> = names.into_iter().map(|name| name.replace(char::is_control, " ")).collect();
    match names.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
