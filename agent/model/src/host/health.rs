//! What a probe of a health port gives.

use std::fmt;
use std::net::SocketAddr;

use crate::id::VolumeId;

/// Where readiness is asked. It has no host name, since DNS may be what is broken.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadyUrl {
    /// `https`.
    pub tls: bool,
    /// The host and the port.
    pub address: SocketAddr,
    /// With the query, and the `/` in front.
    pub path: String,
}

impl fmt::Display for ReadyUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}://{}{}",
            if self.tls { "https" } else { "http" },
            self.address,
            self.path
        )
    }
}

/// The outcome of one probe, of this host or of a peer.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// It passes the test.
    Ready,
    /// It answers, and is not ready.
    Unready(Unready),
    /// It answers, and its readiness could not be asked.
    Open(String),
    /// No connection came about.
    Silent(String),
    /// The probe failed on this side, so it says nothing of the target.
    Unprobed(String),
}

/// The etcd that this host's API server uses, while that fails.
#[derive(Clone, Debug, PartialEq)]
pub struct Etcd {
    /// Where it should listen.
    pub url: ReadyUrl,
    /// Over TLS, it is at best `Open`.
    pub health: Health,
    /// The etcd volumes that are mounted, if that could be read.
    pub mounted: Option<Vec<VolumeId>>,
    /// The end of its log.
    pub last_lines: Vec<String>,
}

/// What a server that is not ready said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unready {
    /// Its status, or what came in place of one.
    pub why: String,
    /// The checks that `/readyz` lists as failing.
    pub failing_checks: Vec<String>,
    /// It took the connection, and gave no reply.
    pub hangs: bool,
}

impl Unready {
    /// The API server's checks `etcd` and `etcd-readiness`.
    pub fn blames_etcd(&self) -> bool {
        self.failing_checks
            .iter()
            .any(|check| check.starts_with("etcd"))
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failing_checks.as_slice() {
            [] => formatter.write_str(&self.why),
            checks => write!(
                formatter,
                "{}; failing checks: {}",
                self.why,
                crate::text::listed(checks)
            ),
        }
    }
}

impl Health {
    /// Something is there.
    pub fn answers(&self) -> bool {
        matches!(self, Health::Ready | Health::Unready(_) | Health::Open(_))
    }

    /// It is known not to serve.
    pub fn fails(&self) -> bool {
        matches!(self, Health::Unready(_) | Health::Silent(_))
    }
}
