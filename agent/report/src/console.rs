//! Short lines for the serial console, for an operator who has no SSH.

use model::status::{Status, Verdict};

use crate::one_line;

/// The console's buffer is 64 KiB, and the boot messages share it.
const LINE_LIMIT: usize = 240;

/// Remembers what the console was last told.
#[derive(Default)]
pub struct ConsoleView {
    shown: Option<(Verdict, Option<String>)>,
}

impl ConsoleView {
    /// The lines to write, if the verdict or its cause has changed.
    pub fn follow(&mut self, status: &Status) -> Option<String> {
        let cause = status
            .root_cause()
            .filter(|_| status.verdict != Verdict::Starting);
        let state = Some((status.verdict, cause.map(|cause| cause.code.clone())));
        if state == self.shown {
            return None;
        }
        self.shown = state;
        let mut lines = vec![one_line(status, false)];
        if let Some(cause) = cause {
            for (label, text, most) in [
                ("seen", &cause.seen, 6),
                ("likely", &cause.likely, 1),
                ("next", &cause.next, 2),
            ] {
                lines.extend(
                    text.lines()
                        .take(most)
                        .map(|line| format!("  {label}: {line}")),
                );
            }
        }
        let prefixed = |line: &String| {
            format!(
                "master-dns-agent: {}\n",
                line.chars().take(LINE_LIMIT).collect::<String>()
            )
        };
        Some(lines.iter().map(prefixed).collect())
    }
}
