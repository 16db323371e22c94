use tiepoint_core::Error;
use tiepoint_scene::Observation;

use super::*;
use crate::testing::{model, row, wall_depth, wall_map};

fn sources(plan: &Plan, view: usize) -> Vec<usize> {
    plan.task(view).views[1..].iter().map(|source| source.photo).collect()
}

fn true_coverage(plan: &Plan) -> Vec<Coverage> {
    plan.views().iter().map(|view| Coverage::of_map(&plan.task(view.index), 0, &wall_map(view))).collect()
}

fn kind(error: Error) -> RefusalKind {
    error.into_refusal().unwrap().kind
}

#[test]
fn cameras_alone_give_neighbours_and_a_range_that_holds_the_wall() {
    let plan = Plan::new(&row(15), 3200).unwrap();
    let [far, near] = plan.task(7).inverse_depths;
    assert!(far < 1.0 / 7.0 && near > 1.0 / 3.0, "{far} {near}");
    assert!([6, 8].iter().all(|next| sources(&plan, 7).contains(next)), "{:?}", sources(&plan, 7));
}

#[test]
fn coarse_depths_narrow_the_range_and_rank_the_sources() {
    let mut plan = Plan::new(&row(15), 3200).unwrap();
    assert!(plan.revise(&true_coverage(&plan)).unwrap().is_empty());
    let ([far, near], sources) = (plan.task(7).inverse_depths, sources(&plan, 7));
    assert!((0.1..0.16).contains(&far) && (0.25..0.4).contains(&near), "{far} {near}");
    assert!(
        sources.len() == MAX_SOURCES && sources[..4].iter().all(|source| source.abs_diff(7) <= 3),
        "{sources:?}"
    );
}

#[test]
fn cameras_in_one_place_are_refused() {
    let camera = row(1).cameras[0];
    for centres in [&[[3.0, 4.0, 5.0]; 3][..], &[[0.0; 3]]] {
        assert_eq!(kind(Plan::new(&model(camera, centres), 3200).err().unwrap()), RefusalKind::Degenerate);
    }
}

#[test]
fn a_photo_that_nothing_confirms_is_left_out_unless_half_are() {
    let mut plan = Plan::new(&row(6), 3200).unwrap();
    let mut coverage = true_coverage(&plan);
    coverage[2].share = 0.0;
    assert_eq!(plan.revise(&coverage).unwrap(), [2]);
    assert!(sources(&plan, 2).is_empty() && !sources(&plan, 3).contains(&2));
    coverage[..3].fill(Coverage::default());
    assert_eq!(
        kind(Plan::new(&row(6), 3200).unwrap().revise(&coverage).unwrap_err()),
        RefusalKind::InconsistentInput
    );
}

#[test]
fn depths_that_miss_the_points_of_the_model_are_refused() {
    let revised = |scale: f64| {
        let mut model = row(3);
        let middle = Plan::new(&model, 3200).unwrap().views()[1];
        for step in 0..30 {
            let (ray, depth) = wall_depth(&middle, 0, [50 + 2 * step, 20 + 3 * step]);
            model.points.push(ray * depth * scale);
            model.tracks.push((0..3).map(|image| Observation {
                image,
                feature: 0,
                pixel: [0.0; 2],
                deviation: 1.0,
            }));
        }
        let mut plan = Plan::new(&model, 3200).unwrap();
        plan.revise(&true_coverage(&plan))
    };
    assert!(revised(1.0).unwrap().is_empty());
    assert_eq!(kind(revised(1.1).unwrap_err()), RefusalKind::InconsistentInput);
}
