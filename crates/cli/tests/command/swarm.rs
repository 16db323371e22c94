use crate::Desk;

#[test]
fn a_function_is_solved_and_plotted_alike_on_any_threads() {
    let desk = Desk::new();
    let line = "swarm Rosenbrock --rotated --dimensions 3 --steps 600 --bounds -2,6 --device cpu";
    let [one, three] =
        [1, 3].map(|threads| desk.json(&format!("{line} --threads {threads} --plot {threads}.png"), 0));
    assert!(one["value"].as_f64().unwrap() < 1e-4 && one["evaluations"] == 8 * 32 * 600);
    assert!(one["position"].as_array().unwrap().iter().all(|x| (x.as_f64().unwrap() - 1.0).abs() < 0.05));
    assert!(one["history"] == three["history"] && desk.read("1.png") == desk.read("3.png"));
    assert_ne!(one["history"], desk.json(&format!("{line} --seed 1"), 0)["history"]);
}

#[test]
fn bad_options_are_named() {
    let desk = Desk::new();
    let cases = [
        ("--bounds 3,-3", "inverted"),
        ("--dimensions 1", "from 2 to 1000"),
        ("--swarms 0", "swarms is 0"),
        ("--particles 1000000 --swarms 999", "at most"),
    ];
    for (option, part) in cases {
        let done = desk.run(&format!("swarm sphere {option}"));
        assert!(done.status == 2 && done.stderr.contains(part), "{}", done.stderr);
    }
    let report = desk.json("swarm sphere --bounds 1e299,1e300 --steps 2 --plot p.png", 3);
    assert!(report["reason"].as_str().unwrap().contains("infinite") && !desk.path("p.png").exists());
    assert_eq!(report["kind"], "degenerate");
}
