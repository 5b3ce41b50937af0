//! Record sets: the ones this master manages, and what Route 53 holds for them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use crate::name::Name;

const PLACEHOLDER_V4: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 123);
const PLACEHOLDER_V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xdead, 0xadd, 0, 0, 0, 0, 0);

/// The value that kOps creates names with. It is never probed and never counts as an address.
pub fn is_placeholder(address: IpAddr) -> bool {
    address == PLACEHOLDER_V4 || address == PLACEHOLDER_V6
}

/// Route 53 keeps no order that matters.
pub fn same_addresses(left: &[IpAddr], right: &[IpAddr]) -> bool {
    left.iter().all(|address| right.contains(address)) && right.iter().all(|address| left.contains(address))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn of(address: IpAddr) -> Family {
        if address.is_ipv4() { Family::V4 } else { Family::V6 }
    }

    pub fn record_type(self) -> &'static str {
        match self {
            Family::V4 => "A",
            Family::V6 => "AAAA",
        }
    }
}

/// What must hold before an address is published in a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    ApiReady,
    Port(u16),
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Shared,
    /// Mine because its etcd volume is attached here.
    OwnByVolume,
    /// Mine because the configuration says so.
    OwnByConfig,
}

/// What clients look for under a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// The API server.
    Api,
    /// One etcd member.
    Etcd,
    /// kops-controller, which workers need in order to join.
    KopsController,
    /// Whatever the operator configured the name for.
    Extra,
}

/// A name that this master belongs in.
#[derive(Clone, Debug, PartialEq)]
pub struct Managed {
    pub name: Name,
    pub address: IpAddr,
    pub kind: Kind,
    pub test: Test,
    pub service: Service,
    /// Nothing depends on the name, so a fault in it is only a note.
    pub advisory: bool,
}

impl Managed {
    pub fn family(&self) -> Family {
        Family::of(self.address)
    }
}

/// A plain A or AAAA set.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressSet {
    pub ttl: u32,
    pub addresses: Vec<IpAddr>,
    /// The values as they were listed. A DELETE must repeat them, and IPv6 has many spellings.
    pub spelling: Option<Arc<[String]>>,
}

/// Why a set is not the agent's to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    Alias,
    Cname,
    RoutingPolicy,
    ExternalDns,
    UnreadableValue,
}

impl Foreign {
    pub fn describe(self) -> &'static str {
        match self {
            Foreign::Alias => "is an alias",
            Foreign::Cname => "is a CNAME",
            Foreign::RoutingPolicy => "has a routing policy or a health check",
            Foreign::ExternalDns => "carries external-dns's ownership TXT",
            Foreign::UnreadableValue => "holds a value that is not an address",
        }
    }
}

/// One set of a listing, reduced to what matters for addresses.
#[derive(Clone, Debug, PartialEq)]
pub enum Listed {
    Plain(Family, AddressSet),
    /// With no family, it claims the whole name.
    Foreign(Option<Family>, Foreign),
}

/// A place in a zone's listing.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    pub name: Name,
    pub record_type: Option<String>,
    pub identifier: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordPage {
    pub sets: Vec<(Name, Listed)>,
    pub next: Option<Cursor>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held {
    /// `None` if the name has no plain set of this type.
    pub set: Option<AddressSet>,
    pub foreign: Option<Foreign>,
}

impl Held {
    pub fn addresses(&self) -> &[IpAddr] {
        self.set.as_ref().map_or(&[], |set| &set.addresses)
    }

    pub fn is_absent(&self) -> bool {
        self.set.is_none() && self.foreign.is_none()
    }
}
