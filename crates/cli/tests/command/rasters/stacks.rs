//! TIFF files of several pages.

use std::fs;

use crate::Desk;

const PAGES: usize = 21;
const SIZE: [u32; 2] = [32, 8];

fn pixels(pages: usize) -> Vec<u8> {
    (0..pages * 256).map(|index| (index / 256 + index % 32) as u8).collect()
}

/// A TIFF with one directory, which has `description` and is followed by the pixels of `pages`.
fn one_directory(description: &str, pages: usize) -> Vec<u8> {
    const ENTRIES: u32 = 7;
    let (text_at, length) = (8 + 2 + 12 * ENTRIES + 4, description.len() as u32 + 1);
    let entries: [(u16, u16, u32, u32); ENTRIES as usize] = [
        (256, 4, 1, SIZE[0]),
        (257, 4, 1, SIZE[1]),
        (258, 3, 1, 8),
        (262, 3, 1, 1),
        (270, 2, length, text_at),
        (273, 4, 1, text_at + length),
        (279, 4, 1, SIZE[0] * SIZE[1]),
    ];
    let mut file = [&b"II*\0\x08\0\0\0"[..], &(ENTRIES as u16).to_le_bytes()].concat();
    for (tag, kind, count, value) in entries {
        file.extend(
            [tag, kind]
                .into_iter()
                .flat_map(u16::to_le_bytes)
                .chain([count, value].into_iter().flat_map(u32::to_le_bytes)),
        );
    }
    [&file, &[0; 4][..], description.as_bytes(), &[0], &pixels(pages)].concat()
}

#[test]
fn every_page_is_read_or_the_stack_is_refused() {
    let desk = Desk::new();
    let angles: Vec<_> = (0..PAGES).map(|tilt| (6 * tilt as i32 - 60).to_string()).collect();
    fs::write(desk.path("angles.tlt"), angles.join("\n")).unwrap();
    for description in
        ["ImageJ=1.54f\nimages=21\nslices=21\n", r#"{"shape": [21, 8, 32], "truncated": true}"#]
    {
        fs::write(desk.path("one.tif"), one_directory(description, PAGES)).unwrap();
        desk.json("convert one.tif -o pages.tif", 0);
        for name in ["one.tif", "pages.tif"] {
            assert_eq!(desk.json(&format!("info {name}"), 0)["sections"], PAGES);
            desk.json(&format!("convert {name} -o out.npy"), 0);
            let array = desk.read("out.npy");
            assert!(
                array.ends_with(&pixels(PAGES)) && String::from_utf8_lossy(&array).contains("(21, 8, 32")
            );
            let report = desk.json(&format!("sirt {name} --angles angles.tlt --method wbp -o out.mrc"), 0);
            assert_eq!(report["angles"].as_array().unwrap().len(), PAGES);
            for command in
                ["convert -o out.png", "wallis -o out.tif", "histogram", "sift -o out.npz", "match a.tif"]
            {
                desk.assert_refuses_raster(&format!("{command} {name}"), "21 pages");
            }
        }
        fs::write(desk.path("cut.tif"), one_directory(description, PAGES - 1)).unwrap();
        desk.assert_refuses_raster("info cut.tif", "truncated");
        fs::write(desk.path("slice.tif"), one_directory(description, 1)).unwrap();
        assert_eq!(desk.json("info slice.tif", 0)["kind"], "image");
    }
}
