//! The vocabulary of column names, which clouds and control tables share.
//!
//! A name is read word by word, so `Ortho. Height [m]`, `POINT_X` and `X/Longitude` need no entries of their own.

/// For each axis, the words that name a coordinate on a map.
const COMPASS: [&[&str]; 3] = [
    &["easting", "eastings", "east", "e", "rechtswert", "rechts", "ostwert", "ost", "este"],
    &["northing", "northings", "north", "n", "hochwert", "hoch", "nordwert", "nord", "norte"],
    &[
        "elevation",
        "elev",
        "height",
        "altitude",
        "alt",
        "hgt",
        "ht",
        "rl",
        "level",
        "höhe",
        "hoehe",
        "cota",
        "altura",
        "quota",
        "up",
        "h",
    ],
];
const GEOGRAPHIC: [&[&str]; 2] = [&["longitude", "lon", "long", "lng"], &["latitude", "lat"]];
const LETTERS: [&str; 3] = ["x", "y", "z"];
/// Words that add nothing to the name of a coordinate.
const FILLERS: &[&str] = &[
    "point",
    "points",
    "pt",
    "p",
    "pos",
    "pose",
    "position",
    "coord",
    "coords",
    "coordinate",
    "coordinates",
    "koordinate",
    "cartesian",
    "field",
    "value",
    "axis",
    "xyz",
    "in",
    "of",
    "us",
    "decimal",
];
/// Words that put a coordinate in a scan's own frame.
pub const LOCAL_FRAMES: &[&str] =
    &["local", "scan", "scanner", "socs", "source", "src", "cloud", "model", "l"];
/// Words that put it in the map's.
pub const MAP_FRAMES: &[&str] =
    &["map", "world", "global", "grid", "survey", "utm", "target", "ref", "reference", "geo", "gps", "gnss"];
/// Words for a height above the sea.
pub const ORTHOMETRIC: &[&str] = &[
    "ortho",
    "orthometric",
    "msl",
    "amsl",
    "asl",
    "sea",
    "navd",
    "egm",
    "ahd",
    "odn",
    "nap",
    "nhn",
    "dhhn",
    "reduced",
];
/// Words for a height above the ellipsoid.
pub const ELLIPSOIDAL: &[&str] = &["ellipsoid", "ellipsoidal", "ellip", "ellips", "ell", "hae", "wgs"];
/// Words that make a column something other than the point's own coordinate, as in `Easting RMS`.
const OTHER_QUANTITIES: &[&str] = &[
    "err",
    "error",
    "rms",
    "rmse",
    "sd",
    "std",
    "stdev",
    "stddev",
    "sigma",
    "dev",
    "deviation",
    "acc",
    "accuracy",
    "prec",
    "precision",
    "uncertainty",
    "quality",
    "confidence",
    "var",
    "variance",
    "cov",
    "res",
    "resid",
    "residual",
    "d",
    "diff",
    "difference",
    "delta",
    "offset",
    "shift",
    "vel",
    "velocity",
    "speed",
    "accel",
    "acceleration",
    "gyro",
    "angular",
    "angle",
    "rot",
    "rotation",
    "orientation",
    "dir",
    "direction",
    "normal",
    "normals",
    "norm",
    "scale",
    "min",
    "max",
    "index",
    "idx",
    "antenna",
    "ant",
    "base",
    "instrument",
    "rod",
    "pole",
    "prism",
    "reflector",
    "geoid",
    "tree",
    "canopy",
    "unit",
    "units",
    "px",
    "pixel",
    "pixels",
    "im",
    "img",
    "image",
    "noise",
    "signal",
];
const UNITS: [(Unit, &[&str]); 7] = [
    (Unit::Length("metres", 1.0), &["m", "metre", "metres", "meter", "meters"]),
    (Unit::Length("millimetres", 0.001), &["mm"]),
    (Unit::Length("centimetres", 0.01), &["cm"]),
    (Unit::Length("kilometres", 1000.0), &["km"]),
    (Unit::Length("feet", 0.3048), &["ft", "feet", "foot", "usft", "ftus", "sft", "ift"]),
    (Unit::Degrees, &["°", "deg", "degs", "degree", "degrees", "dd"]),
    (Unit::Radians, &["rad", "rads", "radian", "radians"]),
];

/// The unit that a name gives its column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// Holds the unit's name, for messages, and its size in metres.
    Length(&'static str, f64),
    Degrees,
    Radians,
}

/// The kind of word that names a coordinate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// x, y and z.
    Letters,
    /// Easting, northing and height.
    Compass,
    /// Longitude and latitude.
    Geographic,
}

/// What a column's name says of the coordinate in it.
#[derive(Clone, Debug)]
pub struct Coordinate {
    /// 0 for x, an easting or a longitude; 1 for y, a northing or a latitude; 2 for z or a height.
    pub axis: usize,
    pub family: Family,
    /// The word that names the axis.
    pub word: String,
    /// The name's other words, in alphabetical order, such as `ortho` or `local`.
    pub qualifiers: Vec<String>,
    pub unit: Option<Unit>,
}

impl Unit {
    /// The unit that a word in small letters stands for.
    pub fn of(word: &str) -> Option<Self> {
        UNITS.iter().find(|(_, spellings)| spellings.contains(&word)).map(|&(unit, _)| unit)
    }
}

impl Coordinate {
    /// `None` if the column holds no coordinate.
    pub fn named(name: &str) -> Option<Self> {
        let (outer, note) = name.split_once(['(', '[']).unwrap_or((name, ""));
        let mut outer: Vec<_> = without_zones(words(outer)).flat_map(unglued).collect();
        // Alone, est is the French and Italian for east. After X, it means estimated.
        if outer == ["est"] {
            outer = vec!["east".into()];
        }
        // ParaView numbers the axes: Points:0 is x.
        if outer.iter().any(|word| word == "points")
            && let Some(last) = outer.last_mut()
            && let Some(letter) = last.parse().ok().and_then(|axis: usize| LETTERS.get(axis))
        {
            *last = (*letter).to_owned();
        }
        let has_letter = outer.iter().any(|word| LETTERS.contains(&word.as_str()));
        outer.iter().find_map(|word| axis_of(word))?;
        // Beside a letter, a bare n means a normal, as in N_x. In brackets it means north, as in X (N).
        if has_letter && outer.iter().any(|word| word.len() == 1 && COMPASS[1].contains(&word.as_str())) {
            return None;
        }
        let all: Vec<_> =
            outer.into_iter().chain(without_zones(words(note)).filter(|word| is_known(word))).collect();
        if all.iter().any(|word| OTHER_QUANTITIES.contains(&word.as_str())) {
            return None;
        }
        // Surveyors in many countries call the northing x, so a word outranks a letter.
        let axes = all.iter().rev().filter_map(|word| Some((axis_of(word)?, word)));
        let ((axis, family), word) = axes.max_by_key(|((_, family), word)| (*family, word.len() > 1))?;
        let unit = all.iter().find_map(|word| Unit::of(word));
        let adds_nothing = |other: &String| {
            FILLERS.contains(&other.as_str())
                || Unit::of(other).is_some()
                || axis_of(other).is_some_and(|(own, kind)| own == axis || kind != family)
        };
        let mut qualifiers: Vec<_> = all.iter().filter(|other| !adds_nothing(other)).cloned().collect();
        qualifiers.sort();
        let is_angle = matches!(unit, Some(Unit::Degrees | Unit::Radians));
        let family = if is_angle { Family::Geographic } else { family };
        (axis < 2 || !is_angle).then(|| Self { axis, family, word: word.clone(), qualifiers, unit })
    }

    /// Whether one of `words` qualifies it.
    pub fn has(&self, words: &[&str]) -> bool {
        self.qualifiers.iter().any(|word| words.contains(&word.as_str()))
    }

    /// Whether every qualifier is in the vocabulary.
    pub fn is_understood(&self) -> bool {
        self.qualifiers.iter().all(|word| is_known(word))
    }
}

/// The words of a name in small letters. Capitals and digits start words too: `UTMEasting2` has three.
pub fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let (mut words, mut word) = (Vec::new(), String::new());
    for (index, &letter) in letters.iter().enumerate() {
        let before = if index == 0 { ' ' } else { letters[index - 1] };
        let after = letters.get(index + 1).copied().unwrap_or(' ');
        let starts = before.is_numeric() != letter.is_numeric()
            || letter.is_uppercase() && (before.is_lowercase() || after.is_lowercase());
        if (starts || !letter.is_alphanumeric()) && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        match letter {
            '°' => words.push(letter.into()),
            _ if letter.is_alphanumeric() => word.extend(letter.to_lowercase()),
            _ => {}
        }
    }
    words.extend((!word.is_empty()).then_some(word));
    words
}

/// A column's name in small letters and digits, without its unit: `Normal_X (m)` is `normalx`.
pub fn plain_name(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase();
    let bare = ["_m", " m", "/m", "_mm", "_ft"].iter().find_map(|unit| name.strip_suffix(unit));
    bare.unwrap_or(&name).chars().filter(|letter| letter.is_alphanumeric()).collect()
}

/// Whether a program made the name up for want of one, such as `V1`, `Column 2` or `Unnamed: 0`.
pub fn is_placeholder(name: &str) -> bool {
    let stems = ["", "v", "c", "var", "col", "column", "field", "unnamed"];
    stems.contains(&plain_name(name).trim_end_matches(|letter: char| letter.is_ascii_digit()))
}

/// Whether two words that follow each other in a header between spaces are one name, such as `Ortho Height`.
pub fn is_one_name(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(plain_name);
    let (first, second) = (first.as_str(), second.as_str());
    let qualifies = [LOCAL_FRAMES, MAP_FRAMES, ORTHOMETRIC, ELLIPSOIDAL, &["antenna", "normal"]]
        .iter()
        .any(|words| words.contains(&first));
    (qualifies && axis_of(second).is_some())
        || (axis_of(first).is_some() && (Unit::of(second).is_some() || ["rms", "error"].contains(&second)))
        || matches!(
            (first, second),
            ("point" | "pt" | "scan" | "target" | "station", "id" | "name" | "no" | "number")
                | ("scalar", "field")
                | ("gps", "time")
                | ("return", "number")
                | ("feature" | "point", "code")
        )
}

fn axis_of(word: &str) -> Option<(usize, Family)> {
    let among = |lists: &[&[&str]]| lists.iter().position(|words| words.contains(&word));
    let letter = LETTERS.iter().position(|&letter| letter == word).map(|axis| (axis, Family::Letters));
    letter
        .or_else(|| Some((among(&COMPASS)?, Family::Compass)))
        .or_else(|| Some((among(&GEOGRAPHIC)?, Family::Geographic)))
}

fn is_known(word: &str) -> bool {
    let lists = [FILLERS, LOCAL_FRAMES, MAP_FRAMES, ORTHOMETRIC, ELLIPSOIDAL, OTHER_QUANTITIES];
    lists.iter().any(|words| words.contains(&word)) || Unit::of(word).is_some() || axis_of(word).is_some()
}

/// Drops the hemisphere of a zone, as in `UTM 33N`, which is no northing.
fn without_zones(mut words: Vec<String>) -> impl Iterator<Item = String> {
    words.dedup_by(|word, before| word == "n" && before.len() <= 2 && before.parse::<u8>().is_ok());
    words.into_iter()
}

/// Splits such words as `xcoord` and `orthoheight` in two.
fn unglued(word: String) -> Vec<String> {
    // Here px is short for the point's x, as py and pz are.
    if is_known(&word) && word != "px" {
        return vec![word];
    }
    let fits = |axis: &str, affix: &str| {
        axis_of(axis).is_some_and(|(_, family)| family == Family::Letters || affix.len() > 2)
            && is_known(affix)
            && axis_of(affix).is_none()
    };
    let mut halves = word.char_indices().map(|(at, _)| word.split_at(at));
    let found = halves.find(|&(head, tail)| fits(head, tail) || fits(tail, head) && Unit::of(head).is_none());
    found.map_or_else(|| vec![word.clone()], |(head, tail)| vec![head.into(), tail.into()])
}
