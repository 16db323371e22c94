//! The columns that make a control point a check point, or turn it off.

use crate::text::{Table, plain_name, quoted, words};

/// The whole names of columns in which yes means a check point.
const ROLE_NAMES: &[&str] = &["role", "check", "checkpoint", "ischeck", "type", "kind", "usage"];
/// Those in which no means a check point.
const CONTROL_NAMES: &[&str] = &["control", "fit"];
/// Words in the names of columns in which no turns a point off.
const ENABLING_WORDS: &[&str] = &[
    "status", "state", "enable", "enabled", "active", "aktiv", "use", "used", "include", "included", "valid",
    "on", "selected",
];
/// Those of columns in which yes turns it off. In a cell, each of these turns it off too.
const DISABLING_WORDS: &[&str] = &[
    "disable",
    "disabled",
    "inactive",
    "deactivated",
    "unused",
    "exclude",
    "excluded",
    "ignore",
    "ignored",
    "skip",
    "skipped",
    "omit",
    "omitted",
    "reject",
    "rejected",
    "invalid",
    "outlier",
    "blunder",
    "deleted",
    "removed",
];
/// With one of these, a name is about the receiver or the place, as in `Solution status`.
const OTHER_SUBJECTS: &[&str] =
    &["solution", "fix", "rtk", "gps", "gnss", "satellites", "sats", "land", "plane", "measured", "surveyed"];

/// What a cell says of its point.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Control,
    Check,
    Disabled,
}

/// A column that says such things.
pub struct StatusColumn {
    pub column: usize,
    /// What yes means in it, and what no means.
    answers: [Status; 2],
    /// What an empty cell means, if that can be told.
    blank: Option<Status>,
}

enum Word {
    Plain(Status),
    /// Yes or no, which the column's name gives a meaning.
    Answer(bool),
}

impl StatusColumn {
    /// The column, if its `name` or one of its cells shows that it holds a status. Without a header, a yes does too.
    pub fn find(table: &Table, column: usize, name: Option<&str>) -> Option<Self> {
        let said = || table.column(column).filter_map(word);
        let is_telling = |cell: &str| match word(cell) {
            Some(Word::Plain(status)) => status != Status::Control,
            _ => false,
        };
        let shows = || table.column(column).any(is_telling) || (name.is_none() && said().next().is_some());
        let is_switch =
            name.is_none() && table.column(column).any(|cell| ["on", "off"].contains(&&*plain_name(cell)));
        let answers = match name.and_then(answers_under) {
            Some(answers) => answers,
            None if is_switch => [Status::Control, Status::Disabled],
            None => shows().then_some([Status::Check, Status::Control])?,
        };
        // People mark the exceptions, so an empty cell is the answer that nobody gave.
        let has = |answer| said().any(|word| matches!(word, Word::Answer(own) if own == answer));
        let blank = match (has(true), has(false)) {
            _ if answers[1] == Status::Control => Some(Status::Control),
            (true, true) => None,
            (true, false) => Some(answers[1]),
            (false, _) => Some(Status::Control),
        };
        Some(Self { column, answers, blank })
    }

    /// An error says what the line has.
    pub fn read(&self, cell: &str) -> Result<Status, String> {
        let status = match word(cell) {
            Some(Word::Plain(status)) => Some(status),
            Some(Word::Answer(yes)) => Some(self.answers[usize::from(!yes)]),
            None => self.blank.filter(|_| cell.is_empty()),
        };
        status.ok_or_else(|| {
            let (found, column) = (quoted(cell.as_bytes()), self.column + 1);
            format!("{found} in column {column}, which is no known status; put check or control there, or disabled")
        })
    }
}

/// What yes and no mean under a name, if it is that of a status.
fn answers_under(name: &str) -> Option<[Status; 2]> {
    let (whole, words) = (plain_name(name), words(name));
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let is_negated = has(&["not", "don"]);
    match () {
        _ if ROLE_NAMES.contains(&&*whole) || has(&["check"]) && has(ENABLING_WORDS) => {
            Some([Status::Check, Status::Control])
        }
        _ if CONTROL_NAMES.contains(&&*whole) => Some([Status::Control, Status::Check]),
        _ if has(OTHER_SUBJECTS) || words.len() > 1 && has(&["on"]) && !has(&["off"]) => None,
        _ if has(DISABLING_WORDS) || whole == "off" || is_negated && has(ENABLING_WORDS) => {
            Some([Status::Disabled, Status::Control])
        }
        _ => has(ENABLING_WORDS).then_some([Status::Control, Status::Disabled]),
    }
}

fn word(cell: &str) -> Option<Word> {
    let whole = cell.strip_suffix(".0").unwrap_or(cell);
    if whole.starts_with('-') {
        return None;
    }
    Some(match &*plain_name(whole) {
        "check" | "checkpoint" | "chk" | "validation" | "test" => Word::Plain(Status::Check),
        "control" | "controlpoint" | "ctrl" | "gcp" | "3dgcp" | "fit" | "enabled" | "enable" | "active"
        | "use" | "used" | "inuse" | "include" | "included" | "valid" | "ok" | "good" | "accepted" => {
            Word::Plain(Status::Control)
        }
        "notused" | "donotuse" | "dontuse" | "bad" => Word::Plain(Status::Disabled),
        other if DISABLING_WORDS.contains(&other) => Word::Plain(Status::Disabled),
        "yes" | "y" | "true" | "1" | "x" | "on" => Word::Answer(true),
        "no" | "n" | "false" | "0" | "off" => Word::Answer(false),
        _ => return None,
    })
}
