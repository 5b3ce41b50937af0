//! DNS questions, and the answers that one server gave.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::name::Name;
use crate::record::{Family, is_placeholder};
use crate::text::{clean, joined};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    Address(Family),
    NameServers,
    Authority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// UDP, and TCP only if the reply is truncated.
    Udp,
    Tcp,
}

impl fmt::Display for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Transport::Udp => "udp",
            Transport::Tcp => "tcp",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub server: SocketAddr,
    pub name: Name,
    pub ask: Ask,
    pub transport: Transport,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// NOERROR, which may still carry no records.
    NoError,
    NxDomain,
    ServFail,
    Refused,
    Timeout,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub response: Response,
    pub addresses: Vec<IpAddr>,
    pub name_servers: Vec<Name>,
    /// The zone that answered, where the reply carries its SOA.
    pub zone: Option<Name>,
    /// Seconds for which a cache may keep this answer, negative ones too.
    pub ttl: Option<u32>,
    pub latency: Duration,
}

impl Answer {
    pub fn empty(response: Response) -> Answer {
        Answer {
            response,
            addresses: Vec::new(),
            name_servers: Vec::new(),
            zone: None,
            ttl: None,
            latency: Duration::ZERO,
        }
    }

    /// NXDOMAIN comes from a working resolver.
    pub fn is_usable(&self) -> bool {
        matches!(self.response, Response::NoError | Response::NxDomain)
    }

    /// Whether it holds an address that is no placeholder.
    pub fn has_real_address(&self) -> bool {
        self.addresses.iter().any(|&address| !is_placeholder(address))
    }

    /// Whether it holds `address`, and no placeholder beside it.
    pub fn leads_to(&self, address: IpAddr) -> bool {
        self.addresses.contains(&address) && !self.addresses.iter().any(|&other| is_placeholder(other))
    }

    pub fn code(&self) -> AnswerCode {
        match self.response {
            Response::NoError if self.addresses.is_empty() && self.name_servers.is_empty() => AnswerCode::NoData,
            Response::NoError => AnswerCode::NoError,
            Response::NxDomain => AnswerCode::NxDomain,
            Response::ServFail => AnswerCode::ServFail,
            Response::Refused => AnswerCode::Refused,
            Response::Timeout => AnswerCode::Timeout,
            Response::Failed(_) => AnswerCode::Error,
        }
    }
}

/// An answer in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerCode {
    /// It holds records.
    NoError,
    /// The name exists, with no record of that type.
    NoData,
    /// The name does not exist.
    NxDomain,
    /// The resolver could not find out.
    ServFail,
    /// The resolver would not say.
    Refused,
    /// No reply came.
    Timeout,
    /// The query could not be sent, or the reply made no sense.
    Error,
}

impl fmt::Display for AnswerCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            AnswerCode::NoError => "NOERROR",
            AnswerCode::NoData => "NODATA",
            AnswerCode::NxDomain => "NXDOMAIN",
            AnswerCode::ServFail => "SERVFAIL",
            AnswerCode::Refused => "REFUSED",
            AnswerCode::Timeout => "timeout",
            AnswerCode::Error => "error",
        })
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.response {
            Response::Failed(why) => formatter.write_str(&clean(why)),
            _ if self.addresses.is_empty() => self.code().fmt(formatter),
            _ => formatter.write_str(&joined(&self.addresses, " ")),
        }
    }
}

/// How the agent resolves the hosts of its own AWS calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DnsRoute {
    pub assigned: Vec<SocketAddr>,
    pub vpc_resolver: Option<SocketAddr>,
    pub search: Vec<Name>,
    /// The entries of `/etc/hosts`.
    pub pinned: Vec<(Name, IpAddr)>,
}
