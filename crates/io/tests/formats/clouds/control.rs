//! Tables of control points.

use tiepoint_core::Result;
use tiepoint_io::{ControlRow, read_control};

use crate::clouds::{Folder, assert_refused};

fn read(text: &str) -> Result<Vec<ControlRow>> {
    read_control(&Folder::new().file("control.csv", text)).map(|table| table.rows)
}

#[test]
fn every_layout_gives_the_same_point() {
    let cases = [
        ("7,1.5,2,3,400.25,500,60", None, false),
        ("7 1,5 2 3 400,25 500 60 T1 check", Some("T1"), true),
        ("Site control\r\n\r\n7;1,5;2;3;400,25;500;60;no\r\n;;;\r\n", None, false),
        ("scan,x,y,z,X,Y,Z\n7,1.5,2,3,400.25,500,60", None, false),
        ("scan,x,y,z,X,Y,Z,Point Type\n7,1.5,2,3,400.25,500,60,Check", None, true),
        ("X,Y,Z,x,y,z,Scan\n400.25,500,60,1.5,2,3,7", None, false),
        ("N,E,Z,X,Y,Z,station,control\n500,400.25,60,1.5,2,3,7,no", None, true),
        ("scan,GPS X,GPS Y,GPS Z,Scan X,Scan Y,Scan Z\n7,400.25,500,60,1.5,2,3", None, false),
        (
            "Point ID,Setup,Grid Northing (m),Grid Easting (m),Ortho Height,Easting RMS,x,y,z\n#1,7,500,400.25,60,0.1,1.5,2,3",
            Some("#1"),
            false,
        ),
        (
            "scan,x,y,z,Longitude,Latitude,Ellipsoidal height,Easting,Northing,Elevation\n7,1.5,2,3,8,47,99,400.25,500,60",
            None,
            false,
        ),
        (",Map,,,Local,,\nscan,x,y,z,x,y,z\n7,400.25,500,60,1.5,2,3", None, false),
        (",scan,x,y,z,x.1,y.1,z.1\n0,7,1.5,2,3,400.25,500,60", None, false),
        ("0,1,2,3,4,5,6\n7,1.5,2,3,400.25,500,60", None, false),
        (
            "ID,Map X,Map Y,Map Z,x_local,y_local,z_local,File,Check\n9,400.25,500,60,1.5,2,3,7,YES",
            Some("9"),
            true,
        ),
        (
            "# scan name x y z Northing (m) Easting (m) Height (m)\n7 \"T 1\" 1.5 2 3 500 400.25 60",
            Some("T 1"),
            false,
        ),
    ];
    for (text, name, check) in cases {
        let rows = read(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let [row] = &rows[..] else { panic!("{text}: {rows:?}") };
        let found = (&*row.scan, row.local, row.map, row.name.as_deref(), row.check);
        assert_eq!(found, ("7", [1.5, 2.0, 3.0], [400.25, 500.0, 60.0], name, check), "{text}");
    }
}

#[test]
fn a_name_may_come_before_a_file_and_rows_know_their_lines() {
    let rows = read("T1,north yard.e57,1,2,3,4,5,6.5\n\nT2,south.ply,1,2,3,4,5,6,check\n").unwrap();
    let found: Vec<_> =
        rows.iter().map(|row| (row.line, &*row.scan, row.name.as_deref(), row.check)).collect();
    assert_eq!(found, [(1, "north yard.e57", Some("T1"), false), (3, "south.ply", Some("T2"), true)]);
}

#[test]
fn a_scan_may_start_with_the_word_of_a_total() {
    let rows =
        read("Total Station 1,1,2,3,4,5,6.5\nnorth,1,2,3,4,5,6\nTotal,2,4,6,8,10,12.5\nTotal rows: 2\n")
            .unwrap();
    assert_eq!(rows.iter().map(|row| &*row.scan).collect::<Vec<_>>(), ["Total Station 1", "north"]);
}

#[test]
fn what_cannot_be_told_is_refused() {
    let cases = [
        ("scan,x,y,z,E,N,H\n", "has no control points"),
        ("1.5,2,3,4,5,6\n", "not a scan and then six numbers"),
        ("a,b,1.5,2,3,4,5,6\n", "either of its first two columns"),
        ("a.ply,1.5,2,3,4,5,6,1\n", "not a scan and then six numbers"),
        ("a,1,5,2,5,3,5,4,5,5,5,6,5\n", "decimal marks"),
        ("from,u,v,w,Northing,Easting,Height\na,1.5,2,3,4,5,6\n", "only some of its columns"),
        ("scan,x1,y1,z1,x2,y2,z2\na,4,5,6,1.5,2,3\n", "does not tell which"),
        ("scan,x,y,z,E,N,Depth\na,4,5,6,1.5,2,3\n", "names no z or height"),
        ("scan,x,y,z,E,N,H\na,1.5,2,3,4,5,6\nb,1,5,2,3,4,5,6\n", "line 3 has 8 cells"),
        ("scan,x,y,z,E,N,H\na,1.5,2,3,4,5,6\nb,,,,,,\n", "line 3 has \"\" in column 2"),
        (
            "scan,x,y,z,E,N,H,status\na,1.5,2,3,4,5,6,pending\n",
            "\"pending\" in column 8, which is no known status",
        ),
        ("scan,x,y,z,E,N,H,use\na,1.5,2,3,4,5,6,1\na,1,2,3,4,5,6,0\na,1,2,3,4,5,6,\n", "line 4"),
        ("a,465012.5,5250003,521,1.5,2,3\n", "seem to come first"),
        ("a,1.5,2,3,4,5,6\nb,1,2,3,4,,6\n", "line 2 has \"\" in column 6"),
        ("scan,x,y,z,E,N,H,role\na,1.5,2,3,4,5,6,maybe\n", "put check or control"),
    ];
    cases.into_iter().for_each(|(text, cause)| assert_refused(read(text), cause));
}

#[test]
fn a_status_that_disables_a_point_is_obeyed() {
    let cases = [
        ("status", "used", "disabled"),
        ("Point Status", "", "OFF"),
        ("Enabled", "TRUE", "FALSE"),
        ("use", "x", ""),
        ("use", "", "no"),
        ("is_active", "1.0", "0.0"),
        ("Use in fit", "on", "off"),
        ("exclude", "0", "1"),
        ("Do not use", "", "x"),
        ("role", "control", "not used"),
        ("remark", "", "rejected"),
    ];
    for (name, on, off) in cases {
        let header = format!("scan,x,y,z,E,N,H,Solution status,{name}");
        let rows = read(&format!(
            "{header}\na,1.5,2,3,4,5,6,FIX,{on}\nb,1,2,3,4,5,6,FIX,{off}\nc,,,,4,5,6,FIX,{off}\n"
        ));
        let found: Vec<_> = rows.unwrap().iter().map(|row| (row.enabled, row.check)).collect();
        assert_eq!(found, [(true, false), (false, false)], "{name}");
    }
}

#[test]
fn degrees_and_commented_rows_are_reported() {
    let text = "name,scan,x,y,z,lat,lon,h\nT1,a,1.5,2,3,47.5,8.25,400\n#T2,a,1,2,3,47.6,8.3,401\n";
    let table = read_control(&Folder::new().file("control.csv", text)).unwrap();
    assert!(table.rows.len() == 1 && table.rows[0].map == [8.25, 47.5, 400.0]);
    assert!(table.coordinate_system.unwrap().is_geographic() && table.warnings[0].contains("line 3"));
}
