//! What is written comes back, and what cannot is warned of.

use std::fs;

use tiepoint_cloud::{Cloud, CoordinateSystem};
use tiepoint_core::Error;
use tiepoint_io::{Contents, write_clouds, write_table};

use crate::clouds::{
    Folder, UTM, WRITTEN, assert_near, assert_refused, encode, read_bytes, read_scan, scan_headers, survey,
};

#[test]
fn every_format_gives_back_what_it_holds() {
    let folder = Folder::new();
    // Enough points for several blocks, batches and chunks.
    for (count, centre) in [(230_000, UTM), (3000, [0.0; 3]), (1, UTM)] {
        let cloud = survey(count, centre);
        for extension in WRITTEN {
            let name = format!("cloud.{extension}");
            let (warnings, found) = (folder.save_cloud(&name, &cloud), folder.read_cloud(&name));
            assert_near(&found.points, &cloud.points, 5.1e-5);
            assert!(found.colours == cloud.colours && found.intensities == cloud.intensities, "{name}");
            let lost = [found.normals != cloud.normals, found.classes != cloud.classes];
            assert_eq!(lost, [extension == "pts"; 2], "{name}");
            assert_eq!(warnings.len(), lost.iter().filter(|&&lost| lost).count(), "{warnings:?}");
        }
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let cloud = survey(120_000, UTM);
    for extension in ["ply", "laz", "e57", "xyz"] {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| encode(extension, &cloud))
        });
        assert!(one == three, "{extension}");
    }
}

#[test]
fn small_and_vast_clouds_keep_their_shape_in_las() {
    for (size, tolerance, warnings) in [(0.01, 1e-7, 0), (3e6, 5.1e-4, 0), (3e7, 5.1e-3, 1)] {
        let (folder, cloud) =
            (Folder::new(), Cloud::new(vec![UTM, UTM.map(|at| at + size / 3.0), UTM.map(|at| at + size)]));
        assert_eq!(folder.save_cloud("a.las", &cloud).len(), warnings);
        assert_near(&folder.read_cloud("a.las").points, &cloud.points, tolerance);
    }
}

#[test]
fn parts_are_joined_without_their_missed_returns() {
    let mut bare = Cloud::new(vec![[f64::NAN; 3], UTM, [1.0, f64::INFINITY, 0.0]]);
    bare.viewpoint = Some([465_001.0, 5_250_002.0, 523.0]);
    let parts = [survey(2000, UTM), Cloud::default(), bare];
    let contents = parts.iter().filter_map(Contents::of).reduce(Contents::union).unwrap();
    let folder = Folder::new();
    for name in WRITTEN.map(|extension| format!("all.{extension}")) {
        let (names, mut clouds) = ([Some("a <b> & c".into())], parts.iter().cloned().map(Ok));
        write_clouds(&folder.output(&name), &contents, &names, &mut clouds).unwrap().0.commit().unwrap();
        let found = folder.read_cloud(&name);
        assert_near(&found.points, &[&parts[0].points[..], &[UTM]].concat(), 5.1e-5);
        assert_eq!((found.colours.unwrap()[2000], found.viewpoint), ([0; 3], None), "{name}");
    }
    let headers = scan_headers(&folder.path("all.e57")).unwrap();
    let headers: Vec<_> = headers.iter().map(|header| (header.name.as_deref(), header.points)).collect();
    assert_eq!(headers, [(Some("a <b> & c"), 2000), (None, 1)]);
    assert_eq!(read_scan(&folder.path("all.e57"), 1).unwrap().viewpoint, parts[2].viewpoint);
    assert_refused(read_scan(&folder.path("all.e57"), 2), "has no scan 2");
    let sources = las::Reader::from_path(folder.path("all.las")).unwrap().read_all().unwrap();
    let sources: Vec<_> = sources.points().map(|point| point.unwrap().point_source_id).collect();
    assert_eq!(sources[1999..], [1, 3]);
}

#[test]
fn a_failed_or_empty_stream_leaves_no_file() {
    let (folder, contents) = (Folder::new(), Contents::of(&survey(10, UTM)).unwrap());
    for name in WRITTEN.map(|extension| format!("a.{extension}")) {
        let mut parts = [Ok(survey(10, UTM)), Err(Error::Cancelled)].into_iter();
        assert!(matches!(
            write_clouds(&folder.output(&name), &contents, &[], &mut parts),
            Err(Error::Cancelled)
        ));
        assert_refused(write_clouds(&folder.output(&name), &contents, &[], &mut parts), "no points");
    }
    let mut far = [Ok(survey(10, [0.0; 3]))].into_iter();
    assert_refused(write_clouds(&folder.output("a.las"), &contents, &[], &mut far), "outside the bounds");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 0);
}

#[test]
fn coordinate_systems_are_kept_or_warned_of() {
    let text = CoordinateSystem::Text("PROJCS[\"Site grid\",UNIT[\"metre\",1]]".into());
    let directory = vec![1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633];
    let keys = CoordinateSystem::GeoKeys { directory, doubles: Vec::new(), text: String::new() };
    let code = CoordinateSystem::Text("EPSG:32633".into());
    assert_eq!([&text, &keys].map(|system| system.name().unwrap()), ["Site grid", "EPSG:32633"]);
    let cases = [
        (&text, "a.laz", Some(&text)),
        (&text, "a.e57", Some(&text)),
        (&keys, "a.laz", Some(&keys)),
        (&keys, "a.e57", Some(&code)),
        (&code, "a.las", Some(&keys)),
        (&CoordinateSystem::Text("the old grid".into()), "a.las", None),
        (&text, "a.ply", None),
    ];
    let (folder, mut cloud) = (Folder::new(), survey(50, UTM));
    cloud.classes = None;
    for (given, name, kept) in cases {
        cloud.coordinate_system = Some(given.clone());
        let (warnings, found) = (folder.save_cloud(name, &cloud), folder.read_cloud(name));
        let same = found.coordinate_system.as_ref().map(|found| kept.is_some_and(|kept| found.same_as(kept)));
        assert_eq!((same, warnings.len()), (kept.map(|_| true), usize::from(kept.is_none())), "{name}");
        assert!(found.colours == cloud.colours && found.normals == cloud.normals);
    }
}

#[test]
fn values_that_do_not_fit_are_scaled_with_a_warning() {
    let (folder, mut cloud) = (Folder::new(), Cloud::new(vec![[0.0; 3], [1.0; 3]]));
    for (given, kept) in [([0.25, 1.0], [16384.0, 65535.0]), ([-2048.0, 0.0], [0.0, 32776.0])] {
        cloud.intensities = Some(given.to_vec());
        assert!(folder.save_cloud("a.las", &cloud)[0].contains("became 0..65535"));
        assert_eq!(folder.read_cloud("a.las").intensities.unwrap(), kept);
    }
    cloud.colours = Some(vec![[0x1234; 3]; 2]);
    assert!(folder.save_cloud("a.ply", &cloud)[0].contains("8 bits"));
    assert_eq!(folder.read_cloud("a.ply").colours.unwrap()[0], [0x1212; 3]);
    assert_eq!(read_bytes("e57", encode("e57", &cloud)).unwrap().colours, cloud.colours);
}

#[test]
fn a_table_is_an_array_of_rows() {
    let folder = Folder::new();
    write_table(&folder.output("f.npy"), 3, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap().commit().unwrap();
    let array = npyz::NpyFile::new(fs::File::open(folder.path("f.npy")).unwrap()).unwrap();
    assert_eq!(array.shape(), [2, 3]);
    assert_eq!(array.into_vec::<f32>().unwrap()[4], 5.0);
    assert!(write_table(&folder.output("f.npy"), 4, &[1.0]).is_err());
}
