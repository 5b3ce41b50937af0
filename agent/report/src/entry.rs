//! One entry of the journal.

use model::status::Subject;

use crate::event::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Notice,
    Warning,
    Error,
}

#[derive(Debug)]
pub struct JournalEntry {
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

impl JournalEntry {
    pub fn new(level: Level, event: Event, message: String) -> JournalEntry {
        JournalEntry { level, event, message, condition: None, verdict: None, subject: Subject::default(), write: None }
    }
}
