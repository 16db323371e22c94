//! The stations of E57 files: their poses, metadata, images and fields.

use std::f64::consts::FRAC_1_SQRT_2;
use std::fs;

use e57::{
    E57Reader, E57Writer, ImageFormat, Record, RecordDataType as Kind, RecordName as Name,
    RecordValue as Value,
};
use tiepoint_cloud::{Cloud, Values};

use crate::clouds::damage::renew_checksums;
use crate::clouds::{Folder, UTM, assert_near, encode, read_bytes, read_scan, reading};

/// A quarter of a circle to the left.
const QUARTER: [f64; 4] = [FRAC_1_SQRT_2, 0.0, 0.0, FRAC_1_SQRT_2];

fn pose([w, x, y, z]: [f64; 4], at: [f64; 3]) -> e57::Transform {
    let translation = e57::Translation { x: at[0], y: at[1], z: at[2] };
    e57::Transform { rotation: e57::Quaternion { w, x, y, z }, translation }
}

fn numbers(pose: &Option<e57::Transform>) -> [[f64; 3]; 2] {
    let e57::Transform { rotation, translation } = pose.as_ref().unwrap();
    [[rotation.w, rotation.x.hypot(rotation.y), rotation.z], [translation.x, translation.y, translation.z]]
}

fn photo() -> Vec<u8> {
    (0..70_001u32).map(|index| (index % 251) as u8).collect()
}

/// One station with a panorama, as the crate `e57` writes it.
fn write_station(folder: &Folder) -> Cloud {
    let mut file = E57Writer::from_file(folder.path("in.e57"), "file").unwrap();
    let integer = |name, max| Record { name, data_type: Kind::Integer { min: 0, max } };
    let mut fields = vec![Record::CARTESIAN_X_F64, Record::CARTESIAN_Y_F64, Record::CARTESIAN_Z_F64];
    fields.extend(
        [(Name::RowIndex, 300), (Name::ColumnIndex, 9), (Name::ReturnIndex, 1), (Name::ReturnCount, 2)]
            .map(|(name, max)| integer(name, max)),
    );
    fields.push(Record { name: Name::TimeStamp, data_type: Kind::F64 });
    let mut scan = file.add_pointcloud("{station}", fields).unwrap();
    scan.set_name(Some("North & east".into()));
    scan.set_sensor_serial(Some("S-17".into()));
    scan.set_transform(Some(pose(QUARTER, UTM)));
    for index in 0..3 {
        let (position, whole) = ([1.0 + index as f64, 2.0, 3.0], [100 * index, index, index % 2, 2]);
        scan.add_point(
            [&position.map(Value::Double)[..], &whole.map(Value::Integer), &[Value::Double(0.25)]].concat(),
        )
        .unwrap();
    }
    scan.finalize().unwrap();
    let mut image = file.add_image("{image}").unwrap();
    image.set_pointcloud_guid("{station}");
    image.set_transform(pose([1.0, 0.0, 0.0, 0.0], [UTM[0], UTM[1], UTM[2] + 0.2]));
    let properties =
        e57::SphericalImageProperties { width: 8, height: 4, pixel_width: 0.7, pixel_height: 0.7 };
    image.add_spherical(ImageFormat::Jpeg, &mut &photo()[..], properties, None).unwrap();
    image.finalize().and_then(|()| file.finalize()).unwrap();
    folder.read_cloud("in.e57")
}

#[test]
fn a_station_keeps_its_pose_metadata_fields_and_images() {
    let folder = Folder::new();
    let cloud = write_station(&folder);
    assert_eq!(cloud.metadata.pose.unwrap().rotation, QUARTER);
    assert_eq!(cloud.attribute("ReturnNumber").unwrap().values, Values::U8(vec![1, 2, 1]));
    assert_eq!(folder.save_cloud("out.e57", &cloud), [""; 0]);
    let mut file = E57Reader::from_file(folder.path("out.e57")).unwrap();
    let (scan, image) = (file.pointclouds().remove(0), file.images().remove(0));
    let said = [&scan.guid, &scan.name, &scan.sensor_serial, &image.guid, &image.pointcloud_guid];
    assert_eq!(
        said.map(|own| own.as_deref().unwrap()),
        ["{station}", "North & east", "S-17", "{image}", "{station}"]
    );
    assert_eq!(numbers(&scan.transform), [[QUARTER[0], 0.0, QUARTER[3]], UTM]);
    let last = file.pointcloud_raw(&scan).unwrap().last().unwrap().unwrap();
    let last: Vec<_> = last
        .iter()
        .zip(&scan.prototype)
        .map(|(value, field)| value.to_f64(&field.data_type).unwrap())
        .collect();
    assert_near(&[last[..3].try_into().unwrap()], &[[3.0, 2.0, 3.0]], 1e-8);
    assert_eq!(
        (&last[3..], &scan.prototype[5].name),
        (&[200.0, 2.0, 0.0, 2.0, 0.25][..], &Name::ReturnIndex)
    );
    let (Some(e57::Projection::Spherical(panorama)), mut bytes) = (image.projection, Vec::new()) else {
        panic!()
    };
    file.blob(&panorama.blob.data, &mut bytes).unwrap();
    assert!(bytes == photo());
    assert!(folder.save_cloud("out.laz", &cloud)[0].contains("name, GUID, pose, images, other metadata"));
}

#[test]
fn the_poses_of_a_station_and_its_images_follow_its_points() {
    let folder = Folder::new();
    let (mut moved, mut mapped) = (write_station(&folder), write_station(&folder));
    moved.transform(&[
        [0.0, 1.0, 0.0, 0.0],
        [-1.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 5.0],
        [0.0, 0.0, 0.0, 1.0],
    ]);
    mapped.map_positions(|[x, y, z]| Ok([y, -x, z + 5.0])).unwrap();
    for cloud in [moved, mapped] {
        folder.save_cloud("out.e57", &cloud);
        let (file, [x, y, z]) = (E57Reader::from_file(folder.path("out.e57")).unwrap(), UTM);
        assert_near(&numbers(&file.pointclouds()[0].transform), &[[1.0, 0.0, 0.0], [y, -x, z + 5.0]], 1e-9);
        assert_near(
            &numbers(&file.images()[0].transform),
            &[[QUARTER[0], 0.0, -QUARTER[3]], [y, -x, z + 5.2]],
            1e-9,
        );
        assert_near(&folder.read_cloud("out.e57").points, &cloud.points, 1e-8);
    }
}

#[test]
fn two_copies_of_a_station_get_different_guids() {
    let folder = Folder::new();
    folder.save_parts("out.e57", &[write_station(&folder), write_station(&folder)]);
    let file = E57Reader::from_file(folder.path("out.e57")).unwrap();
    let guids: Vec<_> = file.pointclouds().into_iter().map(|scan| scan.guid).collect();
    assert!(guids[0] != guids[1] && file.images().into_iter().map(|image| image.pointcloud_guid).eq(guids));
}

#[test]
fn the_pose_and_the_grid_of_a_ptx_reach_e57() {
    let folder = Folder::new();
    let cloud = read_scan(&folder.file("a.ptx", reading::ptx()), 1).unwrap();
    let found = read_bytes("e57", encode("e57", &cloud)).unwrap();
    let pose = found.metadata.pose.unwrap();
    assert!(
        pose.rotation.iter().zip(QUARTER).all(|(a, b)| (a - b).abs() < 1e-12)
            && pose.translation == [10.0, 20.0, 30.0]
    );
    let indices = ["RowIndex", "ColumnIndex"].map(|name| found.attribute(name).unwrap().values.clone());
    assert_eq!(indices, [Values::U8(vec![1]), Values::U8(vec![0])]);
    assert_eq!(read_bytes("pcd", encode("pcd", &cloud)).unwrap().metadata.pose, Some(pose));
}

/// `file`, whose XML comes last, with that changed by `edit`.
fn with_xml(file: &[u8], edit: impl Fn(String) -> String) -> Vec<u8> {
    let mut bytes: Vec<u8> = file.chunks(1024).flat_map(|page| &page[..1020]).copied().collect();
    let [start, length] =
        [24, 32].map(|at| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize);
    let start = start - start / 1024 * 4;
    let xml = edit(String::from_utf8(bytes[start..start + length].into()).unwrap());
    bytes.splice(start.., xml.bytes());
    bytes.resize(bytes.len().next_multiple_of(1020), 0);
    let pages = bytes.len() as u64 / 1020;
    bytes[16..24].copy_from_slice(&(1024 * pages).to_le_bytes());
    bytes[32..40].copy_from_slice(&(xml.len() as u64).to_le_bytes());
    let mut file: Vec<u8> = bytes.chunks(1020).flat_map(|payload| [payload, &[0; 4]].concat()).collect();
    renew_checksums(&mut file);
    file
}

#[test]
fn scaled_bounds_and_nested_fields_are_read_and_kept() {
    let folder = Folder::new();
    let cloud = write_station(&folder);
    let edit = |xml: String| {
        let nested = "<lab:echo type=\"Structure\"><lab:delay type=\"Float\"/></lab:echo>";
        let bounds = "<sphericalBounds type=\"Structure\"><rangeMinimum type=\"ScaledInteger\" scale=\"0.5\">3</rangeMinimum>\
                      </sphericalBounds><points ";
        let xml = xml.replace("<timeStamp type=\"Float\"></timeStamp>", nested).replace("<points ", bounds);
        let xml =
            xml.replace("<xMinimum type=\"Float\">", "<xMinimum type=\"ScaledInteger\" scale=\"0.001\">");
        xml.replace("<e57Root ", "<e57Root xmlns:lab=\"urn:lab\" ")
    };
    let found = read_bytes("e57", with_xml(&encode("e57", &cloud), edit)).unwrap();
    assert_near(&found.points, &cloud.points, 1e-8);
    assert_eq!(found.attribute("echo.delay").unwrap().values, Values::F64(vec![0.25; 3]));
    folder.save_cloud("out.e57", &found);
    assert_eq!(folder.read_cloud("out.e57").attributes, found.attributes);
    let xml = String::from_utf8(E57Reader::raw_xml(fs::File::open(folder.path("out.e57")).unwrap()).unwrap())
        .unwrap();
    for kept in ["xmlns:lab=\"urn:lab\"", "<lab:echo type=\"Structure\"><lab:delay", "scale=\"0.5\">3<"] {
        assert!(xml.contains(kept), "{kept}");
    }
}
