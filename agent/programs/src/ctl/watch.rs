//! `status --watch` and `wait`, which follow the daemon, through a restart too.

use std::io::IsTerminal;
use std::thread::sleep;
use std::time::{Duration, Instant};

use model::status::{Status, Verdict};
use model::text::clean;
use model::time::brief;
use report::{headline, terminal};

use super::client::{Client, POLL};
use super::{colour, exit_status, print};
use crate::error::{CliError, EXIT_FAILED};

pub const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub fn watch(client: &Client<'_>, json: bool) -> Result<u8, CliError> {
    let redraw = std::io::stdout().is_terminal() && !json;
    let (mut shown, mut current) = (None, Ok::<_, CliError>(client.status()?));
    loop {
        let essence = Some(current.as_ref().ok().map(essence));
        if redraw || essence != shown {
            let text = match &current {
                Ok(status) if json => serde_json::to_string(status).unwrap_or_default() + "\n",
                Ok(status) => terminal::render(status, colour(), true) + "\n",
                Err(error) if json => {
                    serde_json::json!({ "error": error.to_string() }).to_string() + "\n"
                }
                Err(error) => clean(&error.to_string()) + "\n",
            };
            if !print(&format!("{}{text}", if redraw { CLEAR_SCREEN } else { "" })) {
                return Ok(0);
            }
            shown = essence;
        }
        sleep(POLL * 5);
        current = client.status();
    }
}

/// What must differ for a status to be news. Times and counts always differ.
fn essence(status: &Status) -> String {
    let conditions: Vec<_> = status
        .conditions
        .iter()
        .map(|condition| (&condition.code, condition.severity))
        .collect();
    let records: Vec<_> = status
        .records
        .iter()
        .map(|record| (record.state, &record.values))
        .collect();
    format!("{:?} {conditions:?} {records:?}", headline(status, false))
}

pub fn wait(client: &Client<'_>, timeout: Duration, etcd_only: bool) -> Result<u8, CliError> {
    let (started, mut shown) = (Instant::now(), String::new());
    loop {
        let current = client.status();
        let progress = match &current {
            Ok(status) if etcd_only && status.etcd_registered => {
                return Ok(super::done(
                    "the etcd names are registered, and resolve here\n",
                ));
            }
            Ok(status) => match status.etcd_stage.as_ref().filter(|_| etcd_only) {
                Some(stage) if status.verdict == Verdict::Stuck => {
                    format!("{}; {stage}", headline(status, false).0)
                }
                Some(stage) => stage.clone(),
                None => headline(status, false).0,
            },
            Err(_) => "waiting for the daemon".to_owned(),
        };
        if progress != shown {
            print(&format!(
                "[{:>4}] {progress}\n",
                brief(Duration::from_secs(started.elapsed().as_secs()))
            ));
            shown = progress;
        }
        if !etcd_only && current.as_ref().is_ok_and(|status| status.registered) {
            return Ok(0);
        }
        if started.elapsed() >= timeout {
            let status = current?;
            print(&format!(
                "not registered after {}\n\n{}",
                brief(timeout),
                terminal::render(&status, colour(), true)
            ));
            return Ok(exit_status(status.verdict).max(EXIT_FAILED));
        }
        sleep(POLL);
    }
}
