//! Which column of a control table holds what: by the names, or else by the values.

use super::status::StatusColumn;
use crate::CloudFormat;
use crate::extension::has_extension;
use crate::problem::{Problem, Reading};
use crate::text::{
    Coordinate, Coordinates, Family, Header, LOCAL_FRAMES, MAP_FRAMES, NumberedHeader, Position, Table,
    plain_name, words,
};

const SCAN: &[&str] = &[
    "scan",
    "station",
    "file",
    "filename",
    "scanname",
    "scanid",
    "scanfile",
    "stationid",
    "stationname",
    "setup",
    "setupid",
    "setupname",
    "scanposition",
    "scanpos",
    "cloud",
    "pointcloud",
];
const NAME: &[&str] = &[
    "name",
    "point",
    "pointname",
    "pointid",
    "pointnumber",
    "pointno",
    "id",
    "target",
    "targetid",
    "targetname",
    "label",
    "marker",
    "gcp",
    "gcpname",
    "gcpid",
    "gcplabel",
    "pt",
    "ptid",
];
/// Numbers this many times as large as the others are a map's.
const FAR_LARGER: f64 = 100.0;

/// Where each value is in a row.
pub struct Columns {
    pub scan: usize,
    pub name: Option<usize>,
    pub local: [usize; 3],
    pub map: [usize; 3],
    /// Whether the map's x and y are longitude and latitude.
    pub geographic: bool,
    /// The metres in a unit of the map's x and y, and in one of its z, where the names say.
    pub metres: [Option<f64>; 2],
    pub statuses: Vec<StatusColumn>,
}

impl Columns {
    /// Also gives the header, if there is one.
    pub fn of(table: &mut Table) -> Reading<(Option<Header>, Self)> {
        let header =
            table.header(|names| Coordinates::of(names).pairs().len() > 1).or_else(|| table.any_header());
        let Some(header) = header else {
            let first = usize::from(table.take_numbered_header()? == Some(NumberedHeader::Indexed));
            return Ok((None, Self::guessed(table, first)?));
        };
        let (names, width) = (header.names.len(), table.width());
        let ends_in_words =
            table.dialect.separator.is_none() && !(names - 1..width).any(|own| table.is_numeric(own));
        if table.rows.iter().all(|row| row.len() > names) && !ends_in_words {
            table.refuse_double_commas(6)?;
            return Err(Problem::Mistyped(format!(
                "has {width} columns under {names} names; name every column"
            )));
        }
        let columns = Self::named(table, &with_groups(table, &header));
        let columns = columns.map_err(|cause| unclear(&format!("its header {cause}")))?;
        // Between spaces, a name of two words would shift all that follow it.
        let first = columns.local.into_iter().chain(columns.map).min().unwrap_or_default();
        let is_shifted = |before: usize| table.is_numeric(before) && names > table.widest();
        if header.is_spaced && first.checked_sub(1).is_some_and(is_shifted) {
            return Err(unclear(&format!("its header has {names} names for {width} columns")));
        }
        Ok((Some(header), columns))
    }

    /// An error is the cause, to follow "its header".
    fn named(table: &Table, names: &[String]) -> Result<Self, String> {
        let plain: Vec<_> = names.iter().map(|name| plain_name(name)).collect();
        let find =
            |known: &[&str]| known.iter().find_map(|known| plain.iter().position(|name| name == known));
        let [local, map] = positions(table, names)?;
        let (scan, name) = (find(SCAN).ok_or("names no column of scans")?, find(NAME));
        let taken = [&local.columns[..], &map.columns, &[scan], name.as_slice()].concat();
        let others = (0..names.len()).filter(|column| !taken.contains(column));
        let statuses =
            others.filter_map(|column| StatusColumn::find(table, column, Some(&names[column]))).collect();
        Ok(Self {
            scan,
            name,
            local: local.columns,
            map: map.columns,
            geographic: map.geographic,
            metres: map.metres,
            statuses,
        })
    }

    /// From column `start` on, six numbers in a run after the scan. A name may stand before or after them, and a
    /// status after.
    fn guessed(table: &Table, start: usize) -> Reading<Self> {
        table.refuse_double_commas(6)?;
        let (words, numbers): (Vec<_>, Vec<_>) =
            (start + 1..table.widest()).partition(|&index| !table.is_numeric(index));
        let first = match numbers[..] {
            [first, _, _, _, _, last] if first <= start + 2 && last == first + 5 => first,
            _ => return Err(unclear("its rows are not a scan and then six numbers")),
        };
        let [local, map] = [first, first + 3].map(|start| [start, start + 1, start + 2]);
        if is_far_larger(table, local, map) {
            return Err(unclear("its map coordinates seem to come first"));
        }
        let scan = match [start, start + 1].map(|index| table.column(index).all(looks_like_scan)) {
            _ if first == start + 1 => start,
            [true, false] => start,
            [false, true] => start + 1,
            _ => return Err(unclear("either of its first two columns may be the scan")),
        };
        let after = words.iter().filter(|&&index| index > first);
        let statuses: Vec<_> = after.filter_map(|&index| StatusColumn::find(table, index, None)).collect();
        let is_free = |&index: &usize| index != scan && statuses.iter().all(|own| own.column != index);
        let others: Vec<_> = [start].into_iter().chain(words).filter(is_free).collect();
        if others.len() > 1 {
            return Err(unclear("it has more columns of words than a scan, a name and a role"));
        }
        Ok(Self {
            scan,
            name: others.first().copied(),
            local,
            map,
            geographic: false,
            metres: [None; 2],
            statuses,
        })
    }
}

/// The position in the scan, and that on the map.
fn positions(table: &Table, names: &[String]) -> Result<[Position; 2], String> {
    let coordinates = Coordinates::of(names).with_values(|column| table.column(column).next().is_some());
    let mut pairs = coordinates.pairs();
    // Of two bare x the small one is local, or else the first.
    pairs.sort_by_key(|&(pair, x)| (nearness_to_map(x), !coordinates.is_small(pair[0])));
    let [local, .., map] = pairs[..] else {
        return Err("has only some of its columns, or none, under names that tiepoint knows".into());
    };
    let has_rival = |own: ([usize; 2], &Coordinate)| {
        let alike = pairs.iter().filter(|other| nearness_to_map(other.1) == nearness_to_map(own.1));
        alike.count() > 1 && !(pairs.len() == 2 && is_bare(own.1))
    };
    // Letters with words of unknown meaning are told apart only by a partner whose meaning is known.
    let is_vague = |x: &Coordinate| x.family == Family::Letters && !x.has(LOCAL_FRAMES) && !x.has(MAP_FRAMES);
    let are_vague = is_vague(local.1) && is_vague(map.1) && !is_bare(map.1);
    if has_rival(local) || has_rival(map) || are_vague || local.1.family == Family::Geographic {
        return Err("does not tell which coordinates are the scan's, and which the map's".into());
    }
    let found = with_heights(&coordinates, [local, map])?;
    if nearness_to_map(local.1) == nearness_to_map(map.1)
        && is_far_larger(table, found[0].columns, found[1].columns)
    {
        return Err("has x, y and z twice, and the map's seem to come first".into());
    }
    Ok(found)
}

/// Gives each pair a height of its own. Where both would take one, each gets the one that stands nearer to it.
fn with_heights(
    coordinates: &Coordinates,
    pairs: [([usize; 2], &Coordinate); 2],
) -> Result<[Position; 2], String> {
    let in_turn = |[first, second]: [([usize; 2], &Coordinate); 2]| {
        let first = coordinates.with_height(first.0, first.1, None)?;
        Ok::<_, String>([first, coordinates.with_height(second.0, second.1, Some(first.columns[2]))?])
    };
    let distance = |found: &[Position; 2]| {
        found.iter().map(|Position { columns: [x, y, z], .. }| (x + y).abs_diff(2 * z).pow(2)).sum::<usize>()
    };
    match (in_turn(pairs), in_turn([pairs[1], pairs[0]]).map(|[second, first]| [first, second])) {
        (Ok(one), Ok(other)) => Ok(std::cmp::min_by_key(one, other, distance)),
        (one, other) => one.or(other),
    }
}

/// How surely a name means the map and not a scan. Of two that mean the map, the better to fit has the greater.
fn nearness_to_map(x: &Coordinate) -> u8 {
    match x.family {
        Family::Geographic => 5,
        Family::Letters if x.has(LOCAL_FRAMES) => 0,
        Family::Letters if x.has(MAP_FRAMES) => 6,
        Family::Letters if is_bare(x) => 2,
        Family::Letters => 3,
        // Beside bare letters, a local easting is that of the site's own grid.
        Family::Compass if x.has(LOCAL_FRAMES) => 4,
        Family::Compass if x.qualifiers.is_empty() || x.has(MAP_FRAMES) => 8,
        Family::Compass => 7,
    }
}

/// Whether a name is x alone, or with the .1 that pandas puts after a name that comes twice.
fn is_bare(x: &Coordinate) -> bool {
    x.family == Family::Letters && x.qualifiers.iter().all(|word| word == "1")
}

/// The header's names. Those of coordinates also get the name of their group from the line above, if that has
/// such as `Local` and `Map`.
fn with_groups(table: &Table, header: &Header) -> Vec<String> {
    let above = header.index.checked_sub(1).filter(|_| !header.is_spaced);
    let groups = above.into_iter().flat_map(|index| table.dialect.cells(&table.above[index]));
    let mut groups = groups.map(|cell| words(&String::from_utf8_lossy(cell)));
    let (mut frame, mut frames) = (None, Vec::new());
    for _ in &header.names {
        if let Some(group) = groups.next().filter(|words| !words.is_empty()) {
            frame = group
                .into_iter()
                .find(|word| LOCAL_FRAMES.contains(&&**word) || MAP_FRAMES.contains(&&**word));
        }
        frames.push(frame.clone());
    }
    let has_groups = frames.iter().flatten().any(|frame| Some(frame) != frames.iter().flatten().next());
    let name = |(name, frame): (&String, Option<String>)| match frame {
        Some(frame) if has_groups && Coordinate::named(name).is_some() => format!("{frame} {name}"),
        _ => name.clone(),
    };
    header.names.iter().zip(frames).map(name).collect()
}

fn is_far_larger(table: &Table, these: [usize; 3], those: [usize; 3]) -> bool {
    let reach = |columns: [usize; 3]| {
        columns.into_iter().flat_map(|column| table.numbers(column)).map(f64::abs).fold(0.0, f64::max)
    };
    reach(these) > FAR_LARGER * reach(those)
}

fn looks_like_scan(cell: &str) -> bool {
    let name = cell.to_lowercase();
    SCAN.iter().any(|word| name.starts_with(word))
        || CloudFormat::of(cell.as_ref()).is_ok()
        || has_extension(cell.as_ref(), "ptx")
}

fn unclear(cause: &str) -> Problem {
    Problem::Mistyped(format!(
        "is ambiguous: {cause}; name the columns in a first line: scan,name,x,y,z,easting,northing,height,role"
    ))
}
