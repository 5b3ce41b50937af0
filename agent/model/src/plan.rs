//! What `decide` asks for. Each request is answered by exactly one `Fact`.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use crate::dns::Question;
use crate::host::ReadyUrl;
use crate::id::{ChangeId, ZoneId};
use crate::identity::{ClusterTag, Notice};
use crate::name::Name;
use crate::record::{AddressSet, Cursor, Family, Test};
use crate::text::listed;
use crate::time::Time;

#[derive(Debug)]
pub struct Plan {
    pub requests: Vec<Request>,
    /// When to plan again if no fact arrives first.
    pub wake: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Identity,
    Notices,
    Saved,
    HostFiles,
    Units,
    Containers,
    Vitals,
    OwnInstance,
    /// The cluster's masters, or with no tag, every instance.
    Instances(Option<ClusterTag>),
    Volumes,
    Probe(ProbeKey, Probe),
    Query(Purpose, Question),
    /// At most one Route 53 call, read or write, is in flight.
    Read(Read),
    Write(Batch),
}

/// A peer's address, or `None` for this host, and the test that it is put to.
pub type ProbeKey = (Option<IpAddr>, Test);

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    /// Ask the URL, and if its port is closed, try a handshake on the API's own port.
    Api(ReadyUrl, u16),
    Handshake(SocketAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Whether the resolver works at all.
    Resolver,
    /// Whether it returns a managed name.
    Watch,
    /// Which zone it takes a managed name from.
    Trace,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Read {
    Zones { marker: Option<String> },
    Zone(ZoneId),
    Sets { zone: ZoneId, start: Cursor },
    Change(ChangeId),
}

/// Route 53 applies all of a batch or none of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub zone: ZoneId,
    pub swaps: Vec<Swap>,
}

/// DELETE of exactly `old`, then CREATE of `new`.
#[derive(Clone, Debug, PartialEq)]
pub struct Swap {
    pub name: Name,
    pub family: Family,
    pub old: Option<AddressSet>,
    pub new: AddressSet,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Join,
    Rejoin,
    DropPlaceholder,
    Claim,
    VolumeIsHere,
    Gone(Vec<IpAddr>),
    Evicted(IpAddr),
    Leave(Departure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Unready,
    Drain,
    Notice(Notice),
    Shutdown,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Join => formatter.write_str("joining: this master passes the name's test"),
            Reason::Rejoin => formatter.write_str("rejoining: this master passes the name's test again"),
            Reason::DropPlaceholder => formatter.write_str("removing the placeholder"),
            Reason::Claim => formatter.write_str("the name is this master's, and no other host holds it"),
            Reason::VolumeIsHere => formatter.write_str("taking over: the member's volume is attached here"),
            Reason::Gone(addresses) => write!(formatter, "removing {}: silent, and not live in EC2", listed(addresses)),
            Reason::Evicted(address) => write!(formatter, "removing {address}: evicted by the operator"),
            Reason::Leave(departure) => write!(formatter, "leaving: {}", departure.describe()),
        }
    }
}

impl Departure {
    pub fn describe(self) -> &'static str {
        match self {
            Departure::Unready => "this master fails the name's test while a peer passes it",
            Departure::Drain => "drained by the operator",
            Departure::Notice(Notice::Spot) => "a spot interruption notice arrived",
            Departure::Notice(Notice::Lifecycle) => "the lifecycle target is Terminated",
            Departure::Shutdown => "the host is shutting down",
        }
    }
}
