//! Clouds as people type them and spreadsheets save them.

use tiepoint_cloud::{Attribute, Cloud, Values};
use tiepoint_io::{CloudFile, Fields, read_cloud};

use crate::clouds::{Folder, assert_near, assert_refused, read_bytes, scan_headers};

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
"id x y z\n1 465001.25 5250000.5 -3.125\n# 2 1 2 3\n3 465002.5 5250001.75 4.5\nTotal 7 8 9".into(),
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
        ("Punkt Nr x y z Art Nr\n1 1.5 2.5 3.5 7\n", "7 names for 5 columns"),
        ("Northing,Easting,Depth\n1.5,2.5,3.5\n", "names no z or height"),
        ("Time,Easting,Hohe,Tiefe\n1.5,2.5,3.5,4.5\n", "does not name both x and y"),
        ("Pohjoinen;Itä;Korkeus\n1.5;2.5;3.5\n", "does not name both x and y"),
        ("E,N,Antenna height\n1.5,2.5,3.5\n", "names no z or height"),
        ("x1,y1,z1,x2,y2,z2\n1.5,2.5,3.5,4.5,5.5,6.5\n", "either may be x"),
        ("x (ft),y (ft),z (m)\n1.5,2.5,3.5\n", "in feet and another in metres"),
        ("x,y,z\n1.5,2.5,3.5\ny,x,z\n2.5,1.5,3.5\n", "line 3 has names of columns"),
        ("0 0 97.1 6.8 104.1 120 130 140\n0 1 77.4 24.8 108.1 120 130 140\n", "row and column indices"),
        ("3.0 7.0 97.1 6.8 104.1\n2.0 7.0 77.4 24.8 108.1\n", "row and column indices"),
        ("345600.1 465001.5 5250000.5 518.9\n345600.2 465002.5 5250001.5 519.9\n", "may be a time"),
        ("x\ty\tz\n985\t120\t10\n1,250\t1,300\t12\n", "line 3 has \"1,250\", whose mark may part thousands"),
        ("x;y;z\n985;120;10\n1.250;1.300;12\n", "thousands"),
        ("1.500 2.500 3.500\n1.500 2,500 3.500\n", "thousands"),
        ("x,y,z\n5,250,100.5,465,101.25,7.5\n", "thousands"),
        ("x,y,z\n1.5,2.5,3.5\n2,5,3.5,4.5\n", "line 3 has 4 cells for 3 columns"),
        ("1.5,2.5,3.5\n2,5,3.5,4.5\n1.5,2.5,3.5\n", "line 2 has 4 cells"),
        ("x,y,z,note\n1.5,2.5,3.5,\n2,5,3.5,4.5,\n1.5,2.5,3.5,a\n", "line 3 has 5 cells"),
        ("x,y,z,time\n1.5,2.5,3.5,7\n1.5,3.5,8\n1.5,2.5,3.5,9\n", "line 3 has fewer than 4"),
        ("0,1,2\n10,20,30\n", "numbered header"),
        ("1,2,3\n465001.5,5250002.5,503.5\n", "numbered header"),
        ("lon,lat,h\n47.5,-119.5,3.5\n", "no degrees, or are swapped"),
        ("Lat Lon Depth\n47.5 8.5 3.5\n", "names no z or height"),
        ("x;y;z\n1.250;1.300;12\n", "thousands"),
        ("#DIV/0!,2.5,3.5\n1.5,2.5,3.5\n4.5,2.5,3.5\n", "line 1 has \"#DIV/0!\""),
        ("lat,lon,h\n47°30'1\",8°10'2\",400\n", "not plain decimal degrees"),
        ("DSAA\n3 1\n0 2\n0 1\n1 3\n1 2 3\n", "Surfer's ASCII grid"),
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
    for (slip, cause) in [("1 2 x", "\"x\""), ("1 2 5 3", "4 cells"), ("1,250 2 3", "\"1,250\"")] {
        assert_refused(read_bytes("xyz", format!("{long}{slip}\n")), &format!("line 300001 has {cause}"));
    }
}

/// A file of the two points under `header`. In `row`, X, Y and Z stand for their coordinates.
fn under(header: &str, row: &str) -> String {
    let fill = |[x, y, z]: [f64; 3]| {
        row.replace('X', &x.to_string()).replace('Y', &y.to_string()).replace('Z', &z.to_string())
    };
    format!("{header}\n{}\n", POINTS.map(fill).join("\n"))
}

#[test]
fn names_decide_the_columns() {
    let cases = [
        ("Northing,Easting,Ortho Height", "Y,X,Z"),
        ("Time,Easting,Northing,Ellipsoid Height", "345600.1,X,Y,Z"),
        ("OID_,POINT_Y,POINT_X,POINT_Z", "1,Y,X,Z"),
        (
            "Point Id;Northing [m];Easting [m];Ellip. Height [m];Ortho. Height [m];SD Easting [m]",
            "a;Y;X;9.5;Z;0.1",
        ),
        (
            "Name,Easting RMS,Antenna height,Longitude,Latitude,Ellipsoidal height,Easting,Northing,Elevation",
            "a,0.1,2,8.5,47.5,9.5,X,Y,Z",
        ),
        (
            "#Label,X_error,Y_error,Z_error,X/Easting,Y/Northing,Z/Altitude,X_est,Y_est,Z_est",
            "a,0,0,0,X,Y,Z,1,2,3",
        ),
        ("X (North),Y (East),Z", "Y,X,Z"),
        ("ycoord,xcoord,zcoord", "Y,X,Z"),
        ("\"t\",\"Points:0\",\"Points:1\",\"Points:2\"", "0.5,X,Y,Z"),
        ("%time,field.pose.position.x,field.pose.position.y,field.pose.position.z", "17,X,Y,Z"),
        ("Hochwert;Rechtswert;Höhe", "Y;X;Z"),
        ("Height,UTMNorthing,UTMEasting,Elevation", "17.5,Y,X,Z"),
        ("Point ID Northing (m) Easting (m) Ortho Height (m)", "7 Y X Z"),
        ("Punkt Nummer y x z", "7 Y X Z"),
        ("# Columns: y x z", "Y,X,Z"),
        ("//Y,X,Z", "Y X Z"),
        ("Origin,1,2,3\ny,x,z", "Y,X,Z"),
        ("row col x y z", "0 1 X Y Z"),
        ("Northing (UTM 33N),Easting (UTM 33N),Ground Level", "Y,X,Z"),
        ("Nord Est Quota", "Y X Z"),
        ("V1,V2,V3", "X,Y,Z"),
        ("0,1,2", "X,Y,Z"),
        (",0,1,2", "0,X,Y,Z"),
        (",x,y,z", "0,X,Y,Z"),
        ("name,x,y,z", "#1,X,Y,Z"),
        ("name,x,y,z", "#A,X,Y,Z"),
        ("North yard scan", "#1 X Y Z"),
    ];
    for (header, row) in cases {
        let found =
            read_bytes("csv", under(header, row)).map(|cloud| (cloud.points, cloud.coordinate_system));
        assert_eq!(found.map_err(|error| error.to_string()), Ok((POINTS.into(), None)), "{header}");
    }
}

#[test]
fn longitude_is_x_and_makes_the_cloud_geographic() {
    for text in [
        "Latitude,Longitude,Altitude\n47.5,8.25,400\n",
        "Easting,Northing,Elevation,Lat,Long,Ellipsoidal height\n,,,47.5,8.25,400\n",
        "#Label,X/Longitude,Y/Latitude,Z/Altitude\na,8.25,47.5,400\n",
    ] {
        let cloud = read_bytes("csv", text).unwrap();
        assert!(
            cloud.points == [[8.25, 47.5, 400.0]] && cloud.coordinate_system.unwrap().is_geographic(),
            "{text}"
        );
    }
}

#[test]
fn rows_that_are_not_read_are_counted() {
    let cases = [
        ("x,y,z\n1.5,2.5,\n2.5,3.5,\n3.5,4.5,5.5\n", 1, "2 rows lack"),
        ("name,x,y,z\nwall,,,\ndoor,3.5,4.5,5.5\n", 1, "1 row lacks"),
        ("1.5,,\n3.5,4.5,5.5\n4.5,4.5,5.5\n", 2, "1 row lacks"),
        (
            "name,x,y,z\n#1,1.5,2,3\n#P2,1,2,3\nP3,1,2,3\n",
            2,
            "1 row is left out as a comment, a total or words alone: line 3",
        ),
        ("#1,1.5,2,3\nP2,1,2,3\nP3,1,2,3\nTotal,3.5,6,9\n", 3, "line 4"),
        ("1\n1.5 2 3\n4.5 5 6\n", 2, "claims 1 points, and all 2"),
        ("0,1,2\n3.5,4.5,5.5\n", 1, "line 1 is taken for a header"),
    ];
    for (text, points, warning) in cases {
        let cloud = read_bytes("csv", text).unwrap();
        assert_eq!(cloud.finite_points().count(), points, "{text}");
        assert!(
            matches!(&cloud.warnings[..], [only] if only.contains(warning)),
            "{text}: {:?}",
            cloud.warnings
        );
    }
    assert!(
        read_bytes("csv", "x,y,z\nm,m,m\n1.5,2,3\n# a note\nx,y,z\n4,5,6\n,,\n").unwrap().warnings.is_empty()
    );
}

#[test]
fn a_colours_scale_follows_from_the_whole_column() {
    let cases = [
        ("x y z r g b\n", "0 0 0", "0.8 0.4 0.2", 0),
        ("x y z r g b\n", "1 1 1", "204 102 51", 257),
        ("", "0 0 0", "0.8 0.4 0.2", 0),
        ("", "0 0 0", "204 102 51", 0),
    ];
    for (header, dark, bright, first) in cases {
        let rows = |colour: &str, count| format!("1.5 2.5 3.5 {colour}\n").repeat(count);
        let colours = read_bytes("xyz", [header, &rows(dark, 40_000), &rows(bright, 2)].concat())
            .unwrap()
            .colours
            .unwrap();
        assert_eq!(
            [colours[0], colours[40_001]],
            [[first; 3], [204, 102, 51].map(|level| level * 257)],
            "{bright}"
        );
    }
}

#[test]
fn cloudcompares_names_of_several_words_shift_nothing() {
    for name in ["Scalar field", "C2C absolute distances"] {
        let text = format!("//X Y Z R G B {name} Nx Ny Nz\n1.5 2.5 3.5 10 20 30 0.5 0 0 1\n");
        let cloud = read_bytes("txt", text).unwrap();
        assert_eq!(cloud.attributes, [Attribute::new(name, vec![0.5])]);
        assert!(
            cloud.colours.unwrap() == [[2570, 5140, 7710]] && cloud.normals.unwrap() == [[0.0, 0.0, 1.0]]
        );
    }
}

fn texts(cells: [&str; 2]) -> Values {
    cells.map(String::from).to_vec().into()
}

#[test]
fn other_named_columns_are_carried_and_stay_text() {
    let mut cloud = Cloud::new(POINTS.into());
    cloud.attributes = vec![
        Attribute::new("time (ns)", vec![u64::MAX, 3]),
        Attribute::new("=1+1", vec![0.1, -2.0]),
        Attribute::new("id", texts(["007", "8"])),
        Attribute::new("note, \"a\", b", texts(["=SUM(A1)", "big, \"old\"; tree"])),
        Attribute::new("class", texts(["ground", ""])),
    ];
    let folder = Folder::new();
    for name in ["a.csv", "a.xyz"] {
        assert!(folder.save_cloud(name, &cloud).is_empty());
        assert_eq!(folder.read_cloud(name), cloud, "{name}");
        let text = std::fs::read_to_string(folder.path(name)).unwrap();
        assert!(text.contains("\"'=1+1\"") && text.contains("\"'=SUM(A1)\""), "{text}");
    }
    assert!(folder.save_cloud("a.pts", &cloud)[0].contains("cannot hold time (ns), =1+1, id"));

    let spaced =
        read_bytes("txt", "x y z class code\n1.5 2 3 2.000 big old tree\n1.5 2 3 6.000 wall\n").unwrap();
    assert_eq!(spaced.attributes, [Attribute::new("code", texts(["big old tree", "wall"]))]);
    assert_eq!(spaced.classes.unwrap(), [2, 6]);
    let unnamed = CloudFile::open(&folder.file("b.csv", "P1,1.5,2.5,3.5,wall\n")).unwrap();
    assert_eq!(unnamed.unread(), ["column 1", "column 5"]);
}

#[test]
fn an_attributes_type_follows_from_the_whole_column() {
    let rows = "1.5,2.5,3.5,1,2,4611686018427387905\n".repeat(20_000);
    let cloud = read_bytes("csv", format!("x,y,z,u,v,w\n{rows}1,2,3,-300,0.5,{}\n", u64::MAX)).unwrap();
    let [u, v, w] = &cloud.attributes[..] else { panic!("{}", cloud.attributes.len()) };
    assert!(matches!(&u.values, Values::I16(list) if list[20_000] == -300));
    assert!(matches!(&v.values, Values::F64(list) if list[0] == 2.0 && list[20_000] == 0.5));
    assert!(matches!(&w.values, Values::U64(list) if list[0] == (1 << 62) + 1 && list[20_000] == u64::MAX));
}

#[test]
fn an_esri_grid_is_its_heights() {
    let grid =
        |place: &str, heights: &str| format!("NCOLS 3\nnrows 2\n{place}\nNODATA_value -9999\n{heights}\n");
    let (corner, heights) = ("xllcorner 100\nyllcorner 200\ncellsize 2", "1.5 -9999 3\n4 5 6");
    let wanted = [
        [101.0, 203.0, 1.5],
        [105.0, 203.0, 3.0],
        [101.0, 201.0, 4.0],
        [103.0, 201.0, 5.0],
        [105.0, 201.0, 6.0],
    ];
    for text in [
        grid(corner, heights),
        grid("xllcenter 101\nyllcenter 201\ndx 2\ndy 2", " 1,5 -9999.0\r\n3 4 5\r\n6"),
    ] {
        assert_eq!(read_bytes("asc", text).unwrap().points, wanted);
    }
    assert_refused(read_bytes("asc", grid(corner, "1 2 3\n4 5")), "claims 3 x 2 heights, and holds 5");
    assert_refused(read_bytes("asc", grid(corner, "1 2 3\n4 5 6 7")), "holds 7");
    assert_refused(read_bytes("asc", grid("cellsize 2", heights)), "without a valid xllcorner");

    let folder = Folder::new();
    let path = folder.file("a.asc", grid(corner, heights));
    folder.file("a.prj", "EPSG:32633");
    assert_eq!(read_cloud(&path).unwrap().coordinate_system.unwrap().epsg(), Some(32633));
    folder.file("a.prj", "PROJCS[\"cut");
    assert_refused(read_cloud(&path), "a.prj");
}
