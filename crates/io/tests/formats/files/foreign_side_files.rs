//! MapInfo's `.tab`, Erdas's `.aux`, and RPCs as text.

use std::fs;

use tiepoint_core::{Error, Result};
use tiepoint_image::Image;
use tiepoint_io::{Output, read_image, write_image};

use crate::files::side_files::{grid, read_with, saved};
use crate::files::{image, utm};

const TABLE: &str = "!table\n!version 300\nDefinition Table\n  File \"a.tif\"\n  Type \"RASTER\"\n  \
    (500000,4000) (0,0) Label \"Pt 1\",\n  (500030,4000) (3,0) Label \"Pt 2\",\n  (500000,3980) (0,2) Label \"Pt 3\"\n  \
    CoordSys Earth Projection 8, 104, \"m\", 9, 0, 0.9996, 500000, 0\n  Units \"m\"\n";
const GRID: [[f64; 3]; 2] = [[10.0, 0.0, 500_005.0], [0.0, -10.0, 3995.0]];

fn plain() -> Image {
    image(3, 1, &[1u8, 7, 3, 4, 5, 6])
}

fn is_grid(found: Option<[[f64; 3]; 2]>) -> bool {
    found.is_some_and(|found| {
        found.as_flattened().iter().zip(GRID.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-6)
    })
}

fn assert_names(result: Result<Image>, name: &str) {
    assert!(matches!(&result, Err(Error::File { path, .. }) if path.ends_with(name)), "{result:?}");
}

#[test]
fn a_mapinfo_table_gives_a_grid_or_control_points() {
    let place =
        read_with(&plain(), "a.tif", &[("a.TAB", TABLE), ("a.tfw", "unread")]).unwrap().georeference.unwrap();
    assert!(
        is_grid(place.map_from_pixel()) && place.coordinate_system().as_deref() == Some("EPSG:32632"),
        "{place:?}"
    );
    let bent = TABLE.replace("\"Pt 3\"", "\"Pt 3\",\n(500090,3900) (3,2) Label \"Pt 4\"");
    let place = read_with(&plain(), "a.jpg", &[("a.tab", &bent)]).unwrap().georeference.unwrap();
    assert!(place.map_from_pixel().is_none() && place.tie_points.len() == 24);

    let mut own = plain();
    own.georeference = Some(utm(false));
    assert_eq!(grid(&own, "a.tif", &[("a.tab", TABLE)]), utm(false).map_from_pixel());
    assert_eq!(grid(&plain(), "a.tif", &[("a.tab", &TABLE.replace("\"RASTER\"", "NATIVE"))]), None);
    for (right, wrong) in [("8, 104", "8, 1234"), ("(3,0)", "(x,0)")] {
        assert_names(read_with(&plain(), "a.tif", &[("a.tab", &TABLE.replace(right, wrong))]), "a.tab");
    }
}

/// The same RPCs as an `.RPB` file and as an `_RPC.TXT` file. Each value is its place in TIFF's tag.
fn rpc_files() -> [String; 2] {
    let axes = [("line", "LINE"), ("samp", "SAMP"), ("lat", "LAT"), ("long", "LONG"), ("height", "HEIGHT")];
    let (mut rpb, mut text, mut place) =
        ("SpecId = \"RPC00B\";\nBEGIN_GROUP = IMAGE\n".to_owned(), String::new(), 2..);
    for (kind, short) in [("Offset", "OFF"), ("Scale", "SCALE")] {
        for ((name, capitals), value) in axes.into_iter().zip(&mut place) {
            rpb += &format!("\t{name}{kind} = {value};\n");
            text += &format!("{capitals}_{short}: +00{value}.00 units\r\n");
        }
    }
    for (name, capitals) in
        [("lineNum", "LINE_NUM"), ("lineDen", "LINE_DEN"), ("sampNum", "SAMP_NUM"), ("sampDen", "SAMP_DEN")]
    {
        let terms: Vec<_> = place.by_ref().take(20).map(|value| format!("+{value}E+00")).collect();
        rpb += &format!("\t{name}Coef = (\n{});\n", terms.join(",\n"));
        text.extend((1..).zip(terms).map(|(term, value)| format!("{capitals}_COEFF_{term}: {value}\r\n")));
    }
    [rpb, text]
}

#[test]
fn rpcs_are_read_from_text() {
    let expected: Vec<_> = [-1, -1].into_iter().chain(2..92).map(f64::from).collect();
    for (name, text) in ["a.RPB", "a_rpc.txt"].into_iter().zip(rpc_files()) {
        assert_eq!(
            read_with(&plain(), "a.tif", &[(name, &text)]).unwrap().georeference.unwrap().rpc,
            expected
        );
        assert_names(read_with(&plain(), "a.tif", &[(name, &text[..text.len() / 2])]), name);
    }
}

/// An `.aux` file of one layer of `size`, whose children have these names, types and data.
fn erdas(size: [u32; 2], children: &[(&str, &str, Vec<u8>)]) -> Vec<u8> {
    let words =
        |values: &[usize]| values.iter().flat_map(|&value| (value as u32).to_le_bytes()).collect::<Vec<_>>();
    let mut file = [&b"EHFA_HEADER_TAG\0"[..], &words(&[20, 1, 0, 32])].concat();
    let parents =
        [("root", "root", Vec::new()), ("Layer_1", "Eimg_Layer", size.map(u32::to_le_bytes).concat())];
    for (index, (name, kind, data)) in parents.iter().chain(children).enumerate() {
        let (start, is_last) = (file.len() + 120, index == children.len() + 1);
        let following = if is_last { 0 } else { start + data.len() };
        let [next, child] = if index < 2 { [0, following] } else { [following, 0] };
        file.extend(words(&[next, 0, 0, child, start, data.len()]));
        file.extend(format!("{name:\0<64}{kind:\0<32}").bytes().chain(data.iter().copied()));
    }
    file
}

fn pointed(count: u32, data: &[u8]) -> Vec<u8> {
    [&count.to_le_bytes()[..], &[0; 4], data].concat()
}

fn map_info() -> (&'static str, &'static str, Vec<u8>) {
    let pairs = [[500_005.0, 3995.0], [500_025.0, 3985.0], [10.0, 10.0]]
        .map(|pair| pointed(1, &pair.map(f64::to_le_bytes).concat()));
    ("Map_Info", "Eprj_MapInfo", [pointed(4, b"UTM\0"), pairs.concat(), pointed(7, b"meters\0")].concat())
}

#[test]
fn an_erdas_file_gives_a_grid_and_nodata() {
    let (_folder, path) = saved(&plain(), "a.tif", &[]);
    let read =
        |bytes: &[u8]| fs::write(path.with_extension("aux"), bytes).map(|()| read_image(&path)).unwrap();
    let seven = pointed(1, &[&[1, 0, 0, 0, 1, 0, 0, 0, 10, 0, 0, 0][..], &7_f64.to_le_bytes()].concat());
    let file = erdas([3, 2], &[map_info(), ("Eimg_NonInitializedValue", "Eimg_NonInitializedValue", seven)]);
    let found = read(&file).unwrap();
    assert!(
        found.nodata == Some(7.0) && is_grid(found.georeference.and_then(|place| place.map_from_pixel()))
    );
    (0..file.len()).for_each(|length| drop(read(&file[..length])));

    for unrelated in [erdas([4, 2], &[map_info()]), b"\\relax".to_vec()] {
        assert!(read(&unrelated).unwrap() == plain());
    }
    for unread in ["Projection", "MapToPixelXForm"] {
        assert_names(read(&erdas([3, 2], &[(unread, "any", Vec::new())])), "a.aux");
    }
}

#[test]
fn an_output_that_they_would_misplace_is_refused() {
    let sides = [
        ("a.tab", TABLE.into()),
        ("a.RPB", rpc_files()[0].clone().into_bytes()),
        ("a.aux", erdas([3, 2], &[map_info()])),
    ];
    for (name, bytes) in sides {
        let (folder, path) = saved(&plain(), "a.tif", &[]);
        fs::write(folder.path().join(name), bytes).unwrap();
        let refused = write_image(&Output::create(&path, &[]).unwrap(), &plain()).map(drop);
        assert!(refused.is_err_and(|error| error.to_string().contains(name)), "{name}");
    }
}
