//! The swarms, on a test function or on a Python one.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use tiepoint::{Objective, SwarmOptions, TestFunction, TestProblem, jobs};

use crate::arguments::take;
use crate::call::{Call, fields};

const FUNCTIONS: [(&str, TestFunction); 5] = [
    ("sphere", TestFunction::Sphere),
    ("rosenbrock", TestFunction::Rosenbrock),
    ("rastrigin", TestFunction::Rastrigin),
    ("ackley", TestFunction::Ackley),
    ("griewank", TestFunction::Griewank),
];

pub fn swarm(call: &mut Call) -> PyResult<()> {
    let (function, plot, mut options) = (
        call.arguments.need::<Bound<PyAny>>("function")?,
        call.arguments.path("plot")?,
        SwarmOptions::default(),
    );
    take!(call => options: swarms, particles, steps, exchange_every, patience);
    options.seed = call.seed;
    let minimum = if function.is_callable() {
        let (bounds, function, raised): (Vec<[f64; 2]>, _, _) =
            (call.arguments.need("bounds")?, function.unbind(), &call.raised);
        // Python has wrapped the function, to take the points in a row and to check what it gives.
        let batch = |points: &[f64], values: &mut [f64]| {
            raised.calling(|py| {
                let found: PyReadonlyArray1<f64> =
                    function.bind(py).call1((numpy::PyArray1::from_slice(py, points),))?.extract()?;
                values.iter_mut().zip(found.as_array()).for_each(|(value, found)| *value = *found);
                Ok(())
            })
        };
        let mut objective = Objective::default();
        objective.batch = Some(&batch);
        call.judged(|context| jobs::minimise(context, &objective, &bounds, plot.as_deref(), &options))?
    } else {
        let mut problem = TestProblem::default();
        problem.function = call.arguments.choice("function", &FUNCTIONS)?;
        take!(call => problem: rotated; bounds);
        problem.dimensions = call.arguments.get("dimensions")?.unwrap_or(problem.dimensions);
        call.judged(|context| jobs::swarm(context, &problem, plot.as_deref(), &options))?
    };
    fields!(call:
        position = call.column(minimum.position)?,
        value = minimum.value,
        history = call.column(minimum.history)?,
        evaluations = minimum.evaluations,
        restarts = minimum.restarts,
    );
    Ok(())
}
