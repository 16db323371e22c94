use tiepoint_io::read_angles;

use crate::folder::{Folder, assert_refused};

#[test]
fn angles_read_alike_however_they_are_saved() {
    let folder = Folder::new();
    let utf16: Vec<_> = "\u{feff}-60\r\n0\r\n2.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "-60\n0\n2.5",
        "name,angle,dose\nview1,-60deg,2.5\nview2,0 deg,5.0\nview3,2.5DEG,7.5\n",
        "a -60 degrees 7\nb 0 degrees 3\nc 2.5 degrees 9\n",
        "dose,angle\n3,-60\n6,0\n9,2.5\n",
        "view\tnote\tTilt (°)\n#1\t\t-60\n#2\tgood\t0\n#3\t\t2.5\n",
        ",0\n0,-60.0\n1,0.0\n2,2.5\n",
        "[-60.   0.\n 2.5]\n",
        "array([-60. ,   0. ,   2.5], dtype=float32)",
        "-60,0°\n0,0°\n2,5°",
        "\u{feff}  -60.00\r\n\r\n\t0.00\t\r\n+2.50\r\n\r\n",
        "-60\r0\r2.5\r",
        "-60,0\n0,0\n2,5\n",
        "-60, 0, 2.5\n",
        "Angles: -60 0 2.5",
        "Series 7, 3 tilts\n# from the log\nAngle (deg)\n\u{2212}60°\n0° # level\n2.5°\n",
        "axis_angle,tilt_angle\n85.1,-60\n85.2,0\n85.1,2.5\n",
        "1,-60\n2,0\n3,2.5\n,\n",
        "N;Dose;TILT ANGLE\n0;3,5;-60\n1;7;0\n2;10,5;2,5\n",
        "tilt 1.tif\t-60\ntilt 2.tif\t0\ntilt 3.tif\t2.5\n",
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..], b"-60\xB0\n0\xB0\n2.5\xB0"]) {
        let found = read_angles(&folder.file("a.tlt", bytes));
        assert_eq!(found.unwrap(), [-60.0, 0.0, 2.5], "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn unclear_angles_are_refused() {
    let folder = Folder::new();
    for (text, cause) in [
        ("angles\n\n", "has no angles"),
        ("angle,dose\nlow,2.5\nhigh,5.5\n", "no plain numbers"),
        ("view,dose\na,2.5\nb,5.5\n", "has another name"),
        ("angle (deg)\n1 rad\n2 rad\n", "both in degrees and in radians"),
        ("angle [gon]\n10\n20\n", "in gon"),
        ("-6o\n0\n60\n", "line 1"),
        ("name,angle,dose\nv1,,2.5\nv2,0,5\nv3,60,7\n", "line 2 has \"\""),
        ("a,b\n-60,3\n0,6\n60,9\n", "separators or decimal marks"),
        ("-2\n0\n2.o\n4\n6\n", "line 3 has \"2.o\""),
        ("-2\nnan\n2\n", "line 2"),
        ("-2\n0 1\n2\n4\n", "line 2 has other columns"),
        ("-2 7\n0 9\n2 3\n", "ambiguous"),
        ("index,angle\n1,\n2,\n3,\n", "no plain numbers"),
        ("angle a,angle b\n5,7\n3,9\n", "ambiguous"),
        ("1,0\n2,5\n3,10\n", "ambiguous"),
    ] {
        assert_refused(read_angles(&folder.file("a.tlt", text)), cause);
    }
}

#[test]
fn radians_become_degrees_and_a_name_outranks_a_count() {
    let folder = Folder::new();
    let cases = [
        ("-0.5 rad\n0\n1rad\n", [-0.5f64, 0.0, 1.0].map(f64::to_degrees)),
        ("axis (deg),angle_rad\n85,-0.5\n85,0\n85,1\n", [-0.5f64, 0.0, 1.0].map(f64::to_degrees)),
        ("# in radians\n-0.5\n0\n1\n", [-0.5f64, 0.0, 1.0].map(f64::to_degrees)),
        ("view angle,dose\n0,3\n1,6\n2,9\n", [0.0, 1.0, 2.0]),
    ];
    for (text, wanted) in cases {
        assert_eq!(read_angles(&folder.file("a.csv", text)).unwrap(), wanted, "{text}");
    }
}
