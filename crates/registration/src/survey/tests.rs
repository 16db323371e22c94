use nalgebra::Vector3;
use tiepoint_cloud::synthetic::{Site, terrain};
use tiepoint_core::{Context, device_tests, testing};

use super::groups::Groups;
use super::stored::Station;
use super::{Placement, Work, adjust, register_all, sites};
use crate::rigid::{Pose, distance};
use crate::tests::{RAYS, error, is_precise};
use crate::{RegisterOptions, Scan};

fn stations(context: &Context, poses: &[Pose]) -> Vec<Scan> {
    let site = Site::building(1);
    poses
        .iter()
        .zip(0..)
        .map(|(pose, seed)| Scan::new(context, &site.scan(pose, RAYS, 0.002, seed)).unwrap())
        .collect()
}

fn a_shuffled_ring_is_placed_to_survey_precision_and_a_stranger_is_not(context: &Context) {
    let truth: Vec<Pose> = (0..10)
        .map(|number| {
            Site::station(number * 3 % 10, 10) * Pose::rotation(Vector3::x() * 0.01 * number as f64)
        })
        .collect();
    let mut scans = stations(context, &truth);
    scans.insert(0, Scan::new(context, &terrain(40_000, 60.0, 1)).unwrap());
    scans.push(Scan::new(context, &terrain(40_000, 60_000.0, 1)).unwrap());
    let survey = register_all(context, &scans, &RegisterOptions::default()).unwrap();
    for (place, own) in survey.scans[1..].iter().zip(&truth) {
        let (found, truth) =
            (place.world_from_scan().unwrap_or_else(|| panic!("{place:?}")), truth[0].inv_mul(own));
        assert!(is_precise(&found, &truth), "{:?}", error(&found, &truth));
    }
    assert!(
        survey.placed() == 10
            && matches!(&survey.scans[11], Placement::NotPlaced(reason) if reason.contains("units"))
    );
    assert!(
        survey.links.len() >= 10 && survey.links.iter().all(|link| link.used && link.residual < 0.002),
        "{:?}",
        survey.links
    );
}

fn levelled_stations_keep_their_vertical(context: &Context) {
    let truth = [0, 1, 2].map(|number| Site::station(number, 14));
    let survey = register_all(
        context,
        &stations(context, &truth),
        &RegisterOptions { levelled: true, ..Default::default() },
    )
    .unwrap();
    for (place, own) in survey.scans.iter().zip(&truth) {
        let found = place.world_from_scan().unwrap();
        assert!(is_precise(&found, &truth[0].inv_mul(own)) && found[2][0].abs() + found[2][1].abs() < 1e-12);
    }
}

fn two_devices_of_which_one_fails_give_the_same_survey(context: &Context) {
    let (two_devices, options) =
        (testing::several_devices(context, 2, testing::first_device_fails(1)), RegisterOptions::default());
    let scans = stations(&two_devices, &[0, 1, 2, 3].map(|number| Site::station(number, 24)));
    let [alone, shared] =
        [context, &two_devices].map(|context| register_all(context, &scans, &options).unwrap());
    assert!(alone.placed() == 4 && alone.scans == shared.scans && two_devices.work()[0].failure.is_some());
}

device_tests!(pipeline: two_devices_of_which_one_fails_give_the_same_survey, a_shuffled_ring_is_placed_to_survey_precision_and_a_stranger_is_not, levelled_stations_keep_their_vertical);

#[test]
fn a_station_that_is_mirrored_or_scaled_is_left_out_and_called_so() {
    let context = testing::cpu();
    let mut scans = stations(&context, &[0, 1, 2].map(|number| Site::station(number, 24)));
    let last = Site::building(1).scan(&Site::station(3, 24), RAYS, 0.002, 3);
    for (factors, words) in
        [([-1.0, 1.0, 1.0], "mirror image"), ([1.0 / 0.3048; 3], "is in feet"), ([1.05; 3], "0.95")]
    {
        let mut cloud = last.clone();
        cloud.points.iter_mut().for_each(|point| *point = [0, 1, 2].map(|axis| point[axis] * factors[axis]));
        scans.truncate(3);
        scans.push(Scan::new(&context, &cloud).unwrap());
        let survey = register_all(&context, &scans, &RegisterOptions::default()).unwrap();
        let place = &survey.scans[3];
        assert!(matches!(place, Placement::NotPlaced(reason) if reason.contains(words)), "{place:?}");
        assert_eq!(survey.placed(), 3);
    }
}

#[test]
fn a_link_that_breaks_the_loops_is_thrown_out_however_good_it_looks() {
    let (context, options) = (testing::cpu(), RegisterOptions::default());
    let scans = stations(&context, &[0, 1, 2, 3].map(|number| Site::station(number, 24)));
    let used: Vec<&Scan> = scans.iter().collect();
    let copies = sites::copies(&context, &used).unwrap();
    let sites = sites::Sites::new(&context, &used, &copies, scans[0].voxel, &options).unwrap();
    let numbers = [0, 1, 2, 3];
    let mut work = Work::new(&sites, &numbers, Station::all(&scans, &numbers, &options, scans[0].voxel));
    for scans in [[1, 0], [2, 0], [2, 1], [3, 0], [3, 1], [3, 2]] {
        assert!(work.try_pairs(&[scans], &crate::search::EFFORTS).unwrap());
    }
    let right = work.links[2].fit.pose;
    work.links[2].fit.pose *= Pose::translation(5.0, 0.0, 0.0);
    work.links[2].merit *= 10.0;
    let mut groups = Groups::new(&work.stations);
    groups.join_all(&work).unwrap();
    let mut poses = groups.poses().to_vec();
    let broken = adjust::graph(&work, &numbers[1..], &mut poses).unwrap();
    assert!(groups.members(0).count() == 4 && broken.len() == 1 && broken[0].scans == [2, 1]);
    assert!(distance(&broken[0].implied(&poses), &right, 20.0) < 0.01);
}
