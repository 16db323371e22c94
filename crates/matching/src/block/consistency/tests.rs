use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use nalgebra::Vector3;
use tiepoint_core::testing::cpu;

use super::*;
use crate::block::simulated::{SIZE, View, scatter, ties, yaw};
use crate::geometry::spread;

/// Views of points. No camera states its focal length.
struct Simulation {
    views: Vec<View>,
    points: Vec<Vector3<f64>>,
    pairs: Vec<(VerifiedPair, Vec<[u32; 2]>)>,
}

impl Simulation {
    /// Adds a pair of those `matches` that its photos see, if they are enough. It has tie points in so many `cells`.
    fn tie(&mut self, photos: Pair, cells: u32, matches: impl Iterator<Item = [usize; 2]>) -> bool {
        let [a, b] = photos.map(|photo| &self.views[photo]);
        let all = ties([a, b], &self.points, matches);
        let pair = VerifiedPair {
            photos,
            overlap: Overlap { ties: all.len(), cells: [(1 << cells) - 1; 2] },
            matrix: Some(a.matrix_to(b)),
            evidence: Evidence { sample: spread(&all, Evidence::SAMPLE_SIZE).collect(), contradiction: None },
            joins_opposite_halves: false,
        };
        self.pairs.extend((all.len() >= 15).then(|| (pair, all.iter().map(|tie| tie.features).collect())));
        all.len() >= 15
    }

    fn block(&self) -> VerifiedBlock {
        VerifiedBlock {
            cameras: vec![CameraPrior::pinhole(SIZE, None); self.views.len()],
            camera_indices: (0..self.views.len()).collect(),
            features: vec![self.points.len(); self.views.len()],
            pairs: self.pairs.iter().map(|pair| pair.0.clone()).collect(),
        }
    }

    fn dropped(&self, block: &VerifiedBlock) -> BTreeMap<Pair, Inconsistency> {
        let reads = AtomicUsize::new(0);
        let inliers = |index: usize| {
            reads.fetch_add(1, Ordering::Relaxed);
            Ok(self.pairs[index].1.clone())
        };
        let verdicts = block.inconsistencies(&cpu(), inliers).unwrap();
        assert!(reads.into_inner() <= 2 * self.pairs.len());
        block.pairs.iter().zip(verdicts).filter_map(|(pair, verdict)| Some((pair.photos, verdict?))).collect()
    }
}

const RING: usize = 24;
const HALF: usize = 600;

/// The points of the tower that face a view of the ring.
fn facing(view: usize) -> impl Iterator<Item = usize> {
    (0..2 * HALF).filter(move |index| (index + 2 * HALF + 150 - view * 2 * HALF / RING) % (2 * HALF) < 300)
}

/// A ring of views around a tower whose point `index + HALF` lies opposite its point `index`.
fn tower() -> Simulation {
    let point = |index: usize| {
        let near = scatter(5, index % HALF).component_mul(&Vector3::new(0.0, 3.0, 0.7)) - 4.0 * Vector3::z();
        yaw(180.0 * index as f64 / HALF as f64) * near
    };
    let view = |index: usize| {
        let degrees = 360.0 * index as f64 / RING as f64;
        let centre: Vector3<f64> = scatter(6, index) - Vector3::new(0.0, 0.0, 12.0);
        View::new(900.0, (yaw(degrees) * centre).into(), degrees)
    };
    let (views, points) = ((0..RING).map(view).collect(), (0..2 * HALF).map(point).collect());
    let mut tower = Simulation { views, points, pairs: Vec::new() };
    for (a, step) in (0..RING).flat_map(|a| [(a, 1), (a, 2)]) {
        let b = (a + step) % RING;
        assert!(tower.tie([a.min(b), a.max(b)], 50 - 20 * step as u32, facing(a).map(|index| [index; 2])));
    }
    tower
}

#[test]
fn the_far_side_of_a_symmetric_tower_is_dropped_although_its_pairs_are_more_and_agree() {
    let (mut tower, mut wrong) = (tower(), Vec::new());
    for (a, b) in (0..RING).flat_map(|a| (a + 10..RING.min(a + 15)).map(move |b| (a, b))) {
        assert!(tower.tie([a, b], 20, facing(a).map(|index| [index, (index + HALF) % (2 * HALF)])));
        wrong.push([a, b]);
    }
    let dropped = tower.dropped(&tower.block());
    assert!(wrong.len() > 2 * RING && dropped.keys().eq(&wrong), "{dropped:?}");
    assert!(dropped.values().all(|why| matches!(why, Inconsistency::Rotation(own) if own.error > 3.0)));
    tower.pairs.reverse();
    assert_eq!(tower.dropped(&tower.block()), dropped);
}

#[test]
fn right_pairs_stay_when_a_tag_states_a_wrong_focal_length() {
    let tower = tower();
    for stated in [300.0, 4000.0] {
        let mut block = tower.block();
        block
            .cameras
            .iter_mut()
            .step_by(5)
            .for_each(|camera| *camera = CameraPrior::pinhole(SIZE, Some(stated)));
        assert_eq!(tower.dropped(&block), BTreeMap::new());
    }
}

/// The points of one window.
const WINDOW: usize = 40;

/// A flat facade with one window for each view, and each view tied to the next three, but for the pairs `left_out`.
fn facade(views: usize, left_out: &[Pair]) -> Simulation {
    let point = |index: usize| {
        scatter(7, index % WINDOW).component_mul(&Vector3::new(0.5, 3.0, 0.0))
            + Vector3::new((index / WINDOW) as f64, 0.0, 10.0)
    };
    let view =
        |index: usize| View::new(900.0, (Vector3::x() * index as f64 + 0.4 * scatter(8, index)).into(), 0.0);
    let points = (0..(views + 8) * WINDOW).map(point).collect();
    let mut facade = Simulation { views: (0..views).map(view).collect(), points, pairs: Vec::new() };
    for pair in (0..views).flat_map(|a| (a + 1..views.min(a + 4)).map(move |b| [a, b])) {
        assert!(
            left_out.contains(&pair) || facade.tie(pair, 30, windows_near(pair[0]).map(|index| [index; 2]))
        );
    }
    facade
}

fn windows_near(view: usize) -> std::ops::Range<usize> {
    view.saturating_sub(3) * WINDOW..(view + 7) * WINDOW
}

#[test]
fn a_pair_that_is_one_window_off_is_dropped_however_trusted_it_is_in_a_long_block() {
    let wrong = [[4, 6], [150, 151], [1101, 1104]];
    let mut facade = facade(1200, &wrong);
    for (pair, cells) in wrong.into_iter().zip([60, 60, 10]) {
        assert!(facade.tie(pair, cells, windows_near(pair[0]).map(|index| [index, index + WINDOW])));
    }
    let dropped = facade.dropped(&facade.block());
    assert!(dropped.keys().eq(&wrong), "{dropped:?}");
    assert!(dropped.values().all(|why| matches!(why, Inconsistency::TiePoints { .. })));
}

#[test]
fn a_contradicted_pair_stays_only_if_third_photos_confirm_it() {
    let contradiction = Contradiction { expected: 900, found: 3 };
    for (views, wanted) in [(2, Some(Inconsistency::MissingFeatures(contradiction))), (4, None)] {
        let facade = facade(views, &[]);
        let mut block = facade.block();
        block.pairs[0].evidence.contradiction = Some(contradiction);
        assert_eq!(facade.dropped(&block), wanted.map(|why| ([0, 1], why)).into_iter().collect());
        block.pairs[0].joins_opposite_halves = true;
        let wanted = wanted.map(|_| ([0, 1], Inconsistency::OppositeHalves));
        assert_eq!(facade.dropped(&block), wanted.into_iter().collect());
    }
}
