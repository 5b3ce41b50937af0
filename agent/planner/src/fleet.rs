//! What EC2 says of this instance, its volumes and its peers.

use std::net::IpAddr;
use std::time::Duration;

use model::aws::{Action, AwsError, Failure};
use model::id::InstanceId;
use model::identity::{ClusterTag, EtcdVolume, Instance, Role};
use model::plan::Request;
use model::settings::Timing;
use model::standing;
use model::time::Time;

use crate::pace::{Fallible, Turn};

#[derive(Default)]
pub struct Fleet {
    pub own: Fallible<Instance, AwsError>,
    pub volumes: Fallible<Vec<EtcdVolume>, AwsError>,
    /// Only the live ones.
    pub masters: Fallible<Vec<Instance>, AwsError>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Liveness<'a> {
    Live(&'a Instance),
    NotLive,
    Unknown,
}

impl Liveness<'_> {
    pub fn to_plain(self) -> standing::Liveness {
        match self {
            Liveness::Live(instance) => standing::Liveness::Live(instance.id.clone()),
            Liveness::NotLive => standing::Liveness::NotLive,
            Liveness::Unknown => standing::Liveness::Unknown,
        }
    }
}

impl Fleet {
    pub fn receive_own(&mut self, me: &InstanceId, result: Result<Vec<Instance>, AwsError>) {
        let own = result.and_then(|found| {
            found
                .into_iter()
                .find(|instance| instance.id == *me)
                .ok_or_else(omits_me)
        });
        self.own.receive(own);
    }

    /// An answer that leaves out this very instance is stale or wrongly filtered, and proves
    /// nothing.
    pub fn receive_masters(&mut self, me: &InstanceId, result: Result<Vec<Instance>, AwsError>) {
        let tag = self.selector();
        let counts = |instance: &Instance| match &tag {
            Some(tag) => {
                serves_api(instance)
                    && instance
                        .cluster_tag
                        .as_ref()
                        .is_some_and(|its| its.cluster == tag.cluster)
            }
            None => true,
        };
        let live = result.and_then(|mut found| {
            found.retain(|instance| instance.running && counts(instance));
            if found.iter().any(|instance| instance.id == *me) {
                Ok(found)
            } else {
                Err(omits_me())
            }
        });
        self.masters.receive(live);
    }

    /// Peers are told by their tags only if this host carries such tags itself.
    fn selector(&self) -> Option<ClusterTag> {
        self.own
            .last_good
            .as_ref()
            .filter(|own| serves_api(own))?
            .cluster_tag
            .clone()
    }

    pub fn liveness(&self, address: IpAddr) -> Liveness<'_> {
        match self.masters.current() {
            None => Liveness::Unknown,
            Some(live) => owner(live, address).map_or(Liveness::NotLive, Liveness::Live),
        }
    }

    /// Who held the address when EC2 last answered.
    pub fn last_owner(&self, address: IpAddr) -> Option<&Instance> {
        owner(self.masters.last_good.as_ref()?, address)
    }

    /// A live peer's public address is often closed to its own VPC.
    pub fn probe_target(&self, address: IpAddr) -> IpAddr {
        self.last_owner(address)
            .and_then(|instance| instance.primary)
            .unwrap_or(address)
    }

    /// EC2 has been asked about the peers, or cannot be, so waiting for it is pointless.
    pub fn peers_were_tried(&self) -> bool {
        self.masters.was_tried() || (self.own.was_tried() && self.own.last_good.is_none())
    }

    /// The peers cannot be asked for before this instance is known, so until then its call stands
    /// for theirs.
    pub fn peers_asked_since(&self, moment: Time) -> bool {
        if self.own.last_good.is_some() {
            self.masters.source.asked_since(moment)
        } else {
            self.own.source.asked_since(moment)
        }
    }

    pub fn renew_peers_since(&mut self, moment: Time) {
        if self.own.last_good.is_some() {
            self.masters.source.renew_since(moment)
        } else {
            self.own.source.renew_since(moment)
        }
    }

    pub fn plan_own(&mut self, turn: &mut Turn, timing: &Timing, sought: bool) {
        let period = if sought {
            timing.intervals(2)
        } else {
            timing.slow()
        };
        if self.own.starts(turn, period, retry(timing)) {
            turn.ask(Request::OwnInstance);
        }
    }

    pub fn plan_volumes(&mut self, turn: &mut Turn, timing: &Timing, sought: bool) {
        if self.volumes.starts(
            turn,
            timing.intervals(if sought { 1 } else { 12 }),
            retry(timing),
        ) {
            turn.ask(Request::Volumes);
        }
    }

    /// `doubt` is `None` with no peers to ask about, and true if one of them looks gone.
    pub fn plan_masters(&mut self, turn: &mut Turn, timing: &Timing, doubt: Option<bool>) {
        let Some(doubt) = doubt.or(self.masters.error().map(|_| false)) else {
            return;
        };
        let period = if doubt {
            timing.intervals(3)
        } else {
            timing.slow()
        };
        if self.own.last_good.is_some() && self.masters.starts(turn, period, retry(timing)) {
            turn.ask(Request::Instances(self.selector()));
        }
    }

    pub fn hurry(&mut self) {
        self.own.source.hurry();
        self.volumes.source.hurry();
        self.masters.source.hurry();
    }
}

fn retry(timing: &Timing) -> (Duration, Duration) {
    (timing.interval / 5, timing.intervals(12))
}

fn owner(instances: &[Instance], address: IpAddr) -> Option<&Instance> {
    instances
        .iter()
        .find(|instance| instance.addresses.contains(&address))
}

fn serves_api(instance: &Instance) -> bool {
    matches!(instance.role, Some(Role::Master | Role::ApiServer))
}

fn omits_me() -> AwsError {
    AwsError::new(
        Failure::Server,
        Action::DescribeInstances,
        "the answer leaves out this instance, so it is not trusted",
    )
}
