//! Photos of things that look alike, in `match` and `match-all`.

use std::collections::BTreeMap;

use rusqlite::Connection;
use serde_json::{Value, json};
use tiepoint::Image;
use tiepoint_image::Sample;
use tiepoint_image::synthetic::{Texture, render};

use crate::Desk;

const COMMAND: &str = "match-all photos --device cpu --max-keypoints 1000 --colmap";
const VIEWS: usize = 12;

/// One of the views, 30° apart, from near the middle of a square yard. Two opposite walls have the same poster.
fn yard(view: usize) -> Image {
    let (sine, cosine) = (30.0 * view as f64).to_radians().sin_cos();
    let centre = [0, 1, 2].map(|axis| 90.0 * Texture(4).noise(view as i64, axis));
    render(320, 240, |x, y| {
        let ray = [cosine * (x - 159.5) + sine * 260.0, y - 119.5, cosine * 260.0 - sine * (x - 159.5)];
        let to_wall = |axis: usize| (260.0_f64.copysign(ray[axis]) - centre[axis]) / ray[axis];
        let axis = if to_wall(0) < to_wall(2) { 0 } else { 2 };
        let point = [0, 1, 2].map(|own| centre[own] + to_wall(axis) * ray[own]);
        let (along, wall) = (point[2 - axis] * ray[axis].signum(), axis as u64 + u64::from(ray[axis] > 0.0));
        let is_poster = axis == 2 && along.abs() < 70.0 && point[1].abs() < 60.0;
        u8::nearest(Texture(if is_poster { 9 } else { wall }).at(along, point[1]))
    })
}

fn save_views(desk: &Desk, views: impl IntoIterator<Item = usize>) {
    std::fs::create_dir_all(desk.path("photos")).unwrap();
    views.into_iter().for_each(|view| desk.save(&format!("photos/{view}.png"), &yard(view)));
}

/// The tie points that COLMAP would read, by their photos' views, the lower first.
fn tie_points(desk: &Desk, name: &str) -> BTreeMap<[usize; 2], Vec<[u32; 2]>> {
    let query = "SELECT CAST(a.name AS INTEGER), CAST(b.name AS INTEGER), data FROM two_view_geometries
        JOIN images AS a ON a.image_id = pair_id / 2147483647 JOIN images AS b ON b.image_id = pair_id % 2147483647
        WHERE rows > 0 AND config > 0 AND F IS NOT NULL";
    let pair = |row: &rusqlite::Row| {
        let (a, b, data): (u32, u32, Vec<u8>) = row.try_into()?;
        let indices: Vec<u32> = data.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        let mut ties: Vec<[u32; 2]> =
            indices.as_chunks().0.iter().map(|&[p, q]| if a < b { [p, q] } else { [q, p] }).collect();
        ties.sort_unstable();
        Ok(([a.min(b) as usize, a.max(b) as usize], ties))
    };
    let database = Connection::open(desk.path(name)).unwrap();
    database.prepare(query).unwrap().query_map([], pair).unwrap().map(Result::unwrap).collect()
}

fn edit(desk: &Desk, name: &str, statements: &str) {
    Connection::open(desk.path(name)).unwrap().execute_batch(statements).unwrap();
}

fn run(desk: &Desk, name: &str) -> Value {
    desk.json(&format!("{COMMAND} {name}"), 0)
}

#[test]
fn pairs_across_a_yard_are_dropped_and_come_back_as_in_a_fresh_run() {
    let desk = Desk::new();
    save_views(&desk, [6, 0]);
    assert_eq!(run(&desk, "grown.db")["pairs"], 1);
    save_views(&desk, 0..VIEWS);
    let (grown, fresh) = (run(&desk, "grown.db"), run(&desk, "fresh.db"));
    let kept = tie_points(&desk, "fresh.db");
    assert!(kept.keys().all(|[a, b]| !(3..=9).contains(&(b - a))), "{:?}", kept.keys());
    assert!(
        (1..VIEWS).all(|view| kept.contains_key(&[view - 1, view])) && kept.contains_key(&[0, VIEWS - 1])
    );
    assert!(kept == tie_points(&desk, "grown.db") && grown["dropped_pairs"] == fresh["dropped_pairs"]);
    assert!(fresh["pairs"] == kept.len() && fresh["pairs_verified"] == kept.len());
    let dropped = fresh["dropped_pairs"].as_array().unwrap();
    let across = dropped.iter().find(|pair| pair["photos"] == json!(["0.png", "6.png"])).unwrap();
    assert!(across["cause"] == "rotation_cycle" && across["tie_points"].as_u64() > Some(50), "{across}");
    let summary = desk.run(&format!("{COMMAND} fresh.db")).stdout;
    assert!(
        summary.contains(&format!("{} dropped as look-alikes", dropped.len()))
            && summary.contains("dropped 0.png with")
    );
    assert!(tie_points(&desk, "fresh.db") == kept);

    // Without the side walls, nothing shows that there are two posters.
    [2, 3, 4, 8, 9, 10]
        .iter()
        .for_each(|view| std::fs::remove_file(desk.path(&format!("photos/{view}.png"))).unwrap());
    assert!(run(&desk, "grown.db")["pairs_tried"] == 0 && run(&desk, "few.db")["dropped_pairs"] == json!([]));
    let few = tie_points(&desk, "few.db");
    assert!(few.contains_key(&[0, 6]) && few == tie_points(&desk, "grown.db"));
}

#[test]
fn a_database_of_version_2_gets_the_same_verdicts_without_matching_again() {
    let desk = Desk::new();
    save_views(&desk, 0..VIEWS);
    let (fresh, kept) = (run(&desk, "b.db"), tie_points(&desk, "b.db"));
    let before = crate::block::content(&desk, "b.db");
    edit(
        &desk,
        "b.db",
        "REPLACE INTO two_view_geometries (pair_id, rows, cols, data, config, F, E, H)
            SELECT pair_id, rows, 2, data, config, F, E, H FROM tiepoint_dropped;
        DROP TABLE tiepoint_dropped; DROP TABLE tiepoint_evidence; UPDATE tiepoint_block SET format_version = 2",
    );
    assert!(tie_points(&desk, "b.db").len() > kept.len());
    let upgraded = run(&desk, "b.db");
    assert!(upgraded["pairs_tried"] == 0 && upgraded["dropped_pairs"] == fresh["dropped_pairs"]);
    assert!(crate::block::content(&desk, "b.db") == before);

    edit(
        &desk,
        "b.db",
        "UPDATE tiepoint_evidence SET sample = iif(pair_id % 2, x'ff', unhex(replace(hex(sample), '4', 'F')))",
    );
    assert!(run(&desk, "b.db")["pairs"].as_u64() >= fresh["pairs"].as_u64());
}

/// A wall with rows of nearly equal windows in plain frames, seen from `shift` pixels further along.
fn facade(shift: f64, hidden: fn(f64, f64) -> bool, wall: u64) -> Image {
    render(640, 480, |x, y| {
        let (along, [u, v]) = (x + shift, [(x + shift) % 128.0 - 64.0, y % 160.0 - 80.0]);
        u8::nearest(match hidden(x, y) {
            true => Texture(20 + shift as u64).at(x, y),
            false if u.abs().max(v.abs()) < 24.0 => {
                Texture(9).at(u, v) + 0.15 * (Texture(8).at(along, y) - 128.0)
            }
            false if u.abs().max(v.abs()) < 36.0 => 128.0,
            false => Texture(wall).at(along, y),
        })
    })
}

#[test]
fn another_wall_with_the_same_windows_is_refused_and_a_hidden_wall_is_not() {
    let (desk, open) = (Desk::new(), |_, _| false);
    std::fs::create_dir(desk.path("photos")).unwrap();
    desk.save("photos/a.png", &facade(0.0, open, 1));
    desk.save("photos/b.png", &facade(20.0, open, 2));
    let refused = desk.json("match photos/a.png photos/b.png -o ties.csv", 3);
    let reason = refused["reason"].as_str().unwrap();
    assert!(
        reason.contains("distinctive features")
            && reason.contains("--mask")
            && !desk.path("ties.csv").exists()
    );
    let block = desk.json("match-all photos --colmap b.db", 3);
    assert!(
        block["dropped_pairs"][0]["cause"] == "missing_features"
            && block["reason"].to_string().contains("look-alikes")
    );
    assert!(refused["kind"] == "look_alike" && block["kind"] == "look_alike");

    let mostly_hidden = facade(20.0, |x, y| x > 260.0 || y > 240.0, 1);
    let behind_branches = facade(20.0, |x, y| Texture(6).at(0.3 * x, 0.3 * y) > 115.0, 1);
    for right in [facade(20.0, open, 1), facade(520.0, open, 1), mostly_hidden, behind_branches] {
        desk.save("right.png", &right);
        assert!(desk.json("match photos/a.png right.png", 0)["tie_points"].as_u64() > Some(100));
    }
}

#[test]
fn the_opposite_wings_of_a_building_are_listed_as_dropped() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("photos")).unwrap();
    for (name, parts) in [("left", [1, 2]), ("right", [2, 1])] {
        let level = |x: f64, y| Texture(parts[x as usize / 240]).at((x % 240.0 - 119.5).abs(), y);
        desk.save(&format!("photos/{name}.png"), &render(480, 300, |x, y| u8::nearest(level(x, y))));
    }
    let block = desk.json("match-all photos --colmap b.db", 3);
    assert!(
        block["dropped_pairs"][0]["cause"] == "opposite_halves" && block["kind"] == "look_alike",
        "{block}"
    );
}

#[test]
fn stamps_in_two_corners_are_no_overlap_and_do_not_hide_a_small_one() {
    let desk = Desk::new();
    for (name, seed, shift) in [("a.png", 1, 0.0), ("other.png", 2, 0.0), ("beside.png", 1, 350.0)] {
        let level = |x: f64, y: f64| match (y < 50.0 && x < 150.0) || (y > 250.0 && x > 250.0) {
            true => Texture(9).at(x, y),
            false => Texture(seed).at(x + shift, y),
        };
        desk.save(name, &render(400, 300, |x, y| u8::nearest(level(x, y))));
    }
    assert!(desk.json("match a.png other.png", 3)["reason"].to_string().contains("burnt-in date"));
    let beside = desk.json("match a.png beside.png", 0);
    assert!((beside["model"]["matrix"][0][2].as_f64().unwrap() + 350.0).abs() < 0.2, "{beside}");
}
