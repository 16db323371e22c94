//! Attributes of any type go through every pair of formats, and through merges.

use std::collections::BTreeMap;

use rand::Rng;
use rand::seq::IndexedRandom;
use tiepoint_cloud::ValueType::{self, *};
use tiepoint_cloud::{Attribute, Cloud, Number, Values};
use tiepoint_core::seeded_rng;

use crate::clouds::{Folder, UTM, WRITTEN, assert_near, read_bytes, survey};

const TYPES: [ValueType; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];
/// Some of the fields of LAS, each with its type and its least and greatest value.
const STANDARD: [(&str, ValueType, [i128; 2]); 8] = [
    ("ReturnNumber", U8, [1, 15]),
    ("NumberOfReturns", U8, [1, 15]),
    ("Overlap", U8, [0, 1]),
    ("UserData", I16, [-3, 300]),
    ("PointSourceId", U16, [0, 65535]),
    ("Infrared", U16, [0, 65535]),
    ("GpsTime", F64, [0, 1_000_000_000]),
    ("RowIndex", U32, [0, 70_000]),
];

fn random_values(
    rng: &mut impl Rng,
    value_type: ValueType,
    [least, most]: [i128; 2],
    count: usize,
) -> Values {
    let mut values = Values::empty(value_type);
    for _ in 0..count {
        let whole = rng.random_range(least..=most);
        values.push(match value_type.is_float() {
            true => Number::Float(whole as f64 + rng.random_range(0.0..1.0)),
            false => Number::Integer(whole),
        });
    }
    values
}

fn random_attribute(rng: &mut impl Rng, name: String, points: usize) -> Attribute {
    let (value_type, width) = (*TYPES.choose(rng).unwrap(), *[1, 1, 1, 2, 3, 5].choose(rng).unwrap());
    let full = value_type.integer_range().unwrap_or([-1000, 1000]);
    let range = if rng.random() { full } else { [0, 9] };
    let mut attribute = Attribute::new(name, random_values(rng, value_type, range, points * width));
    attribute.width = width;
    if rng.random_bool(0.3) {
        (attribute.scale, attribute.offset) = (0.001, rng.random_range(-5.0..5.0));
    }
    if rng.random_bool(0.3) && range != full {
        attribute.no_data = attribute.values.number(0);
    }
    attribute
}

fn random_cloud(seed: u64) -> Cloud {
    let mut rng = seeded_rng(seed);
    let points = rng.random_range(40..90);
    let mut cloud = survey(points, if rng.random() { UTM } else { [0.0; 3] });
    cloud.colours.take_if(|_| rng.random());
    cloud.normals.take_if(|_| rng.random());
    for (name, value_type, range) in STANDARD {
        if rng.random() {
            cloud.attributes.push(Attribute::new(name, random_values(&mut rng, value_type, range, points)));
        }
    }
    for number in 0..rng.random_range(1..8) {
        cloud.attributes.push(random_attribute(&mut rng, format!("value{number}"), points));
    }
    cloud.withhold(|index| seed % 2 == 1 && index % 7 == 3);
    cloud
}

/// Each value of each attribute as a column, with the type that holds what it means.
fn columns(cloud: &Cloud) -> BTreeMap<String, (ValueType, Vec<Option<Number>>)> {
    let mut columns = BTreeMap::new();
    for own in &cloud.attributes {
        for element in 0..own.width {
            let name = if own.width == 1 { own.name.clone() } else { format!("{}_{element}", own.name) };
            let value =
                |point| own.value(point * own.width + element).filter(|value| !value.to_f64().is_nan());
            let value_type = if own.is_scaled() { F64 } else { own.value_type() };
            columns.insert(name, (value_type, (0..cloud.points.len()).map(value).collect()));
        }
    }
    columns
}

#[track_caller]
fn assert_same_values(found: &Cloud, wanted: &Cloud, case: &str) {
    let found = columns(found);
    for (name, (value_type, values)) in columns(wanted) {
        let (_, others) = found.get(&name).unwrap_or_else(|| panic!("{case}: {name} is lost"));
        assert_eq!(others.len(), values.len(), "{case}");
        for (wanted, found) in values.into_iter().zip(others) {
            let is_same = match (wanted, *found) {
                (Some(Number::Integer(a)), Some(Number::Float(b))) => a == b as i128 && b.fract() == 0.0,
                // Text has the fewest digits that give a float back.
                (Some(a), Some(b)) if value_type == F32 => a.to_f64() as f32 == b.to_f64() as f32,
                (Some(Number::Float(a)), Some(b)) => a == b.to_f64(),
                (a, b) => a == b,
            };
            assert!(is_same, "{case}: {name} has {found:?} for {wanted:?}");
        }
    }
}

fn without_withheld(cloud: &Cloud) -> Cloud {
    cloud.select(
        &(0..cloud.points.len() as u32)
            .filter(|&row| cloud.points[row as usize][0].is_finite())
            .collect::<Vec<_>>(),
    )
}

#[test]
fn random_attributes_go_through_every_pair_of_formats() {
    let folder = Folder::new();
    for seed in 0..8 {
        let cloud = random_cloud(seed);
        let saved = WRITTEN.map(|format| {
            let name = format!("a.{format}");
            (format, folder.save_cloud(&name, &cloud), folder.read_cloud(&name))
        });
        for ((first, earlier, between), second) in
            saved.iter().flat_map(|own| WRITTEN.map(|second| (own, second)))
        {
            let (first, name) = (*first, format!("b.{second}"));
            let warnings = [earlier.clone(), folder.save_cloud(&name, between)].concat().join("\n");
            let (found, case) = (folder.read_cloud(&name), format!("seed {seed}, {first} to {second}"));
            let keeps_withheld = first.starts_with("la") && second.starts_with("la");
            let wanted = if keeps_withheld { cloud.clone() } else { without_withheld(&cloud) };
            assert_near(&found.points, &wanted.points, 1.1e-4);
            assert_eq!(found.withheld.len(), wanted.withheld.len(), "{case}");
            assert_eq!(warnings.contains("withheld"), wanted.points.len() < cloud.points.len(), "{case}");
            if first == "pts" || second == "pts" {
                assert!(warnings.contains("value0"), "{case}: {warnings}");
                continue;
            }
            assert!(found.colours == wanted.colours && found.classes == wanted.classes, "{case}");
            assert!(found.normals == wanted.normals && found.intensities == wanted.intensities, "{case}");
            assert_same_values(&found, &wanted, &case);
        }
    }
}

#[test]
fn binary_formats_keep_each_type() {
    let (folder, mut rng, mut cloud) = (Folder::new(), seeded_rng(1), survey(30, [0.0; 3]));
    for value_type in TYPES {
        let range = value_type.integer_range().unwrap_or([-9, 9]);
        cloud
            .attributes
            .push(Attribute::new(format!("{value_type:?}"), random_values(&mut rng, value_type, range, 30)));
    }
    for name in ["a.ply", "a.pcd", "a.las", "a.laz", "a.e57"] {
        assert_eq!(folder.save_cloud(name, &cloud), [""; 0]);
        assert_eq!(folder.read_cloud(name).attributes, cloud.attributes, "{name}");
    }
}

#[test]
fn a_point_with_hundreds_of_values_fits_every_format_or_is_named() {
    let (folder, mut cloud) = (Folder::new(), survey(1500, [0.0; 3]));
    let mut histogram = Attribute::new("shot", random_values(&mut seeded_rng(1), F32, [0, 9], 1500 * 352));
    histogram.width = 352;
    cloud.attributes.push(histogram);
    for name in ["a.ply", "a.pcd", "a.e57"] {
        assert_eq!(folder.save_cloud(name, &cloud), [""; 0]);
        assert_same_values(&folder.read_cloud(name), &cloud, name);
    }
    assert_eq!(folder.read_cloud("a.pcd").attributes, cloud.attributes);
    assert!(folder.save_cloud("a.las", &cloud)[0].contains("has no room for shot_338, shot_339"));
}

#[test]
fn what_a_format_cannot_hold_is_named() {
    let (folder, mut cloud) = (Folder::new(), survey(2, UTM));
    cloud.attributes.push(Attribute::new("code", vec!["tree".to_owned(), "pole".to_owned()]));
    cloud.attributes.push(Attribute::new("echo width", vec![1u8, 2]));
    cloud.attributes[1].description = "in nanoseconds".into();
    for name in ["a.ply", "a.pcd", "a.e57", "a.laz"] {
        let warnings = folder.save_cloud(name, &cloud).join("\n");
        assert!(warnings.contains("the text of code"), "{warnings}");
        assert_eq!(warnings.contains("descriptions of echo width"), name != "a.laz", "{warnings}");
        assert_eq!(folder.read_cloud(name).attributes[0].values, cloud.attributes[1].values);
    }
    assert_eq!(folder.read_cloud("a.laz").attributes[0], cloud.attributes[1]);
}

#[test]
fn scans_with_different_attributes_are_merged() {
    let (folder, mut parts) = (Folder::new(), [survey(2, UTM), survey(2, UTM)]);
    parts[0].attributes = vec![
        Attribute::new("label", vec![1u8, 255]),
        Attribute::new("gps_time", vec![5.5, 6.5]),
        Attribute::new("PointSourceId", vec![7u16, 2]),
        Attribute::new("segment", vec![3u8, 4]),
    ];
    parts[1].attributes = vec![
        Attribute::new("range", vec![0.5f32, 1.5]),
        Attribute::new("scalar_GpsTime", vec![7.5, 8.5]),
        Attribute::new("label", vec![-1i8, 2]),
    ];
    for name in ["a.las", "a.ply", "a.pcd"] {
        let warnings = folder.save_parts(name, &parts);
        assert!(warnings.len() == 1 && warnings[0].contains("gets 0 for segment"), "{warnings:?}");
        let found = folder.read_cloud(name);
        let values = |name| found.attribute(name).unwrap().values.clone();
        assert_eq!(values("label"), Values::I16(vec![1, 255, -1, 2]));
        assert_eq!(
            values(if name == "a.las" { "GpsTime" } else { "gps_time" }),
            Values::F64(vec![5.5, 6.5, 7.5, 8.5])
        );
        assert_eq!(format!("{:?}", values("range")), "F32([NaN, NaN, 0.5, 1.5])");
    }
    // The second scan's number goes on from the first's greatest id.
    assert_eq!(
        folder.read_cloud("a.las").attribute("PointSourceId").unwrap().values,
        Values::U16(vec![7, 2, 9, 9])
    );
    assert_eq!(folder.save_parts("a.e57", &parts), [""; 0]);
    assert_eq!(
        folder.read_cloud("a.e57").attribute("label").unwrap().values,
        Values::I16(vec![1, 255, -1, 2])
    );
}

#[test]
fn properties_of_ply_and_fields_of_pcd_are_read() {
    let properties = "float x,float y,float z,int classification,float reflectance,uchar Withheld,uint64 id";
    let properties: String = properties.split(',').map(|own| format!("property {own}\n")).collect();
    let rows = "1 2 3 300 -4.5 0 18446744073709551615\n4 5 6 2 -1 1 7\n";
    let ply =
        format!("ply\nformat ascii 1.0\ncomment site 4\nelement vertex 2\n{properties}end_header\n{rows}");
    let cloud = read_bytes("ply", &ply).unwrap();
    let wanted = [
        Attribute::new("classification", vec![300, 2]),
        Attribute::new("reflectance", vec![-4.5f32, -1.0]),
        Attribute::new("id", vec![u64::MAX, 7]),
    ];
    assert_eq!((&cloud.attributes[..], &cloud.intensities), (&wanted[..], &Some(vec![-4.5, -1.0])));
    assert_eq!((cloud.withheld[0].position, &cloud.classes), ([4.0, 5.0, 6.0], &None));
    assert_eq!(
        read_bytes("ply", crate::clouds::encode("ply", &cloud)).unwrap().metadata.comments,
        ["site 4"]
    );
    assert_eq!(read_bytes("ply", ply.replace("300", "30")).unwrap().classes, Some(vec![30, 2]));

    let header = "FIELDS x y z rgba pair\nSIZE 4 4 4 4 2\nTYPE F F F U I\nCOUNT 1 1 1 1 2\nPOINTS 1\n";
    let cloud = read_bytes("pcd", format!("{header}DATA ascii\n1 2 3 {} -5 6\n", 0x80FF_0001u32)).unwrap();
    assert_eq!(cloud.colours, Some(vec![[65535, 0, 257]]));
    let values: Vec<_> = cloud.attributes.into_iter().map(|own| (own.name, own.width, own.values)).collect();
    assert_eq!(
        values,
        [("alpha".into(), 1, Values::U8(vec![128])), ("pair".into(), 2, Values::I16(vec![-5, 6]))]
    );
}

#[test]
fn degrees_keep_eight_decimals_without_a_stated_system() {
    let (folder, mut rng) = (Folder::new(), seeded_rng(4));
    // A site, a country, the same without heights, and a site where the equator meets the prime meridian.
    for (corner, side, relief) in [
        ([-105.0, 40.0], 0.002, 30.0),
        ([6.0, 46.0], 9.0, 900.0),
        ([6.0, 46.0], 30.0, 0.0),
        ([-0.01; 2], 0.02, 5.0),
    ] {
        let point = |_| {
            [
                corner[0] + side * rng.random::<f64>(),
                corner[1] + side * rng.random::<f64>(),
                (relief * rng.random::<f64>()).round(),
            ]
        };
        let cloud = Cloud::new((0..50).map(point).collect());
        for name in WRITTEN.map(|extension| format!("a.{extension}")) {
            assert_eq!(folder.save_cloud(&name, &cloud), [""; 0]);
            assert_near(&folder.read_cloud(&name).points, &cloud.points, 5.1e-9);
        }
    }
    let world = Cloud::new(vec![[-179.123456789, -80.0, 0.0], [179.0, 80.0, 8000.0]]);
    assert!(folder.save_cloud("a.las", &world)[0].contains("steps of 0.0000001"));
}
