//! The validated configuration.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use crate::host::ReadyUrl;
use crate::id::ZoneId;
use crate::identity::Role;
use crate::name::Name;
use crate::record::Family;

/// No back-off is longer, whatever the interval.
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub cluster: Option<Name>,
    pub zone: Option<ZoneChoice>,
    pub role: Option<Role>,
    pub mode: Mode,
    /// etcd cluster to member. An empty map says that this host runs no etcd.
    pub members: Option<BTreeMap<String, String>>,
    pub ready_url: Option<ReadyUrl>,
    pub api_port: Option<u16>,
    pub ttl: u32,
    pub family: Option<Family>,
    pub skip: Vec<Name>,
    pub extra: Vec<ExtraRecord>,
    pub timing: Timing,
    pub dns_port: u16,
    pub metrics_listen: Option<SocketAddr>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            cluster: None,
            zone: None,
            role: None,
            mode: Mode::Manage,
            members: None,
            ready_url: None,
            api_port: None,
            ttl: 60,
            family: None,
            skip: Vec::new(),
            extra: Vec::new(),
            timing: Timing::default(),
            dns_port: 53,
            metrics_listen: None,
        }
    }
}

/// Whether the agent writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// It keeps its names right.
    Manage,
    /// It diagnoses, and never writes.
    Observe,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ZoneChoice {
    Id(ZoneId),
    Name(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExtraRecord {
    pub name: Name,
    pub shared: bool,
    pub public: bool,
    pub ready_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub interval: Duration,
    pub stuck_after: Duration,
    pub hold_down: Duration,
    /// How often the API server is asked while a name waits for it.
    pub ready_poll: Duration,
    /// How long Route 53 may take to serve a change that the agent cannot track.
    pub propagation: Duration,
}

impl Default for Timing {
    fn default() -> Timing {
        Timing {
            interval: Duration::from_secs(5),
            stuck_after: Duration::from_secs(600),
            hold_down: Duration::from_secs(30),
            ready_poll: Duration::from_millis(250),
            propagation: Duration::from_secs(60),
        }
    }
}

impl Timing {
    /// That many intervals, but never longer than the longest back-off.
    pub fn intervals(&self, count: u32) -> Duration {
        (self.interval * count).min(LONGEST_BACKOFF)
    }

    /// The pace of slow reads, and the ceiling of every back-off.
    pub fn slow(&self) -> Duration {
        self.intervals(60)
    }

    /// How long a fault must last before it is more than a blip.
    pub fn short_grace(&self) -> Duration {
        self.hold_down.min(self.stuck_after)
    }
}
