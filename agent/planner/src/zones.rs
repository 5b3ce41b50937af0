//! The session of each zone, and what they share: the call budget, and one call in flight at a
//! time.

use std::time::Duration;

use model::aws::AwsError;
use model::id::ZoneId;
use model::intent::Memo;
use model::name::Name;
use model::observation::Reply;
use model::plan::Read;
use model::record::Managed;
use model::settings::{Settings, Timing, ZoneChoice};
use model::time::Time;

use crate::budget::Budget;
use crate::evidence::Evidence;
use crate::pace::Turn;
use crate::record::Record;
use crate::registrar::Need;
use crate::session::{Call, Moment, Session};

#[derive(Default)]
pub struct Zones {
    /// For the expected names, which all lie in one zone. `None` until the cluster is known.
    pub main: Option<Session>,
    /// For the names that are no longer managed, by the zone that they were written in.
    pub retiring: Vec<(ZoneId, Session)>,
    pub budget: Budget,
    /// With the key of its session among the retiring ones.
    in_flight: Option<(Option<ZoneId>, Call)>,
    /// A recheck came while a listing was in flight, which may show what was there before. With
    /// whether writes were on.
    overtaken: Option<bool>,
    last_call: Time,
    /// Until then, this master's own address in a set may be too new to be served.
    unsynced_until: Time,
    /// The name of the zone that an earlier process found the names in.
    earlier_home: Option<Name>,
    single_pass: bool,
}

impl Zones {
    pub fn new(single_pass: bool) -> Zones {
        Zones {
            single_pass,
            ..Zones::default()
        }
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> + Clone {
        self.main
            .iter()
            .chain(self.retiring.iter().map(|(_, session)| session))
    }

    pub fn sessions_mut(&mut self) -> impl Iterator<Item = &mut Session> {
        self.main
            .iter_mut()
            .chain(self.retiring.iter_mut().map(|(_, session)| session))
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.sessions().flat_map(|session| &session.records)
    }

    /// Takes on the names that are now expected.
    pub fn follow(
        &mut self,
        now: Time,
        settings: &Settings,
        cluster: Option<&Name>,
        expected: &[Managed],
    ) {
        let Some(cluster) = cluster else {
            self.main = None;
            return;
        };
        let session = self.main.get_or_insert_with(|| {
            Session::new(settings.zone.clone(), cluster.clone(), self.single_pass)
        });
        session.home = session.home.take().or(self.earlier_home.take());
        session.aim_at(&settings.zone, cluster);
        session.follow(now, &settings.timing, expected, now >= self.unsynced_until);
    }

    /// Takes on the names that are to be left.
    pub fn retire(&mut self, now: Time, timing: &Timing, retired: &[(ZoneId, Managed)]) {
        self.retiring
            .retain(|(zone, _)| retired.iter().any(|(other, _)| other == zone));
        for (zone, managed) in retired {
            if self.retiring.iter().all(|(other, _)| other != zone) {
                let session = Session::new(
                    Some(ZoneChoice::Id(zone.clone())),
                    managed.name.clone(),
                    self.single_pass,
                );
                self.retiring.push((zone.clone(), session));
            }
        }
        for (zone, session) in &mut self.retiring {
            let names: Vec<Managed> = retired
                .iter()
                .filter(|(other, _)| other == zone)
                .map(|(_, managed)| managed.clone())
                .collect();
            session.follow(now, timing, &names, true);
        }
    }

    pub fn restore(&mut self, now: Time, memo: &Memo, age: Duration, timing: &Timing) {
        self.budget.restore(now, memo.refill.saturating_sub(age));
        self.earlier_home.clone_from(&memo.zone_name);
        if memo.unsynced {
            self.unsynced_until = now + timing.propagation.saturating_sub(age);
        }
    }

    pub fn is_unsynced(&self, now: Time) -> bool {
        now < self.unsynced_until || self.records().any(Record::may_be_unserved)
    }

    pub fn is_calling(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn home(&self) -> Option<&Name> {
        self.main
            .as_ref()
            .and_then(|main| main.home.as_ref())
            .or(self.earlier_home.as_ref())
    }

    pub fn hurry(&mut self, writable: bool) {
        self.overtaken =
            matches!(self.in_flight, Some((_, Call::Read(Read::Sets { .. })))).then_some(writable);
        self.sessions_mut()
            .for_each(|session| session.hurry(writable));
    }

    /// Sends the next call if one is due and affordable. Returns what the waiting changes lack.
    pub fn plan(&mut self, turn: &mut Turn, evidence: &Evidence<'_>) -> Vec<Need> {
        let mut needs = Vec::new();
        let mut candidates = Vec::new();
        let main = self.main.iter_mut().map(|session| (None, session));
        for (key, session) in main.chain(
            self.retiring
                .iter_mut()
                .map(|(zone, session)| (Some(&*zone), session)),
        ) {
            session.update_steps(evidence, self.in_flight.is_some());
            if !session.records.is_empty() && self.in_flight.is_none() {
                // Evidence is read while the budget refills, so that the next call can be the
                // write.
                let swaps = session.ready_swaps(turn, evidence, &mut needs);
                candidates.push((key, session, swaps));
            }
        }
        // A write that is due goes before any zone's read.
        candidates.sort_by_key(|(.., swaps)| swaps.is_empty());
        for (key, session, swaps) in candidates {
            let affordable = self
                .budget
                .next_call(turn.now, session.is_leaving(evidence));
            if turn.reached(session.retry.not_before.max(affordable))
                && let Some(call) = session.next_call(turn, evidence, self.last_call, swaps)
            {
                turn.ask(call.request());
                self.budget.spend(turn.now);
                self.in_flight = Some((key.cloned(), call));
                self.last_call = turn.now;
                break;
            }
        }
        needs
    }

    pub fn receive(&mut self, at: Moment<'_>, result: Result<Reply, AwsError>) {
        let Some((key, call)) = self.in_flight.take() else {
            return;
        };
        let session = match key {
            None => self.main.as_mut(),
            Some(zone) => self
                .retiring
                .iter_mut()
                .find(|(other, _)| *other == zone)
                .map(|(_, session)| session),
        };
        let overtaken = self.overtaken.take().filter(|_| result.is_ok());
        if let Some(session) = session {
            session.receive(at, call, result, at.now >= self.unsynced_until);
            overtaken
                .into_iter()
                .for_each(|writable| session.list_again(writable));
        }
    }
}
