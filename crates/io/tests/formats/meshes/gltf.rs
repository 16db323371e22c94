//! glTF files as programs write them.

use base64::Engine;
use serde_json::{Value, json};
use tiepoint_mesh::Mesh;

use crate::meshes::{
    Folder, assert_near, assert_refused, assert_warned, corners, read_bytes, spread, texture,
};

/// A unit square as a strip, whose positions lie between normalised bytes: a colour, and then a UV.
fn square() -> (Value, Vec<u8>) {
    let mut bytes = Vec::new();
    for [x, y] in [[0u8, 0], [1, 0], [0, 1], [1, 1]] {
        bytes.extend([x, y, 0].map(|value| f32::from(value).to_le_bytes()).as_flattened());
        bytes.extend([55, 0, 255, 0, 255 * x, 255 * y, 0, 0]);
    }
    let accessor = |offset, shape, component| json!({ "bufferView": 0, "byteOffset": offset, "count": 4, "type": shape, "componentType": component, "normalized": offset > 0 });
    let document = json!({
        "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "mode": 5, "attributes": { "POSITION": 0, "COLOR_0": 1, "TEXCOORD_0": 2 } }] }],
        "accessors": [accessor(0, "VEC3", 5126), accessor(12, "VEC3", 5121), accessor(16, "VEC2", 5121)],
        "bufferViews": [{ "buffer": 0, "byteLength": 80, "byteStride": 20 }], "buffers": [{ "uri": data(&bytes) }],
    });
    (document, bytes)
}

fn data(bytes: &[u8]) -> String {
    format!(
        "data:application/octet-stream;base64,{}",
        base64::engine::general_purpose::STANDARD.encode(bytes)
    )
}

fn read(document: &Value) -> Mesh {
    read_bytes("gltf", document.to_string()).unwrap().mesh
}

/// The square with a material that has much of what glTF offers.
pub fn rich() -> Mesh {
    let (mut document, _) = square();
    let map = |index| json!({ "index": index, "extensions": { "KHR_texture_transform": { "offset": [0.5, 0], "scale": [0.5, 0.25] } } });
    document["materials"] = json!([{
        "name": "paint", "doubleSided": true, "alphaMode": "MASK", "alphaCutoff": 0.25, "emissiveFactor": [1, 0, 0],
        "pbrMetallicRoughness": { "baseColorFactor": [0.214, 1, 1, 0.5], "baseColorTexture": map(0), "metallicRoughnessTexture": map(1) },
        "normalTexture": map(1), "extensions": { "KHR_materials_clearcoat": { "clearcoatFactor": 1, "clearcoatTexture": map(0) } },
    }]);
    document["materials"][0]["normalTexture"]["scale"] = json!(2);
    document["textures"] = json!([{ "source": 0, "sampler": 0 }, { "source": 1 }]);
    document["samplers"] = json!([{ "wrapS": 33071 }]);
    document["images"] = [0, 1].map(|seed| json!({ "uri": data(&texture("", seed).bytes) })).into();
    document["meshes"][0]["primitives"][0]["material"] = json!(0);
    read(&document)
}

#[test]
fn strips_fans_and_interleaved_fractions_are_read_in_a_mesh_s_conventions() {
    let (mut document, _) = square();
    let mesh = read(&document);
    assert_eq!(mesh.triangles, [[0, 1, 2], [1, 3, 2]]);
    assert_eq!(spread(&mesh.uvs, &mesh)[..3], [[0.0, 1.0], [1.0, 1.0], [0.0, 0.0]]);
    assert_eq!(spread(&mesh.colours, &mesh), [[128, 0, 255, 255]; 6]);
    document["meshes"][0]["primitives"][0]["mode"] = json!(6);
    assert_eq!(read(&document).triangles, [[0, 1, 2], [0, 2, 3]]);
}

#[test]
fn nodes_place_copies_and_a_mirror_keeps_them_facing_out() {
    let (mut document, _) = square();
    document["nodes"] = json!([
        { "translation": [465000.001, 0, 0], "children": [1, 2] },
        { "mesh": 0, "rotation": [0, 0, 0.5f64.sqrt(), 0.5f64.sqrt()], "scale": [2, 1, 1] },
        { "mesh": 0, "matrix": [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1] },
        { "mesh": 0 },
    ]);
    let found = corners(&read(&document));
    let moved = |corners: [[f64; 3]; 3]| corners.map(|[x, y, z]| [x + 465000.001, y, z]);
    assert_eq!(found.len(), 12);
    assert_near(&found[..3], &moved([[0.0; 3], [0.0, 2.0, 0.0], [-1.0, 0.0, 0.0]]), 1e-9);
    assert_near(&found[6..9], &moved([[0.0, 0.0, 5.0], [0.0, 1.0, 5.0], [-1.0, 0.0, 5.0]]), 1e-9);

    document["nodes"] = json!([{ "mesh": 0, "extensions": { "EXT_mesh_gpu_instancing": { "attributes": { "TRANSLATION": 0 } } } }]);
    let mesh = read(&document);
    assert_eq!((mesh.triangles.len(), mesh.vertices.bounds()), (8, [[0.0; 3], [2.0, 2.0, 0.0]]));
}

#[test]
fn a_sparse_accessor_changes_the_items_that_it_names() {
    let (mut document, _) = square();
    let [indices, values] = [
        json!({ "bufferView": 0, "byteOffset": 13, "componentType": 5121 }),
        json!({ "bufferView": 0, "byteOffset": 60 }),
    ];
    document["accessors"][0]["sparse"] = json!({ "count": 1, "indices": indices, "values": values });
    assert_eq!(corners(&read(&document))[..2], [[1.0, 1.0, 0.0], [1.0, 0.0, 0.0]]);
}

#[test]
fn a_buffer_is_taken_only_from_the_file_s_folder() {
    let (folder, (mut document, bytes)) = (Folder::new(), square());
    let buffer = folder.file("a b.bin", bytes);
    document["buffers"][0]["uri"] = json!("a%20b.bin");
    folder.file("a.gltf", document.to_string());
    assert_eq!(folder.read_mesh("a.gltf").companions, std::slice::from_ref(&buffer));
    for uri in [json!(buffer), json!("../a b.bin")] {
        document["buffers"][0]["uri"] = uri;
        assert_refused(read_bytes("gltf", document.to_string()), "outside its folder");
    }
}

#[test]
fn a_material_survives_glb_and_obj_names_what_it_loses() {
    let (folder, mesh) = (Folder::new(), rich());
    assert_eq!(spread(&mesh.uvs, &mesh)[..3], [[0.5, 1.0], [1.0, 1.0], [0.5, 0.75]]);
    assert_near(&[mesh.materials[0].colour], &[[0.5, 1.0, 1.0, 0.5]], 1e-3);
    assert_warned(&folder.save_mesh("a.glb", &mesh), &[]);
    let [found, wanted] = [&folder.read_mesh("a.glb").mesh, &mesh].map(|mesh| {
        let mut settings = mesh.materials[0].settings.clone();
        settings.sort_by(|a, b| a.key.cmp(&b.key));
        (settings, mesh.materials[0].texture.clone())
    });
    assert_eq!((&found, found.0.len()), (&wanted, 10));
    assert_warned(&folder.save_mesh("a.obj", &mesh), &["doubleSided, alphaMode"]);
    assert!(folder.text("a.mtl").contains("\nnorm mesh_1.png\n"));
}

#[test]
fn what_is_wrong_or_compressed_is_named() {
    let cases = [
        ("/extensionsRequired", json!(["KHR_draco_mesh_compression"]), "Draco"),
        ("/extensionsRequired", json!(["EXT_meshopt_compression"]), "meshopt"),
        ("/nodes", json!([{ "children": [0] }]), "node 0"),
        ("/nodes/0/mesh", json!(3), "mesh index 3"),
        ("/accessors/0/count", json!(1u64 << 60), "accessor 0 claims more"),
        ("/accessors/1/count", json!(3), "COLOR_0 of primitive 0"),
        ("/bufferViews/0/byteLength", json!(u64::MAX), "buffer view 0"),
        ("/meshes/0/primitives/0/mode", json!(1), "no faces"),
        ("/meshes/0/primitives/0/mode", json!(4), "triangle 1 of primitive 0"),
    ];
    for (pointer, value, cause) in cases {
        let (mut document, _) = square();
        document["extensionsRequired"] = json!([]);
        *document.pointer_mut(pointer).unwrap() = value;
        assert_refused(read_bytes("gltf", document.to_string()), cause);
    }
}

#[test]
fn an_opaque_material_stays_so_over_translucent_vertices() {
    let (folder, (mut document, _)) = (Folder::new(), square());
    (document["accessors"][1]["type"], document["accessors"][1]["byteOffset"]) = (json!("VEC4"), json!(14));
    (document["materials"], document["meshes"][0]["primitives"][0]["material"]) = (json!([{}]), json!(0));
    let mesh = read(&document);
    folder.save_mesh("a.glb", &mesh);
    assert!(spread(&mesh.colours, &mesh)[0][3] == 0 && !folder.text("a.glb").contains("BLEND"));
}
