//! Every decision that the agent makes. It is pure: time and jitter are arguments, what it wants
//! done comes out as a `Plan`, and what came of that goes back in as a `Fact`.

mod diagnose;
mod eviction;
mod fleet;
mod observed;
mod pace;
mod probes;
mod records;
mod resolvers;
mod scope;
mod trace;
mod zone;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use model::aws::{Environment, Partition, Zone};
use model::dns::DnsRoute;
use model::host::{Health, UnreadableFile};
use model::identity::{Identity, Role};
use model::intent::{Intent, Memo, Saved};
use model::name::Name;
use model::observation::Fact;
use model::plan::{Departure, Plan, Purpose};
use model::record::{Family, Kind};
use model::settings::{Mode, Settings};
use model::status::RecordState;
use model::time::Time;

pub use self::diagnose::{Diagnosis, Surroundings};
use self::eviction::Eviction;
use self::fleet::Fleet;
use self::observed::Observed;
use self::pace::Turn;
use self::probes::{OWN_API, Probes};
use self::records::{Orders, Record, Registrar};
use self::resolvers::Resolvers;
use self::scope::Scope;
use self::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Recheck,
    /// The intent has been saved, and is now in force.
    Intend(Intent),
    Evict(IpAddr),
    /// The host is going down: leave the shared names.
    Shutdown,
}

pub struct Engine {
    settings: Settings,
    environment: Environment,
    started: Time,
    /// For `agentctl check`: it never writes, and does not wait for what only time can show.
    single_pass: bool,
    observed: Observed,
    fleet: Fleet,
    scope: Scope,
    /// The name that resolvers are probed with: Route 53's endpoint, which the host really needs.
    probe_name: Name,
    probes: Probes,
    resolvers: Resolvers,
    registrar: Registrar,
    trace: Trace,
    eviction: Option<Eviction>,
    shutting_down: bool,
    departure: Option<(Departure, Time)>,
    was_registered: bool,
}

impl Engine {
    pub fn new(settings: Settings, environment: Environment, now: Time) -> Engine {
        let fleet = Fleet::default();
        Engine {
            scope: Scope::of(&settings, None, None, &fleet),
            probe_name: probe_name(&environment, None),
            settings,
            environment,
            started: now,
            single_pass: false,
            observed: Observed::default(),
            fleet,
            probes: Probes::default(),
            resolvers: Resolvers::default(),
            registrar: Registrar::default(),
            trace: Trace::default(),
            eviction: None,
            shutting_down: false,
            departure: None,
            was_registered: false,
        }
    }

    pub fn for_single_pass(settings: Settings, environment: Environment, now: Time) -> Engine {
        let mut engine = Engine::new(settings, environment, now);
        (engine.single_pass, engine.registrar.impatient) = (true, true);
        engine
    }

    pub fn reconfigure(&mut self, now: Time, settings: Settings) {
        self.settings = settings;
        self.rescope(now);
        self.command(now, Command::Recheck);
    }

    pub fn command(&mut self, now: Time, command: Command) {
        match command {
            Command::Recheck => self.observed.hurry(),
            Command::Intend(intent) => {
                if let Some(saved) = &mut self.observed.saved.latest {
                    saved.value.intent = Ok(intent);
                }
                // The peers are asked anew even if it was drained already.
                self.departure = None;
            }
            Command::Evict(address) => self.eviction = Some(Eviction::new(address, now)),
            Command::Shutdown => self.shutting_down = true,
        }
        if command != Command::Shutdown {
            self.fleet.hurry();
            self.resolvers.hurry();
        }
        self.probes.hurry();
        self.registrar.hurry();
    }

    /// `jitter` is a fresh random number from 0 to 1.
    pub fn learn(&mut self, now: Time, jitter: f64, fact: Fact) {
        let timing = &self.settings.timing;
        let me = self.observed.identity.last_good.as_ref().map(|identity| &identity.instance);
        match (fact, me) {
            (Fact::Identity(result), _) => {
                if me.is_none() && result.is_ok() {
                    // What was read without the host's address may come from the wrong lease.
                    self.observed.files.hurry();
                }
                self.observed.identity.receive(result);
                self.rescope(now);
            }
            (Fact::Notices(result), _) => self.observed.notice.receive(result),
            (Fact::Saved(saved), _) => {
                if let (None, Some((memo, age))) = (self.observed.saved.value(), saved.memo) {
                    self.registrar.restore(now, memo, age, timing);
                    self.was_registered = memo.registered;
                }
                // The operator may have replaced an unreadable state while it was being read again.
                let intent = self.observed.intent().map_or(saved.intent, Ok);
                self.observed.saved.receive(Saved { intent, memo: None });
            }
            (Fact::HostFiles(files), _) => {
                let changed = self.observed.files.value().is_none_or(|old| !Arc::ptr_eq(old, &files) && *old != files);
                if changed {
                    self.resolvers.follow(&files.resolvers);
                }
                self.observed.files.receive(files);
                if changed {
                    self.rescope(now);
                }
            }
            (Fact::Units(units), _) => drop(self.observed.units.receive(units)),
            (Fact::Containers(runtime), _) => drop(self.observed.containers.receive(runtime)),
            (Fact::Vitals(vitals), _) => self.observed.receive_vitals(now, vitals),
            (Fact::OwnInstance(result), Some(me)) => {
                self.fleet.receive_own(me, result);
                self.rescope(now);
            }
            (Fact::Instances(result), Some(me)) => self.fleet.receive_masters(me, result),
            (Fact::OwnInstance(_) | Fact::Instances(_), None) => {}
            (Fact::Volumes(result), _) => {
                let changed =
                    result.as_ref().is_ok_and(|volumes| self.fleet.volumes.last_good.as_ref() != Some(volumes));
                self.fleet.volumes.receive(result);
                if changed {
                    self.rescope(now);
                }
            }
            (Fact::Probe(key, health), _) => self.probes.receive(key, health),
            (Fact::Answer(Purpose::Resolver, question, answer), _) => self.resolvers.receive(&question, answer),
            (Fact::Answer(Purpose::Watch, question, answer), _) => {
                self.registrar.receive_answer(now, timing, &question, answer)
            }
            (Fact::Answer(Purpose::Trace, question, answer), _) => self.trace.receive(&question, answer),
            (Fact::Route53(result), _) => self.registrar.receive(now, jitter, timing, result),
        }
    }

    fn rescope(&mut self, now: Time) {
        self.scope = Scope::of(&self.settings, self.observed.identity(), self.observed.files(), &self.fleet);
        self.probe_name = probe_name(&self.environment, self.observed.identity());
        self.registrar.follow(now, &self.settings, self.scope.cluster.as_ref(), &self.scope.records);
    }

    pub fn plan(&mut self, now: Time) -> Plan {
        let mut turn = Turn { now, plan: Plan { requests: Vec::new(), wake: Time::NEVER } };
        let timing = self.settings.timing;
        self.observed.plan_identity(&mut turn, &timing, self.scope.is_worker());
        if self.observed.files().is_some() && !self.scope.is_worker() {
            let ipv6_only = self.identity().is_some_and(Identity::is_ipv6_only);
            self.resolvers.plan(&mut turn, &timing, &self.probe_name, if ipv6_only { Family::V6 } else { Family::V4 });
            let api_failing = self.probes.health(OWN_API).is_some_and(Health::fails);
            self.observed.plan_host(&mut turn, &timing, api_failing);
            if self.scope.is_master() {
                self.probes.want(OWN_API, timing.interval);
            }
            if self.identity().is_some() {
                self.plan_records(&mut turn);
                self.plan_own_ec2(&mut turn);
            }
            self.probes.plan(&mut turn, &self.scope);
        }
        turn.plan
    }

    fn plan_own_ec2(&mut self, turn: &mut Turn) {
        let timing = &self.settings.timing;
        self.fleet.plan_own(turn, timing, self.scope.cluster.is_none() || self.scope.role.is_none());
        let runs_no_etcd = self.settings.members.as_ref().is_some_and(|members| members.is_empty());
        if matches!(self.scope.role, None | Some(Role::Master)) && !(runs_no_etcd && self.scope.role.is_some()) {
            // Volumes are attached one by one while a master boots.
            let booting = self.probes.health(OWN_API) != Some(&Health::Ready);
            let none = self.fleet.volumes.last_good.as_ref().is_none_or(Vec::is_empty);
            self.fleet.plan_volumes(turn, timing, self.settings.members.is_none() && (booting || none));
        }
    }

    fn plan_records(&mut self, turn: &mut Turn) {
        if self.observed.saved.latest.is_none() {
            return;
        }
        self.update_departure(turn.now);
        let untraced = self.untraced_record(turn.now).map(|record| record.managed.clone());
        let writable = self.is_writable();
        let Some(identity) = self.observed.identity() else { return };
        let timing = &self.settings.timing;
        let orders = Orders {
            me: &identity.instance,
            settings: &self.settings,
            writable,
            departure: self.departure,
            evicting: self.eviction.as_ref().and_then(Eviction::pending),
            wants_zone_details: untraced.is_some(),
        };
        self.registrar.plan(turn, &orders, &mut self.probes, &mut self.fleet);
        if let Some(eviction) = &mut self.eviction {
            eviction.follow(turn, &orders, &self.registrar, &self.probes, &mut self.fleet);
        }
        let doubt = self.registrar.want_probes(turn.now, &orders, &mut self.probes, &mut self.fleet);
        self.fleet.plan_masters(turn, timing, doubt);

        let mut servers: Vec<SocketAddr> = self.resolvers.usable().collect();
        self.registrar.plan_watches(turn, timing, &servers, self.was_registered);
        match (untraced, self.registrar.zone()) {
            (Some(record), Some(Zone { name: Some(zone), private, .. })) => {
                servers.truncate(1);
                servers.extend(self.vpc_resolver().filter(|vpc| *private == Some(true) && !servers.contains(vpc)));
                self.trace.plan(turn, timing, &record, zone, &servers);
            }
            _ => self.trace.stop(),
        }
        self.was_registered |= self.registrar.records.first().is_some_and(|record| {
            matches!(record.state(), RecordState::Done | RecordState::ManagedElsewhere) && !record.holds_placeholder()
        });
    }

    fn update_departure(&mut self, now: Time) {
        let reason = (self.shutting_down.then_some(Departure::Shutdown))
            .or(self.observed.notice.last_good.flatten().map(Departure::Notice))
            .or(self.observed.intent().is_some_and(|intent| intent.drained).then_some(Departure::Drain));
        if reason != self.departure.map(|(reason, _)| reason) {
            self.departure = reason.map(|reason| (reason, now));
            self.probes.hurry();
            self.registrar.hurry();
        }
    }

    /// A name that was written, and has stayed out of DNS for longer than a blip.
    fn untraced_record(&self, now: Time) -> Option<&Record> {
        self.registrar.records.iter().find(|record| {
            let waited =
                record.listed_since.is_some_and(|since| now.since(since) >= self.settings.timing.short_grace());
            let missing = record.watch.answers().next().is_some() && !record.is_visible();
            missing && !record.is_foreign() && (waited || (self.single_pass && record.lists_me()))
        })
    }

    fn is_writable(&self) -> bool {
        !self.single_pass
            && self.settings.mode == Mode::Manage
            && self.observed.intent().is_some_and(|intent| !intent.paused)
    }

    /// After `Command::Shutdown`: it has left what it can, or its one attempt has failed.
    pub fn may_exit(&self) -> bool {
        let leaving = |record: &Record| {
            record.managed.kind == Kind::Shared
                && record.refusal.is_none()
                && matches!(record.state(), RecordState::Leaving | RecordState::Unknown)
        };
        let hopeless = !self.is_writable() || self.registrar.retry.has_failed_since_hurry();
        hopeless || !(self.registrar.is_calling() || self.registrar.records.iter().any(leaving))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn identity(&self) -> Option<&Identity> {
        self.observed.identity()
    }

    pub fn evicting(&self) -> Option<IpAddr> {
        self.eviction.as_ref()?.pending()
    }

    fn zone(&self) -> Option<&Zone> {
        self.registrar.zone()
    }

    /// `None` until the saved state has been looked for. An unreadable one is replaced by a command.
    pub fn intent(&self) -> Option<Result<Intent, &UnreadableFile>> {
        Some(self.observed.saved.value()?.intent.as_ref().copied())
    }

    /// To be saved before each Route 53 call is sent.
    pub fn memo(&self, now: Time) -> Memo {
        Memo {
            refill: self.registrar.retry.budget.refill(now),
            unsynced: self.registrar.is_unsynced(now),
            registered: self.was_registered,
        }
    }

    fn vpc_resolver(&self) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.identity()?.vpc_resolver()?, self.settings.dns_port))
    }

    pub fn dns_route(&self) -> DnsRoute {
        let files = self.observed.files();
        let vpc_resolver = self.vpc_resolver();
        // With nothing to fall back on, a resolver that just failed is still the best hope.
        let assigned =
            self.resolvers.assigned().filter(|resolver| resolver.failures_running < 2 || vpc_resolver.is_none());
        DnsRoute {
            assigned: assigned.map(|resolver| resolver.address).collect(),
            vpc_resolver,
            search: files.map(|files| files.resolvers.search.clone()).unwrap_or_default(),
            pinned: files
                .iter()
                .flat_map(|files| &files.hosts)
                .map(|entry| (entry.name.clone(), entry.address))
                .collect(),
        }
    }
}

fn probe_name(environment: &Environment, identity: Option<&Identity>) -> Name {
    let partition = Partition::of(identity.map_or("", |identity| identity.region.as_str()));
    let overridden =
        environment.route53_host.as_deref().filter(|host| host.contains('.') && host.parse::<IpAddr>().is_err());
    Name::unchecked(overridden.unwrap_or(partition.route53_host(identity.is_some_and(Identity::is_ipv6_only))))
}
