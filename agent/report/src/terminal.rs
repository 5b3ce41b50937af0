//! The status as text for 80 columns: the verdict and its cause first.

use std::time::Duration;

use diagnosis::Code;
use model::status::{ResolverStatus, Status, Verdict};
use model::time::brief;

use crate::headline;
pub use crate::screen::wrap;
use crate::screen::{GREEN, RED, Screen, style_of};

/// `live` is false for a single pass, which has no history and checks nothing again.
pub fn render(status: &Status, colour: bool, live: bool) -> String {
    let mut screen = Screen {
        lines: Vec::new(),
        colour,
    };
    screen.verdict(status, live);
    screen.checks(&status.checks);
    screen.records(&status.records, live);
    screen.section("Resolvers", !status.resolvers.is_empty());
    status
        .resolvers
        .iter()
        .for_each(|resolver| screen.resolver(resolver));
    screen.other_conditions(&status.conditions, status.cause.as_ref());
    screen.lines.push(String::new());
    let calls = status.calls;
    let counts = format!(
        "Route 53 {} ({} writes), EC2 {}, IMDS {}, DNS {}",
        calls.route53, calls.route53_writes, calls.ec2, calls.imds, calls.dns
    );
    screen.hanging("Calls  ", 7, &counts);
    if let Some(at) = &status.last_write_at {
        screen.hanging("       ", 7, &format!("a write last succeeded at {at}"));
    }
    screen.lines.join("\n") + "\n"
}

impl Screen {
    fn verdict(&mut self, status: &Status, live: bool) {
        let (text, code) = headline(status, live);
        self.titled(&text, code, style_of(status.verdict));
        let seconds = |count| brief(Duration::from_secs(count));
        match (status.root_cause(), status.verdict) {
            (cause, Verdict::Starting) => {
                self.starting(cause, status.stuck_in_seconds);
            }
            (Some(cause), _) => {
                self.explain(cause);
                let ends_only_by_a_command = matches!(
                    Code::parse(&cause.code),
                    Some(Code::RegionInvalid | Code::Paused | Code::Drained | Code::ConfigInvalid)
                );
                if live && !ends_only_by_a_command {
                    self.hanging(
                        "          ",
                        10,
                        &format!(
                            "# no restart is needed; checking again in {}",
                            seconds(status.next_check_seconds)
                        ),
                    );
                }
            }
            (None, _) => {}
        }
    }

    fn resolver(&mut self, resolver: &ResolverStatus) {
        let (word, style) = match resolver.working {
            Some(true) => ("ok", GREEN),
            Some(false) => ("FAILED", RED),
            None => ("waiting", ""),
        };
        let mut facts = vec![resolver.latency_ms.map_or_else(
            || {
                resolver
                    .response
                    .clone()
                    .unwrap_or_else(|| "not asked yet".to_owned())
            },
            |ms| format!("{ms} ms"),
        )];
        facts.extend(
            (resolver.lost > 1).then(|| format!("lost {} of {}", resolver.lost, resolver.probes)),
        );
        facts.extend((resolver.tcp == Some(false)).then(|| "no TCP".to_owned()));
        facts.push(format!(
            "{} {}",
            if resolver.stub { "the stub in" } else { "from" },
            resolver.source
        ));
        let lead = format!("  {}", self.paint(&format!("{word:<9}"), style));
        self.hanging(
            &lead,
            11,
            &format!("{}  {}", resolver.address, facts.join(", ")),
        );
    }
}
