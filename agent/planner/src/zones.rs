//! The session of each zone, and what they share: the call budget, and one call in flight at a
//! time.

use std::time::Duration;

use model::aws::AwsError;
use model::intent::Memo;
use model::name::Name;
use model::observation::Reply;
use model::record::Managed;
use model::settings::{Settings, Timing};
use model::time::Time;

use crate::budget::Budget;
use crate::evidence::Evidence;
use crate::pace::Turn;
use crate::record::Record;
use crate::registrar::Need;
use crate::session::{Call, Moment, Session};

#[derive(Default)]
pub struct Zones {
    /// None until the cluster is known. All of its names lie in one zone.
    pub sessions: Vec<Session>,
    pub budget: Budget,
    /// With the index of its session.
    in_flight: Option<(usize, Call)>,
    last_call: Time,
    /// Until then, this master's own address in a set may be too new to be served.
    unsynced_until: Time,
    single_pass: bool,
}

impl Zones {
    pub fn new(single_pass: bool) -> Zones {
        Zones {
            single_pass,
            ..Zones::default()
        }
    }
    pub fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.sessions.iter().flat_map(|session| &session.records)
    }

    /// Takes on the names that this master now belongs in.
    pub fn follow(
        &mut self,
        now: Time,
        settings: &Settings,
        cluster: Option<&Name>,
        wanted: &[Managed],
    ) {
        let Some(cluster) = cluster else {
            return self.sessions.clear();
        };
        if self.sessions.is_empty() {
            self.sessions.push(Session::new(
                settings.zone.clone(),
                cluster.clone(),
                self.single_pass,
            ));
        }
        for session in &mut self.sessions {
            session.aim_at(&settings.zone, cluster);
            session.follow(now, &settings.timing, wanted, now >= self.unsynced_until);
        }
    }

    pub fn restore(&mut self, now: Time, memo: Memo, age: Duration, timing: &Timing) {
        self.budget.restore(now, memo.refill.saturating_sub(age));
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

    pub fn hurry(&mut self) {
        self.sessions.iter_mut().for_each(Session::hurry);
    }

    /// Sends the next call if one is due and affordable. Returns what the waiting changes lack.
    pub fn plan(&mut self, turn: &mut Turn, evidence: &Evidence<'_>) -> Vec<Need> {
        let mut needs = Vec::new();
        for (index, session) in self.sessions.iter_mut().enumerate() {
            session.update_steps(evidence, self.in_flight.is_some());
            if session.records.is_empty() || self.in_flight.is_some() {
                continue;
            }
            let affordable = self
                .budget
                .next_call(turn.now, session.is_leaving(evidence));
            if !turn.reached(session.retry.not_before.max(affordable)) {
                continue;
            }
            if let Some(call) = session.next_call(turn, evidence, self.last_call, &mut needs) {
                turn.ask(call.request());
                self.budget.spend(turn.now);
                self.in_flight = Some((index, call));
                self.last_call = turn.now;
            }
        }
        needs
    }

    pub fn receive(&mut self, at: Moment<'_>, result: Result<Reply, AwsError>) {
        if let Some((index, call)) = self.in_flight.take()
            && let Some(session) = self.sessions.get_mut(index)
        {
            session.receive(at, call, result, at.now >= self.unsynced_until);
        }
    }
}
