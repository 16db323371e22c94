use tiepoint_io::read_angles;

use crate::folder::{Folder, assert_refused};

#[test]
fn angles_read_alike_however_they_are_saved() {
    let folder = Folder::new();
    let utf16: Vec<_> = "\u{feff}-60\r\n0\r\n2.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "-60\n0\n2.5",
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
        ("-2\n0\n2.o\n4\n6\n", "line 3 has \"2.o\""),
        ("-2\nnan\n2\n", "line 2"),
        ("-2\n0 1\n2\n4\n", "line 2 has other columns"),
        ("-2 7\n0 9\n2 3\n", "ambiguous"),
        ("index,angle\n1,\n2,\n3,\n", "counts its rows"),
        ("angle a,angle b\n5,7\n3,9\n", "ambiguous"),
        ("1,0\n2,5\n3,10\n", "ambiguous"),
    ] {
        assert_refused(read_angles(&folder.file("a.tlt", text)), cause);
    }
}
