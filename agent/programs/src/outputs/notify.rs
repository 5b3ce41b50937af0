//! systemd's readiness, status line and watchdog.

use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use model::status::Status;
use report::one_line;
use sd_notify::NotifyState;
use support::variable;
use tokio::time::Instant;

/// sd-notify's own sender knows no abstract address, and would block on a full socket.
fn send(state: &NotifyState<'_>) -> bool {
    let Some(target) = variable("NOTIFY_SOCKET") else {
        return true;
    };
    let address = match target.strip_prefix('@') {
        // agentctl is built for macOS too, from the same library.
        #[cfg(target_os = "linux")]
        Some(name) => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&target),
    };
    let deliver = |address| {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(format!("{state}\n").as_bytes(), &address)
    };
    address.and_then(deliver).is_ok()
}

/// systemd ends a unit that never says this, so it is worth a few tries while its socket is full.
pub fn ready() {
    for _ in 0..50 {
        if send(&NotifyState::Ready) {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn reloading() {
    send(&NotifyState::Reloading);
}

pub fn stopping() {
    send(&NotifyState::Stopping);
}

pub struct Supervisor {
    shown: String,
    /// How often to feed the watchdog, and when next.
    watchdog: Option<(Duration, Instant)>,
}

impl Supervisor {
    pub fn new() -> Supervisor {
        Supervisor {
            shown: String::new(),
            watchdog: sd_notify::watchdog_enabled().map(|limit| (limit / 3, Instant::now())),
        }
    }

    pub fn follow(&mut self, status: &Status) -> Option<Instant> {
        let line = one_line(status, false);
        if line != self.shown && send(&NotifyState::Status(&line)) {
            self.shown = line;
        }
        let (period, due) = self.watchdog.as_mut()?;
        if Instant::now() >= *due {
            send(&NotifyState::Watchdog);
            *due = Instant::now() + *period;
        }
        Some(*due)
    }
}
