//! What outlives the process: the operator's wishes, and the agent's note to its next self.

use std::time::Duration;

use crate::host::UnreadableFile;

/// What the operator has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Intent {
    /// Stay out of the shared names.
    pub drained: bool,
    /// Write nothing.
    pub paused: bool,
}

/// Keeps a restart from resetting the call budget or spoiling a resolver's cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memo {
    /// How long the Route 53 bucket needs to fill.
    pub refill: Duration,
    /// A name was written that Route 53 may not serve yet.
    pub unsynced: bool,
    /// This instance has been in all its names.
    pub registered: bool,
}

/// What was stored for this instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    /// The error names the file. It stops all writes, since it may hide a drain or a pause.
    pub intent: Result<Intent, UnreadableFile>,
    /// With its age.
    pub memo: Option<(Memo, Duration)>,
}
