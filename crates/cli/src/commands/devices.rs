//! `tiepoint devices`.

use serde_json::json;
use tiepoint::DeviceStatus;

use crate::answer::Answer;

pub fn run() -> Answer {
    let (mut answer, mut list) = (Answer::plain(), Vec::new());
    for DeviceStatus { device, description, reason, .. } in tiepoint::devices() {
        let name = device.to_string();
        let mut entry = json!({ "name": name, "usable": reason.is_none(), "description": description });
        let mut parts = vec![description];
        if let Some(reason) = reason {
            parts.push(format!("not usable: {reason}"));
            entry["reason"] = reason.into();
        }
        parts.retain(|part| !part.is_empty());
        answer = answer.line(format!("{name:8}{}", parts.join("; ")));
        list.push(entry);
    }
    answer.fields(json!({ "devices": list }))
}
