//! Clouds as people type them and spreadsheets save them.

use tiepoint_io::Fields;

use crate::{Folder, assert_near, assert_refused, read_bytes, scan_headers};

const POINTS: [[f64; 3]; 2] = [[465001.25, 5250000.5, -3.125], [465002.5, 5250001.75, 4.5]];
const SPACED: &str = "465001.25 5250000.5 -3.125\n465002.5 5250001.75 4.5\n";

#[test]
fn every_spelling_gives_the_same_points() {
    let with = |separator| SPACED.replace(' ', separator);
    let files = [
        with("\t"),
        with(" , "),
        with("|"),
"465001.250, 5250000.500, -3.125\n465002.500, 5250001.750, 4.500\n".into(),
"id x y z\n1 465001.25 5250000.5 -3.125\n#2 1 2 3\n3 465002.5 5250001.75 4.5\nTotal 7 8 9".into(),
        with("   ").replace('\n', " \r\n"),
        with(",").replace('\n', ",,\r"),
        with(";").replace('.', ","),
        SPACED.replace('.', ",").replace('-', "\u{2212}"),
        format!("\u{feff}{}", SPACED.trim()),
        format!("Yard 2, day 3 of 4\n\n# 1 2 3\n{}END\n", SPACED.replace('\n', "\n  \n// 4 5 6\n")),
        format!("//X Y Z\n2\n{SPACED}"),
        format!("1\n{}", SPACED.replacen('\n', "\n1\n", 1)),
        format!("sep=;\nX (m);Y (m);Z (m)\nm;m;m\n;;\n{}", with(";")),
        "P1 465001.25 5250000.5 -3.125 wall\nP2 465002.5 5250001.75 4.5 big tree".into(),
        "\"465001,25\",\"5250000,5\",\"-3,125\"\n\"465002,5\",\"5250001,75\",\"4,5\"\n".into(),
        "465.001,25;5.250.000,5;-3,125\n465.002,5;5.250.001,75;4,5\n".into(),
        "465,001.25\t5,250,000.5\t-3.125\n465 002.5\t5'250'001.75\t+45E-1\n".into(),
        "#,Note,Elevation,Northing,EASTING\n1,\"a, b\",-3.125,5250000.5,465001.25\n2,,4.5,5250001.75,465002.5".into(),
    ];
    let wide: Vec<u8> = format!("\u{feff}{}", files[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in
        files.map(String::into_bytes).into_iter().chain([wide, [b"H\xF6he\n", SPACED.as_bytes()].concat()])
    {
        let found = read_bytes("txt", &file).map(|cloud| cloud.points).map_err(|error| error.to_string());
        assert_eq!(found, Ok(POINTS.into()), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn columns_without_names_are_told_by_their_values() {
    let cases = [
        ("-7", "intensities"),
        ("255 51 0", "colours"),
        ("1.0 0.2 0.0", "colours"),
        ("0.6 0 -0.8", "normals"),
        ("9 255 51 0", "colours intensities"),
        ("255 51 0 0.5", "colours intensities"),
        ("0.6 0 0.8 255 51 0", "colours normals"),
        ("-7 255 51 0 0 1 0", "colours intensities normals"),
    ];
    for (more, names) in cases {
        let cloud = read_bytes("xyz", SPACED.replace('\n', &format!(" {more}\n"))).unwrap();
        assert_eq!(Fields::of(&cloud).names().join(" "), names, "{more}");
        assert!(cloud.colours.is_none_or(|colours| colours[0] == [65535, 51 * 257, 0]), "{more}");
    }
}

#[test]
fn missing_values_keep_their_rows() {
    let cloud = read_bytes("csv", "x,y,z\nNaN,nan,NAN\n1,2,3\n4,,N/A\n").unwrap();
    assert_near(&cloud.points, &[[f64::NAN; 3], [1.0, 2.0, 3.0], [4.0, f64::NAN, f64::NAN]], 0.0);
}

#[test]
fn what_is_ambiguous_or_mistyped_is_named() {
    let cases = [
        ("1 1.5 2.5 3.5\n2 4.5 5.5 6.5\n", "may be a point's id"),
        ("x y z\n1 1.5 2.5 3.5\n2 4.5 5.5 6.5\n", "may be a point's id"),
        ("1,25,2,5,3,75\n4,5,5,5,6,25\n", "both separators and decimal marks"),
        ("x,y,z\n1,25,2,3,75\n4,5,6,25\n", "both separators and decimal marks"),
        ("Point ID x y z\n1 1.5 2.5 3.5\n", "5 names for 4 columns"),
        ("1 2.O 3\n4 5 6\n7 8 9\n", "line 1 has \"2.O\""),
        ("1 2 3\n\n4 5", "line 3 has fewer than 3 values"),
        ("3\n1 2 3\n4 5 6\n", "claims 3 points and holds 2"),
        ("1 2\n3 4\n", "has no points"),
        ("nan nan nan\n", "no points with finite coordinates"),
    ];
    cases.into_iter().for_each(|(file, cause)| assert_refused(read_bytes("xyz", file), cause));
}

#[test]
fn a_long_file_is_estimated_and_its_slips_are_placed() {
    let long = SPACED.repeat(150_000);
    let estimate = scan_headers(&Folder::new().file("a.xyz", &long)).unwrap()[0].points;
    assert!(estimate.abs_diff(300_000) < 3000, "{estimate}");
    assert_refused(read_bytes("xyz", long + "1 2 x\n"), "line 300001 ");
}
