//! What the registrar keeps an eye on between writes: DNS, the peers, and a slow audit.

use std::net::SocketAddr;
use std::time::Duration;

use model::aws::Failure;
use model::dns::{Answer, Ask, Question};
use model::host::Health;
use model::id::ChangeId;
use model::plan::Read;
use model::record::Test;
use model::settings::{Timing, ZoneChoice};
use model::time::Time;

use super::swap::peer_key;
use super::{Gate, Orders, Record, Registrar};
use crate::fleet::{Fleet, Liveness};
use crate::pace::Turn;
use crate::probes::Probes;
use crate::zone::ZoneFinder;

/// An audit finds what DNS cannot show, such as a new owner.
const AUDIT_AGE: Duration = Duration::from_secs(30 * 60);
/// No hour holds more than four calls this far apart.
const AUDIT_SPACING: Duration = Duration::from_secs(16 * 60);
/// With more names than this, each is queried less often, to stay within five packets a second.
const QUERIES_PER_INTERVAL: usize = 8;

impl Registrar {
    pub(super) fn audit(&mut self, turn: &mut Turn, timing: &Timing) {
        for record in self.records.iter_mut().filter(|record| record.watch.gate == Gate::Open) {
            // With DNS silent, only a listing can show drift.
            if turn.reached(record.watch.answered_at.max(record.listing.known_at()) + timing.slow()) {
                record.listing.doubt();
            }
        }
        let listed = self
            .records
            .iter_mut()
            .filter(|record| !record.is_outside_zone())
            .filter_map(|record| Some((record.listing.oldest()?, record)));
        if let Some((listed_at, record)) = listed.min_by_key(|(listed_at, _)| *listed_at)
            && turn.reached((listed_at + AUDIT_AGE).max(self.last_call + AUDIT_SPACING))
        {
            record.listing.doubt_oldest();
        }
    }

    /// The right zone may have been made, or the wrong one deleted, since the choice.
    pub(super) fn search_again(&mut self, turn: &mut Turn, orders: &Orders<'_>) -> Option<Read> {
        let finder = self.finder.as_ref().filter(|finder| !matches!(finder.choice, Some(ZoneChoice::Id(_))))?;
        let denied = self.error().is_some_and(|error| error.failure == Failure::Denied)
            || self.records.iter().any(Record::is_denied);
        if self.second_search.is_none() && (denied || orders.wants_zone_details) && turn.reached(self.search_again_at) {
            self.second_search = Some(ZoneFinder::new(finder.choice.clone(), finder.cluster.clone()));
            self.search_again_at = turn.now + orders.settings.timing.slow();
        }
        self.second_search.as_ref().map(ZoneFinder::next_read)
    }

    /// A crowded account's calls are better spent on other masters' writes, so then it just waits.
    pub(super) fn change_to_poll(&mut self, turn: &mut Turn) -> Option<ChangeId> {
        let throttled = self.retry.is_throttled();
        let mut tracked = None;
        for record in &mut self.records {
            if let Gate::Settling { change, .. } = &mut record.watch.gate {
                change.take_if(|_| throttled);
                tracked = tracked.or(change.clone());
            }
        }
        tracked.filter(|_| turn.reached(self.poll_change_at))
    }

    /// `was_registered` lets a restart during a Route 53 outage still see that its names work.
    pub fn plan_watches(&mut self, turn: &mut Turn, timing: &Timing, servers: &[SocketAddr], was_registered: bool) {
        let period = timing.interval * u32::try_from(self.records.len().div_ceil(QUERIES_PER_INTERVAL)).unwrap_or(1);
        let unlistable = was_registered && self.error().is_some();
        for record in &mut self.records {
            record.watch.open_if_settled(turn, timing);
            // A name behind a port may never have existed.
            let known_to_exist =
                unlistable && record.watch.gate == Gate::Unlisted && !matches!(record.managed.test, Test::Port(_));
            if record.watch.gate == Gate::Open || known_to_exist {
                record.watch.plan(turn, &record.managed, record.listing.held(), servers, period);
            }
        }
    }

    pub fn receive_answer(&mut self, now: Time, timing: &Timing, question: &Question, answer: Answer) {
        let asked = |record: &&mut Record| {
            record.managed.name == question.name && Ask::Address(record.managed.family()) == question.ask
        };
        if let Some(record) = self.records.iter_mut().find(asked)
            && record.watch.receive(now, question.server, answer, record.listing.held(), timing)
        {
            record.listing.doubt_all();
        }
    }

    /// Sets the pace of each probe. Returns `None` with no peers, and else whether one looks gone.
    pub fn want_probes(&self, now: Time, orders: &Orders<'_>, probes: &mut Probes, fleet: &mut Fleet) -> Option<bool> {
        let timing = &orders.settings.timing;
        let mut doubt = None;
        for record in self.records.iter().filter(|record| !record.is_foreign() && !record.is_outside_zone()) {
            let own_key = (None, record.managed.test);
            let own = probes.health(own_key);
            let failing = own.is_some_and(Health::fails);
            let joining = !record.lists_me() && orders.writable && orders.departure.is_none();
            let period = match (record.managed.test, own) {
                (Test::Always, _) => None,
                (Test::ApiReady, _) if joining && failing => Some(timing.ready_poll.min(timing.interval)),
                // A bare handshake leaves an error in a TLS server's log.
                (Test::Port(_), Some(Health::Ready)) if !record.left_unready => Some(timing.intervals(12)),
                (Test::Port(_), _) if joining && now.since(record.watch.changed_at) < timing.stuck_after => {
                    Some((timing.ready_poll * 4).min(timing.interval))
                }
                _ => Some(timing.interval),
            };
            if let Some(period) = period {
                probes.want(own_key, period);
            }

            let depends_on_peers =
                if record.lists_me() { failing || orders.departure.is_some() } else { record.left_unready };
            for peer in record.peers() {
                let key = peer_key(&record.managed, peer, fleet);
                let silent =
                    key.0.is_some_and(|target| probes.of(target).any(|history| history.silent_for().is_some()));
                let disowned = fleet.liveness(peer) == Liveness::NotLive;
                if disowned {
                    // It may have joined after EC2 last answered.
                    fleet.renew_peers_since(record.watch.changed_at);
                }
                doubt = Some(doubt == Some(true) || silent || disowned);
                let intervals = match (key.1, probes.health(key)) {
                    _ if silent || depends_on_peers => 1,
                    _ if disowned => 6,
                    (Test::Port(_), _) => 60,
                    (_, Some(Health::Open(_))) => 12,
                    _ => 6,
                };
                if fleet.peers_were_tried() || orders.departure.is_some() {
                    probes.want(key, timing.intervals(intervals));
                    if silent {
                        // One closed port is no sign that the host is gone, whichever names still list it.
                        probes.want((key.0, Test::ApiReady), timing.interval);
                    }
                }
            }
        }
        doubt
    }
}
