//! Every view of the status: the journal, systemd, the console, the terminal, metrics and the runbook.

mod console;
pub mod journal;
pub mod log;
pub mod metrics;
pub mod notify;
pub mod runbook;
pub mod terminal;

use std::time::Duration;

use tokio::time::Instant;

use self::console::Console;
use self::journal::Journal;
use self::notify::Supervisor;
use crate::clients::files::Root;
use crate::model::settings::Timing;
use crate::model::status::{Status, Verdict};
use crate::model::time::brief;

/// The outputs that follow the daemon's status as it changes.
pub struct Reporter {
    journal: Journal,
    console: Console,
    supervisor: Supervisor,
}

impl Reporter {
    pub fn new(root: &Root) -> Reporter {
        Reporter {
            journal: Journal::default(),
            console: Console::new(root.locate("/dev/console")),
            supervisor: Supervisor::new(),
        }
    }

    /// Called on every turn of the loop, which is what feeds the watchdog. Returns when it must be called again.
    pub fn publish(&mut self, status: &Status, timing: &Timing) -> Option<Instant> {
        self.journal.follow(status, timing, Instant::now()).into_iter().for_each(log::send);
        self.console.follow(status);
        self.supervisor.follow(status)
    }
}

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

fn one_line(status: &Status, timed: bool) -> String {
    match headline(status, timed) {
        (text, Some(code)) => format!("{text} [{code}]"),
        (text, None) => text,
    }
}
