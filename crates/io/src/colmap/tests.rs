use tiepoint_scene::Contradiction;
use tiepoint_scene::{Evidence, Overlap, Photo, SampledTie, TwoViewGeometry};

use super::*;
use crate::{Fingerprint, Tags};

const FINGERPRINT: Fingerprint = Fingerprint { stamp: [1, 2], hash: -3 };

fn open(path: &Path, options: &BlockOptions) -> Result<Database> {
    Database::open(&Output::create(path, &[])?, "photos".as_ref(), options)
}

fn photo(features: usize) -> Photo {
    Photo {
        size: [40, 30],
        spherical: false,
        keypoints: vec![[1.0, 2.25, 3.0, 0.0]; features],
        descriptors: vec![[7; 128]; features],
    }
}

fn evidence() -> Evidence {
    Evidence {
        sample: vec![SampledTie { features: [0, 1], pixels: [[1.0, 2.25], [7.0, 4.5]] }],
        contradiction: Some(Contradiction { expected: 900, found: 3 }),
    }
}

/// Three photos, of which the first two share a camera and have ties.
fn block(path: &Path) -> Database {
    let mut database = open(path, &BlockOptions::default()).unwrap();
    let tags = Tags {
        camera: Some("x".into()),
        focal_length: Some(50.0),
        place: Some([46.0, -91.0]),
        altitude: Some(9.0),
        ..Tags::default()
    };
    for (name, tags) in
        [("a'; DROP TABLE images; --.jpg", &tags), ("b.jpg", &tags), ("c.jpg", &Tags::default())]
    {
        database.add_photo(name, &photo(2), tags, FINGERPRINT).unwrap();
    }
    let (shift, overlap) =
        ([[2.0, 0.0, 5.0], [0.0, 2.0, 0.0], [0.0, 0.0, 1.0]], Overlap { ties: 1, cells: [u64::MAX, 1] });
    let fundamental = [[0.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -2.0, 0.0]];
    let ties = TwoViewGeometry {
        matches: vec![[0, 1], [1, 0]],
        inliers: vec![[0, 1]],
        fundamental,
        homography: Some(shift),
        overlap,
        evidence: evidence(),
    };
    database
        .add_pair([1, 2], Some(ties))
        .and(database.add_pair([2, 3], None))
        .and(database.commit())
        .unwrap();
    database
}

fn numbers<T: bytemuck::Pod>(database: &Database, query: &str) -> Vec<T> {
    bytemuck::pod_collect_to_vec(
        &database.connection.query_row(query, [], |row| row.get::<_, Vec<u8>>(0)).unwrap(),
    )
}

#[test]
fn it_holds_colmaps_conventions_and_gives_ours_back() {
    let desk = tempfile::tempdir().unwrap();
    drop(block(&desk.path().join("b.db")));
    let mut database = open(&desk.path().join("b.db"), &BlockOptions::default()).unwrap();
    assert_eq!(numbers::<f32>(&database, "SELECT data FROM keypoints")[..4], [1.5, 2.75, 1.5, 0.0]);
    assert_eq!(numbers::<f64>(&database, "SELECT params FROM cameras"), [50.0, 20.0, 15.0, 0.0]);
    assert_eq!(
        numbers::<f64>(&database, "SELECT H FROM two_view_geometries")[..6],
        [2.0, 0.0, 4.5, 0.0, 2.0, -0.5]
    );
    assert_eq!(numbers::<f64>(&database, "SELECT F FROM two_view_geometries")[5..], [1.0, 0.0, -2.0, 0.5]);
    assert_eq!(
        ["cameras", "rigs", "frames", "pose_priors"].map(|table| database.count(table).unwrap()),
        [2, 2, 3, 2]
    );
    assert_eq!(
        (database.photo(2).unwrap(), database.photos().unwrap()[0].place),
        (photo(2), Some([46.0, -91.0]))
    );
    assert_eq!(
        database.pairs().unwrap(),
        [([1, 2], Some(Overlap { ties: 1, cells: [u64::MAX, 1] })), ([2, 3], None)]
    );

    database.follow("there".as_ref(), &[3], &[(1, "b.jpg", FINGERPRINT), (2, "a.jpg", FINGERPRINT)]).unwrap();
    let tables = ["cameras", "rigs", "frames", "frame_data", "keypoints", "matches", "tiepoint_pairs"];
    assert_eq!(tables.map(|table| database.count(table).unwrap()), [1, 1, 2, 2, 2, 1, 1]);
}

#[test]
fn a_pair_that_the_user_removed_stays_out_unless_all_are_gone() {
    let desk = tempfile::tempdir().unwrap();
    let mut database = block(&desk.path().join("b.db"));
    database.set_matched().unwrap();
    database.connection.execute_batch("DELETE FROM two_view_geometries WHERE rows > 0").unwrap();
    assert_eq!(database.pairs().unwrap(), [([2, 3], None), ([1, 2], None)]);
    database.connection.execute_batch("DELETE FROM two_view_geometries").unwrap();
    assert!(database.pairs().unwrap().is_empty() && !database.photos().unwrap()[0].matched);
}

#[test]
fn a_dropped_pair_has_an_empty_row_and_comes_back_unless_the_user_removes_it() {
    let desk = tempfile::tempdir().unwrap();
    let mut database = block(&desk.path().join("b.db"));
    let geometry = |database: &Database| {
        ["data", "F", "H"]
            .map(|column| numbers::<u8>(database, &format!("SELECT {column} FROM two_view_geometries")))
    };
    let (before, pairs) = (geometry(&database), database.pairs().unwrap());
    database.set_dropped(&[[2, 1]]).and(database.set_dropped(&[[1, 2]])).unwrap();
    let empty =
        "two_view_geometries WHERE rows = 0 AND data = x'' AND config = 0 AND coalesce(F, E, H) IS NULL";
    assert!(database.count(empty).unwrap() == 2 && database.pairs().unwrap() == pairs);
    assert_eq!(database.inliers([2, 1]).unwrap(), [[1, 0]]);
    assert_eq!(database.verified_pairs().unwrap()[0].evidence, evidence());
    database.set_dropped(&[]).unwrap();
    assert!(geometry(&database) == before && database.count("tiepoint_dropped").unwrap() == 0);

    database.set_dropped(&[[1, 2]]).unwrap();
    database
        .connection
        .execute_batch("DELETE FROM two_view_geometries WHERE pair_id % 2147483647 = 2")
        .unwrap();
    assert_eq!(database.pairs().unwrap(), [([2, 3], None), ([1, 2], None)]);
    assert!(
        database.verified_pairs().unwrap().is_empty()
            && database.pairs_without_evidence().unwrap().is_empty()
    );
}

#[test]
fn what_is_not_ours_to_change_is_refused_and_left_alone() {
    let desk = tempfile::tempdir().unwrap();
    let refusal = |name: &str, options: &BlockOptions| {
        let before = std::fs::read(desk.path().join(name)).unwrap();
        let error = open(&desk.path().join(name), options).err().unwrap().to_string();
        assert!(std::fs::read(desk.path().join(name)).unwrap() == before);
        error
    };
    let edit = |name: &str, statement| {
        Connection::open(desk.path().join(name)).unwrap().execute_batch(statement).unwrap()
    };
    let (held, usual, mut other) =
        (block(&desk.path().join("b.db")), BlockOptions::default(), BlockOptions::default());
    assert!(refusal("b.db", &usual).contains("locked"));
    drop(held);
    (other.seed, other.max_keypoints) = (9, 500);
    assert!(refusal("b.db", &other).contains("give --max-keypoints 12000 and --seed 0"));
    edit("b.db", "INSERT INTO images (image_id, name, camera_id) VALUES (9, 'theirs.jpg', 1)");
    assert!(refusal("b.db", &usual).contains("changed by another program"));
    edit("b.db", "UPDATE tiepoint_block SET format_version = 4");
    assert!(refusal("b.db", &usual).contains("later version"));
    edit("theirs.db", "PRAGMA journal_mode = WAL; CREATE TABLE images (name)");
    assert!(refusal("theirs.db", &usual).contains("made by another program"));
    std::fs::write(desk.path().join("notes.db"), "Second flight, light wind.").unwrap();
    assert!(refusal("notes.db", &usual).contains("not a database"));
}

#[test]
fn a_full_disk_keeps_what_was_committed() {
    let desk = tempfile::tempdir().unwrap();
    let mut database = block(&desk.path().join("b.db"));
    database.connection.execute_batch("PRAGMA max_page_count = 1").unwrap();
    let error = database.add_photo("d.jpg", &photo(9000), &Tags::default(), FINGERPRINT).unwrap_err();
    assert!(error.to_string().contains("free some space"), "{error}");
    database.commit().unwrap();
    drop(database);
    assert_eq!(open(&desk.path().join("b.db"), &BlockOptions::default()).unwrap().photos().unwrap().len(), 3);
}
