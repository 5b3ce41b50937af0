//! Says what is wrong, why, and what to do. Each stage's file finds that stage's faults.

mod aws;
mod checks;
mod finding;
mod host;
mod identity;
mod peers;
mod progress;
mod records;
mod resolvers;
mod tracker;
mod view;
mod zone;

use std::time::SystemTime;

use model::aws::AwsSession;
use model::condition::Severity;
use model::status::{Calls, Status, Verdict};
use model::time::Time;

use self::finding::{Finding, Impact};
use self::tracker::{Moment, Tracker};
use super::Engine;
use super::records::Record;

/// What the daemon knows and the engine has no use for.
pub struct Surroundings {
    pub wall: SystemTime,
    pub calls: Calls,
    pub aws: AwsSession,
    /// Why the last reload was refused.
    pub config_error: Option<String>,
}

#[derive(Default)]
pub struct Diagnosis {
    tracker: Tracker,
    ever_healthy: bool,
    verdict: Option<(Verdict, Time)>,
}

/// Everything that a diagnosis reads.
struct Case<'a> {
    engine: &'a Engine,
    around: &'a Surroundings,
    now: Time,
    ever_healthy: bool,
}

impl Diagnosis {
    pub fn status(&mut self, engine: &Engine, now: Time, around: &Surroundings) -> Status {
        let case = Case { engine, around, now, ever_healthy: self.ever_healthy };
        let findings = case.findings();
        let stage = case.stage();
        let healthy = stage.is_none() && findings.iter().all(|finding| finding.impact != Impact::Breaks);
        let at = Moment {
            now,
            wall: around.wall,
            settings: &engine.settings,
            healthy,
            ever_healthy: self.ever_healthy,
            single_pass: engine.single_pass,
        };
        self.tracker.update(&at, findings);
        let obscured =
            self.tracker.0.iter().any(|tracked| tracked.finding.impact == Impact::Obscures && !tracked.lasting);
        self.ever_healthy |= healthy && !obscured;

        let (verdict, cause) = match self.tracker.cause() {
            Some(cause) if cause.severity == Severity::Critical => (Verdict::Stuck, Some(cause)),
            _ if !self.ever_healthy => (Verdict::Starting, self.tracker.obstacle()),
            Some(cause) => (Verdict::Degraded, Some(cause)),
            None => (Verdict::Ok, None),
        };
        let since = self.verdict.filter(|(before, _)| *before == verdict).map_or(now, |(_, since)| since);
        self.verdict = Some((verdict, since));
        let breaking = self.tracker.0.iter().filter(|tracked| tracked.finding.impact == Impact::Breaks);
        let stuck_at = breaking.map(|tracked| tracked.ripens(&at)).min().filter(|_| verdict == Verdict::Starting);
        let since = cause.filter(|_| verdict != Verdict::Starting).map_or(since, |cause| cause.since.min(since));
        case.view(&self.tracker, view::Summary { verdict, cause, since, stage, stuck_at })
    }
}

impl Case<'_> {
    fn findings(&self) -> Vec<Finding> {
        let mut findings = self.identity_findings();
        if !self.engine.scope.is_worker() {
            findings.extend(self.resolver_findings());
            findings.extend(self.aws_findings());
            findings.extend(self.zone_finding());
            findings.extend(self.host_findings());
            findings.extend(self.record_findings());
            findings.extend(self.peer_findings());
        }
        let zone = self.engine.zone().map(|zone| zone.id.to_string());
        for finding in &mut findings {
            if finding.subject.record.is_some() || finding.code.spec().code.starts_with("route53") {
                finding.subject.zone_id.clone_from(&zone);
            }
        }
        findings
    }

    fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.engine.registrar.records.iter()
    }

    /// `--region` with this host's, for a command that an operator runs from elsewhere.
    fn region_flag(&self) -> String {
        self.engine.identity().map_or_else(String::new, |identity| format!(" --region {}", identity.region))
    }

    fn instance_id(&self) -> &str {
        self.engine.identity().map_or("INSTANCE_ID", |identity| identity.instance.as_str())
    }

    fn vpc_id(&self) -> &str {
        self.engine.identity().and_then(|identity| identity.vpc.as_ref()).map_or("VPC_ID", |vpc| vpc.as_str())
    }

    fn zone_id(&self) -> &str {
        self.engine.zone().map_or("ZONE_ID", |zone| zone.id.as_str())
    }
}

/// The records of one fault: those that matter, or if there are none, the advisory ones.
fn weightiest<'a>(records: impl Iterator<Item = &'a Record>) -> Option<(Vec<&'a Record>, &'a Record)> {
    let mut records: Vec<&Record> = records.collect();
    if records.iter().any(|record| !record.managed.advisory) {
        records.retain(|record| !record.managed.advisory);
    }
    let first = *records.first()?;
    Some((records, first))
}
