//! How one name stands. This is the only place that says whether a name is right.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::aws::{AwsError, Failure};
use crate::dns::Answer;
use crate::host::Health;
use crate::id::{InstanceId, ZoneId};
use crate::record::{Held, Kind, Managed, Test, is_placeholder};
use crate::status::RecordState;
use crate::step::{Hold, Step};
use crate::time::Time;

/// All that is known of one name, in one zone and one family.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// The name, and this master's place in it.
    pub managed: Managed,
    /// Its zone, once found.
    pub zone: Option<ZoneId>,
    /// What Route 53 holds, once it has been listed.
    pub held: Option<Held>,
    /// The set may have changed since that listing.
    pub listing_is_stale: bool,
    /// When the set was last seen to change.
    pub changed_at: Time,
    /// What the planner means to do.
    pub step: Step,
    /// How this master does in the name's test.
    pub own_health: Option<Health>,
    /// The other real addresses of a set that the agent may change.
    pub peers: Vec<Peer>,
    /// Route 53 has had time to serve the name, so it may be queried.
    pub is_served: bool,
    /// The newest answer of each resolver.
    pub answers: Vec<(SocketAddr, Answer)>,
    /// The working resolvers that the host's programs ask, in their order.
    pub used: Vec<SocketAddr>,
    /// A resolver has been asked, and has not answered once yet.
    pub awaits_answer: bool,
    /// This instance has been in its names, perhaps before a restart.
    pub was_registered: bool,
    /// Calls for the zone are failing.
    pub unlistable: bool,
    /// Route 53 turned down a batch that held nothing but this name.
    pub refusal: Option<Refusal>,
    /// How often another writer has lately undone one change.
    pub times_undone: usize,
    /// The fight with that writer is over at this time.
    pub contested_until: Time,
}

/// Another address in a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    /// As it is listed.
    pub address: IpAddr,
    /// What EC2 says of it.
    pub liveness: Liveness,
    /// How it does in the name's test.
    pub health: Option<Health>,
    /// How long it has answered on no port.
    pub silent_for: Option<Duration>,
}

/// What EC2 says of an address.
#[derive(Clone, Debug, PartialEq)]
pub enum Liveness {
    /// It belongs to this pending or running master.
    Live(InstanceId),
    /// It belongs to none.
    NotLive,
    /// EC2 has given no answer that can be trusted.
    Unknown,
}

/// Route 53's refusal of one name.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The newest error.
    pub error: AwsError,
    /// How many of its class came running.
    pub times: u32,
    /// When the newest came.
    pub at: Time,
}

impl Standing {
    /// A name of which nothing is known yet.
    pub fn unknown(managed: Managed) -> Standing {
        Standing {
            managed,
            zone: None,
            held: None,
            listing_is_stale: false,
            changed_at: Time::BOOT,
            step: Step::Hold(Hold::Unlisted),
            own_health: None,
            peers: Vec::new(),
            is_served: false,
            answers: Vec::new(),
            used: Vec::new(),
            awaits_answer: false,
            was_registered: false,
            unlistable: false,
            refusal: None,
            times_undone: 0,
            contested_until: Time::BOOT,
        }
    }

    /// The name's state in one word.
    pub fn state(&self) -> RecordState {
        let registered = || {
            if self.is_visible() {
                RecordState::Done
            } else {
                RecordState::Written
            }
        };
        match &self.step {
            Step::Hold(Hold::Unlisted) => RecordState::Unknown,
            Step::Hold(Hold::Foreign(_)) => RecordState::ManagedElsewhere,
            Step::Hold(Hold::Registered) => registered(),
            Step::Hold(Hold::NotReady) => RecordState::Waiting,
            Step::Hold(Hold::Left | Hold::NoServingPeer) if self.listing_is_stale => {
                RecordState::Leaving
            }
            Step::Hold(Hold::AskingPeers) => RecordState::Leaving,
            Step::Hold(Hold::NoServingPeer) => RecordState::Staying,
            Step::Hold(Hold::Left) => RecordState::Left,
            Step::Hold(Hold::Unproven(_) | Hold::OutsideZone) => RecordState::Pending,
            Step::Change(proposal) => match (
                self.lists_me(),
                proposal.addresses.contains(&self.managed.address),
            ) {
                (true, true) if !self.holds_placeholder() => registered(),
                (_, true) => RecordState::Pending,
                (true, false) => RecordState::Leaving,
                (false, false) => RecordState::Waiting,
            },
        }
    }

    /// Nothing about this name needs this master to act or wait.
    pub fn is_in_order(&self) -> bool {
        let behind_port = matches!(self.managed.test, Test::Port(_));
        match self.state() {
            RecordState::Done | RecordState::Leaving | RecordState::Staying => true,
            RecordState::Left | RecordState::ManagedElsewhere => !self.holds_placeholder(),
            // Older clusters run no kops-controller, and have no name for it.
            RecordState::Waiting => {
                behind_port && !self.holds_placeholder() && !self.is_abandoned()
            }
            RecordState::Unknown => {
                self.is_visible()
                    || (self.managed.kind == Kind::Shared
                        && self
                            .answers
                            .iter()
                            .any(|(_, answer)| answer.has_real_address()))
                    || (behind_port && self.was_registered && self.unlistable)
            }
            RecordState::Written | RecordState::Pending => false,
        }
    }

    /// This master has done its part: it is in the name, or the name is not its to write.
    pub fn is_registered(&self) -> bool {
        matches!(
            self.state(),
            RecordState::Done | RecordState::ManagedElsewhere
        )
    }

    /// It has never been listed, and DNS does not vouch for it.
    pub fn is_unknown(&self) -> bool {
        let may_be_vouched_for = self.was_registered && self.awaits_answer;
        self.state() == RecordState::Unknown && !self.is_in_order() && !may_be_vouched_for
    }

    /// The name has addresses, and its port answers at none of them, nor here.
    pub fn is_abandoned(&self) -> bool {
        let closed = |health: &Option<Health>| health.as_ref().is_some_and(Health::fails);
        matches!(self.managed.test, Test::Port(_))
            && self.state() == RecordState::Waiting
            && closed(&self.own_health)
            && !self.peers.is_empty()
            && self.peers.iter().all(|peer| closed(&peer.health))
    }

    /// What Route 53 holds. Empty if the name is absent or unlisted.
    pub fn addresses(&self) -> &[IpAddr] {
        self.held.as_ref().map_or(&[], Held::addresses)
    }

    /// Whether Route 53 holds this master's address.
    pub fn lists_me(&self) -> bool {
        self.addresses().contains(&self.managed.address)
    }

    /// Whether Route 53 holds kOps's placeholder.
    pub fn holds_placeholder(&self) -> bool {
        self.addresses()
            .iter()
            .any(|&address| is_placeholder(address))
    }

    /// What a program on this host gets: the first server's answer that is no failure.
    pub fn lookup(&self) -> Option<&Answer> {
        let mut failure = None;
        for server in &self.used {
            let (_, answer) = self.answers.iter().find(|(asked, _)| asked == server)?;
            if answer.is_usable() {
                return Some(answer);
            }
            failure = Some(answer);
        }
        failure
    }

    /// Whether a program on this host gets this master, and no placeholder beside it.
    pub fn is_visible(&self) -> bool {
        self.lookup()
            .is_some_and(|answer| answer.leads_to(self.managed.address))
    }

    /// Why the set is not the agent's to change.
    pub fn foreign(&self) -> Option<crate::record::Foreign> {
        self.held.as_ref()?.foreign
    }

    /// Whether the name lies outside the zone.
    pub fn is_outside_zone(&self) -> bool {
        self.step == Step::Hold(Hold::OutsideZone)
    }

    /// The refusal, if it is of this class.
    pub fn refusal_by(&self, failure: Failure) -> Option<&Refusal> {
        self.refusal
            .as_ref()
            .filter(|refusal| refusal.error.failure == failure)
    }
}
