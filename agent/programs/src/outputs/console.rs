//! Writes to the serial console.

use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};

use model::settings::Timing;
use model::status::Status;
use model::time::Time;
use report::console::ConsoleView;
use support::files::without_waiting;

const QUEUE: usize = 8;

pub struct Console {
    lines: SyncSender<String>,
    view: ConsoleView,
}

impl Console {
    /// A slow or stopped terminal holds up only this thread. What finds the queue full is offered
    /// again.
    pub fn new(root: host::Root) -> Console {
        let (lines, queued) = sync_channel::<String>(QUEUE);
        std::thread::spawn(move || {
            for text in queued {
                without_waiting()
                    .append(true)
                    .open(root.locate("/dev/console"))
                    .and_then(|mut console| console.write_all(text.as_bytes()))
                    .ok();
            }
        });
        Console {
            lines,
            view: ConsoleView::default(),
        }
    }

    pub fn follow(&mut self, status: &Status, timing: &Timing, now: Time) {
        if let Some(text) = self.view.follow(status, timing, now)
            && self.lines.try_send(text).is_err()
        {
            self.view.forget();
        }
    }
}
