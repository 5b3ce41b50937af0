//! Finds the resolvers that DHCP assigned, and those that the host's programs use.

use std::net::{IpAddr, SocketAddr};

use formats::leases::{self, Lease};
use formats::resolv_conf::{self, DnsSettings};
use model::host::{RESOLV_CONF, ResolverSetup};
use model::name::Name;

use crate::reader::Reader;

/// What systemd-resolved forwards to.
pub const UPLINK: &str = "/run/systemd/resolve/resolv.conf";
const KEYED_LEASES: [&str; 3] = [
    "/run/systemd/netif/leases",
    "/run/NetworkManager/devices",
    "/var/lib/NetworkManager",
];
const DHCLIENT_LEASES: [&str; 3] = [
    "/var/lib/dhcp",
    "/var/lib/dhclient",
    "/var/lib/NetworkManager",
];
const SIZE_LIMIT: u64 = 64 * 1024;
/// dhclient appends a block at every renewal.
const DHCLIENT_LIMIT: u64 = 1 << 20;
/// glibc, musl and Go all pass over any further `nameserver`.
const LIBC_SERVERS: usize = 3;

type Candidate = (String, DnsSettings);

pub(crate) async fn find(reader: &mut Reader<'_>, own: Option<IpAddr>, port: u16) -> ResolverSetup {
    let uplink = conf(reader, UPLINK, port).await;
    let system = conf(reader, RESOLV_CONF, port).await;
    // A lease under /var/lib may have been baked into the image, in another VPC.
    let (ours, others): (Vec<_>, Vec<_>) =
        leases(reader, port)
            .await
            .into_iter()
            .partition(|(path, lease)| match own.zip(lease.address) {
                Some((own, leased)) => own == leased,
                None => path.starts_with("/run/"),
            });
    let as_candidate = |(path, lease): (String, Lease)| (path, lease.dns);
    let behind_resolved = uplink.is_some();
    let direct = system.clone().map(|(path, mut dns)| {
        dns.servers
            .retain(|server| !(behind_resolved && is_resolved_stub(*server)));
        (path, dns)
    });
    let of_this_boot = others
        .into_iter()
        .filter(|(path, _)| path.starts_with("/run/"))
        .map(as_candidate);
    let candidates: Vec<Candidate> = ours
        .into_iter()
        .map(as_candidate)
        .chain(uplink)
        .chain(direct)
        .chain(of_this_boot)
        .collect();

    let (source, dns) = candidates
        .iter()
        .find(|(_, dns)| !dns.servers.is_empty())
        .cloned()
        .unwrap_or_default();
    let resolv_conf_exists = system.is_some() || reader.failure(RESOLV_CONF).is_some();
    let system = system.map(|(_, dns)| dns).unwrap_or_default();
    ResolverSetup {
        assigned: dns.servers,
        source,
        used: system.servers.iter().copied().take(LIBC_SERVERS).collect(),
        resolv_conf_exists,
        behind_resolved,
        search: system
            .domains
            .iter()
            .filter_map(|domain| Name::parse(domain).ok())
            .collect(),
        glued_domain: candidates
            .iter()
            .find_map(|(path, dns)| Some((dns.glued_domain()?.to_owned(), path.clone()))),
    }
}

async fn conf(reader: &mut Reader<'_>, path: &str, port: u16) -> Option<Candidate> {
    let text = reader.text(path, SIZE_LIMIT).await?;
    Some((path.to_owned(), resolv_conf::parse(&text, port)))
}

fn is_resolved_stub(server: SocketAddr) -> bool {
    let IpAddr::V4(address) = server.ip() else {
        return false;
    };
    address.is_loopback() && matches!(address.octets()[3], 53 | 54)
}

/// Most trusted first: networkd, NetworkManager, then dhclient's newest block.
async fn leases(reader: &mut Reader<'_>, port: u16) -> Vec<(String, Lease)> {
    let mut found = Vec::new();
    for directory in KEYED_LEASES {
        for path in reader.list(directory).await {
            let name = &path[directory.len() + 1..];
            let is_lease = name.parse::<u32>().is_ok()
                || (name.starts_with("internal-") && name.ends_with(".lease"));
            if is_lease && let Some(text) = reader.text(&path, SIZE_LIMIT).await {
                found.push((path, leases::parse_keyed(&text, port)));
            }
        }
    }
    for directory in DHCLIENT_LEASES {
        for path in reader.list(directory).await {
            let name = &path[directory.len() + 1..];
            let is_lease = name.starts_with("dhclient")
                && (name.ends_with(".lease") || name.ends_with(".leases"));
            if is_lease && let Some(text) = reader.text(&path, DHCLIENT_LIMIT).await {
                let mut blocks = leases::parse_dhclient(&text, port);
                blocks.reverse();
                blocks.dedup_by_key(|lease| lease.address);
                found.extend(blocks.into_iter().map(|lease| (path.clone(), lease)));
            }
        }
    }
    found
}
