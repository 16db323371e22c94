//! Nothing is overwritten, left behind or leaked.

use std::fs;

use tiepoint_image::synthetic::Texture;

use crate::Desk;
use crate::cameras::{exif, tagged};

const TRIANGLE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\n";

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

impl Desk {
    /// The bytes that a GLB holds for a texture file with these `bytes`, and whether a warning names GPS tags.
    fn embedded(&self, name: &str, bytes: &[u8]) -> (Vec<u8>, bool) {
        fs::write(self.path(name), bytes).unwrap();
        fs::write(self.path("m.mtl"), format!("newmtl a\nmap_Kd {name}\n")).unwrap();
        fs::write(self.path("m.obj"), format!("mtllib m.mtl\n{TRIANGLE}")).unwrap();
        let warnings = self.json("convert m.obj -o m.glb", 0)["warnings"].to_string();
        let texture =
            tiepoint::read_mesh(&self.path("m.glb")).unwrap().mesh.materials.remove(0).texture.unwrap();
        tiepoint::decode_texture(&texture).unwrap();
        (texture.bytes.to_vec(), warnings.contains("GPS"))
    }
}

#[test]
fn a_texture_in_a_glb_loses_its_position_and_keeps_its_pixels() {
    let desk = Desk::new();
    ["plain.jpg", "plain.png"].iter().for_each(|name| desk.save(name, &Texture(1).image(64, 48)));
    let (jpeg, png, placed) = (desk.read("plain.jpg"), desk.read("plain.png"), exif(&[], true));
    let harmless = tagged(&jpeg, &exif(&[], false), r#"xmp:Rating="5""#);
    assert!(desk.embedded("t.jpg", &harmless) == (harmless.clone(), false));
    let latitude = [46u32, 1, 30, 1].map(u32::to_le_bytes).concat();
    for file in [
        tagged(&jpeg, &placed, ""),
        tagged(&jpeg, &exif(&[], false), r#"exif:GPSLatitude="46,30N""#),
        [harmless, tagged(&jpeg, &placed, "")].concat(),
    ] {
        let (clean, is_told) = desk.embedded("t.jpg", &file);
        assert!(is_told && !contains(&clean, &latitude) && !contains(&clean, b"46,30N"));
        assert!(clean.ends_with(&jpeg[2..]) && contains(&clean, b"Model 7"));
    }
    let xmp = b"XML:com.adobe.xmp\0\0\0\0\0<a exif:GPSLatitude='46,30N'/>";
    for (kind, body) in [(b"eXIf", &placed[..]), (b"iTXt", xmp), (b"zTXt", b"Raw profile type exif\0\0")] {
        // The signature and the header take 33 bytes. The chunk's checksum is not looked at.
        let file = [&png[..33], &(body.len() as u32).to_be_bytes(), kind, body, &[0; 4], &png[33..]].concat();
        assert!(desk.embedded("t.png", &file) == (png.clone(), true));
    }
}

#[test]
fn no_file_that_a_command_reads_can_be_its_output() {
    let desk = Desk::new();
    fs::create_dir(desk.path("photos")).unwrap();
    desk.save("photos/0.png", &Texture(1).image(64, 48));
    let camera = "0.png 50 0 32 0 50 24 0 0 1 1 0 0 0 1 0 0 0 1 0 0 3";
    let gltf = r#"{"asset": {}, "buffers": [{"uri": "buffer.ply"}], "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}], "nodes": [{"mesh": 0}], "scenes": [{"nodes": [0]}]}"#;
    for (name, text) in [
        ("pairs.db", "0.png 0.png"),
        ("cameras.ply", camera),
        ("model.png", "a model"),
        ("kernel.npy", "1 2 1"),
        ("labels.csv", "image,person,x1,y1,x2,y2,x3,y3,x4,y4\nphoto.asm,1,9,9,40,9,9,40,40,40"),
        ("m.obj", &format!("mtllib materials.ply\n{TRIANGLE}")),
        ("materials.ply", "newmtl a\nmap_Kd photos/0.png"),
        ("m.gltf", gltf),
        ("buffer.ply", &"\0".repeat(36)),
    ] {
        fs::write(desk.path(name), text).unwrap();
    }
    fs::copy(desk.path("photos/0.png"), desk.path("photo.asm")).unwrap();
    for line in [
        "match-all photos --pairs pairs.db -o pairs.db",
        "match-all photos -o b.db --preview photos/0.png",
        "hull photos --cameras cameras.ply -o cameras.ply",
        "hull photos --cameras cameras.ply --preview photos/0.png",
        "landmarks a.tif --model model.png --preview model.png",
        "face a.tif --model model.png --preview model.png",
        "train-asm labels.csv -o photo.asm",
        "convolve a.tif --kernel kernel.npy -o kernel.npy",
        "match a.tif b.tif --mask photos/0.png --preview photos/0.png",
        "convert m.obj -o materials.ply",
        "subdivide m.obj --preview photos/0.png",
        "convert m.gltf -o buffer.ply",
    ] {
        let output = line.rsplit(' ').next().unwrap();
        let (before, done) = (desk.read(output), desk.run(line));
        assert!(done.status == 1 && done.stderr.contains("is also an input"), "{line}: {}", done.stderr);
        assert!(desk.read(output) == before);
    }
}

#[test]
fn the_next_run_removes_what_a_killed_one_has_left() {
    let desk = Desk::new();
    let temporaries = || desk.files().iter().filter(|name| name.starts_with(".tiepoint-")).count();
    desk.save("large.png", &Texture(1).image(1024, 1024));
    while temporaries() == 0 {
        let mut child =
            desk.command("upscale large.png --factor 4 --device cpu -o larger.tif").spawn().unwrap();
        while temporaries() < 2 && child.try_wait().unwrap().is_none() {}
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    desk.json("convert a.tif -o a.png", 0);
    assert_eq!(temporaries(), 0);
}

#[test]
fn a_texture_from_another_folder_is_copied_only_on_request() {
    let desk = Desk::new();
    ["model", "maps"].iter().for_each(|name| fs::create_dir(desk.path(name)).unwrap());
    desk.save("maps/t.png", &Texture(1).image(64, 48));
    fs::write(desk.path("model/m.mtl"), "newmtl a\nmap_Kd ../maps/t.png\n").unwrap();
    fs::write(desk.path("model/m.obj"), format!("mtllib m.mtl\n{TRIANGLE}")).unwrap();
    for command in ["convert", "subdivide"] {
        let line = format!("{command} model/m.obj -o out.obj");
        assert!(
            desk.json(&line, 0)["warnings"].to_string().contains("--allow-folder")
                && !desk.path("t.png").exists()
        );
        desk.json(&format!("{line} --allow-folder maps"), 0);
        assert!(desk.read("t.png") == desk.read("maps/t.png"));
        fs::remove_file(desk.path("t.png")).unwrap();
    }
}
