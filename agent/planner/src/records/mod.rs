//! The registrar: keeps the managed names right, with one Route 53 call in flight at a time.
//!
//! A pass over a name is: list it, read the evidence that a change rests on, swap. This file
//! chooses the next call, and `replies` takes in what came of it.

mod budget;
mod contest;
mod listing;
mod record;
mod replies;
mod retry;
mod swap;
mod upkeep;
mod watch;

use std::net::IpAddr;
use std::time::Duration;

use model::aws::{AwsError, Zone};
use model::id::InstanceId;
use model::intent::Memo;
use model::name::Name;
use model::plan::{Batch, Departure, Read, Reason, Request, Swap};
use model::record::{AddressSet, Cursor, Managed, Test};
use model::settings::{LONGEST_BACKOFF, Settings, Timing};
use model::time::Time;

use self::contest::Aim;
use self::listing::{Pager, Span};
pub use self::record::{REJECTED_AFTER, Record};
use self::retry::Retry;
use self::swap::{Evidence, Proof};
pub use self::swap::{Hold, Step};
pub use self::watch::Gate;
use super::fleet::Fleet;
use super::pace::Turn;
use super::probes::Probes;
use super::zone::ZoneFinder;

/// The longest that a pass may take from its listing to its swap.
pub const PASS_LIMIT: Duration = Duration::from_secs(30);

/// What the rest of the engine tells the registrar for one plan.
pub struct Orders<'a> {
    pub me: &'a InstanceId,
    pub settings: &'a Settings,
    pub writable: bool,
    pub departure: Option<(Departure, Time)>,
    pub evicting: Option<IpAddr>,
    /// A written name does not resolve, so the zone's name servers and VPCs are of interest.
    pub wants_zone_details: bool,
}

enum Call {
    Read(Read),
    Write(Batch),
    /// A step of the second search.
    Search(Read),
}

#[derive(Default)]
pub struct Registrar {
    pub records: Vec<Record>,
    pub finder: Option<ZoneFinder>,
    /// While the chosen zone is denied or not served, the zones are searched again beside it.
    second_search: Option<ZoneFinder>,
    search_again_at: Time,
    pub retry: Retry,
    in_flight: Option<Call>,
    last_call: Time,
    pager: Pager,
    /// Kept for a name that turns up just after the page that covers it, as etcd's do at boot.
    last_span: Option<Span>,
    /// A batch that was refused. The next listing tells a lost race from a real refusal.
    refused: Option<(Batch, AwsError)>,
    poll_change_at: Time,
    /// Until then, this master's own address in a set may be too new to be served.
    unsynced_until: Time,
    /// Queries every name that exists, for a single pass that cannot wait.
    pub impatient: bool,
}

impl Registrar {
    pub fn zone(&self) -> Option<&Zone> {
        self.finder.as_ref()?.zone.as_ref()
    }

    pub fn follow(&mut self, now: Time, settings: &Settings, cluster: Option<&Name>, wanted: &[Managed]) {
        let known = self.finder.as_ref().map(|finder| (&finder.cluster, &finder.choice));
        if known != cluster.map(|cluster| (cluster, &settings.zone)) {
            self.finder = cluster.map(|cluster| ZoneFinder::new(settings.zone.clone(), cluster.clone()));
            self.forget_listings();
        }
        let mut old = std::mem::take(&mut self.records);
        for managed in wanted {
            let same =
                |record: &Record| record.managed.name == managed.name && record.managed.address == managed.address;
            let record = match old.iter().position(same) {
                Some(index) => Record { managed: managed.clone(), ..old.swap_remove(index) },
                None => {
                    let mut record = Record::new(managed.clone());
                    if let Some(span) = &self.last_span {
                        record.receive(now, span, &settings.timing, now >= self.unsynced_until);
                    }
                    record
                }
            };
            self.records.push(record);
        }
        if !old.is_empty() {
            // A name that comes back may have been written since that page was listed.
            self.last_span = None;
        }
    }

    fn forget_listings(&mut self) {
        (self.pager, self.last_span, self.refused, self.second_search) = (Pager::default(), None, None, None);
        for record in &mut self.records {
            *record = Record::new(record.managed.clone());
        }
    }

    pub fn restore(&mut self, now: Time, memo: Memo, age: Duration, timing: &Timing) {
        self.retry.budget.restore(now, memo.refill.saturating_sub(age));
        if memo.unsynced {
            self.unsynced_until = now + timing.propagation.saturating_sub(age);
        }
    }

    pub fn is_unsynced(&self, now: Time) -> bool {
        let unserved =
            |record: &Record| record.watch.gate != Gate::Open && (record.lists_me() || record.proposal().is_some());
        now < self.unsynced_until || self.records.iter().any(unserved)
    }

    pub fn is_calling(&self) -> bool {
        self.in_flight.is_some()
    }

    /// The error that stands between the agent and Route 53 as a whole.
    pub fn error(&self) -> Option<&AwsError> {
        self.retry.writes.error.as_ref().or(self.retry.reads.error.as_ref())
    }

    /// Lists every name again, and tries at once whatever was waiting.
    pub fn hurry(&mut self) {
        self.retry.hurry();
        self.search_again_at = Time::BOOT;
        for record in &mut self.records {
            record.listing.doubt_all();
            record.watch.hurry();
            record.contest.hurry();
        }
        if let Some(finder) = &mut self.finder {
            finder.read_at = None;
        }
    }

    pub fn plan(&mut self, turn: &mut Turn, orders: &Orders<'_>, probes: &mut Probes, fleet: &mut Fleet) {
        self.decide_steps(orders, probes, fleet);
        if self.records.is_empty() || self.in_flight.is_some() {
            return;
        }
        let leaving = |record: &Record| {
            record.lists_me() && orders.departure.is_some() && record.step != Step::Hold(Hold::Registered)
        };
        let affordable = self.retry.budget.next_call(turn.now, self.records.iter().any(leaving));
        if !turn.reached(self.retry.not_before.max(affordable)) {
            return;
        }
        let Some(call) = self.next_call(turn, orders, probes, fleet) else { return };
        turn.ask(match &call {
            Call::Read(read) | Call::Search(read) => Request::Read(read.clone()),
            Call::Write(batch) => Request::Write(batch.clone()),
        });
        self.retry.budget.spend(turn.now);
        (self.in_flight, self.last_call) = (Some(call), turn.now);
    }

    fn decide_steps(&mut self, orders: &Orders<'_>, probes: &Probes, fleet: &Fleet) {
        let timing = &orders.settings.timing;
        let evidence =
            Evidence { me: orders.me, timing, probes, fleet, departure: orders.departure, evicting: orders.evicting };
        let zone = self.finder.as_ref().and_then(|finder| finder.zone.as_ref()?.name.as_ref());
        for record in &mut self.records {
            record.step = match (record.listing.held(), zone) {
                (_, Some(zone)) if !record.managed.name.is_within(zone) => Step::Hold(Hold::OutsideZone),
                (Some(held), _) => swap::plan(&record.managed, held, record.left_unready, &evidence),
                (None, zone) => {
                    if let Some(zone) = zone {
                        record.listing.confine(zone);
                    }
                    Step::Hold(Hold::Unlisted)
                }
            };
            // A leave that was sent has come to nothing, and is no longer wanted.
            record.left_unready &=
                record.step != Step::Hold(Hold::Registered) || record.listing.is_stale() || self.in_flight.is_some();
            if record.proposal().is_none() || !orders.writable {
                (record.alone, record.refusal) = (false, None);
            }
        }
        if self.records.iter().all(|record| record.refusal.is_none()) {
            self.retry.refusals_ended();
        }
        if !orders.writable || self.records.iter().all(|record| record.proposal().is_none()) {
            self.retry.writes = Default::default();
        }
    }

    fn next_call(
        &mut self,
        turn: &mut Turn,
        orders: &Orders<'_>,
        probes: &mut Probes,
        fleet: &mut Fleet,
    ) -> Option<Call> {
        let finder = self.finder.as_ref()?;
        let Some(zone) = finder.zone.as_ref().map(|zone| zone.id.clone()) else {
            self.search_again_at = turn.now + orders.settings.timing.slow();
            return Some(Call::Read(finder.next_read()));
        };
        let details_due = finder.read_at.map_or(Time::BOOT, |at| at + orders.settings.timing.slow());
        if let Some(start) = self.pager.resume.clone() {
            return Some(Call::Read(Read::Sets { zone, start }));
        }
        if orders.writable && self.refused.is_none() {
            let swaps = self.ready_swaps(turn, orders, probes, fleet);
            if !swaps.is_empty() {
                return Some(Call::Write(Batch { zone, swaps }));
            }
        }
        if let Some(read) = self.search_again(turn, orders) {
            return Some(Call::Search(read));
        }
        self.audit(turn, &orders.settings.timing);
        if let Some(name) = self.next_to_list() {
            let start = Cursor { name: name.clone(), record_type: None, identifier: None };
            return Some(Call::Read(Read::Sets { zone, start }));
        }
        // Nothing is left to list: neither an old error nor a refusal of a name that has gone holds now.
        (self.retry.reads, self.refused) = (Default::default(), None);
        if let Some(change) = self.change_to_poll(turn) {
            return Some(Call::Read(Read::Change(change)));
        }
        (orders.wants_zone_details && turn.reached(details_due)).then_some(Call::Read(Read::Zone(zone)))
    }

    /// A name that waits to be written is listed first.
    fn next_to_list(&self) -> Option<&Name> {
        let stale = self.records.iter().filter(|record| !record.is_outside_zone() && record.listing.is_stale());
        if self.retry.is_throttled() {
            // Calls are scarce, and the page from the first name on is the likeliest to cover them all.
            return stale.filter_map(|record| record.listing.start()).min_by_key(|name| name.list_key());
        }
        stale.min_by_key(|record| (record.refusal.is_some(), record.proposal().is_none()))?.listing.start()
    }

    /// The swaps that may go now. For the others, it asks for what they lack.
    fn ready_swaps(
        &mut self,
        turn: &mut Turn,
        orders: &Orders<'_>,
        probes: &mut Probes,
        fleet: &mut Fleet,
    ) -> Vec<Swap> {
        let next_refused = self.records.iter().filter_map(|record| Some(record.refusal.as_ref()?.at)).min();
        let (mut together, mut alone) = (Vec::new(), None);
        for record in &mut self.records {
            let Step::Change(proposal) = &record.step else { continue };
            let contested = proposal.reason != Reason::Leave(Departure::Shutdown)
                && !turn.reached(record.contest.retry_at(Aim::of(record.addresses(), &proposal.addresses)));
            let refused = (record.refusal.as_ref()).is_some_and(|refusal| {
                Some(refusal.at) != next_refused || !turn.reached(self.retry.refused_not_before)
            });
            // The swap itself guards an addition, so a crowded account need not pay for a second listing.
            let window =
                if proposal.rests_on.is_empty() && self.retry.is_throttled() { LONGEST_BACKOFF } else { PASS_LIMIT };
            if contested || refused || !record.listing.renew_within(turn.now, window) {
                continue;
            }
            let listed_at = record.listing.known_at();
            let mut proven = true;
            for proof in &proposal.rests_on {
                proven &= match *proof {
                    Proof::Instances => fleet.renew_peers_since(listed_at),
                    Proof::Volumes => fleet.volumes.source.renew_since(listed_at),
                    Proof::Probe(key) => probes.renew_since(key, listed_at),
                };
            }
            if record.managed.test != Test::Always && !record.lists_me() {
                let recent = Time::BOOT
                    + turn
                        .now
                        .since(Time::BOOT)
                        .saturating_sub(orders.settings.timing.interval + Duration::from_secs(5));
                proven &= probes.renew_since((None, record.managed.test), recent);
            }
            if !proven {
                continue;
            }
            let swap = Swap {
                name: record.managed.name.clone(),
                family: record.managed.family(),
                old: record.listing.held().and_then(|held| held.set.clone()),
                new: AddressSet { ttl: orders.settings.ttl, addresses: proposal.addresses.clone(), spelling: None },
                reason: proposal.reason.clone(),
            };
            if !record.alone {
                together.push(swap);
            } else if alone.is_none() || record.refusal.is_none() && alone.as_ref().is_some_and(|(_, refused)| *refused)
            {
                alone = Some((swap, record.refusal.is_some()));
            }
        }
        let swaps = if together.is_empty() { alone.into_iter().map(|(swap, _)| swap).collect() } else { together };
        for swap in &swaps {
            self.records.iter_mut().filter(|record| record.is_about(swap)).for_each(|record| record.sending(swap));
        }
        swaps
    }
}
