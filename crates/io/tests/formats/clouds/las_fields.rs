//! LAS to LAS changes nothing. The crate `las`, which shares no coding of points with ours, makes and judges the files.

use las::point::{Classification, Format, ScanDirection};
use las::raw::point::Waveform;
use las::{Builder, Color, Point, Reader, Transform, Vector, Vlr, Writer};
use rand::Rng;
use tiepoint_cloud::{Attribute, Cloud, Number, Values};
use tiepoint_core::seeded_rng;

use crate::clouds::{Folder, UTM, assert_near, assert_refused, read_bytes};

/// A scaled `short` with a no-data value, three floats, and two bytes that nothing describes.
const EXTRA_BYTES: u16 = 2 + 12 + 2;

fn descriptors() -> Vec<u8> {
    let mut bytes = vec![0; 2 * 192];
    let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
    put(2, &[4, 0b1_1001]);
    put(4, b"Amplitude");
    put(40, &(-1i64).to_le_bytes());
    put(112, &0.01f64.to_le_bytes());
    put(136, &5f64.to_le_bytes());
    put(160, b"in dB");
    put(192 + 2, &[29]);
    put(192 + 4, b"Origin");
    bytes
}

fn record(user: &str, record_id: u16, data: Vec<u8>) -> Vlr {
    Vlr { user_id: user.into(), record_id, description: String::new(), data }
}

fn random_point(rng: &mut impl Rng, format: &Format, index: usize) -> Point {
    let [x, y, z] = UTM.map(|at| at + f64::from(rng.random_range(0..9000)) / 100.0);
    let amplitude: i16 = if index == 0 { -1 } else { rng.random_range(0..900) };
    let origin = [(); 3].map(|()| rng.random::<f32>().to_le_bytes());
    Point {
        x,
        y,
        z,
        intensity: rng.random_range(0..2),
        return_number: rng.random_range(0..6),
        number_of_returns: rng.random_range(0..6),
        scan_direction: if rng.random() { ScanDirection::LeftToRight } else { ScanDirection::RightToLeft },
        is_edge_of_flight_line: rng.random(),
        classification: Classification::new(rng.random_range(13..if format.is_extended { 200 } else { 32 }))
            .unwrap(),
        is_synthetic: rng.random(),
        is_key_point: rng.random(),
        is_withheld: index % 10 == 5,
        is_overlap: format.is_extended && rng.random(),
        scanner_channel: if format.is_extended { rng.random_range(0..4) } else { 0 },
        scan_angle: rng.random_range(-80.0..80.0),
        user_data: rng.random(),
        point_source_id: rng.random(),
        gps_time: format
            .has_gps_time
            .then(|| 3e8 + index as f64 * 1e-5 + f64::from(rng.random_range(0..3)) * 1000.0),
        color: format.has_color.then(|| Color::new(rng.random_range(0..256), 1, 255)),
        nir: format.has_nir.then(|| rng.random()),
        waveform: format.has_waveform.then(|| Waveform {
            wave_packet_descriptor_index: 1,
            byte_offset_to_waveform_data: (1 << 60) + index as u64,
            waveform_packet_size_in_bytes: rng.random_range(1..99),
            return_point_waveform_location: rng.random(),
            x_t: rng.random(),
            y_t: rng.random(),
            z_t: rng.random(),
        }),
        extra_bytes: [&amplitude.to_le_bytes(), origin.as_flattened(), &rng.random::<[u8; 2]>()].concat(),
    }
}

/// Writes `name` with every field of a point format in use.
fn write_full(folder: &Folder, name: &str, minor: u8, number: u8) {
    let (mut header, mut rng) = (Builder::from((1, minor)), seeded_rng(number.into()));
    let format = Format { extra_bytes: EXTRA_BYTES, ..Format::new(number).unwrap() };
    let [x, y, z] = UTM.map(|offset| Transform { scale: 0.01, offset });
    (header.point_format, header.transforms, header.file_source_id) = (format, Vector { x, y, z }, 41);
    (header.system_identifier, header.generating_software) = ("Scanner 9".into(), "Survey".into());
    header.gps_time_type = las::GpsTimeType::Standard;
    header.vlrs = vec![record("Maker", 7, vec![1, 2, 3]), record("LASF_Spec", 4, descriptors())];
    header.evlrs.extend((minor == 4).then(|| record("Maker", 8, vec![9; 70_000])));
    let mut writer = Writer::from_path(folder.path(name), header.into_header().unwrap()).unwrap();
    (0..400).for_each(|index| writer.write_point(random_point(&mut rng, &format, index)).unwrap());
    writer.close().unwrap();
}

#[test]
fn every_field_record_and_header_value_survives_las_and_laz() {
    let folder = Folder::new();
    for (minor, number) in
        [(2, 0), (2, 1), (2, 2), (2, 3), (3, 4), (3, 5), (4, 1), (4, 6), (4, 7), (4, 8), (4, 9), (4, 10)]
    {
        write_full(&folder, "in.las", minor, number);
        assert_eq!(folder.save_cloud("between.laz", &folder.read_cloud("in.las")), [""; 0]);
        assert_eq!(folder.save_cloud("out.las", &folder.read_cloud("between.laz")), [""; 0]);
        let [mut given, mut found] =
            ["in.las", "out.las"].map(|name| Reader::from_path(folder.path(name)).unwrap());
        let said = |reader: &Reader| {
            let own = reader.header();
            let identity = (
                own.version(),
                own.file_source_id(),
                own.gps_time_type(),
                own.system_identifier().to_owned(),
            );
            (
                identity,
                *own.point_format(),
                *own.transforms(),
                own.vlrs().clone(),
                own.evlrs().clone(),
                own.number_of_points_by_return(2),
            )
        };
        assert!(said(&found) == said(&given), "format {number}");
        let points =
            |reader: &mut Reader| reader.read_all().unwrap().points().map(Result::unwrap).collect::<Vec<_>>();
        assert!(points(&mut found) == points(&mut given), "format {number}");
    }
}

#[test]
fn extra_bytes_mean_what_their_descriptors_say() {
    let folder = Folder::new();
    write_full(&folder, "in.las", 4, 6);
    let cloud = folder.read_cloud("in.las");
    let amplitude = cloud.attribute("Amplitude").unwrap();
    let Values::I16(stored) = &amplitude.values else { panic!("{amplitude:?}") };
    assert_eq!(
        [0, 1].map(|row| amplitude.value(row)),
        [None, Some(Number::Float(f64::from(stored[1]) * 0.01 + 5.0))]
    );
    assert_eq!(["Origin", "ExtraBytes"].map(|name| cloud.attribute(name).unwrap().width), [3, 2]);
    let warnings = folder.save_cloud("out.ply", &cloud).join("\n");
    for lost in
        ["records Maker 7, Maker 8", "standard GPS time", "descriptions of Amplitude", "40 were left out"]
    {
        assert!(warnings.contains(lost), "{warnings}");
    }
}

#[test]
fn moved_points_get_finer_steps_and_take_the_withheld_along() {
    let folder = Folder::new();
    write_full(&folder, "in.las", 3, 4);
    let (given, mut cloud) = (folder.read_cloud("in.las"), folder.read_cloud("in.las"));
    cloud.transform(&[
        [0.0, -1.0, 0.0, 0.004],
        [1.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0],
        [0.0, 0.0, 0.0, 1.0],
    ]);
    folder.save_cloud("out.las", &cloud);
    let (found, [x, y, z]) = (folder.read_cloud("out.las"), given.withheld[0].position);
    assert_near(&found.points, &cloud.points, 5.1e-5);
    assert_near(&[found.withheld[0].position], &[[0.004 - y, x, z]], 5.1e-5);
    assert_eq!(found.attribute("WaveformYt").unwrap().values, given.attribute("WaveformXt").unwrap().values);
}

#[test]
fn the_point_format_grows_to_hold_what_is_added() {
    let folder = Folder::new();
    write_full(&folder, "in.las", 2, 1);
    let mut cloud = folder.read_cloud("in.las");
    let format = |cloud: &_| {
        assert_eq!(folder.save_cloud("out.las", cloud), [""; 0]);
        Reader::from_path(folder.path("out.las")).unwrap().header().point_format().to_u8().unwrap()
    };
    cloud.colours = Some(vec![[0x1234; 3]; 400]);
    assert_eq!(format(&cloud), 3);
    cloud.classes = Some(vec![64; 400]);
    assert_eq!(format(&cloud), 7);
    let found = folder.read_cloud("out.las");
    assert!(
        found.classes == cloud.classes && found.colours == cloud.colours && found.withheld == cloud.withheld
    );
}

#[test]
fn a_merge_keeps_source_ids_and_drops_only_stale_records() {
    let folder = Folder::new();
    write_full(&folder, "a.las", 2, 1);
    write_full(&folder, "b.las", 4, 8);
    let mut indexed = std::fs::read(folder.path("a.las")).unwrap();
    let user = memchr::memmem::find(&indexed, b"Maker").unwrap();
    indexed[user..][..5].copy_from_slice(b"copc\0");
    folder.file("a.las", indexed);
    let parts = ["a.las", "b.las"].map(|name| folder.read_cloud(name));
    assert_eq!(folder.save_parts("all.las", &parts), [""; 0]);
    let ids = |cloud: &Cloud| cloud.attribute("PointSourceId").unwrap().values.bytes().to_vec();
    assert_eq!(ids(&folder.read_cloud("all.las")), [ids(&parts[0]), ids(&parts[1])].concat());
    let records = folder.read_cloud("all.las").metadata.las.unwrap().records;
    let records: Vec<_> = records.iter().map(|own| (&own.user[..5], own.id, own.data.length())).collect();
    assert_eq!(records, [(&b"Maker"[..], 7, 3), (b"Maker", 8, 70_000)]);
}

#[test]
fn erased_times_in_a_laz_are_refused() {
    let (folder, mut rng, mut cloud) = (Folder::new(), seeded_rng(1), Cloud::new(vec![UTM; 9000]));
    cloud.attributes.push(Attribute::new("GpsTime", (0..9000).map(|_| rng.random()).collect::<Vec<f64>>()));
    folder.save_cloud("a.laz", &cloud);
    let mut file = std::fs::read(folder.path("a.laz")).unwrap();
    // The times are nearly all of this file.
    file[5000..9000].fill(0xFF);
    assert_refused(read_bytes("laz", file), "cannot be decompressed");
}
