//! `info` and `convert`, on point clouds.

use serde_json::json;

use crate::Desk;

/// A PTX scan of one point and one missed return, from a scanner at `x` on the x axis.
fn station(x: u32) -> String {
    let pose = format!("{x} 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n{x} 0 0 1\n");
    format!("2\n1\n{pose}1 2 3 0.25\n0 0 0 0.5\n")
}

#[test]
fn convert_keeps_scans_apart_and_info_counts_their_finite_points() {
    let desk = Desk::new();
    std::fs::write(desk.path("site.ptx"), station(10) + &station(20)).unwrap();
    assert_eq!(desk.json("convert site.ptx -o site.E57", 0)["warnings"], json!([]));
    std::fs::rename(desk.path("site.E57"), desk.path("misnamed.tif")).unwrap();
    let info = desk.json("info misnamed.tif", 0);
    let found = ["kind", "points", "bbox_min", "bbox_max", "attributes"].map(|field| &info[field]);
    assert_eq!(
        json!(found),
        json!(["cloud", 2, [11.0, 2.0, 3.0], [21.0, 2.0, 3.0], ["intensities", "ColumnIndex", "RowIndex"]])
    );
    assert!(desk.run("info misnamed.tif").stdout.starts_with("cloud of 2 points in 2 scans"));
}

#[test]
fn convert_names_what_it_does_not_read() {
    let desk = Desk::new();
    let vertex = "element vertex 1\nproperty float x\nproperty float y\nproperty float z\nproperty list uchar int seen";
    std::fs::write(desk.path("a.ply"), format!("ply\nformat ascii 1.0\n{vertex}\nend_header\n1 2 3 1 7\n"))
        .unwrap();
    assert_eq!(
        desk.json("convert a.ply -o a.laz", 0)["warnings"],
        json!(["a.ply: not carried over: the list seen"])
    );
}

#[test]
fn a_conversion_that_cannot_be_made_says_why() {
    let desk = Desk::new();
    std::fs::write(desk.path("a.xyz"), "1 2 3\n").unwrap();
    std::fs::write(desk.path("page.ply"), "<html>").unwrap();
    let before = desk.files();
    let cases = [
        ("convert a.xyz -o out.png", 2, "a.xyz is a point cloud"),
        ("convert a.tif -o out.ply", 2, "a.tif is an image"),
        ("convert a.xyz -o out.ptx", 2, "read but not written"),
        ("convert page.ply -o out.las", 1, "page.ply: is not a PLY"),
        ("info absent.e57", 1, "absent.e57: no such file"),
    ];
    for (line, status, cause) in cases {
        let done = desk.run(line);
        assert!(done.status == status && done.stderr.contains(cause), "{line}: {}", done.stderr);
    }
    assert_eq!(desk.files(), before);
}
