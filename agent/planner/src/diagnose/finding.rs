//! One fault as it is seen now, before grace periods and root causes are applied.

use model::aws::AwsError;
use model::condition::{Code, Grace, Severity};
use model::status::Subject;
use model::text::clean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    /// The names work all the same.
    Aside,
    /// It may hide a name that this master should be in.
    Obscures,
    /// A name is wrong, unknown or does not resolve, or the API server is down.
    Breaks,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub grace: Grace,
    pub impact: Impact,
    pub prerequisites: Vec<Code>,
    /// Tells one occurrence from the next, so that a series of short ones never adds up to a long one.
    pub occurrence: String,
    pub seen: String,
    pub likely: String,
    pub effect: String,
    pub next: String,
    pub subject: Subject,
}

/// Each line is cleaned here, so no text from outside reaches any output as it came.
fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(&clean(line));
}

impl Finding {
    pub fn new(code: Code) -> Finding {
        let spec = code.spec();
        Finding {
            code,
            severity: spec.severity,
            grace: spec.grace,
            impact: Impact::Aside,
            prerequisites: spec.prerequisites.to_vec(),
            occurrence: String::new(),
            seen: String::new(),
            likely: String::new(),
            effect: String::new(),
            next: String::new(),
            subject: Subject::default(),
        }
    }

    pub fn seen(mut self, line: impl AsRef<str>) -> Finding {
        push_line(&mut self.seen, line.as_ref());
        self
    }

    pub fn seen_each(self, lines: impl IntoIterator<Item = String>) -> Finding {
        lines.into_iter().fold(self, Finding::seen)
    }

    pub fn likely(mut self, line: impl AsRef<str>) -> Finding {
        push_line(&mut self.likely, line.as_ref());
        self
    }

    pub fn effect(mut self, line: impl AsRef<str>) -> Finding {
        push_line(&mut self.effect, line.as_ref());
        self
    }

    pub fn next(mut self, line: impl AsRef<str>) -> Finding {
        push_line(&mut self.next, line.as_ref());
        self
    }

    pub fn breaks(mut self, breaks: bool) -> Finding {
        if breaks && self.severity != Severity::Note {
            self.impact = Impact::Breaks;
        }
        self
    }

    pub fn note_if(mut self, harmless: bool) -> Finding {
        if harmless {
            (self.severity, self.impact) = (Severity::Note, Impact::Aside);
        }
        self
    }

    pub fn grace_if(mut self, applies: bool, grace: Grace) -> Finding {
        if applies {
            self.grace = grace;
        }
        self
    }

    pub fn behind_if(mut self, applies: bool, codes: &[Code]) -> Finding {
        if applies {
            self.prerequisites.extend(codes);
        }
        self
    }

    pub fn record(mut self, name: impl ToString) -> Finding {
        self.subject.record = Some(name.to_string());
        self
    }

    pub fn resolver(mut self, address: impl ToString) -> Finding {
        self.subject.resolver = Some(address.to_string());
        self
    }

    /// Keeps AWS's own words, which name what the agent cannot know: the policy, the statement.
    pub fn aws_error(mut self, error: &AwsError) -> Finding {
        self.subject.aws_error = error.code.as_deref().map(clean);
        self.subject.aws_request_id = error.request_id.as_deref().map(clean);
        match &error.code {
            Some(code) => self.seen(format!("{}: {code}: {}", error.action, error.message)),
            None => self.seen(format!("{}: {}", error.action, error.message)),
        }
    }
}
