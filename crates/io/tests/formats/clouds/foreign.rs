//! E57 and LAS as the writers of the crates `e57` and `las` make them, which share no coding with ours.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

use e57::{E57Writer, Record, RecordDataType as Kind, RecordName as Name, RecordValue as Value};
use tiepoint_cloud::Attribute;

use crate::clouds::{Folder, UTM, assert_near, read_scan};

const COUNT: i64 = 20_000;

fn prototype<const N: usize>(fields: [(Name, Kind); N]) -> Vec<Record> {
    fields.into_iter().map(|(name, data_type)| Record { name, data_type }).collect()
}

/// A scan of packed integers with a constant z, and a spherical one that is turned a quarter to the left.
pub fn e57(count: i64) -> Vec<u8> {
    let folder = Folder::new();
    let mut file = E57Writer::from_file(folder.path("a.e57"), "file").unwrap();
    let scaled = |min, max| Kind::ScaledInteger { min, max, scale: 0.5, offset: 1.0 };
    let colours = [Name::ColorRed, Name::ColorGreen, Name::ColorBlue]
        .map(|name| (name, Kind::Integer { min: 0, max: 31 }));
    let axes = [
        (Name::CartesianX, scaled(-5, 300_000)),
        (Name::CartesianY, scaled(0, 6)),
        (Name::CartesianZ, scaled(4, 4)),
    ];
    let mut scan = file.add_pointcloud("packed", [prototype(axes), prototype(colours)].concat()).unwrap();
    for index in 0..count {
        let point = [13 * index - 5, index % 7, 4].map(Value::ScaledInteger);
        scan.add_point([point, [31, 0, index % 2 * 31].map(Value::Integer)].concat()).unwrap();
    }
    scan.finalize().unwrap();
    let mut fields = prototype(
        [Name::SphericalRange, Name::SphericalAzimuth, Name::SphericalElevation]
            .map(|name| (name, Kind::F64)),
    );
    fields.extend([Record::SPHERICAL_INVALID_STATE, Record { name: Name::TimeStamp, data_type: Kind::F64 }]);
    let mut scan = file.add_pointcloud("spherical", fields).unwrap();
    let rotation = e57::Quaternion { w: FRAC_1_SQRT_2, x: 0.0, y: 0.0, z: FRAC_1_SQRT_2 };
    scan.set_transform(Some(e57::Transform {
        rotation,
        translation: e57::Translation { x: UTM[0], y: UTM[1], z: UTM[2] },
    }));
    for (angles, state) in [([0.0, 0.0], 0), ([1.0, 1.0], 1), ([0.0, FRAC_PI_2], 0)] {
        let position = [2.0, angles[0], angles[1]].map(Value::Double);
        scan.add_point([&position[..], &[Value::Integer(state), Value::Double(0.0)]].concat()).unwrap();
    }
    scan.finalize().unwrap();
    file.finalize().unwrap();
    std::fs::read(folder.path("a.e57")).unwrap()
}

#[test]
fn e57_may_be_packed_spherical_and_posed() {
    let folder = Folder::new();
    let path = folder.file("a.e57", e57(COUNT));
    let packed = read_scan(&path, 0).unwrap();
    let wanted = (0..COUNT).map(|index| [13 * index - 5, index % 7, 4].map(|value| value as f64 / 2.0 + 1.0));
    assert!(packed.points.iter().copied().eq(wanted) && packed.viewpoint.is_none());
    assert_eq!(packed.colours.unwrap()[19_998..], [[65535, 0, 0], [65535, 0, 65535]]);
    let (spherical, [x, y, z]) = (read_scan(&path, 1).unwrap(), UTM);
    assert_near(&spherical.points, &[[x, y + 2.0, z], [f64::NAN; 3], [x, y, z + 2.0]], 1e-8);
    assert_eq!(spherical.viewpoint, Some(UTM));
    assert_eq!(spherical.attributes, [Attribute::new("GpsTime", vec![0.0; 3])]);
}

#[test]
fn las_of_every_version_and_point_format_is_read() {
    let folder = Folder::new();
    for (minor, number) in
        [(0, 0), (1, 1), (2, 2), (2, 3), (3, 4), (3, 5), (4, 6), (4, 7), (4, 8), (4, 9), (4, 10)]
    {
        let mut header = las::Builder::from((1, minor));
        let format = las::point::Format::new(number).unwrap();
        header.point_format = format;
        let point = las::Point {
            x: 1.5,
            y: -2.0,
            z: 3.25,
            intensity: 700,
            classification: las::point::Classification::Building,
            is_synthetic: true,
            gps_time: format.has_gps_time.then_some(9.0),
            color: format.has_color.then_some(las::Color::new(255, 1, 0)),
            nir: format.has_nir.then_some(9),
            waveform: format.has_waveform.then(Default::default),
            ..las::Point::default()
        };
        let mut writer = las::Writer::from_path(folder.path("a.las"), header.into_header().unwrap()).unwrap();
        writer.write_point(point).and_then(|()| writer.close()).unwrap();
        let cloud = folder.read_cloud("a.las");
        assert_near(&cloud.points, &[[1.5, -2.0, 3.25]], 1e-9);
        assert_eq!((cloud.intensities, cloud.classes), (Some(vec![700.0]), Some(vec![6])), "{number}");
        assert_eq!(cloud.colours, format.has_color.then(|| vec![[65535, 257, 0]]), "{number}");
    }
}
