//! Surveys whose scans come with stored poses, or are held fixed.

use nalgebra::{Matrix4, Vector3};
use tiepoint_cloud::synthetic::{Site, terrain};
use tiepoint_cloud::{Cloud, Pose as StoredPose};
use tiepoint_core::{Context, device_tests, testing};

use super::StationStatus::{self, Confirmed, Fixed, Linked, Moved, NotPlaced, Unconfirmed};
use super::{Survey, register_files};
use crate::rigid::{Pose, distance, from_rows, rows};
use crate::{RegisterOptions, Scan};

const RAYS: usize = 100_000;

/// The true pose of station `number`, on a map.
fn truth(number: usize) -> Pose {
    Pose::new(Vector3::new(465e3, 5250e3, 520.0), Vector3::z() * 0.6) * Site::station(number, 20)
}

/// As it is read from a file that stores the pose `stored`, or none.
fn with_pose(context: &Context, mut cloud: Cloud, stored: Option<Pose>) -> Scan {
    cloud.viewpoint = Some([0.0; 3]);
    cloud.metadata.pose = stored.map(|_| StoredPose::IDENTITY);
    cloud.transform(&rows(&stored.unwrap_or_default()));
    Scan::new(context, &cloud).unwrap()
}

fn station(context: &Context, number: usize, stored: Option<Pose>) -> Scan {
    with_pose(context, Site::building(1).scan(&Site::station(number, 20), RAYS, 0.002, number as u64), stored)
}

/// The first stations, with these stored poses.
fn stations(context: &Context, stored: &[Pose]) -> Vec<Scan> {
    stored.iter().enumerate().map(|(number, &pose)| station(context, number, Some(pose))).collect()
}

fn one_file(context: &Context, scans: &[Scan], options: &RegisterOptions) -> Survey {
    register_files(context, scans, &vec![0; scans.len()], options).unwrap()
}

fn statuses(survey: &Survey) -> Vec<StationStatus> {
    survey.stations.iter().map(|own| own.status).collect()
}

/// Asserts that scan `own`, which its file puts at `stored`, is placed at `wanted`.
#[track_caller]
fn assert_at(survey: &Survey, own: usize, stored: Pose, wanted: Pose) {
    let found = from_rows(&survey.scans[own].world_from_scan().unwrap(), [Vector3::zeros(); 2]).unwrap();
    let error = distance(&(found * stored), &wanted, 30.0);
    assert!(error < 0.02, "scan {own} is {error} off");
}

fn is_unmoved(survey: &Survey, own: usize) -> bool {
    survey.scans[own].world_from_scan() == Some(Matrix4::identity().into())
}

/// An error of a stored pose: a translation along x, and a rotation about the scanner's vertical.
fn error(metres: f64, degrees: f64) -> Pose {
    Pose::new(Vector3::x() * metres, Vector3::z() * degrees.to_radians())
}

fn rough_poses_are_refined_and_the_movement_is_reported(context: &Context) {
    let stored = [truth(0), truth(1) * error(0.4, 2.0), truth(2) * error(-0.3, -1.5)];
    let survey = one_file(context, &stations(context, &stored), &RegisterOptions::default());
    assert_eq!(statuses(&survey), [Confirmed; 3]);
    (0..3).for_each(|own| assert_at(&survey, own, stored[own], truth(own)));
    let moved = survey.stations[1].moved.unwrap();
    assert!(
        is_unmoved(&survey, 0) && (moved.distance - 0.4).abs() < 0.01 && (moved.degrees - 2.0).abs() < 0.02
    );
}

device_tests!(pipeline: rough_poses_are_refined_and_the_movement_is_reported);

#[test]
fn a_look_alike_does_not_move_a_station_and_a_stranger_stays_at_its_stored_pose() {
    let context = testing::cpu();
    // An identical building stands further down the street, or on the level above.
    for offset in [Pose::translation(400.0, 0.0, 0.0), Pose::translation(0.0, 0.0, 40.0)] {
        let mut scans = stations(&context, &[truth(0), offset * truth(1)]);
        let mut options = RegisterOptions::default();
        let survey = one_file(&context, &scans, &options);
        assert_eq!(statuses(&survey), [Unconfirmed; 2]);
        let (other, movement) = survey.stations[1].fits_elsewhere.unwrap();
        assert!(is_unmoved(&survey, 0) && is_unmoved(&survey, 1) && survey.links.is_empty());
        assert!(other == 0 && (movement.distance - offset.translation.vector.norm()).abs() < 0.05);

        options.ignore_stored_poses = true;
        assert_at(&one_file(&context, &scans, &options), 1, offset * truth(1), truth(1));

        scans[1] = station(&context, 1, Some(truth(1)));
        scans.push(with_pose(&context, terrain(30_000, 60.0, 1), Some(offset * truth(2))));
        scans.push(with_pose(&context, terrain(50, 1.0, 1), Some(truth(3))));
        let survey = one_file(&context, &scans, &RegisterOptions::default());
        assert_eq!(statuses(&survey), [Confirmed, Confirmed, Unconfirmed, Unconfirmed]);
        assert!(
            is_unmoved(&survey, 2) && is_unmoved(&survey, 3) && survey.to_string().ends_with("2 unconfirmed")
        );
    }
}

#[test]
fn the_one_wrong_pose_is_corrected_even_if_it_is_the_first() {
    let context = testing::cpu();
    for (wrong, error) in [(0, error(6.0, 40.0)), (2, error(6.0, 40.0)), (1, error(300.0, 0.0))] {
        let mut stored = [0, 1, 2].map(truth);
        stored[wrong] *= error;
        let survey = one_file(&context, &stations(&context, &stored), &RegisterOptions::default());
        for (own, &pose) in stored.iter().enumerate() {
            assert_eq!(survey.stations[own].status, if own == wrong { Moved } else { Confirmed });
            assert_at(&survey, own, pose, truth(own));
        }
        assert!((survey.stations[wrong].moved.unwrap().distance - error.translation.x).abs() < 0.02);
    }
}

#[test]
fn poses_that_give_no_position_count_as_none() {
    let context = testing::cpu();
    let heading = |degrees: f64| error(0.0, degrees);
    let height = |metres: f64| Pose::translation(0.0, 0.0, metres);
    for stored in
        [[Pose::identity(); 3], [truth(0); 3], [height(512.0) * heading(10.0), height(514.0), heading(70.0)]]
    {
        let mut scans = stations(&context, &stored[..2]);
        scans.push(with_pose(&context, terrain(30_000, 60.0, 1), Some(stored[2])));
        let survey = one_file(&context, &scans, &RegisterOptions::default());
        assert_eq!(statuses(&survey), [Linked, Linked, NotPlaced]);
        assert_at(&survey, 1, stored[1], stored[0] * truth(0).inv_mul(&truth(1)));
    }
}

#[test]
fn a_first_station_at_the_identity_is_the_origin_only_of_poses_that_are_near_it() {
    let context = testing::cpu();
    let local = [0, 1].map(|own| truth(0).inv_mul(&truth(own)));
    let survey = one_file(&context, &stations(&context, &local), &RegisterOptions::default());
    assert!(statuses(&survey) == [Confirmed; 2] && is_unmoved(&survey, 0));

    // Among poses on a map it was left unregistered, and must not take the others off the map.
    let stored = [Pose::identity(), truth(1), truth(2)];
    let survey = one_file(&context, &stations(&context, &stored), &RegisterOptions::default());
    assert_eq!(statuses(&survey), [Linked, Confirmed, Confirmed]);
    (0..3).for_each(|own| assert_at(&survey, own, stored[own], truth(own)));
}

#[test]
fn a_file_in_another_frame_moves_as_a_whole() {
    let (context, other) = (testing::cpu(), error(7.0, 100.0) * truth(0).inverse());
    let stored = [truth(0), truth(1), other * truth(2), other * truth(3), other * truth(4)];
    let mut scans = stations(&context, &stored);
    let stranger = truth(4) * error(500.0, 0.0);
    scans.push(with_pose(&context, terrain(30_000, 60.0, 1), Some(other * stranger)));
    let survey = register_files(&context, &scans, &[0, 0, 1, 1, 1, 1], &RegisterOptions::default()).unwrap();
    assert_eq!(statuses(&survey), [Confirmed, Confirmed, Moved, Moved, Moved, Unconfirmed]);
    (0..5).for_each(|own| assert_at(&survey, own, stored[own], truth(own)));
    let found = from_rows(&survey.scans[5].world_from_scan().unwrap(), [Vector3::zeros(); 2]).unwrap();
    assert!(distance(&(found * other * stranger), &stranger, 30.0) < 0.5);
}

#[test]
fn fixed_stations_do_not_move_and_give_the_frame() {
    let context = testing::cpu();
    let stored = [truth(0) * error(0.3, 1.0), truth(1), truth(2) * error(0.005, 0.0)];
    let mut scans = stations(&context, &stored);
    scans.push(station(&context, 3, None));
    let mut options = RegisterOptions { fixed: vec![2, 1], ..Default::default() };
    let survey = one_file(&context, &scans, &options);
    assert_eq!(statuses(&survey), [Confirmed, Fixed, Fixed, Linked]);
    assert!(is_unmoved(&survey, 1) && is_unmoved(&survey, 2) && survey.stations[1].contradicts.is_none());
    assert_at(&survey, 0, stored[0], truth(0));
    assert_at(&survey, 3, Pose::identity(), truth(3));

    options.fixed = vec![3];
    let survey = one_file(&context, &scans, &options);
    assert!(is_unmoved(&survey, 3) && survey.reference == Some(3));
    assert_at(&survey, 1, stored[1], truth(3).inv_mul(&truth(1)));

    options.fixed = vec![0, 1];
    let survey = one_file(&context, &stations(&context, &[truth(0), truth(1) * error(6.0, 40.0)]), &options);
    assert!(is_unmoved(&survey, 1) && survey.stations[1].contradicts == Some(0));

    options.fixed = vec![4];
    assert!(register_files(&context, &scans, &[0; 4], &options).unwrap_err().to_string().contains("fixed"));
}

/// A survey of five stations, of which those with a `stored` pose are fixed. The others have none.
fn with_fixed(context: &Context, stored: [Option<Pose>; 5]) -> Survey {
    let scans: Vec<Scan> = (0..5).map(|own| station(context, own, stored[own])).collect();
    let fixed = (0..5).filter(|&own| stored[own].is_some()).collect();
    one_file(context, &scans, &RegisterOptions { fixed, ..Default::default() })
}

#[test]
fn no_free_station_is_placed_between_fixed_ones_that_contradict_each_other() {
    let context = testing::cpu();
    let survey =
        |error: Pose| with_fixed(&context, [Some(truth(0)), None, None, None, Some(truth(4) * error)]);
    for metres in [0.4, 3.0, 300.0] {
        let survey = survey(error(metres, 0.0));
        assert_eq!(statuses(&survey), [Fixed, NotPlaced, NotPlaced, NotPlaced, Fixed]);
        let conflict = survey.conflict.unwrap();
        assert!(
            (conflict.discrepancy.distance - metres).abs() < 0.02 && !conflict.is_first_wrong,
            "{conflict:?}"
        );
    }
    assert_eq!(statuses(&survey(error(0.03, 0.03))), [Fixed, Linked, Linked, Linked, Fixed]);
}

#[test]
fn a_third_fixed_station_shows_which_one_is_wrong() {
    for wrong in [0, 2] {
        let mut stored = [Some(truth(0)), None, Some(truth(2)), None, Some(truth(4))];
        stored[wrong] = Some(truth(wrong) * error(2.0, 10.0));
        let conflict = with_fixed(&testing::cpu(), stored).conflict.unwrap();
        assert!(conflict.is_first_wrong && conflict.scans[0] == wrong, "{conflict:?}");
    }
}

#[test]
fn a_station_that_stays_at_its_stored_pose_still_shows_that_fixed_ones_conflict() {
    let (context, options) = (testing::cpu(), RegisterOptions { fixed: vec![0, 2], ..Default::default() });
    for metres in [1.0, 6.0] {
        let scans = stations(&context, &[truth(0), truth(1), truth(2) * error(metres, 0.0)]);
        let conflict = one_file(&context, &scans, &options).conflict.unwrap();
        assert!((conflict.discrepancy.distance - metres).abs() < 0.02, "{conflict:?}");
    }
}
