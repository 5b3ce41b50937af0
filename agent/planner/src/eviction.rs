//! Follows one `agentctl evict` to its end. The removal itself is planned with every other swap.

use std::net::IpAddr;

use model::record::{Kind, is_placeholder};
use model::status::{EvictionState, EvictionStatus};
use model::text::listed;
use model::time::Time;

use super::fleet::{Fleet, Liveness};
use super::pace::Turn;
use super::probes::Probes;
use super::records::{Orders, PASS_LIMIT, Record, Registrar};

/// It is never saved: carried over a restart, it could hit the address's next owner.
pub struct Eviction {
    pub status: EvictionStatus,
    asked: Time,
    seen_in: Vec<String>,
}

impl Eviction {
    pub fn new(address: IpAddr, now: Time) -> Eviction {
        let status = EvictionStatus { address, state: EvictionState::Pending, detail: "gathering evidence".to_owned() };
        Eviction { status, asked: now, seen_in: Vec::new() }
    }

    pub fn pending(&self) -> Option<IpAddr> {
        (self.status.state == EvictionState::Pending).then_some(self.status.address)
    }

    pub fn follow(
        &mut self,
        turn: &mut Turn,
        orders: &Orders<'_>,
        registrar: &Registrar,
        probes: &Probes,
        fleet: &mut Fleet,
    ) {
        let Some(address) = self.pending() else { return };
        let holders: Vec<&Record> =
            registrar.records.iter().filter(|record| record.peers().any(|peer| peer == address)).collect();
        for name in holders.iter().map(|record| record.managed.name.to_string()) {
            if !self.seen_in.contains(&name) {
                self.seen_in.push(name);
            }
        }
        let overdue = turn.reached(self.asked + orders.settings.timing.hold_down + PASS_LIMIT * 2);
        let listed_anew = registrar.records.iter().all(|record| record.is_outside_zone() || !record.listing.is_stale());

        let outcome = if !orders.writable {
            Some(Err("writes are stopped: the agent is paused, only observes, or cannot read its state".to_owned()))
        } else if registrar.records.iter().any(|record| record.managed.address == address) {
            Some(Err("it is this master's own address; use agentctl drain".to_owned()))
        } else if is_placeholder(address) {
            Some(Err("the placeholder goes by itself, with the first real address".to_owned()))
        } else if overdue {
            Some(Err("it could not be done in time; agentctl status says why".to_owned()))
        } else if !listed_anew {
            None
        } else if !holders.is_empty() {
            self.objection(&holders, probes, fleet).map(Err)
        } else if self.seen_in.is_empty() {
            Some(Err("it is in none of the names that this master may change".to_owned()))
        } else {
            Some(Ok(format!("removed from {}", listed(&self.seen_in))))
        };
        match outcome {
            Some(Ok(detail)) => (self.status.state, self.status.detail) = (EvictionState::Done, detail),
            Some(Err(detail)) => (self.status.state, self.status.detail) = (EvictionState::Refused, detail),
            None => {}
        }
    }

    fn objection(&self, holders: &[&Record], probes: &Probes, fleet: &mut Fleet) -> Option<String> {
        let address = self.status.address;
        if !fleet.renew_peers_since(self.asked) || holders.iter().any(|record| record.proposal().is_some()) {
            return None;
        }
        let answers = probes.of(fleet.probe_target(address)).any(|history| {
            history.source.asked_since(self.asked) && history.health().is_some_and(|health| health.answers())
        });
        let last = holders
            .iter()
            .find(|record| record.addresses().iter().all(|&other| other == address || is_placeholder(other)));
        match fleet.liveness(address) {
            Liveness::Live(instance) => Some(format!("it belongs to {}, which is live in EC2", instance.id)),
            Liveness::Unknown if answers => {
                Some("it answers, and EC2 cannot say whose it is: there is no sign that it is gone".to_owned())
            }
            Liveness::Unknown if last.is_none_or(|record| record.managed.kind != Kind::Shared) => None,
            _ => last.map(|record| format!("it is the last address in {}", record.managed.name)),
        }
    }
}
