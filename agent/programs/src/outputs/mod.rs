//! Where the daemon's reports go: the journal, the console and systemd.

mod console;
pub mod log;
pub mod notify;

use host::Root;
use model::settings::Timing;
use model::status::Status;
use model::time::Time;
use report::journal::Journal;
use tokio::time::Instant;

use self::console::Console;
use self::notify::Supervisor;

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
            console: Console::new(root.clone()),
            supervisor: Supervisor::new(),
        }
    }

    /// Called on every turn of the loop, which is what feeds the watchdog. Returns when it must be
    /// called again.
    pub fn publish(&mut self, status: &Status, timing: &Timing, now: Time) -> Option<Instant> {
        self.journal
            .follow(status, timing, now)
            .into_iter()
            .for_each(log::send);
        self.console.follow(status, timing, now);
        self.supervisor.follow(status)
    }
}
