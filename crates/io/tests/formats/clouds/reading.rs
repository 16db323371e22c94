//! PLY, PCD and PTX as other programs lay them out.

use tiepoint_io::is_cloud;

use crate::clouds::{Folder, assert_near, assert_refused, read_bytes, read_scan, scan_headers};

const POINTS: [[f64; 3]; 2] = [[1.0, 2.0, 3.0], [4.0, 5.0, -6.0]];
const COLOURS: [[u16; 3]; 2] = [[65535, 257, 0], [0, 0, 65535]];

/// Faces come first, and each vertex has a list in its middle.
fn ply_header(format: &str) -> String {
    format!(
        "ply\nformat {format} 1.0\ncomment by hand\nelement face 1\nproperty list uchar int vertex_indices\n\
         element vertex 2\nproperty short z\nproperty list uchar uchar seen\nproperty double x\nproperty float y\n\
         end_header\n"
    )
}

pub fn binary_ply(big_endian: bool) -> Vec<u8> {
    let mut file =
        ply_header(if big_endian { "binary_big_endian" } else { "binary_little_endian" }).into_bytes();
    file.extend([1, 0, 0, 0, 0]);
    for ([x, y, z], list) in POINTS.into_iter().zip([vec![0], vec![2, 2, 2]]) {
        let numbers =
            [(z as i16).to_le_bytes().into(), list, x.to_le_bytes().into(), (y as f32).to_le_bytes().into()];
        for mut bytes in numbers {
            if big_endian {
                bytes.reverse();
            }
            file.extend(bytes);
        }
    }
    file
}

pub fn ascii_ply() -> String {
    ply_header("ascii") + "3 0 1 1\n3 0 1 2 255 255\n\n-6 2 9 9 4 5\n"
}

fn pcd(data: &str, colour_type: char) -> String {
    format!(
        "# made by hand\nVERSION .7\nFIELDS x y z spare rgb\nSIZE 4 4 4 1 4\nTYPE F F F U {colour_type}\n\
         COUNT 1 1 1 2 1\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 7 8 9 1 0 0 0\nDATA {data}\n"
    )
}

/// The bytes of each field of each point.
fn pcd_fields() -> [[Vec<u8>; 5]; 2] {
    [(POINTS[0], 0xFF_0100u32), (POINTS[1], 0xFF)].map(|(point, colour)| {
        let [x, y, z] = point.map(|value| (value as f32).to_le_bytes().into());
        [x, y, z, vec![9, 9], colour.to_le_bytes().into()]
    })
}

pub fn compressed_pcd() -> Vec<u8> {
    let [first, second] = pcd_fields();
    let columns: Vec<u8> = first.into_iter().zip(second).flat_map(|(a, b)| [a, b].concat()).collect();
    let mut stored = [0; 100];
    let length = lzf_rust::compress(&columns, &mut stored).unwrap();
    let sizes = [length, columns.len()].map(|size| (size as u32).to_le_bytes());
    [pcd("binary_compressed", 'U').as_bytes(), sizes.as_flattened(), &stored[..length]].concat()
}

/// The second scanner is turned a quarter to the left.
pub fn ptx() -> String {
    let level = "2\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n";
    let turned = "1\n2\n10 20 30\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n";
    format!("{level}1 2 3 0.5\n4 5 -6 0.5\n{turned}0 0 0 0.5\n1 2 3 0.25 255 1 0\n")
}

#[test]
fn ply_may_have_any_order_types_and_lists() {
    for file in [
        binary_ply(false),
        binary_ply(true),
        ascii_ply().into(),
        format!("\u{feff}{}", ascii_ply().replace('\n', "\r\n")).into(),
    ] {
        assert_eq!(read_bytes("dat", file).unwrap().points, POINTS);
    }
}

#[test]
fn a_point_parts_thousands_only_beside_decimal_commas() {
    let first = |text: &str| read_bytes("xyz", text).unwrap().points[0];
    assert_eq!(first("1.250\t2,5\t3,25\n999\t1\t2\n"), [1250.0, 2.5, 3.25]);
    assert_eq!(first("1.250\t2.5\t3.25\n999\t1\t2\n"), [1.25, 2.5, 3.25]);
}

#[test]
fn colours_that_are_floats_may_run_to_1_or_to_255() {
    let properties =
        ["x", "y", "z", "red", "green", "blue"].map(|name| format!("property float {name}\n")).concat();
    let header = |format| format!("ply\nformat {format} 1.0\nelement vertex 1\n{properties}end_header\n");
    for [red, green] in [[1.0f32, 0.2], [255.0, 51.0]] {
        let row = [1.0, 2.0, 3.0, red, green, 0.0].map(f32::to_le_bytes);
        let binary = [header("binary_little_endian").as_bytes(), row.as_flattened()].concat();
        for file in [binary, format!("{}1 2 3 {red} {green} 0", header("ascii")).into()] {
            assert_eq!(read_bytes("ply", file).unwrap().colours.unwrap(), [[65535, 51 * 257, 0]]);
        }
    }
}

#[test]
fn pcd_is_the_same_in_every_encoding() {
    let [first, second] = [0xFF_0100, 0xFF].map(f32::from_bits);
    let files = [
        (pcd("ascii", 'U') + "1 2 3 9 9 16711936\n4 5 -6 9 9 255\n").into(),
        (pcd("ascii", 'F') + &format!("1 2 3 9 9 {first:e}\n4 5 -6 9 9 {second:e}\n")).into(),
        [pcd("binary", 'F').into(), pcd_fields().concat().concat()].concat(),
        compressed_pcd(),
    ];
    for file in files {
        let cloud = read_bytes("dat", file).unwrap();
        assert_eq!((cloud.points, cloud.colours), (POINTS.into(), Some(COLOURS.into())));
        assert_eq!(cloud.viewpoint, Some([7.0, 8.0, 9.0]));
    }
}

#[test]
fn an_old_pcd_keeps_its_missed_returns_in_place() {
    let cloud = read_bytes("pcd", "COLUMNS x y z\nPOINTS 2\nDATA ascii\nnan nan nan\n1 2 3\n").unwrap();
    assert_near(&cloud.points, &[[f64::NAN; 3], POINTS[0]], 0.0);
    assert_eq!(cloud.viewpoint, None);
}

#[test]
fn each_scan_of_a_ptx_is_posed() {
    let folder = Folder::new();
    let path = folder.file("site.PTX", ptx());
    assert_eq!(scan_headers(&path).unwrap().iter().map(|header| header.points).collect::<Vec<_>>(), [2, 2]);
    assert_eq!(read_scan(&path, 0).unwrap().points, POINTS);
    let second = read_scan(&path, 1).unwrap();
    assert_near(&second.points, &[[f64::NAN; 3], [8.0, 21.0, 33.0]], 1e-12);
    assert_eq!(second.viewpoint, Some([10.0, 20.0, 30.0]));
    let all = folder.read_cloud("site.PTX");
    assert_eq!((all.viewpoint, all.colours.unwrap()[3]), (None, COLOURS[0]));
    assert_refused(read_scan(&path, 2), "has no scan 2");
}

#[test]
fn a_signature_counts_for_more_than_a_name() {
    let folder = Folder::new();
    assert!(is_cloud(&folder.file("a.png", ascii_ply())) && is_cloud(&folder.file("a.ASC", "1 2 3")));
    assert!(!is_cloud(&folder.file("b.txt", b"\x89PNG")) && !is_cloud(&folder.file("b.dat", "1 2 3")));
}
