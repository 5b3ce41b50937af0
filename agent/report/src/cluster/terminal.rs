//! A cluster's status as text: the verdict and its cause first, and the masters last.

use std::time::Duration;

use model::cluster_status::{ClusterStatus, MasterStatus};
use model::status::Verdict;
use model::text::listed;
use model::time::brief;

use crate::screen::{Screen, style_of};

/// The first line.
pub fn headline(status: &ClusterStatus) -> String {
    let what = match (status.root_cause(), status.verdict) {
        (Some(cause), _) => &cause.title,
        (None, Verdict::Starting) => "the masters are booting",
        (None, _) if status.records.is_empty() => "the account shows nothing amiss",
        (None, _) => "the names are right, and the account shows nothing amiss",
    };
    format!("{}: {what}", status.verdict.as_str().to_uppercase())
}

/// The whole view.
pub fn render(status: &ClusterStatus, colour: bool) -> String {
    let mut screen = Screen {
        lines: Vec::new(),
        colour,
    };
    screen.titled(
        &headline(status),
        status.cause.as_deref(),
        style_of(status.verdict),
    );
    match (status.root_cause(), status.verdict) {
        (cause, Verdict::Starting) => screen.starting(cause, status.stuck_in_seconds),
        (Some(cause), _) => screen.explain(cause),
        (None, _) => {}
    }
    screen.checks(&status.checks);
    screen.records(&status.records, false);
    screen.other_conditions(
        &status.conditions[usize::from(status.cause.is_some())..],
        None,
    );
    screen.section("Masters", !status.masters.is_empty());
    screen.lines.extend(table(&status.masters));
    screen.lines.join("\n") + "\n"
}

fn table(masters: &[MasterStatus]) -> Vec<String> {
    let row = |master: &MasterStatus| {
        let is_listed = master
            .listed
            .map_or("-", |is_listed| if is_listed { "yes" } else { "no" });
        let age = brief(Duration::from_secs(master.age_seconds));
        let agent = master.verdict.map_or("-", Verdict::as_str);
        [
            &master.instance_id,
            &master.availability_zone,
            &listed(master.private_ip),
            &master.state,
            &age,
            is_listed,
            agent,
        ]
        .map(str::to_owned)
    };
    let heading = [
        "instance", "zone", "address", "state", "age", "listed", "agent",
    ]
    .map(str::to_owned);
    let rows: Vec<[String; 7]> = masters
        .first()
        .map(|_| heading)
        .into_iter()
        .chain(masters.iter().map(row))
        .collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; 7]| {
        row.iter()
            .enumerate()
            .fold(" ".to_owned(), |line, (column, cell)| {
                format!("{line} {cell:<0$}", width(column))
            })
    };
    rows.iter()
        .map(|row| line(row).trim_end().to_owned())
        .collect()
}
