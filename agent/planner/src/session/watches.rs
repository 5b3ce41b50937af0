//! Follows a zone's names through DNS, and traces one that is written and does not resolve.

use std::net::SocketAddr;

use model::aws::Zone;
use model::dns::{Answer, Ask, Question};
use model::record::Managed;
use model::settings::Timing;
use model::time::Time;

use super::Session;
use crate::pace::Turn;
use crate::record::{Gate, Record};

/// With more names than this, each is queried less often, to stay within five packets a second.
const QUERIES_PER_INTERVAL: usize = 8;

/// The resolvers that the names are asked of.
pub struct Servers {
    pub usable: Vec<SocketAddr>,
    pub vpc_resolver: Option<SocketAddr>,
    /// How many names are being retired, and asked of them too.
    pub other_names: usize,
}

impl Session {
    /// `known_to_exist` lets a restart during a Route 53 outage still see that its names work.
    pub fn plan_watches(
        &mut self,
        turn: &mut Turn,
        timing: &Timing,
        servers: &Servers,
        known_to_exist: impl Fn(&Managed) -> bool,
    ) {
        let unserved = self
            .unserved_record(turn.now, timing)
            .map(|record| record.managed.clone());
        let unlistable = self.error().is_some();
        let is_queried = |record: &Record| {
            record.watch.gate == Gate::Open
                || (unlistable
                    && record.watch.gate == Gate::Unlisted
                    && known_to_exist(&record.managed))
        };
        self.records
            .iter_mut()
            .for_each(|record| record.watch.open_if_settled(turn, timing));
        let queried = self
            .records
            .iter()
            .filter(|record| is_queried(record))
            .count()
            + servers.other_names;
        let period =
            timing.interval * u32::try_from(queried.div_ceil(QUERIES_PER_INTERVAL)).unwrap_or(1);
        for record in &mut self.records {
            if is_queried(record) {
                record.watch.plan(
                    turn,
                    &record.managed,
                    record.listing.held(),
                    &servers.usable,
                    period,
                );
            }
        }
        match (unserved, &self.finder.zone) {
            (
                Some(record),
                Some(Zone {
                    name: Some(zone),
                    private,
                    ..
                }),
            ) => {
                let mut asked: Vec<SocketAddr> = servers.usable.iter().copied().take(1).collect();
                asked.extend(
                    servers
                        .vpc_resolver
                        .filter(|vpc| *private == Some(true) && !asked.contains(vpc)),
                );
                self.trace.plan(turn, timing, &record, zone, &asked);
            }
            _ => self.trace.stop(),
        }
    }

    pub fn receive_answer(
        &mut self,
        now: Time,
        timing: &Timing,
        question: &Question,
        answer: &Answer,
    ) {
        let asked = |record: &&mut Record| {
            record.managed.name == question.name
                && Ask::Address(record.managed.family) == question.ask
        };
        if let Some(record) = self.records.iter_mut().find(asked)
            && record
                .watch
                .receive(now, question.server, answer, record.listing.held(), timing)
        {
            record.listing.doubt_all();
        }
    }

    /// A name that was written, and has stayed out of DNS for longer than a blip.
    pub fn unserved_record(&self, now: Time, timing: &Timing) -> Option<&Record> {
        self.records.iter().find(|record| {
            let waited = record
                .listed_since
                .is_some_and(|since| now.since(since) >= timing.short_grace());
            let missing = record.watch.answers().next().is_some() && !record.is_visible();
            missing
                && record.managed.is_published()
                && !record.is_foreign()
                && (waited || (self.single_pass && record.lists_me()))
        })
    }
}
