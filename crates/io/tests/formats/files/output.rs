//! An output appears whole or not at all, and never replaces an input.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tiepoint_io::{Output, Pending};

use crate::files::assert_refused;

fn pending(path: &Path, text: &str) -> Pending {
    Output::create(path, &[]).unwrap().write(|writer| writer.write_all(text.as_bytes())).unwrap()
}

#[test]
fn only_a_commit_changes_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let files = || fs::read_dir(&folder).unwrap().count();
    let output = Output::create(&path, &[]).unwrap();
    assert_eq!(files(), 0);
    pending(&path, "old").commit().unwrap();
    drop(pending(&path, "dropped"));
    assert_refused(output.write(|_| Err(io::ErrorKind::StorageFull.into())), "free some space");
    assert_eq!((files(), fs::read_to_string(&path).unwrap().as_str()), (1, "old"));
    pending(&path, "new").commit().unwrap();
    assert_eq!((files(), fs::read_to_string(&path).unwrap().as_str()), (1, "new"));
}

#[test]
fn a_bad_path_is_refused_before_the_work() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let input = at("input.png");
    fs::write(&input, "pixels").unwrap();
    fs::hard_link(&input, at("linked.png")).unwrap();
    for name in ["input.png", "./input.png", "linked.png"] {
        assert_refused(Output::create(&at(name), &[&at("absent.png"), &input]), "also an input");
    }
    assert_refused(Output::create(folder.path(), &[]), "directory");
    assert_refused(Output::create(&at("new.png/"), &[]), "directory");
    assert_refused(Output::create(&at("absent/out.png"), &[]), "folder does not exist");
    let mut permissions = fs::metadata(&input).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&input, permissions).unwrap();
    assert_refused(Output::create(&input, &[]), "read-only");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let mode = |name| fs::metadata(at(name)).unwrap().permissions().mode() & 0o777;
    fs::write(at("ordinary"), "").unwrap();
    symlink("target", at("link")).unwrap();
    pending(&at("link"), "first").commit().unwrap();
    assert_eq!(mode("target"), mode("ordinary"));
    fs::set_permissions(at("target"), fs::Permissions::from_mode(0o640)).unwrap();
    pending(&at("link"), "second").commit().unwrap();
    assert!(at("link").is_symlink());
    assert_eq!((mode("target"), fs::read_to_string(at("target")).unwrap().as_str()), (0o640, "second"));
    assert_refused(Output::create(&at("link"), &[&at("target")]), "also an input");
    symlink("cycle", at("cycle")).unwrap();
    assert_refused(Output::create(&at("cycle"), &[]), "cannot be written");
}

#[test]
fn only_the_temporary_files_of_ended_runs_are_removed() {
    let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let names = |folder: &Path| {
        let mut names: Vec<_> = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    };
    let _own = pending(&first.path().join("out.csv"), "");
    let lease = names(first.path()).remove(0);
    let [ended, live, orphan] =
        ["A", "B", "C"].map(|letter| lease[..lease.len() - 10].to_owned() + &letter.repeat(10));
    let elsewhere = ".tiepoint-00000000-AAAAAAAAAA".to_owned();
    let mut kept = vec![format!("{live}-file"), live.clone(), elsewhere, ".tiepoint-notes".into()];
    for name in kept.iter().chain(&[format!("{ended}-file"), format!("{orphan}-file"), ended.clone()]) {
        fs::write(second.path().join(name), "").unwrap();
    }
    fs::create_dir_all(second.path().join(format!("{ended}-folder/inner"))).unwrap();
    let held = fs::File::open(second.path().join(live)).unwrap();
    held.lock().unwrap();
    Output::create(&second.path().join("out.csv"), &[]).unwrap();
    kept.sort();
    assert_eq!(names(second.path()), kept);
}
