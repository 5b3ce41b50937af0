//! Notices another writer that keeps undoing the same change, and backs off from it.

use std::net::IpAddr;
use std::time::Duration;

use crate::model::record::is_placeholder;
use crate::model::settings::Timing;
use crate::model::time::Time;

const WINDOW: Duration = Duration::from_secs(600);
const UNDONE_LIMIT: usize = 3;

/// The point of a change: the address that it adds, or else the first that it removes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    Add(IpAddr),
    Remove(IpAddr),
}

impl Aim {
    pub fn of(old: &[IpAddr], new: &[IpAddr]) -> Option<Aim> {
        let only_in = |one: &[IpAddr], other: &[IpAddr]| {
            one.iter()
                .copied()
                .filter(|address| !other.contains(address))
                .min_by_key(|&address| (is_placeholder(address), address))
        };
        only_in(new, old).map(Aim::Add).or_else(|| only_in(old, new).map(Aim::Remove))
    }

    fn holds(self, addresses: &[IpAddr]) -> bool {
        match self {
            Aim::Add(address) => addresses.contains(&address),
            Aim::Remove(address) => !addresses.contains(&address),
        }
    }
}

#[derive(Default)]
pub struct Contest {
    aim: Option<Aim>,
    standing: bool,
    undone: Vec<Time>,
    pub retry_at: Time,
    /// The contest is over once the change has stood until then.
    open_until: Time,
}

impl Contest {
    pub fn written(&mut self, now: Time, aim: Option<Aim>, timing: &Timing) {
        if aim != self.aim {
            *self = Contest { aim, ..Contest::default() };
        } else if self.is_open(now) {
            self.open_until = now + timing.slow() / 2;
        }
        self.standing = true;
    }

    pub fn listed(&mut self, now: Time, addresses: &[IpAddr], timing: &Timing) {
        if !self.standing || self.aim.is_none_or(|aim| aim.holds(addresses)) {
            return;
        }
        self.standing = false;
        self.undone.retain(|&at| now.since(at) <= WINDOW);
        self.undone.push(now);
        if self.undone.len() >= UNDONE_LIMIT || self.is_open(now) {
            self.retry_at = now + timing.slow();
            self.open_until = self.retry_at + timing.slow() / 2;
        }
    }

    /// Only the contested change waits. Any other goes ahead.
    pub fn concerns(&self, aim: Option<Aim>) -> bool {
        aim == self.aim
    }

    pub fn is_open(&self, now: Time) -> bool {
        now < self.open_until
    }

    pub fn times_undone(&self) -> usize {
        self.undone.len()
    }
}
