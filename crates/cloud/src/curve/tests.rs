use nalgebra::Vector3;
use tiepoint_core::{Context, device_tests};

use super::{Curve, Lattice};
use crate::Point;

fn the_curve_steps_from_each_cell_to_a_neighbour(context: &Context) {
    let cell =
        |number: u32| Vector3::new(number % 16, number / 16 % 16, number / 256).cast().add_scalar(-7.5);
    let points: Vec<Point> = (0..4096).map(|number| Point { at: cell(number), number }).collect();
    let curve = Curve::new(context, &context.upload(&points).unwrap(), Lattice::new(1.0, 7.0)).unwrap();
    assert_eq!(curve.voxel_counts(context).unwrap(), [4096, 512, 64, 8, 1]);
    assert!(curve.keys.into_vec().unwrap().into_iter().eq(0..4096));
    let sorted = curve.points.into_vec().unwrap();
    assert!(
        sorted
            .windows(2)
            .all(|two| (two[0].at - two[1].at).norm() == 1.0 && two[0].at == cell(two[0].number))
    );
}

fn the_deepest_lattice_tells_its_corners_apart(context: &Context) {
    let corner = |number: u32| Vector3::from_fn(|axis, _| if number >> axis & 1 == 1 { 1e9 } else { -1e9 });
    let points: Vec<Point> = (0..16).map(|number| Point { at: corner(number), number }).collect();
    let curve = Curve::new(context, &context.upload(&points).unwrap(), Lattice::new(1.0, 1e8)).unwrap();
    assert_eq!(curve.voxel_counts(context).unwrap(), [[8; 21].as_slice(), &[1]].concat());
}

device_tests!(the_curve_steps_from_each_cell_to_a_neighbour, the_deepest_lattice_tells_its_corners_apart);
