//! laspy, pye57 and Open3D read what we write, and we read what they write.

use std::process::Command;

use tiepoint_cloud::{Cloud, CoordinateSystem};
use tiepoint_io::{Contents, write_clouds};

use crate::clouds::{Folder, UTM, WRITTEN, assert_near, survey};

/// Rows of doubles, which `peers.py` takes as the truth.
fn plain_rows(cloud: &Cloud) -> Vec<u8> {
    let row = |index: usize| {
        let colour = cloud.colours.as_ref().unwrap()[index].map(|level| f64::from(level / 257));
        let normal = cloud.normals.as_ref().unwrap()[index].map(f64::from);
        let rest = [
            cloud.intensities.as_ref().unwrap()[index].into(),
            cloud.classes.as_ref().unwrap()[index].into(),
        ];
        [&cloud.points[index][..], &colour, &normal, &rest].concat()
    };
    (0..cloud.points.len()).flat_map(row).flat_map(f64::to_ne_bytes).collect()
}

#[test]
#[cfg_attr(not(cloud_peer_tests), ignore = "needs laspy, pye57 and Open3D")]
fn laspy_pye57_and_open3d_agree_with_us() {
    for (centre, system) in [(UTM, "EPSG:32633"), ([0.0; 3], "LOCAL_CS[\"Site\"]")] {
        let (folder, mut cloud) = (Folder::new(), survey(60_000, centre));
        cloud.coordinate_system = Some(CoordinateSystem::Text(system.into()));
        folder.file("truth", plain_rows(&cloud));
        let mut halves =
            [0..25_000, 25_000..60_000].map(|indices| cloud.select(&indices.collect::<Vec<_>>()));
        halves[1].viewpoint = Some(centre.map(|at| at + 1.5));
        for extension in WRITTEN {
            let (output, contents) =
                (folder.output(&format!("ours.{extension}")), Contents::of(&cloud).unwrap());
            write_clouds(&output, &contents, &[], &mut halves.iter().cloned().map(Ok))
                .unwrap()
                .0
                .commit()
                .unwrap();
        }
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/clouds/peers.py");
        let done = Command::new("python3").args([script, system]).current_dir(&folder.0).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        // Open3D writes PCD as floats, which are half a metre apart in UTM.
        let floats = if centre == UTM { 0.25 } else { 1e-5 };
        for (name, tolerance) in
            [("3.laz", 1e-3), ("8.laz", 1e-3), ("a.e57", 1e-5), ("a.ply", 0.0), ("a.pcd", floats)]
        {
            let found = folder.read_cloud(name);
            assert_near(&found.points, &cloud.points, tolerance);
            assert!(found.colours == cloud.colours, "{name}");
        }
    }
}
