use std::collections::BTreeSet;
use std::sync::LazyLock;

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use tiepoint_core::testing::cpu;
use tiepoint_core::{Context, device_tests};
use tiepoint_image::Image;
use tiepoint_image::synthetic::{Texture, render};
use tiepoint_scene::{BlockOptions, Evidence, Overlap, Photo};
use tiepoint_synthetic::{Flight, Terrain};

use super::*;

static FLIGHT: LazyLock<Flight> = LazyLock::new(|| Flight::new([400, 300], 10));

fn photo(context: &Context, image: &Image) -> Photo {
    Extractor::new(context).extract(image, &BlockOptions::default()).unwrap()
}

fn ties(context: &Context, photos: [&Photo; 2]) -> Option<TwoViewGeometry> {
    tie(context, photos.map(|photo| Resident::new(context, photo.clone()).unwrap()).each_ref(), 0).unwrap()
}

fn ties_show_the_same_ground(context: &Context) {
    // The strips run in turn forwards and backwards, so these two lie side by side.
    let (views, photos) = ([3, 16], [3, 16].map(|view| photo(context, &FLIGHT.view(view).photo())));
    let found = ties(context, photos.each_ref()).unwrap();
    let point = |side: usize, tie: &[u32; 2]| photos[side].keypoints[tie[side] as usize].map(f64::from);
    let right = |tie: &&[u32; 2]| {
        let [a, b] = [0, 1]
            .map(|side| FLIGHT.view(views[side]).point([point(side, tie)[0], point(side, tie)[1]]).unwrap());
        let [p, q] = [0, 1].map(|side| Vector3::new(point(side, tie)[0], point(side, tie)[1], 1.0));
        let line = Matrix3::from(found.fundamental).transpose() * p;
        (a - b).xy().norm() < 1.5 * Terrain::PIXEL && line.dot(&q).abs() < 1.5 * line.xy().norm()
    };
    assert!(
        found.inliers.len() > 300
            && 100 * found.inliers.iter().filter(right).count() > 99 * found.inliers.len()
    );
    assert!(found.homography.is_none() && found.inliers.iter().all(|tie| found.matches.contains(tie)));
    assert!(
        found.overlap.cells.iter().all(|cells| (36..=48).contains(&cells.count_ones())),
        "{:x?}",
        found.overlap
    );
}

fn reversed_ties_go_from_the_second_photo_to_the_first(context: &Context) {
    let zoomed = render(400, 300, |x, y| Texture(1).at(0.8 * x + 30.0, 0.8 * y) as u8);
    let photos = [Texture(1).image(400, 300), zoomed].map(|image| photo(context, &image));
    let found = ties(context, [&photos[1], &photos[0]]).unwrap().reversed();
    let [fundamental, homography] =
        [found.fundamental, found.homography.unwrap()].map(|rows| Matrix3::from(rows).transpose());
    assert!(found.inliers.is_sorted() && found.evidence.sample.len() == Evidence::SAMPLE_SIZE);
    for tie in &found.evidence.sample {
        let [a, b] = tie.pixels.map(|[x, y]| Vector3::new(x, y, 1.0).cast::<f64>());
        let (mapped, line) = (homography * a, fundamental * a);
        assert!((mapped / mapped.z - b).norm() < 3.0 && line.dot(&b).abs() < 3.0 * line.xy().norm());
        assert!(
            found.inliers.contains(&tie.features)
                && photos[0].keypoints[tie.features[0] as usize][..2] == tie.pixels[0]
        );
    }
}

fn a_copy_is_flat_and_a_stranger_has_no_ties(context: &Context) {
    let [own, other] = [1, 2].map(|seed| photo(context, &Texture(seed).image(400, 300)));
    let matrix = ties(context, [&own, &own]).unwrap().homography.unwrap();
    assert!((Matrix3::from(matrix) - Matrix3::identity()).amax() < 1e-3);
    assert_eq!(ties(context, [&own, &other]), None);
}

fn stamps_in_two_corners_tie_nothing(context: &Context) {
    let stamped = |seed| {
        render(400, 300, |x, y| {
            Texture(if (x < 110.0 && y < 50.0) || (x > 290.0 && y > 250.0) { 9 } else { seed }).at(x, y) as u8
        })
    };
    assert_eq!(ties(context, [1, 2].map(|seed| photo(context, &stamped(seed))).each_ref()), None);
}

device_tests!(pipeline: reversed_ties_go_from_the_second_photo_to_the_first, stamps_in_two_corners_tie_nothing, ties_show_the_same_ground, a_copy_is_flat_and_a_stranger_has_no_ties);

/// The cells of `own` that `other` shows too, by the flight's plan.
fn shared_cells(flight: &Flight, own: usize, other: usize) -> u64 {
    let (view, centre, size) = (flight.view(own), flight.centre(other), flight.camera.size());
    let shared = |cell: &usize| {
        let pixel = [0, 1].map(|axis| (2 * [cell % 8, cell / 8][axis] + 1) as f64 * size[axis] as f64 / 16.0);
        (view.point(pixel).unwrap() - centre).xy().abs() < flight.footprint() / 2.0
    };
    (0..64).filter(shared).map(|cell| 1 << cell).sum()
}

/// The pairs that are asked for, among `shots` that are these `views`.
fn plan(flight: &Flight, views: &[usize], shots: Vec<Shot>) -> BTreeSet<Pair> {
    let (mut planner, mut asked) = (Planner::new(cpu().simd(), shots), BTreeSet::new());
    while let round @ [_, ..] = &planner.next_round()[..] {
        for &[a, b] in round {
            assert!(a < b && asked.insert([a, b]));
            let cells = [shared_cells(flight, views[a], views[b]), shared_cells(flight, views[b], views[a])];
            planner.record([a, b], (cells[0].count_ones() > 6).then_some(Overlap { ties: 100, cells }));
        }
    }
    asked
}

fn assert_overlaps_found(flight: &Flight, views: &[usize], asked: &BTreeSet<Pair>) {
    let mut wanted = all_pairs(&vec![true; views.len()]);
    wanted.retain(|&[a, b]| flight.overlap(views[a], views[b]) >= 0.5);
    assert!(wanted.len() > 2 * views.len() && wanted.iter().all(|pair| asked.contains(pair)));
    assert!(asked.len() < 22 * views.len(), "{}", asked.len());
}

#[test]
fn looks_alone_find_the_overlaps_of_shuffled_photos() {
    let (context, flight) = (cpu(), Flight::new([320, 240], 12));
    let views: Vec<usize> = (0..72).map(|place| place * 31 % 72).collect();
    let photos: Vec<Photo> =
        views.par_iter().map(|&view| photo(&context, &flight.view(view).photo())).collect();
    let sample: Vec<_> = photos.iter().flat_map(|photo| Vocabulary::sample(&photo.descriptors)).collect();
    let vocabulary = Vocabulary::learn(context.simd(), &sample);
    let shots = photos.iter().map(|photo| Shot {
        place: None,
        signature: vocabulary.signature(&photo.descriptors),
        is_new: true,
    });
    assert_overlaps_found(&flight, &views, &plan(&flight, &views, shots.collect()));
}

#[test]
fn places_alone_find_them_across_the_date_line_and_new_photos_add_only_their_own() {
    let (flight, views) =
        (Flight::new([320, 240], 20), (0..400).map(|place| place * 31 % 400).collect::<Vec<_>>());
    let signature = Vocabulary::learn(cpu().simd(), &[[1; 128]]).signature(&[]);
    let place = |centre: Vector3<f64>| [-centre.y / 5e4, (centre.x / 5e4 + 359.999) % 360.0 - 180.0];
    let shots = |new: fn(usize) -> bool| {
        (0..400)
            .map(|own| Shot {
                place: Some(place(flight.centre(views[own]))),
                signature: signature.clone(),
                is_new: new(own),
            })
            .collect()
    };
    assert_overlaps_found(&flight, &views, &plan(&flight, &views, shots(|_| true)));
    let added = plan(&flight, &views, shots(|own| own == 77));
    assert!(added.len() >= 12 && added.iter().all(|pair| pair.contains(&77)));
}

#[test]
fn groups_come_by_size_and_pairs_stay_near_their_photos() {
    let (mut graph, overlap) = (Graph::new(6), Overlap { ties: 20, cells: [1, 2] });
    [[0, 4], [1, 5], [3, 5]].into_iter().for_each(|pair| graph.join(pair, overlap));
    assert_eq!(
        (graph.groups(), graph.partners(4)[0].1.cells),
        (vec![vec![1, 3, 5], vec![0, 4], vec![2]], [2, 1])
    );
    assert_eq!(all_pairs(&[false, true, false, true]), [[0, 1], [1, 2], [0, 3], [1, 3], [2, 3]]);

    let chain: Vec<Pair> = (0..999)
        .map(|own| [own * 37 % 1000, (own + 1) * 37 % 1000])
        .map(|[a, b]| [a.min(b), a.max(b)])
        .collect();
    let sorted: Vec<Pair> = chain.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
    assert_eq!(in_local_order(1000, sorted), chain);
}
