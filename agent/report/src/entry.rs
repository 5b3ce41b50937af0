//! One entry of the journal.

use model::condition::Code;
use model::status::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Notice,
    Warning,
    Error,
}

/// What an entry is about. Each has a fixed `MESSAGE_ID`, and an entry in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Condition(Code),
    Started,
    Verdict,
    Reminder,
    Recovered,
    Write,
    WriteUnconfirmed,
    StillListed,
    Reloaded,
    MetricsUnavailable,
}

impl Event {
    pub const OTHERS: [Event; 9] = [
        Event::Started,
        Event::Verdict,
        Event::Reminder,
        Event::Recovered,
        Event::Write,
        Event::WriteUnconfirmed,
        Event::StillListed,
        Event::Reloaded,
        Event::MetricsUnavailable,
    ];

    /// Its name in the runbook, and its `MESSAGE_ID`.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Event::Condition(code) => (code.spec().code, code.spec().message_id),
            Event::Started => ("started", "2ef261bfec704aac8e3968c859748faf"),
            Event::Verdict => ("verdict", "40035e61f4b0447497b1464ade0d0646"),
            Event::Reminder => ("reminder", "206b36331ee44187810582a982af50bd"),
            Event::Recovered => ("recovered", "f09e60415d0a4a1d88299e4c0af25758"),
            Event::Write => ("write", "e9d710c91ff341d28402da085f4064c1"),
            Event::WriteUnconfirmed => ("write_unconfirmed", "6315dbae97954265ab705dfbf86c07a9"),
            Event::StillListed => ("still_listed", "f05e78aeb7044e4aa73f28aa0c7ed6e7"),
            Event::Reloaded => ("reloaded", "eeb79afdff6a40af8fef543f753afdf7"),
            Event::MetricsUnavailable => ("metrics_unavailable", "0c30a1a7e18f4bb7951bd6223ef4ae43"),
        }
    }
}

#[derive(Debug)]
pub struct Entry {
    pub level: Level,
    pub event: Event,
    pub message: String,
    pub condition: Option<String>,
    pub verdict: Option<&'static str>,
    pub subject: Subject,
    pub write: Option<Write>,
}

#[derive(Debug)]
pub struct Write {
    pub old_values: String,
    pub new_values: String,
    pub reason: String,
    pub change_id: Option<String>,
}

impl Entry {
    pub fn new(level: Level, event: Event, message: String) -> Entry {
        Entry { level, event, message, condition: None, verdict: None, subject: Subject::default(), write: None }
    }
}
