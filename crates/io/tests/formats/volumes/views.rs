use tiepoint_geometry::{Camera, Projection};
use tiepoint_io::{find_masks, read_cameras};

use crate::folder::{Folder, assert_refused};

const NUMBERS: &str = "500.5 0 320 0 510 240 0 0 1 0 1 0 -1 0 0 0 0 1 0.5 0.25 3";

#[test]
fn middlebury_cameras_read_alike_however_they_are_saved() {
    let folder = Folder::new();
    let camera = |name| {
        let pose = [[0.0, 1.0, 0.0, 0.5], [-1.0, 0.0, 0.0, 0.25], [0.0, 0.0, 1.0, 3.0]];
        Camera::new(name, [[500.5, 0.0, 320.0], [0.0, 510.0, 240.0], [0.0, 0.0, 1.0]], pose)
    };
    let parted = |mark: &str| {
        let numbers = NUMBERS.replace(' ', mark);
        format!("2\r\n\r\nview 1.png{mark}{numbers}\r\n007{mark}{numbers}{mark}\r\n\r\n")
    };
    let titled = format!("\u{feff}Rig 2 of 2024\nname k11 k12 k13\n# note\n{}", &parted(" ")[1..]);
    for text in [
        parted(" "),
        parted("\t"),
        parted(","),
        parted(";").replace(".5", ",5").replace(".25", ",25"),
        titled,
    ] {
        assert_eq!(
            read_cameras(&folder.file("par.txt", &text)).unwrap(),
            [camera("view 1.png"), camera("007")],
            "{text}"
        );
    }
    for (text, cause) in [
        ("16\n".into(), "has no cameras"),
        (format!("a.png {NUMBERS}\nb.png {}", &NUMBERS[6..]), "line 2 has 20 cells"),
        (format!("a.png {NUMBERS} 7"), "line 1 has 22 cells"),
        (format!("a.png {}", NUMBERS.replace("510", "51O")), "\"51O\""),
    ] {
        assert_refused(read_cameras(&folder.file("par.txt", text)), cause);
    }
}

#[test]
fn colmap_models_project_as_colmap_does() {
    let folder = Folder::new();
    let images = "# Image list\r\n1 0.7 0.1 0.7 0.1 0.1 0.2 3 5 a b.jpg\r\n\r\n2\t1\t0\t0\t0\t0\t0\t0\t5\t8\r\n1.5 2.5 -1 3 4 7 5 6 8 7 8 9\r\n";
    let images = folder.file("images.txt", images);
    // The pixels are pycolmap's.
    for (lens, [x, y]) in [
        ("SIMPLE_PINHOLE 640 480 500 320 240", [616.108, 123.249]),
        ("PINHOLE 640 480 500 510 320 240", [616.108, 120.914]),
        ("SIMPLE_RADIAL 640 480 500 320 240 0.1", [628.108, 118.517]),
        ("RADIAL 640 480 500 320 240 0.1 -0.05", [625.677, 119.476]),
        ("OPENCV 640 480 500 510 320 240 0.1 -0.05 0.01 -0.02", [613.227, 122.510]),
        ("FULL_OPENCV 640 480 500 510 320 240 0.1 -0.05 0.01 -0.02 0.03 0.04 0.05 0.06", [605.356, 125.675]),
        ("SIMPLE_FISHEYE 640 480 500 320 240", [583.688, 136.032]),
        ("FISHEYE 640 480 500 510 320 240", [583.688, 133.952]),
        ("SIMPLE_RADIAL_FISHEYE 640 480 500 320 240 0.1", [592.162, 132.690]),
        ("RADIAL_FISHEYE 640 480 500 320 240 0.1 -0.05", [590.800, 133.227]),
        ("OPENCV_FISHEYE 640 480 500 510 320 240 0.1 -0.05 0.03 0.04", [591.175, 130.941]),
        (
            "THIN_PRISM_FISHEYE 640 480 500 510 320 240 0.1 -0.05 0.01 -0.02 0.03 0.04 0.05 0.06",
            [589.337, 145.092],
        ),
    ] {
        folder.file("cameras.txt", format!("# Camera list\n5 {lens}\n"));
        let cameras = read_cameras(folder.0.path()).unwrap();
        assert!(
            cameras.iter().map(|camera| &camera.name).eq(["a b.jpg", "8"])
                && cameras == read_cameras(&images).unwrap()
        );
        let pixel = Projection::new(&cameras[0], [640, 480]).unwrap().pixel([0.4, -0.9, 1.3]).unwrap();
        assert!((pixel[0] + 0.5 - x).hypot(pixel[1] + 0.5 - y) < 2e-3, "{lens}");
    }
    for (lens, cause) in [
        ("5 FOV 640 480 1 1 1 1 1", "\"FOV\""),
        ("5 RADIAL 640 480 1 2 3", "f cx cy k1 k2"),
        ("6 PINHOLE 9 9 1 1 1 1", "lacks"),
        ("5 PINHOLE 9 9 1 1 1 1\n5 PINHOLE 9 9 2 2 1 1", "line 2 has camera \"5\" again"),
    ] {
        folder.file("cameras.txt", lens);
        assert_refused(read_cameras(folder.0.path()), cause);
    }
    std::fs::remove_file(folder.path("cameras.txt")).unwrap();
    assert_refused(read_cameras(folder.0.path()), "no cameras.txt or cameras.bin");
}

#[test]
fn a_binary_colmap_model_gives_the_cameras_of_its_text() {
    let (text, binary) = (Folder::new(), Folder::new());
    text.file("cameras.txt", "5 OPENCV 640 480 500 510 320 240 0.1 0.2 0.3 0.4");
    text.file("images.txt", "1 0.5 0.5 -0.5 0.5 1 2 3 5 a b.jpg\n\n2 0.5 0.5 -0.5 0.5 1 2 3 5 c.jpg\n");
    let doubles =
        |numbers: &[f64]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let (word, long) = (|value: u32| value.to_le_bytes().to_vec(), |value: u64| value.to_le_bytes().to_vec());
    let parameters = doubles(&[500.0, 510.0, 320.0, 240.0, 0.1, 0.2, 0.3, 0.4]);
    let cameras = |model| [long(1), word(5), word(model), long(640), long(480), parameters.clone()].concat();
    let image = |name: &[u8], points: u64| {
        let pose = doubles(&[0.5, 0.5, -0.5, 0.5, 1.0, 2.0, 3.0]);
        [word(1), pose, word(5), name.into(), long(points), vec![7; 24 * points as usize]].concat()
    };
    let images = [long(2), image(b"a b.jpg\0", 3), image(b"c.jpg\0", 1)].concat();
    let files = [binary.file("cameras.bin", cameras(4)), binary.file("images.bin", &images), binary.path("")];
    assert!(files.iter().all(|path| read_cameras(path).unwrap() == read_cameras(text.0.path()).unwrap()));
    text.file("cameras.bin", cameras(4));
    text.file("images.bin", &images);
    assert!(read_cameras(text.0.path()).is_ok());
    let stale =
        text.file("images.txt", "1 0.5 0.5 -0.5 0.5 1 2 4 5 a b.jpg\n\n2 0.5 0.5 -0.5 0.5 1 2 3 5 c.jpg\n");
    assert_refused(read_cameras(text.0.path()), "another in binary");
    assert!(read_cameras(&stale).is_ok());
    for length in 1..images.len() {
        binary.file("images.bin", &images[..length]);
        assert_refused(read_cameras(binary.0.path()), "truncated");
    }
    binary.file("images.bin", &images);
    binary.file("cameras.bin", &cameras(17)[..48]);
    assert_refused(read_cameras(binary.0.path()), "\"EQUIRECTANGULAR\" is not supported");
}

#[test]
fn masks_pair_with_cameras_by_name() {
    let folder = Folder::new();
    let cameras = ["b.JPG", "a.1.jpg", "left/c.jpg", "right/c.jpg", "unused.jpg"]
        .map(|name| Camera::new(name, [[0.0; 3]; 3], [[0.0; 4]; 3]));
    for name in ["a.1.png", "A.1_Mask.png", "b.jpg.png", "right/c.png"] {
        std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        folder.file(name, "x");
    }
    let names = |photos| {
        let masks = find_masks(&[folder.path("")], &cameras, photos)?;
        Ok(masks.into_iter().map(|mask| mask.camera.name).collect::<Vec<_>>())
    };
    assert_eq!(names(false).unwrap(), ["b.jpg.png", "A.1_Mask.png", "right/c.png"]);
    assert_eq!(names(true).unwrap()[1], "a.1.png");
    for (name, cause) in [("d.png", "has no camera"), ("c.png", "cameras of both"), ("b.tif", "both fit")] {
        let extra = folder.file(name, "x");
        assert_refused(names(false), cause);
        std::fs::remove_file(extra).unwrap();
    }
}
