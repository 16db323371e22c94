use crate::Desk;

#[test]
fn each_failure_is_one_line_that_names_its_cause() {
    let desk = Desk::new();
    let whole = desk.read("b.tif");
    let files: [(&str, &[u8]); 4] = [
        ("empty.png", b""),
        ("cut.tif", &whole[..whole.len() / 2]),
        ("text.jpg", b"hello"),
        ("huge.pgm", b"P5 900000 900000 255 "),
    ];
    files.iter().for_each(|(name, bytes)| std::fs::write(desk.path(name), bytes).unwrap());
    let before = desk.files();
    let cases = [
        ("match a.tif missing.png -o t.csv", 1, "missing.png"),
        ("match a.tif two\nlines.png", 1, "two\\nlines.png"),
        ("match empty.png b.tif -o t.csv", 1, "empty.png"),
        ("match a.tif cut.tif -o t.csv", 1, "cut.tif"),
        ("info text.jpg", 1, "text.jpg"),
        ("sift huge.pgm -o f.npz", 1, "limit"),
        ("match a.tif b.tif -o t.csv --preview nowhere/p.png", 1, "folder does not exist"),
        ("convert a.tif -o ./a.tif", 1, "also an input"),
        ("match a.tif b.tif -o t.csv --device cpu --memory 1M", 1, "--memory"),
        ("match a.tif b.tif --device cuda:99", 1, ""),
        ("info a.tif --device cpu,cuda:99", 1, ""),
        ("match a.tif b.tif --warp p.png --preview ./p.png", 1, "two outputs"),
        ("match a.tif b.tif --band 2", 2, "a.tif: band is 2"),
        ("match a.tif b.tif -o t.xlsx", 2, ".csv"),
        ("match a.tif b.tif -o t.tif", 2, "--warp"),
        ("match a.tif b.tif --max-keypoints 1", 2, "at least 100"),
        ("match . b.tif", 1, "match-all"),
        ("register-all .", 1, "name the scans"),
        ("match a.tif b.tif --threads 0", 2, "threads"),
        ("wallis a.tif -o w.tif --window 4", 2, "odd"),
    ];
    for (line, status, cause) in cases {
        let done = desk.run(line);
        assert!(done.status == status && done.stdout.is_empty(), "{line}: {}", done.status);
        assert!(done.stderr.lines().count() == 1 && done.stderr.contains(cause), "{line}: {}", done.stderr);
    }
    assert_eq!(desk.files(), before);
}

#[test]
fn wrong_usage_is_status_two() {
    let desk = Desk::new();
    for line in [
        "match a.tif",
        "match a.tif b.tif --model spline",
        "info a.tif --memory lots",
        "info a.tif --device gpu",
        "nothing",
    ] {
        assert_eq!(desk.run(line).status, 2, "{line}");
    }
    assert_eq!(desk.run("match --help").status, 0);
}

#[test]
fn a_cancelled_job_keeps_the_old_output() {
    let desk = Desk::new();
    std::fs::write(desk.path("t.csv"), "old").unwrap();
    let (mut context, mut outputs) =
        (tiepoint::ContextOptions::default(), tiepoint::jobs::PairOutputs::default());
    (outputs.ties, outputs.preview) = (Some(desk.path("t.csv")), Some(desk.path("p.png")));
    // By then the tie points are on disk, under their temporary name.
    let cancel = context.cancel.clone();
    context.progress = Some(std::sync::Arc::new(move |progress| {
        if progress.stage == "preview" {
            cancel.cancel();
        }
    }));
    let ended = tiepoint::jobs::match_pair(
        &context,
        &["a.tif", "b.tif"].map(|name| tiepoint::jobs::BandInput::of(desk.path(name))),
        &outputs,
        &Default::default(),
    );
    assert!(matches!(ended, Err(tiepoint::Error::Cancelled)));
    assert_eq!((desk.read("t.csv"), desk.files().len()), (b"old".to_vec(), 3));
}

#[cfg(unix)]
#[test]
fn a_signal_ends_even_one_long_step_and_leaves_nothing() {
    let desk = Desk::new();
    tiepoint::write_cloud(&desk.path("c.ply"), &tiepoint_cloud::synthetic::terrain(300_000, 1.0, 1)).unwrap();
    let before = desk.files();
    // Every point is every other's neighbour, which would take hours.
    let mut child = desk.command("fpfh c.ply --radius 9 -o f.npy --device cpu --threads 1").spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(3));
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), desk.files()), (Some(130), before));
}

#[test]
fn a_memory_budget_that_is_too_small_for_a_cloud_is_refused() {
    let desk = Desk::new();
    tiepoint::write_cloud(&desk.path("hill.ply"), &tiepoint_cloud::synthetic::terrain(20_000, 60.0, 1))
        .unwrap();
    for line in ["clean hill.ply -o out.ply", "fpfh hill.ply --radius 1 -o out.npy"] {
        let refused = desk.run(&format!("{line} --memory 1M"));
        assert!(
            refused.status == 1 && refused.stderr.contains("20000 points need about"),
            "{}",
            refused.stderr
        );
        desk.json(&format!("{line} --memory 16M"), 0);
    }
}
