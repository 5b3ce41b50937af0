//! Route 53's zone, and the resolver that caches it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use model::dns::{Answer, Response};
use model::name::Name;
use model::plan::Batch;
use model::record::{AddressSet, Cursor, Family, Foreign, Listed, RecordPage};
use model::time::Time;

const NEGATIVE_TTL: u32 = 900;
const PAGE_SIZE: usize = 100;

#[derive(Default)]
pub struct Entry {
    pub set: Option<AddressSet>,
    pub foreign: Option<Foreign>,
    /// What the name servers give from each moment on, oldest first.
    served: Vec<(Time, Option<AddressSet>)>,
    cached: Option<(Time, Option<AddressSet>)>,
}

pub struct Zone {
    entries: BTreeMap<Name, Entry>,
    /// By Route 53's list key.
    order: BTreeMap<String, Name>,
    pub propagation: Duration,
    pub changed_at: Time,
    pub stale_answers: u64,
}

impl Zone {
    pub fn new(propagation: Duration) -> Zone {
        Zone {
            entries: BTreeMap::new(),
            order: BTreeMap::new(),
            propagation,
            changed_at: Time::BOOT,
            stale_answers: 0,
        }
    }

    pub fn entry(&mut self, name: &Name) -> &mut Entry {
        if !self.entries.contains_key(name) {
            self.order.insert(name.list_key(), name.clone());
        }
        self.entries.entry(name.clone()).or_default()
    }

    pub fn set(&self, name: &Name) -> Option<&AddressSet> {
        self.entries.get(name)?.set.as_ref()
    }

    pub fn addresses(&self, name: &Name) -> &[IpAddr] {
        self.set(name).map_or(&[], |set| &set.addresses)
    }

    /// As UPSERT does. With no addresses the name is deleted.
    pub fn overwrite(&mut self, now: Time, name: &Name, ttl: u32, addresses: Vec<IpAddr>) {
        let served_at = if now == Time::BOOT {
            now
        } else {
            now + self.propagation
        };
        let entry = self.entry(name);
        entry.set = (!addresses.is_empty()).then_some(AddressSet {
            ttl,
            addresses,
            spelling: None,
        });
        entry.served.push((served_at, entry.set.clone()));
        self.changed_at = now;
    }

    pub fn accepts(&self, batch: &Batch) -> bool {
        let is_alias = |name| {
            self.entries
                .get(name)
                .is_some_and(|entry| entry.foreign == Some(Foreign::Alias))
        };
        batch
            .swaps
            .iter()
            .all(|swap| self.set(&swap.name) == swap.old.as_ref() && !is_alias(&swap.name))
    }

    pub fn page(&self, start: &Cursor) -> RecordPage {
        let entries = self
            .order
            .range(start.name.list_key()..)
            .map(|(_, name)| (name, &self.entries[name]));
        let mut present =
            entries.filter(|(_, entry)| entry.set.is_some() || entry.foreign.is_some());
        let sets = present.by_ref().take(PAGE_SIZE).flat_map(|(name, entry)| {
            let listed = entry
                .set
                .clone()
                .map(|set| Listed::Plain(Family::V4, set))
                .into_iter()
                .chain(entry.foreign.map(|why| Listed::Foreign(None, why)));
            listed.map(|listed| (name.clone(), listed))
        });
        RecordPage {
            sets: sets.collect(),
            next: present.next().map(|(name, _)| Cursor {
                name: name.clone(),
                record_type: None,
                identifier: None,
            }),
        }
    }

    pub fn resolve(&mut self, now: Time, name: &Name) -> Answer {
        let Some(entry) = self.entries.get_mut(name) else {
            return Answer::empty(Response::NxDomain);
        };
        if entry.foreign == Some(Foreign::Alias) {
            return Answer {
                addresses: vec![IpAddr::from([10, 255, 255, 254])],
                ..Answer::empty(Response::NoError)
            };
        }
        if entry
            .cached
            .as_ref()
            .is_none_or(|(expires, _)| *expires <= now)
        {
            let served = entry
                .served
                .iter()
                .rev()
                .find(|(from, _)| *from <= now)
                .and_then(|(_, set)| set.clone());
            entry.cached = Some((
                now + Duration::from_secs(
                    served.as_ref().map_or(NEGATIVE_TTL, |set| set.ttl).into(),
                ),
                served,
            ));
        }
        let cached = entry.cached.as_ref().and_then(|(_, set)| set.as_ref());
        self.stale_answers += u64::from(cached != entry.set.as_ref());
        match cached {
            Some(set) => Answer {
                addresses: set.addresses.clone(),
                ttl: Some(set.ttl),
                ..Answer::empty(Response::NoError)
            },
            None => Answer::empty(Response::NxDomain),
        }
    }

    /// Each set that the name has had, with when the name servers began and ceased to give it.
    fn history(&self, name: &Name) -> impl Iterator<Item = (Time, Time, Option<&AddressSet>)> {
        let served = self
            .entries
            .get(name)
            .map_or(&[][..], |entry| &entry.served);
        let starts = [(Time::BOOT, None)]
            .into_iter()
            .chain(served.iter().map(|(from, set)| (*from, set.as_ref())));
        let ends = served.iter().map(|(from, _)| *from).chain([Time::NEVER]);
        starts
            .zip(ends)
            .map(|((from, set), until)| (from, until, set))
    }

    /// Every answer with addresses that a resolver could have given between the two moments.
    pub fn answers_since(
        &self,
        name: &Name,
        since: Time,
        now: Time,
    ) -> impl Iterator<Item = &[IpAddr]> {
        self.history(name).filter_map(move |(from, until, set)| {
            let set = set?;
            (from <= now && until >= since - Duration::from_secs(set.ttl.into()))
                .then_some(&set.addresses[..])
        })
    }

    /// Everything that Route 53 itself has held since then.
    pub fn held_since(&self, name: &Name, since: Time) -> impl Iterator<Item = &[IpAddr]> {
        let recent = self
            .history(name)
            .filter(move |(_, until, _)| *until >= since + self.propagation);
        recent.map(|(.., set)| set.map_or(&[][..], |set| &set.addresses))
    }

    pub fn has_existed_by(&self, name: &Name, moment: Time) -> bool {
        self.history(name)
            .any(|(from, _, set)| from <= moment && set.is_some())
    }

    /// No resolver can give anything but what the zone holds.
    pub fn caches_agree(&self, now: Time) -> bool {
        now >= self.changed_at + self.propagation
            && self.entries.values().all(|entry| {
                entry
                    .cached
                    .as_ref()
                    .is_none_or(|(expires, set)| *expires <= now || *set == entry.set)
            })
    }
}
