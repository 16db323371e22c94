use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::types::Value;
use serde_json::json;
use tiepoint::jobs::{BlockOutputs, Pairs, match_all};
use tiepoint::{BlockOptions, ContextOptions, Device, Error};
use tiepoint_core::testing::first_device_fails;
use tiepoint_core::{Context, device_tests};
use tiepoint_image::synthetic::Texture;
use tiepoint_synthetic::Flight;

use crate::Desk;

static FLIGHT: LazyLock<Flight> = LazyLock::new(|| Flight::new([240, 180], 9));
const COMMAND: &str = "match-all photos --device cpu --colmap";

fn flight(views: usize) -> Desk {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("photos/day 2")).unwrap();
    (0..views).for_each(|view| desk.save(&format!("photos/{view}.jpg"), &FLIGHT.view(view).photo()));
    desk
}

/// Every row of every table.
pub fn content(desk: &Desk, name: &str) -> Vec<Vec<Value>> {
    let database = Connection::open(desk.path(name)).unwrap();
    let rows = |query: &str| -> Vec<Vec<Value>> {
        let mut statement = database.prepare(query).unwrap();
        let columns = statement.column_count();
        statement
            .query_map([], |row| (0..columns).map(|column| row.get(column)).collect())
            .unwrap()
            .map(Result::unwrap)
            .collect()
    };
    let table = |name: &Vec<Value>| match &name[0] {
        Value::Text(name) => rows(&format!("SELECT * FROM {name} ORDER BY 1")),
        _ => panic!(),
    };
    rows("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1").iter().flat_map(table).collect()
}

fn counts(report: &serde_json::Value) -> [u64; 3] {
    ["images", "images_added", "pairs_tried"].map(|field| report[field].as_u64().unwrap())
}

#[test]
fn an_untidy_folder_is_matched_and_later_runs_add_only_what_is_new() {
    let desk = flight(3);
    desk.save("photos/day 2/l'été \"b\".PNG", &FLIGHT.view(3).photo());
    desk.save("photos/stranger.tif", &Texture(9).image(200, 260));
    desk.save("photos/blank.png", &tiepoint::Image::new(64, 64, 1, vec![9u8; 4096]).unwrap());
    std::fs::copy(desk.path("photos/1.jpg"), desk.path("photos/1 copy.JPEG")).unwrap();
    std::fs::write(desk.path("photos/cut.jpg"), &desk.read("photos/1.jpg")[..3000]).unwrap();
    std::fs::write(desk.path("photos/notes.txt"), "Second flight, light wind.").unwrap();
    let run = || desk.json(&format!("{COMMAND} b.db --preview photos/graph.png"), 0);
    let first = run();
    assert_eq!(
        (counts(&first), &first["groups"], &first["pairs_verified"]),
        ([6, 6, 15], &json!([5, 1]), &json!(10))
    );
    let skipped = first["skipped"].to_string();
    assert!(
        skipped.contains("blank.png\",\"reason\":\"has 0 features")
            && skipped.contains("cut.jpg\",\"reason\":\"is truncated"),
        "{skipped}"
    );
    assert!(
        first["photos"][4]["name"] == "day 2/l'été \"b\".PNG"
            && first["warnings"].to_string().contains("no other photo: stranger.tif")
    );

    let before = content(&desk, "b.db");
    assert!(counts(&run()) == [6, 0, 0] && content(&desk, "b.db") == before);
    desk.save("photos/0.jpg", &FLIGHT.view(0).photo());
    desk.save("photos/4.jpg", &FLIGHT.view(4).photo());
    assert_eq!(counts(&run()), [7, 1, 6]);
    desk.save("photos/2.jpg", &FLIGHT.view(5).photo());
    std::fs::remove_file(desk.path("photos/stranger.tif")).unwrap();
    let last = run();
    assert!(
        counts(&last) == [6, 1, 5] && last["warnings"].to_string().contains("have changed or are gone: 2"),
        "{last}"
    );
    let named = desk.json("match-all photos/0.jpg photos/graph.png --colmap b.db", 0);
    assert!(counts(&named) == [6, 0, 0] && named["skipped"].to_string().contains("preview"));
    assert!(desk.run(&format!("{COMMAND} b.db --seed 4")).stderr.contains("give --seed 0"));
}

#[test]
fn a_moved_folder_goes_on_and_another_flight_is_refused() {
    let desk = flight(2);
    desk.json(&format!("{COMMAND} b.db"), 0);
    std::fs::rename(desk.path("photos"), desk.path("moved")).unwrap();
    assert_eq!(counts(&desk.json("match-all moved --colmap b.db", 0)), [2, 0, 0]);
    std::fs::create_dir(desk.path("photos")).unwrap();
    assert!(desk.run(&format!("{COMMAND} b.db")).stderr.contains("has no JPEG"));
    desk.save("photos/0.jpg", &FLIGHT.view(2).photo());
    assert!(desk.run(&format!("{COMMAND} b.db")).stderr.contains("name that folder with the new ones"));
    let both = desk.json("match-all moved photos --colmap b.db", 0);
    assert!(counts(&both) == [3, 1, 2] && both["photos"][0]["name"] == "moved/0.jpg");
    (0..2).for_each(|view| desk.save(&format!("moved/{view}.jpg"), &FLIGHT.view(30 + view).photo()));
    assert!(desk.run("match-all moved photos --colmap b.db").stderr.contains("2 of its 3 have changed"));
    assert!(
        desk.json(&format!("{COMMAND} c.db"), 3)["reason"].as_str().unwrap().contains("a pair needs two")
    );
}

#[test]
fn listed_pairs_are_tried_and_the_rest_can_follow() {
    let desk = flight(4);
    std::fs::write(desk.path("pairs.csv"), "left,right\r\n1.JPG,0.jpg\r\n0.jpg,1.jpg\r\n2.jpg,3.jpg\r\n")
        .unwrap();
    let report = desk.json(&format!("{COMMAND} b.db --pairs pairs.csv"), 0);
    assert_eq!((counts(&report), &report["groups"]), ([4, 4, 2], &json!([2, 2])));
    assert_eq!(counts(&desk.json(&format!("{COMMAND} b.db"), 0)), [4, 0, 4]);
}

#[test]
fn runs_that_are_killed_end_as_an_unbroken_one_does() {
    let (desk, start) = (flight(72), Instant::now());
    let report = desk.json(&format!("{COMMAND} whole.db"), 0);
    let (whole, tried) = (start.elapsed(), report["pairs_tried"].as_u64().unwrap());
    assert!(report["groups"] == json!([72]) && tried < 72 * 22, "{tried}");
    for kill in 0..6 {
        let mut child =
            desk.command(&format!("{COMMAND} cut.db --threads {}", 1 + kill % 3)).spawn().unwrap();
        std::thread::sleep(whole.mul_f64(0.25 + 0.5 * Texture(5).noise(kill, 0)).min(Duration::from_secs(3)));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    desk.json(&format!("{COMMAND} cut.db"), 0);
    assert!(content(&desk, "cut.db") == content(&desk, "whole.db"));
    desk.save("photos/72.jpg", &FLIGHT.view(72).photo());
    let added = desk.json(&format!("{COMMAND} cut.db"), 0);
    assert!(
        added["pairs_verified"] == added["photos"][72]["partners"]
            && added["pairs_verified"].as_u64() > Some(5)
    );
}

/// A limit on the size of files fails a write as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_is_named_and_the_work_so_far_is_kept() {
    let desk = flight(3);
    desk.json(&format!("{COMMAND} b.db"), 0);
    (3..9).for_each(|view| desk.save(&format!("photos/{view}.jpg"), &FLIGHT.view(view).photo()));
    let script =
        format!(r#"trap '' XFSZ; ulimit -f {}; exec "$0" {COMMAND} b.db"#, desk.read("b.db").len() / 1024);
    let mut shell = std::process::Command::new("bash");
    let done = shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_tiepoint")])
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert!(
        done.status.code() == Some(1) && String::from_utf8_lossy(&done.stderr).contains("free some space"),
        "{done:?}"
    );
    assert_eq!(counts(&desk.json(&format!("{COMMAND} b.db"), 0)), [9, 6, 33]);
}

fn faults_of_a_device_leave_the_same_database(context: &Context) {
    let desk = flight(8);
    let run = |name: &str, more: Vec<Device>, fault_injector| {
        let mut options = ContextOptions::default();
        (options.device, options.more_devices, options.threads, options.fault_injector) =
            (context.device(), more, Some(4), fault_injector);
        match_all(
            &options,
            &[desk.path("photos")],
            &Pairs::Auto,
            &BlockOutputs::of(desk.path(name)),
            &BlockOptions::default(),
        )
    };
    let (twice, fails) = (
        || vec![context.device()],
        |error: fn(String) -> Error, at: fn(usize, &str, usize) -> bool| {
            Some(std::sync::Arc::new(
                move |seat, stage: &'static str, task| {
                    if at(seat, stage, task) { Err(error("no".into())) } else { Ok(()) }
                },
            ) as _)
        },
    );
    run("alone.db", Vec::new(), None).unwrap();
    assert!(run("dropped.db", twice(), first_device_fails(1)).unwrap().warnings[0].contains("was dropped"));
    let moved =
        run("moved.db", twice(), fails(Error::OutOfMemory, |seat, _, task| task % 2 == seat)).unwrap();
    assert!(moved.work.iter().all(|work| work.tasks == [("features", 4), ("pairs", 14)]));
    assert!(
        run("resumed.db", Vec::new(), fails(Error::Device, |_, stage, task| stage == "pairs" && task == 20))
            .is_err()
    );
    assert_eq!(run("resumed.db", twice(), None).unwrap().result.images_added, 0);
    assert!(
        ["dropped.db", "moved.db", "resumed.db"]
            .iter()
            .all(|name| content(&desk, name) == content(&desk, "alone.db"))
    );
}

device_tests!(pipeline: faults_of_a_device_leave_the_same_database);
