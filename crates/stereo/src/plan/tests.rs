use tiepoint_core::Error;

use super::*;
use crate::testing::{model, row, wall_map};

fn sources(plan: &Plan, view: usize) -> Vec<usize> {
    plan.task(view).views[1..].iter().map(|source| source.photo).collect()
}

fn true_coverage(plan: &Plan) -> Vec<Coverage> {
    plan.views().iter().map(|view| Coverage::of_map(view, 0, &wall_map(view))).collect()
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
