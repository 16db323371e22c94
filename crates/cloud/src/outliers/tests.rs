use rand::Rng;
use tiepoint_core::{device_tests, seeded_rng};

use super::*;
use crate::synthetic::{Site, terrain};

/// The share of each of `parts` that the default rule keeps when they are one cloud.
fn kept_shares<const N: usize>(context: &Context, parts: [&[[f64; 3]]; N]) -> [f64; N] {
    let mut cloud = Cloud::new(parts.concat());
    cloud.classes = Some((0..N).flat_map(|part| vec![part as u8; parts[part].len()]).collect());
    let classes = remove_outliers(context, &cloud, &Outliers::default()).unwrap().classes.unwrap();
    std::array::from_fn(|part| {
        classes.iter().filter(|&&class| usize::from(class) == part).count() as f64 / parts[part].len() as f64
    })
}

/// `count` points, uniform in the box of `size` whose lowest corner is `low`.
fn scattered(count: usize, low: [f64; 3], size: [f64; 3]) -> Vec<[f64; 3]> {
    let mut rng = seeded_rng(count as u64);
    (0..count).map(|_| [0, 1, 2].map(|axis| low[axis] + size[axis] * rng.random::<f64>())).collect()
}

fn dust_and_strays_go_and_the_surface_stays(context: &Context) {
    let mut cloud = terrain(10_000, 10.0, 6);
    let dust: Vec<[f64; 3]> = cloud.points[..40].iter().map(|&[x, y, z]| [x, y, z + 1.5]).collect();
    cloud.points.extend(dust.into_iter().chain([[1e3, 0.0, 0.0], [f64::NAN; 3]]));
    cloud.classes = Some((0..cloud.points.len()).map(|index| u8::from(index >= 10_000)).collect());
    for rule in [Outliers::default(), Outliers::Radius { radius: 0.4, neighbours: 4 }] {
        let classes = remove_outliers(context, &cloud, &rule).unwrap().classes.unwrap();
        assert!(classes.len() > 9950 && !classes.contains(&1), "{rule:?}: {}", classes.len());
    }
    assert!(remove_outliers(context, &cloud, &Outliers::Radius { radius: 0.0, neighbours: 1 }).is_err());
}

fn a_station_keeps_its_far_surfaces_and_loses_dust_that_is_denser_than_they_are(context: &Context) {
    let pose = Site::station(0, 8);
    let station = Site::building(1).scan(&pose, 200_000, 0.002, 0);
    let (far, near): (Vec<_>, Vec<_>) =
        station.points.iter().partition(|point| point[0].hypot(point[1]) > 20.0);
    let floor = -pose.translation.z;
    let dust = scattered(30, [-1.5, -1.5, floor + 0.25], [3.0, 3.0, 0.2]);
    let clump = scattered(8, [2.0, 0.0, floor + 0.3], [0.03; 3]);
    let [far, near, dust, clump] = kept_shares(context, [&far, &near, &dust, &clump]);
    assert!(far > 0.97 && near > 0.995 && dust == 0.0 && clump == 0.0, "{far} {near} {dust} {clump}");
}

fn a_wire_and_sparse_ground_stay_beside_a_dense_surface(context: &Context) {
    let dense = scattered(40_000, [0.0; 3], [20.0, 20.0, 0.01]);
    let sparse = scattered(300, [20.0, 0.0, 0.0], [20.0, 20.0, 0.01]);
    let wire: Vec<_> = (0..40)
        .map(|step| 0.5 * f64::from(step))
        .map(|x| [x, 8.0, 2.0 + (x - 10.0).powi(2) / 200.0])
        .collect();
    let [dense, sparse, wire] = kept_shares(context, [&dense, &sparse, &wire]);
    assert!(dense > 0.999 && sparse > 0.97 && wire == 1.0, "{dense} {sparse} {wire}");
}

fn strays_that_have_only_each_other_go_and_foliage_stays(context: &Context) {
    let ground = scattered(40_000, [0.0; 3], [20.0, 20.0, 0.01]);
    let crown = scattered(3000, [5.0, 5.0, 2.0], [3.0; 3]);
    let strays = scattered(400, [0.0, 0.0, 8.0], [20.0; 3]);
    let [_, crown, strays] = kept_shares(context, [&ground, &crown, &strays]);
    assert!(crown > 0.99 && strays < 0.02, "{crown} {strays}");
}

fn repeated_points_and_tiny_clouds_lose_nothing(context: &Context) {
    let ground = scattered(5000, [0.0; 3], [10.0, 10.0, 0.0]);
    let repeated: Vec<_> = ground[..100].iter().flat_map(|&point| [point; 5]).collect();
    let [ground, repeated] = kept_shares(context, [&ground, &repeated]);
    assert!(ground > 0.998 && repeated == 1.0, "{ground} {repeated}");
    assert_eq!(kept_shares(context, [&[[1.0; 3]]]), [1.0]);
    assert_eq!(kept_shares(context, [&[[1.0; 3]; 3]]), [1.0]);
    assert_eq!(kept_shares(context, [&[[1.0; 3], [2.0; 3]]]), [1.0]);
}

device_tests!(pipeline:
    dust_and_strays_go_and_the_surface_stays,
    a_station_keeps_its_far_surfaces_and_loses_dust_that_is_denser_than_they_are,
    a_wire_and_sparse_ground_stay_beside_a_dense_surface,
    strays_that_have_only_each_other_go_and_foliage_stays,
    repeated_points_and_tiny_clouds_lose_nothing
);
