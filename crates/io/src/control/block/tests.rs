use std::path::Path;

use tiepoint_core::Result;

use super::*;

const PHOTOS: [&str; 4] = ["a.jpg", "day 1/b.JPG", "day 1/c.jpg", "day 2/c.jpg"];

fn read<T>(text: &str, reader: impl Fn(&Path, &[&str]) -> Result<T>, names: &[&str]) -> Result<T, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    reader(file.path(), names).map_err(|error| error.to_string())
}

fn list(text: &str) -> Result<GcpList, String> {
    read(text, read_gcp_list, &PHOTOS)
}

#[test]
fn each_form_of_the_first_line_names_its_system() {
    for (line, name) in [
        ("EPSG:32632", "EPSG:32632"),
        ("\u{feff}epsg:4326 ", "EPSG:4326"),
        ("WGS84 UTM 17N", "EPSG:32617"),
        ("WGS84\tUTM\t56s\t\t", "EPSG:32756"),
        ("WGS84 UTM 32T", "EPSG:32632"),
        ("+proj=utm +zone=11 +ellps=WGS84 +datum=WGS84 +units=m +no_defs", "EPSG:32611"),
        ("'+proj=utm +zone=32 +north +datum=WGS84 +units=m +no_defs=True'", "EPSG:32632"),
        ("+proj=utm +zone=32 +south=True +datum=WGS84 +towgs84=0,0,0", "EPSG:32732"),
        ("Survey of 3 May\n# EPSG: 2263+6360", "EPSG:2263+6360"),
        ("Local", "local"),
    ] {
        let found = list(&format!("{line}\n1.5 2.5 3.5 10.5 20.5 a.jpg\n")).unwrap();
        assert_eq!((found.system.label().as_str(), found.points.len()), (name, 1), "{line}");
    }
}

#[test]
fn a_list_as_people_save_it_reads_as_a_clean_one() {
    for rows in [
        "500001.5 5000002.5 3.5 10.5 20 a.jpg P1\n500001.5 5000002.5 3.5 30.5 40 b.jpg P1 x\nnan nan nan 1.5 2 a.jpg E",
        "500001,5;5000002,5;3,5;10,5;20;A.JPG;P1\r\n;;\r\n500001,5;5000002,5;3,5;30,5;40;D:\\day 1\\b.jpg;P1\r\nNA;NA;NA;1,5;2;a;E",
        "name,photo,y,x,northing,easting,height\nP1,a,20,10.5,5000002.5,500001.5,3.5\nP1,b,40,30.5,5000002.5,500001.5,3.5\nE,a,2,1.5,nan,nan,nan",
        "name,photo,py,px,height,northing,easting\nP1,a,20,10.5,3.5,5000002.5,500001.5\nP1,b,40,30.5,3.5,5000002.5,500001.5\nE,a,2,1.5,nan,nan,nan",
    ] {
        let points = list(&format!("EPSG:32632\n{rows}")).unwrap().points;
        let marks: Vec<_> = points[0].marks.iter().map(|mark| (mark.photo, mark.pixel)).collect();
        assert_eq!(marks, [(0, [10.5, 20.0]), (1, [30.5, 40.0])], "{rows}");
        let found: Vec<_> =
            points.iter().map(|point| (point.name.as_str(), point.place, point.height)).collect();
        assert_eq!(found, [("P1", Some([500_001.5, 5_000_002.5]), Some(3.5)), ("E", None, None)], "{rows}");
    }
}

#[test]
fn rows_belong_together_by_name_or_else_by_coordinates() {
    let names = |ends: [&str; 3]| {
        let [a, b, c] = ends;
        let text = format!("local\n1.5 2 3 4 5 a.jpg {a}\n7.5 2 nan 4 5 a.jpg {b}\n1.5 2 3 6 7 b.jpg {c}");
        Vec::from_iter(list(&text).unwrap().points.into_iter().map(|point| (point.name, point.marks.len())))
    };
    assert_eq!(names([""; 3]), [("line2".into(), 2), ("line3".into(), 1)]);
    assert_eq!(names(["GCP 1", "GCP 2", "GCP 1"]), [("GCP 1".into(), 2), ("GCP 2".into(), 1)]);
}

#[test]
fn a_slip_in_a_list_is_named() {
    let good = "1.5 2 3 4 5 a.jpg P";
    for (text, cause) in [
        (good.to_owned(), "states no coordinate system"),
        (format!("EPSG:1\n{good}"), "line 1: \"EPSG:1\""),
        (format!("WGS84 UTM 61N\n{good}"), "line 1"),
        (format!("local\n{good}\n1.6 2 3 4 5 b.jpg P"), "line 3 has other coordinates for P than line 2"),
        (format!("local\n{good}\n1.5 2 3 4 5 c.jpg P"), "may be day 1/c.jpg or day 2/c.jpg"),
        (format!("local\n{good}\n{good}\n1.5 2 3 4 5o b.jpg P"), "line 4 has \"5o\" in column 5"),
        ("local\n1.5 2 3 4 5 z.jpg P".into(), "names none of the photos"),
    ] {
        let error = list(&text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let warnings = list(&format!("local\n{good}\n1.5 2 3 4 5 day3/b.jpg P")).unwrap().warnings;
    assert_eq!(warnings, ["line 3 is left out, since there is no photo \"day3/b.jpg\""]);
}

#[test]
fn positions_are_read_in_the_layouts_of_other_programs() {
    for text in [
        "EPSG:4326\nb.jpg 8.5 47.25 400.5 10 0 0 0.02 0.04 extra",
        "#imagename,coordinate1,coordinate2,z,yaw,pitch,roll,horizontal,vertical\nb.jpg,8.5,47.25,400.5,10,0,0,0.02,0.04",
        "b.jpg,8.5,47.25,400.5,0.02,0.04",
        "photo,lon,lat,height,horizontal accuracy\nb.jpg,8.5,47.25,400.5,0.02",
        "Image,Latitude,Longitude,Altitude,Yaw,Accuracy Horz [m],Accuracy Vert [m]\nb.jpg,47.25,8.5,400.5,3,0.02,0.04",
        "time;lat;lon;height;sdn(cm);sde(cm);sdu(cm);file\n12:00:01;47,25;8,5;400,5;2;2;4;b",
    ] {
        let expected = ListedPosition {
            photo: 1,
            place: [8.5, 47.25],
            height: Some(400.5),
            deviations: Some([0.02, 0.02, 0.04]),
        };
        assert_eq!(read(text, read_positions, &PHOTOS).unwrap().rows, [expected], "{text}");
    }
    assert_eq!(read("EPSG:4326\na.jpg 8.5 47.25", read_positions, &PHOTOS).unwrap().rows[0].height, None);
    let twice = read("a.jpg 1.5 2 3\na.jpg 1.5 2 4", read_positions, &PHOTOS).unwrap_err();
    assert!(twice.contains("line 2 has another position for the photo of line 1"), "{twice}");
}

#[test]
fn scale_bars_join_named_points() {
    let bars = |text| read(text, read_scale_bars, &["A", "B", "7"]).map(|(bars, _)| bars);
    for text in ["7 A 0.5 0.001", "7, A, 0.5, 0.001", "bar,from,to,length (mm),accuracy\nlong,7,A,500,1"] {
        assert_eq!(
            bars(text).unwrap(),
            [ListedBar { points: [2, 0], length: 0.5, deviation: Some(0.001) }],
            "{text}"
        );
    }
    assert!(bars("A C 0.5").unwrap_err().contains("line 1 has \"C\", which is no point"));
    assert!(bars("A B 0").unwrap_err().contains("no length"));
}
