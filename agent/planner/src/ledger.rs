//! What this host has seen of its names. It outlives the process, so that a name that is no longer
//! managed is still left, and a restart during an outage still knows what to ask DNS.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use model::aws::ZoneProblem;
use model::id::ZoneId;
use model::intent::{Remembered, Seen};
use model::record::{Duty, Managed, Service, Unwritten};
use model::step::{Hold, Step};
use model::time::Time;

use crate::record::{Placement, Record};
use crate::session::Session;

/// The names that the configuration and a manifest can give, in both families of eight zones.
const LIMIT: usize = 512;

/// The zones that a question is about.
#[derive(Clone, Copy)]
pub enum ZoneScope<'a> {
    Any,
    Only(&'a ZoneId),
    /// One that has never been found, so nothing was seen there.
    Unknown,
}

impl ZoneScope<'_> {
    fn includes(self, zone: &ZoneId) -> bool {
        match self {
            ZoneScope::Any => true,
            ZoneScope::Only(only) => only == zone,
            ZoneScope::Unknown => false,
        }
    }
}

#[derive(Default)]
pub struct Ledger(Arc<Vec<Remembered>>);

impl Ledger {
    pub fn restore(&mut self, entries: Arc<Vec<Remembered>>) {
        self.0 = entries;
    }

    pub fn entries(&self) -> &Arc<Vec<Remembered>> {
        &self.0
    }

    /// What was last seen of the name, while this host had the same duty in it.
    pub fn seen(&self, scope: ZoneScope<'_>, managed: &Managed) -> Option<Seen> {
        let alike = |entry: &&Remembered| {
            scope.includes(&entry.zone)
                && entry.managed.is_same_set(managed)
                && entry.managed.is_published() == managed.is_published()
        };
        self.0.iter().rev().find(alike).map(|entry| entry.seen)
    }

    /// Whether this host published the name, and may still be in it.
    pub fn has_published(&self, managed: &Managed) -> bool {
        self.0
            .iter()
            .any(|entry| entry.managed.is_published() && entry.managed.is_same_set(managed))
    }

    /// Whether this host last published the name with this address.
    pub fn has_published_at(&self, managed: &Managed, address: IpAddr) -> bool {
        let mut earlier = self.0.iter().map(|entry| &entry.managed);
        earlier.any(|earlier| {
            earlier.is_published() && earlier.is_same_set(managed) && earlier.address == address
        })
    }

    pub fn has_names_in(&self, zone: &ZoneId) -> bool {
        self.0.iter().any(|entry| entry.zone == *zone)
    }

    /// The API names that this host last published.
    pub fn api_names(&self) -> impl Iterator<Item = &Managed> {
        self.0
            .iter()
            .map(|entry| &entry.managed)
            .filter(|managed| managed.service == Service::Api && managed.is_published())
    }

    /// Tells the records that are not listed yet what an earlier process saw in them.
    pub fn remind(&self, session: &mut Session) {
        for index in 0..session.records.len() {
            let record = &session.records[index];
            if record.listing.held().is_none() {
                let seen = self.seen(session.ledger_scope(), &record.managed);
                session.records[index].remembered = seen;
            }
        }
    }

    /// Takes in what the session has listed.
    pub fn note(&mut self, session: &Session) {
        let Some(zone) = session
            .zone()
            .filter(|_| session.trial().is_none())
            .map(|zone| &zone.id)
        else {
            return;
        };
        for record in session.records.iter().filter(|record| {
            record.listing.held().is_some()
                && !matches!(record.step, Step::Hold(Hold::Unplaced | Hold::OutsideZone))
        }) {
            let managed = &record.managed;
            let same_set =
                |entry: &Remembered| entry.zone == *zone && entry.managed.is_same_set(managed);
            let index = self.0.iter().position(|entry| {
                same_set(entry) && entry.managed.is_published() == managed.is_published()
            });
            let seen = seen(record);
            match index {
                // The address that it had there before is remembered until it is gone.
                Some(index)
                    if record
                        .peers()
                        .any(|peer| peer == self.0[index].managed.address) => {}
                Some(index) if self.0[index].seen == seen && self.0[index].managed == *managed => {}
                Some(index) => {
                    Arc::make_mut(&mut self.0)[index] = Remembered {
                        managed: managed.clone(),
                        zone: zone.clone(),
                        seen,
                    }
                }
                None if self.0.len() < LIMIT => Arc::make_mut(&mut self.0).push(Remembered {
                    managed: managed.clone(),
                    zone: zone.clone(),
                    seen,
                }),
                None => {}
            }
            if managed.duty == Duty::Watch(Unwritten::Skipped) && !record.lists_me() {
                self.forget(|entry| same_set(entry) && entry.managed.is_published());
            }
        }
    }

    /// The names that this host published and no longer manages. `is_settled` says of a service
    /// that all of its names are known.
    pub fn retired(
        &mut self,
        main: &[Session],
        is_settled: impl Fn(Service) -> bool,
    ) -> Vec<(ZoneId, Managed)> {
        let is_expected = |entry: &Remembered| {
            // Until the zone is found again, it is taken to be the same.
            let mut sessions = main
                .iter()
                .filter(|session| session.last_zone().is_none_or(|zone| zone.id == entry.zone));
            let stands_for = |managed: &Managed| {
                let takes_its_place = managed.is_published() == entry.managed.is_published()
                    || managed.duty == Duty::Watch(Unwritten::Skipped);
                managed.is_same_set(&entry.managed) && takes_its_place
            };
            sessions.any(|session| {
                session.records.iter().any(|record| {
                    stands_for(&record.managed) && record.placement != Placement::Nowhere
                })
            })
        };
        let is_dropped =
            |entry: &Remembered| is_settled(entry.managed.service) && !is_expected(entry);
        self.forget(|entry| {
            is_dropped(entry) && (!entry.managed.is_published() || entry.seen == Seen::Foreign)
        });
        let retired = self.0.iter().filter(|entry| is_dropped(entry));
        retired
            .map(|entry| {
                (
                    entry.zone.clone(),
                    Managed {
                        duty: Duty::Retire,
                        ..entry.managed.clone()
                    },
                )
            })
            .collect()
    }

    /// Forgets the names that the session has left. A write whose reply was lost may land late, so
    /// that takes a listing from `linger` after the name was retired.
    pub fn note_left(&mut self, zone: &ZoneId, session: &Session, linger: Duration) {
        let zone_is_gone = matches!(session.finder.problem, Some(ZoneProblem::NoSuchId(_)));
        for record in &session.records {
            let listed_at = Some(record.listing.known_at()).filter(|&at| at != Time::NEVER);
            let settled = listed_at.is_some_and(|at| at >= record.followed_since + linger);
            if zone_is_gone || record.is_foreign() || (settled && !record.lists_me()) {
                self.forget(|entry| {
                    entry.zone == *zone
                        && entry.managed.is_published()
                        && entry.managed.is_same_set(&record.managed)
                });
            }
        }
    }

    fn forget(&mut self, is_over: impl Fn(&Remembered) -> bool) {
        if self.0.iter().any(&is_over) {
            Arc::make_mut(&mut self.0).retain(|entry| !is_over(entry));
        }
    }
}

fn seen(record: &Record) -> Seen {
    // A write counts from before it is sent, since the process may not live to see its reply.
    let joining = record
        .proposal()
        .is_some_and(|proposal| proposal.addresses.contains(&record.managed.address));
    if record.is_foreign() {
        Seen::Foreign
    } else if record.exists() {
        if record.lists_me() || joining {
            Seen::Mine
        } else {
            Seen::Others
        }
    } else if record.existed {
        Seen::Vanished
    } else {
        Seen::Absent
    }
}
