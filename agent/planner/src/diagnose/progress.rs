//! How far a master has come towards being in all its names.

use model::aws::Zone;
use model::dns::{Answer, Ask};
use model::host::Health;
use model::record::{Kind, Test, is_placeholder};
use model::status::RecordState;

use super::Case;
use crate::Engine;
use crate::probes::OWN_API;
use crate::records::{Gate, Record};

impl Case<'_> {
    /// Nothing about this name needs this master to act or wait.
    pub(super) fn is_in_order(&self, record: &Record) -> bool {
        let behind_port = matches!(record.managed.test, Test::Port(_));
        let leads_somewhere =
            |(_, answer): (_, &Answer)| answer.addresses.iter().any(|&address| !is_placeholder(address));
        match record.state() {
            RecordState::Done | RecordState::Leaving | RecordState::Staying => true,
            RecordState::Left | RecordState::ManagedElsewhere => !record.holds_placeholder(),
            // Older clusters run no kops-controller, and have no name for it.
            RecordState::Waiting => behind_port && !record.holds_placeholder() && !self.is_abandoned(record),
            RecordState::Unknown => {
                record.is_visible()
                    || (record.managed.kind == Kind::Shared && record.watch.answers().any(leads_somewhere))
                    || (behind_port && self.engine.was_registered && self.engine.registrar.error().is_some())
            }
            RecordState::Written | RecordState::Pending => false,
        }
    }

    /// The name has addresses, and its port answers at none of them, nor here.
    pub(super) fn is_abandoned(&self, record: &Record) -> bool {
        let (engine, test) = (self.engine, record.managed.test);
        let closed = |host| engine.probes.health((host, test)).is_some_and(Health::fails);
        let mut peers = record.peers().peekable();
        matches!(test, Test::Port(_))
            && record.state() == RecordState::Waiting
            && closed(None)
            && peers.peek().is_some()
            && peers.all(|peer| closed(Some(engine.fleet.probe_target(peer))))
    }

    /// A name that matters has never been listed, and DNS does not vouch for it.
    pub(super) fn names_are_unknown(&self) -> bool {
        let vouching = |record: &Record| self.engine.was_registered && record.watch.is_asking();
        self.records().any(|record| {
            !record.managed.advisory
                && record.state() == RecordState::Unknown
                && !self.is_in_order(record)
                && !vouching(record)
        })
    }

    pub(super) fn api_health(&self) -> Option<&Health> {
        self.engine.probes.health(OWN_API)
    }

    pub(super) fn volumes_are_unknown(&self) -> bool {
        self.engine.scope.needs_volumes(&self.engine.settings) && self.engine.fleet.volumes.last_good.is_none()
    }

    /// What the master waits for, or `None` once it is there.
    pub(super) fn stage(&self) -> Option<String> {
        let Engine { observed, scope, fleet, settings, .. } = self.engine;
        let step = match () {
            () if scope.is_worker() => return None,
            () if observed.identity().is_none() => "reading this instance's identity",
            () if observed.files().is_none() || observed.saved.latest.is_none() => "reading the host's files",
            () if scope.cluster.is_none() || scope.role.is_none() => "finding this host's cluster and role",
            () if self.engine.resolvers.assigned().all(|resolver| resolver.works().is_none())
                && !self.engine.resolvers.all().is_empty() =>
            {
                "asking the resolvers"
            }
            () if scope.needs_volumes(settings) && !fleet.volumes.was_tried() => "finding this master's etcd volumes",
            () if self.api_health().is_none_or(Health::fails) => "waiting for the API server",
            () => return self.records().find_map(|record| self.record_stage(record)),
        };
        Some(step.to_owned())
    }

    fn record_stage(&self, record: &Record) -> Option<String> {
        // At first an advisory name gets a moment too, so that `ok` finds a healthy master complete.
        let newest = record.watch.changed_at.max(self.engine.started);
        let brief_wait = !self.ever_healthy
            && !self.engine.single_pass
            && self.now.since(newest) < self.engine.settings.timing.short_grace();
        let unprobed =
            record.state() == RecordState::Waiting && self.engine.probes.health((None, record.managed.test)).is_none();
        if (self.is_in_order(record) && !unprobed) || (record.managed.advisory && !brief_wait) {
            return None;
        }
        let name = &record.managed.name;
        Some(match (record.state(), record.managed.test) {
            (RecordState::Unknown, _) if self.engine.zone().is_none() => "finding the hosted zone".to_owned(),
            (RecordState::Unknown, _) => format!("listing {name}"),
            (RecordState::Written, _) if record.watch.gate != Gate::Open => {
                format!("waiting for Route 53 to serve {name}")
            }
            (RecordState::Written, _) => format!("waiting for {name} to resolve here"),
            (RecordState::Waiting, Test::Port(port)) => format!("waiting for port {port}, to join {name}"),
            (RecordState::Waiting, _) => format!("waiting for a steadily ready API server, to join {name}"),
            _ => format!("registering {name}"),
        })
    }
}

impl Engine {
    /// For a single pass: every source that can be read has been, and asking again would add nothing.
    pub fn has_looked_at_everything(&self) -> bool {
        let observed = &self.observed;
        if observed.files().is_none() || self.scope.is_worker() {
            return observed.files().is_some();
        }
        let host =
            observed.units.latest.is_some() && observed.containers.latest.is_some() && observed.vitals.latest.is_some();
        let stopped = self.registrar.error().is_some()
            || self.registrar.finder.as_ref().is_some_and(|finder| finder.problem.is_some());
        let listed = stopped || self.registrar.records.iter().all(|record| record.state() != RecordState::Unknown);
        let named = matches!(self.zone(), Some(Zone { name: Some(_), .. }));
        let traced = !named
            || self.untraced_record(self.started).is_none()
            || self.resolvers.usable().take(1).all(|server| self.trace.answer(server, Ask::NameServers).is_some());
        host && listed && traced
    }
}
