//! Short lines on the serial console, for an operator who has no SSH.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};

use super::one_line;
use crate::clients::files::without_waiting;
use crate::model::status::{Status, Verdict};

/// The console's buffer is 64 KiB, and the boot messages share it.
const LINE_LIMIT: usize = 240;
const QUEUE: usize = 8;

pub struct Console {
    lines: SyncSender<String>,
    shown: Option<(Verdict, Option<String>)>,
}

impl Console {
    /// A slow or stopped terminal holds up only this thread. A full queue drops the newest.
    pub fn new(path: PathBuf) -> Console {
        let (lines, queued) = sync_channel::<String>(QUEUE);
        std::thread::spawn(move || {
            for text in queued {
                without_waiting()
                    .append(true)
                    .open(&path)
                    .and_then(|mut console| console.write_all(text.as_bytes()))
                    .ok();
            }
        });
        Console { lines, shown: None }
    }

    pub fn follow(&mut self, status: &Status) {
        let cause = status.root_cause().filter(|_| status.verdict != Verdict::Starting);
        let state = Some((status.verdict, cause.map(|cause| cause.code.clone())));
        if state == self.shown {
            return;
        }
        self.shown = state;
        let mut lines = vec![one_line(status, false)];
        if let Some(cause) = cause {
            for (label, text, most) in
                [("seen", &cause.seen, 6), ("likely", &cause.likely, 1), ("next", &cause.next, 2)]
            {
                lines.extend(text.lines().take(most).map(|line| format!("  {label}: {line}")));
            }
        }
        let prefixed = lines
            .iter()
            .map(|line| format!("master-dns-agent: {}\n", line.chars().take(LINE_LIMIT).collect::<String>()));
        self.lines.try_send(prefixed.collect()).ok();
    }
}
