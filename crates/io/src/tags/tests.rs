use std::io::Cursor;

use exif::experimental::Writer;
use exif::{Field, In, Tag, Value};

use super::*;

fn text(tag: Tag, text: &str) -> (Tag, Value) {
    (tag, Value::Ascii(vec![text.into()]))
}

fn number(tag: Tag, value: f64) -> (Tag, Value) {
    (tag, Value::Rational(vec![((100.0 * value).round() as u32, 100).into()]))
}

fn read(tags: &[(Tag, Value)], attributes: &str, size: [usize; 2]) -> Tags {
    Tags::read(&jpeg(tags, attributes), size)
}

/// The start of a JPEG with these EXIF fields and XMP attributes.
fn jpeg(tags: &[(Tag, Value)], attributes: &str) -> Vec<u8> {
    let fields: Vec<_> = [text(Tag::Model, "Model")]
        .iter()
        .chain(tags)
        .cloned()
        .map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value })
        .collect();
    let (mut writer, mut block) = (Writer::new(), Cursor::new(Vec::new()));
    fields.iter().for_each(|field| writer.push_field(field));
    writer.write(&mut block, true).unwrap();
    let xmp = format!("http://ns.adobe.com/xap/1.0/\0<rdf:Description {attributes}</rdf:Description>");
    let segments = [[b"Exif\0\0", &block.get_ref()[..]].concat(), xmp.into_bytes()]
        .map(|body| [&[0xFF, 0xE1][..], &(body.len() as u16 + 2).to_be_bytes(), &body].concat());
    [&[0xFF, 0xD8][..], &segments.concat()].concat()
}

fn focal(tags: &[(Tag, Value)], size: [usize; 2]) -> Option<f64> {
    read(tags, ">", size).focal_length.map(f64::round)
}

#[test]
fn the_focal_length_follows_a_resized_photo_but_not_a_cropped_one() {
    let tags =
        [(Tag::FocalLengthIn35mmFilm, 26.0), (Tag::PixelXDimension, 4000.0), (Tag::PixelYDimension, 3000.0)];
    let tags = tags.map(|(tag, value)| number(tag, value));
    let lengths = [[4000, 3000], [600, 800], [900, 900]].map(|size| focal(&tags, size));
    assert_eq!(lengths, [Some(3005.0), Some(601.0), None]);
    assert_eq!(read(&tags, "crs:HasCrop='True'>", [4000, 3000]).focal_length, None);
}

#[test]
fn a_stale_focal_plane_resolution_is_corrected_or_gives_no_prior() {
    let sensor = |millimetres: f64, more: &[(Tag, f64)], size| {
        let base = [(Tag::FocalLength, millimetres), (Tag::FocalPlaneXResolution, 200.0 * 25.4)];
        focal(&base.iter().chain(more).map(|&(tag, value)| number(tag, value)).collect::<Vec<_>>(), size)
    };
    assert_eq!(sensor(50.0, &[], [6000, 4000]), Some(10_000.0));
    assert_eq!([sensor(50.0, &[], [1800, 1200]), sensor(50.0, &[], [1500, 1000])], [Some(10_000.0), None]);
    assert_eq!(sensor(5.0, &[], [300, 200]), None);
    for [width, height] in
        [[Tag::PixelXDimension, Tag::PixelYDimension], [Tag::RelatedImageWidth, Tag::RelatedImageLength]]
    {
        assert_eq!(sensor(50.0, &[(width, 6000.0), (height, 4000.0)], [600, 400]), Some(1000.0));
    }
    assert_eq!(sensor(50.0, &[(Tag::FocalLengthIn35mmFilm, 360.0)], [600, 400]), Some(6000.0));
    let canon = [
        text(Tag::Make, "Canon"),
        number(Tag::FocalLength, 25.4),
        (Tag::FocalPlaneXResolution, Value::Rational(vec![(6_000_000, 900).into()])),
        (Tag::FocalPlaneYResolution, Value::Rational(vec![(4_000_000, 600).into()])),
    ];
    assert_eq!(focal(&canon, [3600, 2400]), Some(4000.0));
}

#[test]
fn a_digital_zoom_or_another_lens_makes_another_camera() {
    let with = |more: &[(Tag, Value)], attributes| {
        read(&[&[number(Tag::FocalLengthIn35mmFilm, 36.0)], more].concat(), attributes, [600, 400])
    };
    let (plain, zoom) = (with(&[], ">"), |ratio| number(Tag::DigitalZoomRatio, ratio));
    assert!(with(&[zoom(0.0)], ">") == plain && with(&[zoom(1.0)], ">") == plain);
    let others = [
        with(&[zoom(2.0)], ">"),
        with(&[zoom(2.0), text(Tag::Make, "Apple")], ">"),
        with(&[text(Tag::LensSerialNumber, "2")], ">"),
        with(&[], "><Camera:BandName>NIR</Camera:BandName>"),
        with(&[], "drone-dji:ImageSource='ZoomCamera'>"),
    ];
    assert!(others.iter().all(|other| other.camera.is_some() && other.camera != plain.camera));
    assert_eq!([others[0].focal_length, others[1].focal_length], [None, plain.focal_length]);
}

#[test]
fn panoramas_are_known_by_their_tags_and_have_no_focal_length() {
    const SPHERE: &str =
        "p:ProjectionType='equirectangular' xmlns:p='http://ns.google.com/photos/1.0/panorama/'";
    let half = format!("{SPHERE} p:FullPanoWidthPixels='1600' p:CroppedAreaImageWidthPixels='800'>");
    let (apple, theta) =
        ([text(Tag::Make, "Apple"), number(Tag::CustomRendered, 6.0)], [text(Tag::Make, "RICOH THETA")]);
    for (tags, attributes, size, projection) in [
        (&[][..], &format!("{SPHERE}>")[..], [800, 400], Projection::Sphere),
        (&[], &format!("{SPHERE}>"), [800, 300], Projection::OtherPanorama),
        (&[], &half, [800, 400], Projection::OtherPanorama),
        (&[], "GPano:ProjectionType='cylindrical'>", [800, 400], Projection::OtherPanorama),
        (&apple, ">", [800, 400], Projection::OtherPanorama),
        (&theta, ">", [800, 400], Projection::OtherPanorama),
        (&theta, ">", [800, 450], Projection::Perspective),
        (&[], ">", [1600, 400], Projection::OtherPanorama),
    ] {
        let found = read(&[&[number(Tag::FocalLengthIn35mmFilm, 28.0)], tags].concat(), attributes, size);
        assert_eq!((found.projection, found.focal_length), (projection, None), "{attributes} {size:?}");
    }
    assert_eq!(read(&[], ">", [800, 400]).projection, Projection::Perspective);
}

#[test]
fn a_place_has_its_signs_and_one_of_zeros_is_none() {
    let place = |[degrees, minutes]: [u32; 2], denominator: u32| {
        let angle = Value::Rational(vec![(degrees, denominator).into(), (minutes, 1).into(), (0, 0).into()]);
        let tags = [
            (Tag::GPSLatitude, angle.clone()),
            (Tag::GPSLongitude, angle),
            text(Tag::GPSLongitudeRef, "W"),
            number(Tag::GPSAltitude, 12.5),
            (Tag::GPSAltitudeRef, Value::Byte(vec![1])),
        ];
        let tags = read(&tags, ">", [9, 9]);
        tags.place.zip(tags.altitude)
    };
    assert_eq!(place([46, 30], 1), Some(([46.5, -46.5], -12.5)));
    assert_eq!([place([0, 0], 1), place([0, 0], 0), place([91, 0], 1), place([4, 0], 0)], [None; 4]);
}

#[test]
fn djis_tags_are_read_from_attributes_and_from_elements() {
    let properties = [
        ("RelativeAltitude", "+40.10"),
        ("GimbalYawDegree", "-124.4"),
        ("GimbalPitchDegree", "-89.9"),
        ("RtkFlag", "50"),
        ("RtkStdLon", "0.01"),
        ("RtkStdLat", "0.02"),
        ("RtkStdHgt", "0.03"),
        ("GpsLatitude", "+46.5"),
        ("GpsLongtitude", "-92"),
        ("AbsoluteAltitude", "+198.5"),
    ];
    let attributes = properties.map(|(name, value)| format!("drone-dji:{name}=\"{value}\"\n")).concat() + ">";
    let elements =
        properties.map(|(name, value)| format!("<drone-dji:{name}> {value} </drone-dji:{name}>\n"));
    let tags = read(&[], &attributes, [9, 9]);
    assert_eq!(tags, read(&[], &format!(">{}", elements.concat()), [9, 9]));
    let expected = DroneTags {
        relative_height: Some(40.1),
        gimbal: [Some(-124.4), Some(-89.9), None],
        rtk_flag: Some(50),
        rtk_deviations: Some([0.01, 0.02, 0.03]),
    };
    assert_eq!((tags.drone, tags.place, tags.altitude), (expected, Some([46.5, -92.0]), Some(198.5)));
    assert_eq!(read(&[], &attributes.replace("\"50\"", "\"0\""), [9, 9]).drone.rtk_deviations, None);
}

#[test]
fn a_geotag_has_the_time_the_stated_accuracy_and_gravity() {
    let time = |date, fraction| {
        let tags = [text(Tag::DateTimeOriginal, date), text(Tag::SubSecTimeOriginal, fraction)];
        Geotag::of_file(&jpeg(&tags, ">")).time.unwrap()
    };
    assert_eq!(time("2024:03:01 00:00:01", "25") - time("2024:02:28 23:59:59", ""), 86_402.25);
    assert_eq!(time("2024:01:01 00:00:00", "") - time("2023:12:31 23:59:00", ""), 60.0);
    let geotag = |attributes| Geotag::of_file(&jpeg(&[], attributes));
    assert_eq!(
        geotag("Camera:GPSXYAccuracy='1/50' Camera:GPSZAccuracy='0.05'>").deviations,
        Some([0.02, 0.02, 0.05])
    );
    let [right, down, ahead] =
        geotag("drone-dji:GimbalPitchDegree='-30' drone-dji:GimbalRollDegree='+0'>").gravity.unwrap();
    assert!(right == 0.0 && down > 0.86 && (ahead - 0.5).abs() < 1e-12);
}
