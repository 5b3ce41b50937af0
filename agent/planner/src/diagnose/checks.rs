//! One line for each link of the chain.

use model::condition::{Severity, Stage};
use model::host::{Health, Part};
use model::status::{Check, CheckState, RecordState};
use model::text::clean;

use super::Case;
use super::tracker::{Tracked, Tracker};

impl Case<'_> {
    pub(super) fn checks(&self, tracker: &Tracker) -> Vec<Check> {
        let stuck_on = tracker.cause().filter(|cause| cause.severity == Severity::Critical);
        let check = |stage: Stage| {
            let faults = tracker.0.iter().filter(|tracked| {
                tracked.finding.code.spec().stage == stage && tracked.finding.severity != Severity::Note
            });
            let worst =
                faults.min_by_key(|tracked| (tracked.blocked_by.is_some(), std::cmp::Reverse(tracked.severity)));
            let (state, detail) = match (worst, self.without_fault(stage), stuck_on) {
                (Some(fault), _, _) => of_fault(fault),
                (None, None, Some(cause)) => (CheckState::Blocked, format!("by {}", cause.finding.code.spec().code)),
                (None, None, None) => (CheckState::Waiting, "not known yet".to_owned()),
                (None, Some(known), _) => known,
            };
            Check { name: stage.as_str().to_owned(), state, detail: clean(&detail) }
        };
        Stage::ALL.into_iter().map(check).collect()
    }

    /// `None` while the stage has not been reached.
    fn without_fault(&self, stage: Stage) -> Option<(CheckState, String)> {
        let (engine, scope) = (self.engine, &self.engine.scope);
        let absent = |why: &str| Some((CheckState::NotApplicable, why.to_owned()));
        let detail = match stage {
            _ if scope.is_worker() && stage != Stage::Identity => return absent("not a master"),
            Stage::Aws | Stage::Zone | Stage::Records if scope.dns_unused.is_some() => {
                return absent("the cluster does not use Route 53");
            }
            Stage::Identity => {
                let identity = engine.identity()?;
                format!("{} {} in {}", scope.role?.as_str(), identity.instance, identity.availability_zone)
            }
            Stage::Resolvers => {
                let working = engine.resolvers.assigned().filter(|resolver| resolver.works() == Some(true)).count();
                (working > 0).then(|| format!("{working} of {} answer", engine.resolvers.assigned().count()))?
            }
            Stage::Aws => format!("as {}", self.around.aws.principal.as_ref()?),
            Stage::Zone => {
                let zone = engine.zone()?;
                match zone.name.as_ref().zip(zone.private) {
                    Some((name, private)) => {
                        format!("{name} ({}, {})", zone.id, if private { "private" } else { "public" })
                    }
                    None => zone.id.to_string(),
                }
            }
            Stage::Host => match (engine.observed.units.value()?, engine.observed.containers.value()?) {
                (Part::Failed(why), _) => return Some((CheckState::Waiting, format!("the units are unknown: {why}"))),
                (Part::NotApplicable, Part::NotApplicable) => return absent("no systemd and no container runtime"),
                _ => {
                    let containers = engine.observed.runtime().map_or(0, |runtime| runtime.containers.len());
                    format!("{} units and {containers} containers checked", engine.observed.units().len())
                }
            },
            Stage::Api => (self.api_health()? == &Health::Ready).then(|| "ready".to_owned())?,
            Stage::Records => {
                self.records()
                    .next()
                    .filter(|_| self.records().all(|record| record.state() != RecordState::Unknown))?;
                format!(
                    "in {} of {} names",
                    self.records().filter(|record| record.lists_me()).count(),
                    self.records().count()
                )
            }
        };
        Some((CheckState::Ok, detail))
    }
}

fn of_fault(fault: &Tracked) -> (CheckState, String) {
    let title = fault.finding.code.spec().title.to_owned();
    match (fault.blocked_by, fault.severity) {
        (_, Severity::Note) => (CheckState::Waiting, title),
        (Some(root), _) => (CheckState::Blocked, format!("by {}", root.spec().code)),
        (None, Severity::Warning) => (CheckState::Warning, title),
        (None, Severity::Critical) => (CheckState::Failed, title),
    }
}
