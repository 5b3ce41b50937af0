//! Every view of the status, as text: the journal, the console, the terminal, metrics and the runbook.

pub mod console;
pub mod entry;
pub mod journal;
pub mod metrics;
pub mod runbook;
pub mod terminal;

use std::time::Duration;

use model::status::{Status, Verdict};
use model::time::brief;

/// The first line of every view, and the code of its cause. `timed` adds how long it has lasted.
pub fn headline(status: &Status, timed: bool) -> (String, Option<&str>) {
    let span = brief(Duration::from_secs(status.for_seconds));
    let lasted = if timed { format!(" for {span}") } else { String::new() };
    let verdict = status.verdict.as_str().to_uppercase();
    let what = match (status.verdict, status.root_cause()) {
        (Verdict::Starting, cause) => {
            match cause.filter(|cause| !cause.code.starts_with("record_") && cause.code != "api_not_ready") {
                Some(cause) => &cause.title,
                None => status.stage.as_deref().unwrap_or("finishing its checks"),
            }
        }
        (_, Some(cause)) => &cause.title,
        (_, None) if status.identity.role.as_deref() == Some("worker") => "this host is not a master",
        (_, None) if status.records.is_empty() => "there is nothing to register",
        (_, None) if !status.registered => "a change is settling",
        (_, None) => "this master's names are right, and resolve here",
    };
    (format!("{verdict}{lasted}: {what}"), status.cause.as_deref())
}

pub fn one_line(status: &Status, timed: bool) -> String {
    match headline(status, timed) {
        (text, Some(code)) => format!("{text} [{code}]"),
        (text, None) => text,
    }
}
