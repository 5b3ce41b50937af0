//! `agentctl explain`, the journal catalog and the troubleshooting page, all from `runbook.toml`.

use std::collections::BTreeMap;

use model::condition::{Code, Grace, Severity, Stage};
use model::text::joined;
use serde::Deserialize;

use super::entry::Event;

const CATALOG_WIDTH: usize = 76;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runbook {
    symptoms: Vec<Symptom>,
    entries: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Symptom {
    symptom: String,
    codes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Only for an event that is no condition.
    title: Option<String>,
    meaning: String,
    #[serde(default)]
    steps: Vec<String>,
}

impl Runbook {
    pub fn load() -> Result<Runbook, toml::de::Error> {
        toml::from_str(include_str!("runbook.toml"))
    }

    fn entry(&self, event: Event) -> Option<(&str, &Entry)> {
        let entry = self.entries.get(event.names().0)?;
        Some((if let Event::Condition(code) = event { code.spec().title } else { entry.title.as_deref()? }, entry))
    }

    pub fn explain(&self, code: Code) -> Option<String> {
        let (title, entry) = self.entry(Event::Condition(code))?;
        Some(format!(
            "{}: {title}\n\n{}\n\n{}\n",
            code.spec().code,
            entry.text(CATALOG_WIDTH),
            textwrap::fill(&timing(code), CATALOG_WIDTH)
        ))
    }

    pub fn catalog(&self) -> String {
        let events = Code::ALL.iter().map(|&code| Event::Condition(code)).chain(Event::OTHERS);
        let entries = events.filter_map(|event| {
            let (title, entry) = self.entry(event)?;
            let body = entry.text(CATALOG_WIDTH).replace('`', "");
            Some(format!(
                "-- {}\nSubject: {title}\nDefined-By: master-dns-agent\nDocumentation: man:agentctl(8)\n\n{body}\n",
                event.names().1
            ))
        });
        format!("# Generated from agent/report/src/runbook.toml by ci/generated --write.\n\n{}", joined(entries, "\n"))
    }

    pub fn page(&self) -> String {
        let link = |code: &str| format!("[`{code}`](#{code})");
        let mut page = vec![
            "# Troubleshooting\n\n<!-- Generated from agent/report/src/runbook.toml by ci/generated --write. -->\n".to_owned(),
            "Run `agentctl status` on a master. Its first lines give the cause, and the next command with this host's ids in it.\n\
             With no SSH, run `aws ec2 get-console-output --latest --output text --instance-id ID | grep master-dns-agent:`.\n\
             `agentctl explain CODE` and `journalctl -x` print the entries of this page.\n"
                .to_owned(),
            "## By symptom\n\n| You see | Look at |\n|---|---|".to_owned(),
        ];
        page.extend(
            self.symptoms
                .iter()
                .map(|row| format!("| {} | {} |", row.symptom, joined(row.codes.iter().map(|code| link(code)), ", "))),
        );
        for stage in Stage::ALL {
            page.push(format!("\n## Stage: {}", stage.as_str()));
            for &code in Code::ALL.iter().filter(|code| code.spec().stage == stage) {
                let Some((title, entry)) = self.entry(Event::Condition(code)) else { continue };
                let spec = code.spec();
                page.push(format!(
                    "\n### {}\n\n**{title}**\n\n{}\n\n{} `MESSAGE_ID={}`",
                    spec.code,
                    entry.text(116),
                    timing(code),
                    spec.message_id
                ));
            }
        }
        page.push("\n## Other journal entries\n\n| Entry | `MESSAGE_ID` | Meaning |\n|---|---|---|".to_owned());
        let others = Event::OTHERS.into_iter().filter_map(|event| Some((event.names().1, self.entry(event)?)));
        page.extend(others.map(|(id, (title, entry))| format!("| {title} | `{id}` | {} |", entry.meaning)));
        page.join("\n") + "\n"
    }
}

impl Entry {
    fn text(&self, width: usize) -> String {
        let options =
            textwrap::Options::new(width).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let steps = self
            .steps
            .iter()
            .map(|step| textwrap::fill(step, options.clone().initial_indent("- ").subsequent_indent("  ")));
        format!("{}\n\n{}", textwrap::fill(&self.meaning, &options), joined(steps, "\n")).trim_end().to_owned()
    }
}

fn timing(code: Code) -> String {
    let kind = if code.spec().severity == Severity::Note { "A note" } else { "Reported" };
    let when = match code.spec().grace {
        Grace::Certain => "at once",
        Grace::Short => "after `hold_down`",
        Grace::Boot => "at `stuck_after` from boot, and later after `hold_down`",
        Grace::Cache => "once caches have had time to expire, and not before `stuck_after` from boot",
        Grace::Peer => "after `stuck_after`",
    };
    format!("{kind} {when}.")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_event_has_its_own_id_and_an_entry() {
        let runbook = Runbook::load().unwrap();
        let events: Vec<Event> = Code::ALL.iter().map(|&code| Event::Condition(code)).chain(Event::OTHERS).collect();
        for &event in &events {
            assert!(runbook.entry(event).is_some(), "{event:?}");
        }
        assert_eq!(runbook.entries.len(), events.len());
        assert_eq!(events.iter().map(|event| event.names().1).collect::<BTreeSet<_>>().len(), events.len());
        assert!(runbook.symptoms.iter().flat_map(|row| &row.codes).all(|code| Code::parse(code).is_some()));
    }
}
