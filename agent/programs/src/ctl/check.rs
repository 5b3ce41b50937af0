//! One read-only pass, with the daemon's own planner and without the daemon.

use std::time::Duration;

use host::Root;
use model::settings::LONGEST_BACKOFF;
use model::status::Status;
use tokio::time::{Instant, timeout_at};

use crate::cli::{self, Places};
use crate::config;
use crate::error::CliError;
use crate::runner::Runner;

/// Every source has a deadline of its own. This one is for a Route 53 that keeps throttling.
const DEADLINE: Duration = Duration::from_secs(45);

pub fn single_pass(places: &Places) -> Result<Status, CliError> {
    let mut settings = config::load(places.config.as_deref())?.settings;
    // Nothing is to be read a second time while a slow source is still being waited for.
    settings.timing.interval = LONGEST_BACKOFF;
    settings.timing.ready_poll = LONGEST_BACKOFF;
    cli::block_on(async {
        let mut runner = Runner::for_single_pass(settings, Root::new(&places.root))?;
        let deadline = Instant::now() + DEADLINE;
        loop {
            let wake = runner.advance();
            if (runner.is_idle() && runner.planner.has_looked_at_everything())
                || Instant::now() >= deadline
            {
                return Ok(runner.status());
            }
            timeout_at(wake.min(deadline), runner.learn()).await.ok();
        }
    })
}
