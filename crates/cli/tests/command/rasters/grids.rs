//! Grids that lie any way round, and grids in side files.

use std::fs;

use tiepoint::Image;
use tiepoint_image::synthetic::render;

use super::{SIDE, ground, placed, scene, values};
use crate::Desk;

const LAST: f64 = (SIDE - 1) as f64;
const WORLD: &str = "10\n0\n0\n-10\n500005\n3999995\n";

/// Scene B, which is truly 50 m east and 30 m south of its label: south-up, transposed, and rotated by 90°.
fn other_ways_round() -> [Image; 3] {
    let laid = |geotransform, north_up: fn(f64, f64) -> [f64; 2]| {
        let mut image = render(SIDE, SIDE, |x, y| ground(north_up(x, y)[0] + 5.0, north_up(x, y)[1] + 3.0));
        image.georeference = Some(placed(geotransform));
        image
    };
    let south = 4e6 - 10.0 * SIDE as f64;
    [
        laid([5e5, 10.0, 0.0, south, 0.0, 10.0], |x, y| [x, LAST - y]),
        laid([5e5, 0.0, 10.0, 4e6, -10.0, 0.0], |x, y| [y, x]),
        laid([5e5, 0.0, 10.0, south, 10.0, 0.0], |x, y| [y, LAST - x]),
    ]
}

#[test]
fn grids_that_lie_any_way_round_are_matched_and_warped() {
    let (desk, a) = (Desk::new(), scene([0.0; 2]));
    desk.save("a.tif", &a);
    for b in other_ways_round() {
        desk.save("b.tif", &b);
        for command in ["match --method ncc", "match --method sift", "match --model local", "align"] {
            let report = desk.json(&format!("{command} a.tif b.tif --warp out.tif --resample nearest"), 0);
            let shift = ["x", "y"].map(|axis| report["map_shift"][axis].as_f64().unwrap());
            assert!((shift[0] - 50.0).abs() < 1.0 && (shift[1] + 30.0).abs() < 1.0, "{command}: {shift:?}");
            let matrix: [[f64; 3]; 3] = serde_json::from_value(report["model"]["matrix"].clone()).unwrap();
            let [x, y, depth] = matrix.map(|row| row[0] * 100.0 + row[1] * 70.0 + row[2]);
            let in_b = (y / depth).round() as usize * SIDE + (x / depth).round() as usize;
            assert_eq!(values(&b)[in_b], values(&a)[70 * SIDE + 100], "{command}");
            let middle = 100 * SIDE + 20..101 * SIDE - 20;
            assert_eq!(values(&desk.image("out.tif"))[middle.clone()], values(&a)[middle], "{command}");
        }
        desk.assert_refuses_raster("match a.tif a.tif --mask b.tif", "flipped or transposed");
        desk.json("upscale b.tif -o large.tif", 0);
        let [own, large] =
            [b, desk.image("large.tif")].map(|image| image.georeference.unwrap().map_from_pixel().unwrap());
        assert_eq!(large, own.map(|[along, down, origin]| [along / 2.0, down / 2.0, origin]));
    }
}

#[test]
fn a_world_file_goes_into_the_output_and_is_never_overwritten() {
    let desk = Desk::new();
    desk.save("in.png", &render(20, 10, ground));
    fs::write(desk.path("in.pgw"), WORLD).unwrap();
    desk.json("convert in.png -o out.tif", 0);
    let grid = |image: Image| image.georeference.unwrap().map_from_pixel();
    assert_eq!(grid(desk.image("out.tif")), grid(scene([0.0; 2])));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("in.pgw", desk.path("link.csv")).unwrap();
        desk.assert_refuses_raster("histogram in.png -o link.csv", "input");
    }
    fs::write(desk.path("in.pgw"), "10\n0\n").unwrap();
    desk.assert_refuses_raster("info in.png", "in.pgw");
}

#[test]
fn old_side_files_never_describe_a_new_output() {
    let desk = Desk::new();
    desk.save("in.png", &render(20, 10, ground));
    desk.json("convert in.png -o out.tif", 0);
    let stale = ["out.tfw", "out.tif.aux.xml", "out.tif.MSK", "out.tif.ovr"];
    stale.iter().for_each(|name| fs::write(desk.path(name), WORLD).unwrap());
    assert_eq!(desk.run("convolve in.png --kernel missing.npy -o out.tif").status, 1);
    assert!(stale.iter().all(|name| desk.path(name).exists()));
    assert_eq!(desk.json("convert in.png -o out.tif", 0)["warnings"].as_array().unwrap().len(), stale.len());
    assert_eq!(desk.files(), ["a.tif", "b.tif", "in.png", "out.tif"]);

    // This world file is the input's, and would be that of any output of its name.
    fs::write(desk.path("in.wld"), WORLD).unwrap();
    desk.json("convert in.png -o in.jpg", 0);
    desk.assert_refuses_raster("upscale in.png -o in.jpg", "in.wld");
    desk.json("upscale in.png -o in.tif", 0);
    assert_eq!(desk.read("in.wld"), WORLD.as_bytes());
}
