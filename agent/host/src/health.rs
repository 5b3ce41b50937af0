//! Asks an API server's health port, or tries a bare TCP handshake.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use model::host::{ClientCertificate, Health, ReadyUrl, Unready};
use model::plan::Probe;
use model::record::is_placeholder;
use reqwest::StatusCode;
use rustix::io::Errno;
use support::http::{direct_http, read_limited};
use support::innermost;
use tokio::net::TcpStream;

use crate::Root;
use crate::client_certificate::CertifiedClient;

/// Long enough for one lost SYN to be sent again.
const CONNECT_DEADLINE: Duration = Duration::from_millis(1500);
/// For the second port of a host that has just let a connection time out. Each probe of a dead
/// master keeps its address listed for that long.
const SECOND_CONNECT_DEADLINE: Duration = Duration::from_millis(500);
const DEADLINE: Duration = Duration::from_secs(3);
/// A verbose `/readyz` is about 2 KiB.
const SIZE_LIMIT: usize = 64 * 1024;

/// The client for health ports.
pub struct Prober {
    anonymous: reqwest::Client,
    certified: CertifiedClient,
}

/// A kept connection would hide that the port has closed.
fn builder() -> reqwest::ClientBuilder {
    direct_http()
        .connect_timeout(CONNECT_DEADLINE)
        .timeout(DEADLINE)
        .pool_max_idle_per_host(0)
}

impl Prober {
    /// It uses no proxy, and keeps no connection.
    pub fn new() -> reqwest::Result<Prober> {
        Ok(Prober {
            anonymous: builder().build()?,
            certified: CertifiedClient::default(),
        })
    }

    /// Makes one probe, with the certificate if the server asks for one.
    pub async fn probe_as(
        &self,
        probe: &Probe,
        root: &Root,
        certificate: Option<&ClientCertificate>,
    ) -> Health {
        let is_tls = matches!(probe, Probe::Api(url, _) | Probe::ApiAt(url, _) if url.tls);
        let Some(certificate) = certificate.filter(|_| is_tls) else {
            return self.probe(probe).await;
        };
        match self.certified.for_files(root, certificate, builder).await {
            Ok(client) => Asker(&client).probe(probe).await,
            Err(why) => match self.probe(probe).await {
                Health::Open(refusal) => {
                    Health::Open(format!("{refusal}; no certificate was shown: {why}"))
                }
                other => other,
            },
        }
    }

    /// Makes one probe, with no certificate.
    pub async fn probe(&self, probe: &Probe) -> Health {
        Asker(&self.anonymous).probe(probe).await
    }

    /// For a server that has no other port to try.
    pub(crate) async fn ask_alone(&self, url: &ReadyUrl) -> Health {
        self.probe(&Probe::Api(url.clone(), url.address.port()))
            .await
    }
}

struct Asker<'a>(&'a reqwest::Client);

impl Asker<'_> {
    /// It never dials a placeholder or a link-local address.
    async fn probe(&self, probe: &Probe) -> Health {
        match probe {
            Probe::Api(ReadyUrl { address, .. }, _)
            | Probe::ApiAt(_, address)
            | Probe::Handshake(address)
                if !is_host_address(address.ip()) =>
            {
                Health::Silent("it is not the address of a host".to_owned())
            }
            Probe::Api(url, api_port) => self.ask(url, *api_port).await,
            Probe::ApiAt(url, address) => match self.ask(url, address.port()).await {
                Health::Ready if url.address != *address => self.ask_api_port(*address).await,
                other => other,
            },
            Probe::Handshake(address) => handshake(*address).await,
        }
    }

    /// By a whole request where it can, since a bare handshake leaves an error in the server's log.
    async fn ask_api_port(&self, address: SocketAddr) -> Health {
        if self
            .0
            .get(format!("https://{address}/livez"))
            .send()
            .await
            .is_ok()
        {
            return Health::Ready;
        }
        match handshake(address).await {
            Health::Silent(why) => unready(format!("{address} does not answer: {why}")),
            other => other,
        }
    }

    async fn ask(&self, url: &ReadyUrl, api_port: u16) -> Health {
        let response = match self.0.get(url.to_string()).send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() && api_port == url.address.port() && !url.tls => {
                return match handshake(url.address).await {
                    Health::Ready => Health::Open(innermost(&error)),
                    other => other,
                };
            }
            Err(error) if error.is_connect() => {
                let deadline = if error.is_timeout() {
                    SECOND_CONNECT_DEADLINE
                } else {
                    CONNECT_DEADLINE
                };
                return match handshake_within(SocketAddr::new(url.address.ip(), api_port), deadline)
                    .await
                {
                    Health::Ready => Health::Open(format!(
                        "{}, while port {api_port} accepts connections",
                        innermost(&error)
                    )),
                    Health::Silent(_) => Health::Silent(format!(
                        "{}, and port {api_port} does not answer either",
                        innermost(&error)
                    )),
                    unprobed => unprobed,
                };
            }
            Err(error) if error.is_builder() => return Health::Unprobed(innermost(&error)),
            Err(error) if error.is_timeout() => {
                let why = format!("no reply within {}s", DEADLINE.as_secs());
                return Health::Unready(Unready {
                    why,
                    hangs: true,
                    ..Unready::default()
                });
            }
            Err(error) => return unready(innermost(&error)),
        };
        let status = response.status();
        let body = match read_limited(response, SIZE_LIMIT).await {
            Ok(body) => body,
            Err(why) if status.is_success() => return Health::Open(why.to_string()),
            Err(why) => return unready(format!("{status}; {why}")),
        };
        let failing: Vec<&str> = body
            .lines()
            .filter_map(|line| line.strip_prefix("[-]")?.split_whitespace().next())
            .take(8)
            .collect();
        match status {
            _ if status.is_success() => Health::Ready,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
                Health::Open(status.to_string())
            }
            _ => Health::Unready(Unready {
                why: status.to_string(),
                failing_checks: failing.into_iter().map(str::to_owned).collect(),
                hangs: false,
            }),
        }
    }
}

fn unready(why: String) -> Health {
    Health::Unready(Unready {
        why,
        ..Unready::default()
    })
}

/// A record may hold anything. Dialling these would reach this host itself, or the metadata
/// service.
fn is_host_address(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments()[..2] == [0xfd00, 0xec2]
        }
    };
    !(link_local || address.is_unspecified() || address.is_multicast() || is_placeholder(address))
}

async fn handshake(address: SocketAddr) -> Health {
    handshake_within(address, CONNECT_DEADLINE).await
}

async fn handshake_within(address: SocketAddr, deadline: Duration) -> Health {
    match tokio::time::timeout(deadline, TcpStream::connect(address)).await {
        Ok(Ok(_)) => Health::Ready,
        Ok(Err(error)) if is_local_trouble(&error) => Health::Unprobed(error.to_string()),
        Ok(Err(error)) => Health::Silent(error.to_string()),
        Err(_) => Health::Silent("no handshake".to_owned()),
    }
}

fn is_local_trouble(error: &io::Error) -> bool {
    let ours = [
        Errno::MFILE,
        Errno::NFILE,
        Errno::NOBUFS,
        Errno::NOMEM,
        Errno::ADDRNOTAVAIL,
        Errno::AFNOSUPPORT,
    ];
    Errno::from_io_error(error).is_some_and(|errno| ours.contains(&errno))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_and_link_local_addresses_are_never_dialled() {
        for address in [
            "203.0.113.123",
            "fd00:dead:add::",
            "169.254.169.254",
            "::ffff:169.254.169.254",
            "fd00:ec2::254",
            "0.0.0.0",
            "::",
        ] {
            assert!(!is_host_address(address.parse().unwrap()), "{address}");
        }
        assert!(is_host_address("10.42.1.7".parse().unwrap()));
    }
}
