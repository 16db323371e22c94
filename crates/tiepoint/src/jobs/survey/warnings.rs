//! What a user must be told about the stations of a survey.

use crate::jobs::Station;
use crate::{Placement, StationReport, StationStatus, Survey, SurveyLink};

/// A warning for each station that is not placed, is unconfirmed, has moved far, or is fixed against the evidence.
pub fn of_stations(stations: &[Station], survey: &Survey) -> Vec<String> {
    let warning = |((station, place), report): ((&Station, &Placement), &StationReport)| {
        let label = &station.label;
        match (place, report.status) {
            (Placement::NotPlaced(reason), _) => Some(format!("{label} is not placed: {reason}")),
            (_, StationStatus::Unconfirmed) => Some(unconfirmed(label, report, stations)),
            (_, StationStatus::Moved) => Some(format!(
                "{label} is moved by {} from its stored pose to fit the other stations; to hold it there, give --fixed {label}",
                report.moved?
            )),
            _ => Some(format!(
                "{label} is fixed, but contradicts {}; check that its coordinates are right",
                stations[report.contradicts?].label
            )),
        }
    };
    let own = stations.iter().zip(&survey.scans).zip(&survey.stations).filter_map(warning);
    own.chain(survey.links.iter().filter_map(|link| overruled(link, stations, survey))).collect()
}

/// For a link that was thrown out although one of its stations is fixed, which may be the one that is wrong.
fn overruled(link: &SurveyLink, stations: &[Station], survey: &Survey) -> Option<String> {
    let fixed = link.scans.iter().position(|&own| survey.stations[own].status == StationStatus::Fixed)?;
    let [fixed, other] = [fixed, 1 - fixed].map(|end| &stations[link.scans[end]].label);
    (!link.used).then(|| {
        format!(
            "{fixed} is fixed, but its link with {other} misses by {:.3} and is not used; check the coordinates of the fixed stations",
            link.residual
        )
    })
}

fn unconfirmed(label: &str, report: &StationReport, stations: &[Station]) -> String {
    let mut parts = vec![format!("{label} is unconfirmed, and only stored poses place it")];
    parts.extend(report.contradicts.map(|other| format!("there it contradicts {}", stations[other].label)));
    parts.extend(match report.fits_elsewhere {
        Some((other, movement)) => Some(format!(
            "it would fit {} if it moved by {movement}, as a look-alike would too; if the stored poses are wrong, give --ignore-stored-poses",
            stations[other].label
        )),
        None => report.doubt.clone(),
    });
    parts.join("; ")
}
