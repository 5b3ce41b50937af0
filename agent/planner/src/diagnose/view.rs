//! Fills in the status document.

use std::time::{Duration, SystemTime};

use model::dns::Answer;
use model::record::{Kind, Service};
use model::status::{
    AnswerStatus, Condition, IdentityStatus, PlannedChange, RecordState, RecordStatus, ResolverStatus, SCHEMA, Status,
    Verdict, ZoneStatus,
};
use model::text::clean;
use model::time::Time;

use super::Case;
use super::tracker::{Tracked, Tracker};
use crate::records::Record;
use crate::resolvers::Resolver;

pub struct Summary<'a> {
    pub verdict: Verdict,
    pub cause: Option<&'a Tracked>,
    pub since: Time,
    pub stage: Option<String>,
    pub stuck_at: Option<Time>,
}

/// A clock before 1970 or after 9999 cannot be written in RFC 3339, and must not end the daemon.
pub fn timestamp(moment: SystemTime) -> String {
    let last = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(moment.clamp(SystemTime::UNIX_EPOCH, last)).to_string()
}

impl Case<'_> {
    pub(super) fn view(&self, tracker: &Tracker, summary: Summary<'_>) -> Status {
        let engine = self.engine;
        let intent = engine.observed.intent();
        let mut etcd = self.records().filter(|record| record.managed.service == Service::Etcd).peekable();
        let needs_no_etcd_name = engine.scope.dns_unused.is_some()
            || (engine.scope.role.is_some()
                && !engine.scope.needs_volumes(&engine.settings)
                && engine.settings.members.as_ref().is_none_or(|members| members.is_empty()))
            || engine.scope.is_worker();
        Status {
            schema: SCHEMA,
            verdict: summary.verdict,
            cause: summary.cause.map(|cause| cause.finding.code.spec().code.to_owned()),
            observed_at: timestamp(self.around.wall),
            for_seconds: self.now.since(summary.since).as_secs(),
            registered: summary.stage.is_none() && engine.departure.is_none() && summary.verdict != Verdict::Stuck,
            etcd_registered: needs_no_etcd_name
                || (etcd.peek().is_some()
                    && etcd.all(|record| matches!(record.state(), RecordState::Done | RecordState::ManagedElsewhere))),
            stage: summary.stage,
            stuck_in_seconds: summary.stuck_at.map(|at| at.since(self.now).as_secs()),
            next_check_seconds: self.next_check(summary.cause).as_secs().max(1),
            drained: intent.map(|intent| intent.drained),
            paused: intent.map(|intent| intent.paused),
            mode: engine.settings.mode,
            identity: self.identity_view(),
            zone: engine.zone().map(|zone| ZoneStatus {
                id: zone.id.to_string(),
                name: zone.name.as_ref().map(|name| clean(name.as_str())),
                private: zone.private,
            }),
            checks: self.checks(tracker),
            records: self.records().map(record_view).collect(),
            resolvers: engine.resolvers.all().iter().map(|resolver| self.resolver_view(resolver)).collect(),
            conditions: tracker.0.iter().map(condition_view).collect(),
            versions: self.versions(),
            calls: self.around.calls,
            eviction: engine.eviction.as_ref().map(|eviction| eviction.status.clone()),
        }
    }

    /// A fault of Route 53's is looked at again only when its back-off ends.
    fn next_check(&self, cause: Option<&Tracked>) -> Duration {
        let retry = &self.engine.registrar.retry;
        let backing_off =
            cause.is_some_and(|cause| cause.finding.subject.zone_id.is_some() || self.engine.zone().is_none());
        let back_off =
            if backing_off { retry.not_before.max(retry.refused_not_before).since(self.now) } else { Duration::ZERO };
        back_off.max(self.engine.settings.timing.interval)
    }

    fn identity_view(&self) -> IdentityStatus {
        let (identity, scope) = (self.engine.identity(), &self.engine.scope);
        IdentityStatus {
            instance_id: identity.map(|identity| identity.instance.to_string()),
            region: identity.map(|identity| identity.region.to_string()),
            availability_zone: identity.map(|identity| identity.availability_zone.to_string()),
            vpc_id: identity.and_then(|identity| Some(identity.vpc.as_ref()?.to_string())),
            private_ip: scope.address.or_else(|| identity?.primary_address()),
            cluster: scope.cluster.as_ref().map(ToString::to_string),
            role: scope.role,
        }
    }

    fn resolver_view(&self, resolver: &Resolver) -> ResolverStatus {
        let assigned_in = self.engine.observed.files().map_or("", |files| &files.resolvers.source);
        let answer = resolver.udp.value();
        ResolverStatus {
            address: resolver.address.ip(),
            port: resolver.address.port(),
            source: clean(if resolver.stub { "/etc/resolv.conf" } else { assigned_in }),
            stub: resolver.stub,
            working: resolver.works(),
            response: answer.map(|answer| answer.code().to_string()),
            latency_ms: answer
                .filter(|answer| answer.is_usable())
                .and_then(|answer| answer.latency.as_millis().try_into().ok()),
            probes: resolver.probes,
            lost: resolver.lost(),
            tcp: resolver.tcp.value().map(Answer::is_usable),
        }
    }
}

fn record_view(record: &Record) -> RecordStatus {
    let held = record.listing.held();
    RecordStatus {
        name: record.managed.name.to_string(),
        record_type: record.managed.family().record_type().to_owned(),
        shared: record.managed.kind == Kind::Shared,
        state: record.state(),
        values: held.map(|held| held.addresses().to_vec()),
        ttl: held.and_then(|held| Some(held.set.as_ref()?.ttl)),
        wanted: record.managed.address,
        change: record
            .proposal()
            .map(|proposal| PlannedChange { values: proposal.addresses.clone(), reason: proposal.reason.to_string() }),
        answers: (record.watch.answers())
            .map(|(server, answer)| AnswerStatus {
                resolver: server.ip(),
                response: answer.code().to_string(),
                values: answer.addresses.clone(),
                ttl: answer.ttl,
            })
            .collect(),
    }
}

fn condition_view(tracked: &Tracked) -> Condition {
    let (finding, spec) = (&tracked.finding, tracked.finding.code.spec());
    let ended =
        if tracked.gone_since.is_some() { "no longer seen; waiting for the names to follow. It was:\n" } else { "" };
    Condition {
        code: spec.code.to_owned(),
        severity: tracked.severity,
        title: spec.title.to_owned(),
        since: timestamp(tracked.since_wall),
        lasting: tracked.lasting,
        blocked_by: tracked.blocked_by.map(|code| code.spec().code.to_owned()),
        seen: format!("{ended}{}", finding.seen),
        likely: finding.likely.clone(),
        effect: finding.effect.clone(),
        next: finding.next.clone(),
        subject: finding.subject.clone(),
    }
}
