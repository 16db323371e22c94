use nalgebra::Vector2;

use super::*;

/// Three control points in UTM zone 32, and positions above them in degrees.
const CORNERS: [[f64; 2]; 3] = [[465_000.0, 5_247_000.0], [465_060.0, 5_247_000.0], [465_000.0, 5_247_050.0]];
const POSITIONS: &str = "photo,lat,lon,height\na.jpg,47.3755,8.5363,460.5\nb.jpg,47.3757,8.5364,461.5\n";

fn list(system: &str, places: &[[f64; 2]]) -> String {
    let rows = places.iter().enumerate().flat_map(|(index, [x, y])| {
        ["a", "b"].map(|photo| format!("{x:.6} {y:.6} 410.5 10.5 20.5 {photo}.jpg P{index}\n"))
    });
    format!("{system}\n{}", String::from_iter(rows))
}

/// Reads the tables that are not empty, for two photos without tags.
fn read(gcp: &str, positions: &str, mut options: MapOptions) -> Result<Map, String> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        (!text.is_empty()).then_some(path)
    };
    (options.gcp, options.positions) = (write("gcp_list.txt", gcp), write("geo.txt", positions));
    let photos = ["a.jpg", "b.jpg"].map(|name| PhotoFile {
        path: folder.path().join(name),
        name: name.into(),
        mask: None,
    });
    Map::read(&options, &photos).map_err(|error| error.to_string())
}

fn output(system: &str) -> MapOptions {
    MapOptions { output_crs: Some(system.parse().unwrap()), ..MapOptions::default() }
}

#[test]
fn the_map_is_the_named_one_or_the_lists_or_a_utm_zone() {
    let south = [[151.2, -33.8], [151.201, -33.8], [151.2, -33.801]];
    let mercator = [[950_000.0, 6e6], [950_090.0, 6e6], [950_000.0, 6_000_080.0]];
    for (gcp, positions, options, expected) in [
        (list("WGS84 UTM 32N", &CORNERS), POSITIONS, MapOptions::default(), "EPSG:32632"),
        (list("EPSG:32632", &CORNERS), "", output("EPSG:2056"), "EPSG:2056"),
        (list("EPSG:4326", &south), "", MapOptions::default(), "EPSG:32756"),
        (list("EPSG:3857", &mercator), "", MapOptions::default(), "EPSG:32632"),
        (list("local", &CORNERS), "", MapOptions::default(), "local"),
        (String::new(), POSITIONS, MapOptions::default(), "EPSG:32632"),
    ] {
        assert_eq!(
            read(&gcp, positions, options).unwrap().system.unwrap().to_text().unwrap(),
            expected,
            "{gcp}"
        );
    }
    let map = read("", POSITIONS, MapOptions::default()).unwrap();
    assert!(((map.position("a.jpg").unwrap() - map.position("b.jpg").unwrap()).norm() - 23.5).abs() < 0.1);
}

#[test]
fn swapped_axes_are_put_right_where_the_positions_confirm_it() {
    let map =
        read(&list("EPSG:32632", &CORNERS.map(|[x, y]| [y, x])), POSITIONS, MapOptions::default()).unwrap();
    assert_eq!(map.control.source.unwrap().places[1].unwrap().horizontal, CORNERS[1]);
    assert!(map.warnings[0].contains("easting and northing swapped"), "{:?}", map.warnings);
}

#[test]
fn bad_input_is_named_before_any_work() {
    let (good, plain) = (list("EPSG:32632", &CORNERS), MapOptions::default);
    let checks = |name: &str| MapOptions { check_points: vec![name.into()], ..plain() };
    for (gcp, positions, options, cause) in [
        (list("EPSG:32632", &CORNERS[..2]), "", plain(), "too few control points"),
        (good.clone(), "", checks("P0"), "too few control points"),
        (good.replace("b.jpg P2", "c.jpg P2"), "", plain(), "there is no photo \"c.jpg\""),
        (list("local", &[[0.0, 0.0], [1.0, 1.0], [5.0, 5.0]]), "", plain(), "on one line"),
        (list("EPSG:32632", &CORNERS.map(|[x, y]| [y, x])), "", plain(), "swapped"),
        (list("EPSG:4326", &[[-33.8, 151.2]]), "", plain(), "swapped"),
        (list("EPSG:4326", &CORNERS), "", plain(), "no place in EPSG:4326"),
        (list("EPSG:32633", &CORNERS), POSITIONS, plain(), "in EPSG:32633 it lies 452 km from the photos"),
        (good.clone(), "", checks("P9"), "has no point \"P9\""),
        (good.clone(), "", output("EPSG:4326"), "cannot be in degrees"),
        (good.clone(), "", output("EPSG:3857"), "no model can follow"),
        (String::new(), "", output("EPSG:32632"), "nothing places the block"),
        (String::new(), "a.jpg 47.3755 8.5363 460.5", plain(), "name the columns latitude and longitude"),
        (String::new(), "a.jpg 465000.5 5247000.5 460.5", plain(), "--positions-crs"),
    ] {
        let error = read(&gcp, positions, options).err().unwrap_or_default();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn an_upright_mark_is_found_in_the_stored_pixels() {
    for (down, expected) in [
        (None, [1.0, 2.0]),
        (Some([1.0, 0.0]), [2.0, 29.0]),
        (Some([-1.0, 0.0]), [38.0, 1.0]),
        (Some([0.0, -1.0]), [39.0, 28.0]),
    ] {
        assert_eq!(control::stored(Vector2::new(1.0, 2.0), [40, 30], down), Vector2::from(expected));
    }
}
