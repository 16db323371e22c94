use std::f64::consts::{E, TAU};

use tiepoint_core::cuda::{Nvrtc, Target};
use tiepoint_core::testing::{assert_kernels_compile, cpu, cuda, reopen};
use tiepoint_core::{Context, Device, Error, Result, cuda_test, device_tests};

use crate::objective::with_text;
use crate::{Minimum, Objective, SwarmOptions, TestFunction, TestProblem, minimise, random};

device_tests!(pipeline:
    every_function_is_solved_in_few_dimensions,
    a_minimum_on_the_bounds_is_reached_from_inside,
    nan_is_never_the_best,
    threads_change_nothing_and_the_seed_does,
    exchange_and_restarts_each_help,
    bad_bounds_and_sizes_are_named,
    an_objective_for_the_other_device_is_refused,
);

const FUNCTIONS: [TestFunction; 5] = [
    TestFunction::Sphere,
    TestFunction::Rosenbrock,
    TestFunction::Rastrigin,
    TestFunction::Ackley,
    TestFunction::Griewank,
];
const BROKEN: &str = "__device__ double objective(const double* x, int, const double*) {\n    return y;\n}";

fn steps(steps: usize) -> SwarmOptions {
    SwarmOptions { steps, ..SwarmOptions::default() }
}

/// `expression` is `closure` in CUDA, where `data[0]` is 3.
fn solve(
    context: &Context,
    closure: fn(&[f64]) -> f64,
    expression: &str,
    bounds: &[[f64; 2]],
    options: &SwarmOptions,
) -> Result<Minimum> {
    let source = format!(
        "__device__ double objective(const double* x, int, const double* data) {{ return {expression}; }}"
    );
    minimise(
        context,
        &Objective { closure: Some(&closure), ..Objective::cuda(&source, &[3.0]) },
        bounds,
        options,
    )
}

/// A function with many dents, whose arithmetic is exact on both devices.
fn dented(context: &Context, options: &SwarmOptions) -> Minimum {
    let closure = |x: &[f64]| (x[0] - x[0].floor()) + (x[1] - 3.0).abs().floor() + (x[2] * x[0]).abs();
    let expression = "(x[0] - floor(x[0])) + floor(fabs(x[1] - data[0])) + fabs(x[2] * x[0])";
    solve(context, closure, expression, &[[1.5, 40.0], [-50.0, 50.0], [-1.0, 9.0]], options).unwrap()
}

fn every_function_is_solved_in_few_dimensions(context: &Context) {
    for (function, rotated) in
        FUNCTIONS.into_iter().flat_map(|function| [(function, false), (function, true)])
    {
        let found = TestProblem { function, dimensions: 2, bounds: None, rotated }
            .minimise(context, &steps(400))
            .unwrap();
        let centre = f64::from(function == TestFunction::Rosenbrock);
        assert!(
            found.value < 1e-8 && found.position.iter().all(|x| (x - centre).abs() < 1e-3),
            "{function:?}: {}",
            found.value
        );
        assert!(found.history.is_sorted_by(|a, b| a >= b) && found.history[399] == found.value);
        assert_eq!(found.evaluations, 8 * 32 * 400);
        // Equal bounds leave one point, where the device's function must be the host's.
        let fixed = TestProblem { function, dimensions: 5, bounds: Some([0.3; 2]), rotated: false }
            .minimise(context, &steps(1))
            .unwrap();
        assert!((fixed.value - function.value([0.3 - centre; 5].into_iter())).abs() < 1e-10);
    }
}

fn a_minimum_on_the_bounds_is_reached_from_inside(context: &Context) {
    let bounds = [[-1.0, 2.0], [5.0, 6.0], [7.0, 7.0]];
    let found =
        solve(context, |x| x[1] - 3.0 * x[0] + x[2], "x[1] - data[0] * x[0] + x[2]", &bounds, &steps(150))
            .unwrap();
    assert!((6.0..6.0 + 1e-9).contains(&found.value), "{}", found.value);
    assert!(found.position.iter().zip(bounds).all(|(x, [low, high])| (low..=high).contains(x)));
}

fn nan_is_never_the_best(context: &Context) {
    let root =
        |bounds| solve(context, |x| (x[0] - 3.0).sqrt(), "sqrt(x[0] - data[0])", &[bounds], &steps(150));
    let found = root([-100.0, 4.0]).unwrap();
    assert!(
        found.position[0] >= 3.0 && found.value < 1e-3 && !found.history.iter().any(|value| value.is_nan())
    );
    assert!(matches!(root([-100.0, 2.0]), Err(Error::NoReliableResult(reason)) if reason.contains("NaN")));
}

fn threads_change_nothing_and_the_seed_does(context: &Context) {
    let options = SwarmOptions { particles: 1500, swarms: 5, exchange_every: 7, patience: 3, ..steps(30) };
    let [one, three] = [1, 3].map(|threads| dented(&reopen(context, Some(threads), None), &options));
    assert!(one == three && one.restarts > 0);
    assert_ne!(one.history, dented(context, &SwarmOptions { seed: 1, ..options }).history);
}

fn exchange_and_restarts_each_help(context: &Context) {
    let total = |dimensions, swarms, exchange_every, patience| -> f64 {
        let problem = TestProblem { function: TestFunction::Rastrigin, dimensions, ..TestProblem::default() };
        let options =
            |seed| SwarmOptions { swarms, particles: 10, steps: 1000, exchange_every, patience, seed };
        (0..8).map(|seed| problem.minimise(context, &options(seed)).unwrap().value).sum()
    };
    let [apart, exchanging] = [0, 50].map(|every| total(12, 8, every, 0));
    assert!(exchanging < 0.5 * apart, "{apart} {exchanging}");
    let [stuck, restarting] = [0, 20].map(|patience| total(4, 1, 0, patience));
    assert!(restarting < 0.7 * stuck, "{stuck} {restarting}");
}

fn bad_bounds_and_sizes_are_named(context: &Context) {
    let problem = |bounds: &[[f64; 2]], options| {
        solve(context, |x| x[0], "x[0]", bounds, &options).unwrap_err().to_string()
    };
    assert!(problem(&[[0.0, 1.0], [2.0, -2.0]], steps(1)).contains("coordinate 2 are inverted"));
    assert!(problem(&[[f64::NAN, 1.0]], steps(1)).contains("must be numbers"));
    assert!(problem(&[[0.0, f64::INFINITY]], steps(1)).contains("must be numbers"));
    assert!(problem(&[], steps(1)).contains("no bounds"));
    assert!(problem(&[[0.0, 1.0]], steps(0)).contains("steps is 0"));
    assert!(
        problem(&[[0.0, 1.0]], SwarmOptions { swarms: 1 << 16, particles: 1 << 20, ..steps(1) })
            .contains("at most")
    );
    let (tight, many) =
        (reopen(context, None, Some(1 << 20)), SwarmOptions { particles: 1 << 16, ..steps(1) });
    assert!(matches!(solve(&tight, |x| x[0], "x[0]", &[[0.0, 1.0]], &many), Err(Error::OutOfMemory(_))));
}

fn an_objective_for_the_other_device_is_refused(context: &Context) {
    let objective = if context.device() == Device::Cpu {
        Objective::cuda(BROKEN, &[])
    } else {
        Objective::closure(&|x| x[0])
    };
    let error = minimise(context, &objective, &[[0.0, 1.0]], &steps(1)).unwrap_err();
    assert!(error.to_string().contains("cannot run on"), "{error}");
}

cuda_test! {
    fn the_gpu_flies_the_paths_of_the_cpu() {
        for (swarms, particles) in [(1, 2), (3, 33), (7, 1500)] {
            let options = SwarmOptions { swarms, particles, exchange_every: 7, patience: 5, ..steps(60) };
            assert_eq!(dented(&cuda(), &options), dented(&cpu(), &options));
        }
    }
}

cuda_test! {
    fn the_gpu_passes_on_the_message_of_the_compiler() {
        let error = minimise(&cuda(), &Objective::cuda(BROKEN, &[]), &[[0.0, 1.0]], &steps(1)).unwrap_err();
        assert!(matches!(error, Error::InvalidInput(message) if message.contains("objective.cu(2)")));
    }
}

#[test]
fn the_functions_are_those_of_the_textbooks() {
    let [x, y]: [f64; 2] = [0.7, -2.4];
    let (squares, waves) = (x * x + y * y, (TAU * x).cos() + (TAU * y).cos());
    let wanted = [
        squares,
        100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2),
        20.0 + squares - 10.0 * waves,
        20.0 + E - 20.0 * (-0.2 * (squares / 2.0).sqrt()).exp() - (waves / 2.0).exp(),
        1.0 + squares / 4000.0 - x.cos() * (y / 2f64.sqrt()).cos(),
    ];
    for (function, wanted) in FUNCTIONS.into_iter().zip(wanted) {
        let centre = f64::from(function == TestFunction::Rosenbrock);
        assert!(
            (function.value([x - centre, y - centre].into_iter()) - wanted).abs() < 1e-10,
            "{function:?}"
        );
    }
}

#[test]
fn random_pairs_fill_the_square_evenly() {
    let mut counts = [0; 64];
    for (step, counter) in (0..64_000).map(|index| (index / 250, index % 250)) {
        let [x, y] = random::uniform(random::key(0, step), counter).map(|value| (8.0 * value) as usize);
        counts[8 * y + x] += 1;
    }
    assert!(counts.iter().all(|count| (870..1130).contains(count)), "{counts:?}");
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    assert_kernels_compile(&[&crate::flight::KERNELS]);
    let nvrtc = Nvrtc::find(u32::MAX).unwrap();
    let compile = |source, target| with_text(source, |text| nvrtc.compile_text(text, Target::Cubin(target)));
    for architecture in [75, 90] {
        compile(crate::functions::SOURCE, architecture).unwrap();
    }
    let message = |source| compile(source, 75).unwrap_err().to_string();
    assert!(message(BROKEN).contains("objective.cu(2): error: identifier \"y\" is undefined"));
    assert!(message("").contains("\"objective\" is undefined"));
    assert!(message("int a;\0").contains("NUL"));
}
