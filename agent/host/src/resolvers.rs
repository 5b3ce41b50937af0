//! Finds the resolvers that DHCP assigned, and the file that says so.

use std::net::{IpAddr, SocketAddr};

use formats::leases::{self, Lease};
use formats::resolv_conf::{self, DnsSettings};
use model::host::ResolverSetup;
use model::name::Name;

use super::files::Reader;

/// What the host's programs resolve through.
pub const RESOLV_CONF: &str = "/etc/resolv.conf";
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

type Candidate = (String, DnsSettings);

pub(crate) fn find(reader: &mut Reader<'_>, own: Option<IpAddr>, port: u16) -> ResolverSetup {
    let mut conf = |path: &str| {
        reader
            .text(path, SIZE_LIMIT)
            .map(|text| (path.to_owned(), resolv_conf::parse(&text, port)))
    };
    let (uplink, system) = (conf(UPLINK), conf(RESOLV_CONF));
    let leases = leases(reader, port);
    // A lease under /var/lib may have been baked into the image, in another VPC.
    let (ours, others): (Vec<_>, Vec<_>) = leases.into_iter().partition(|(path, lease)| match own
        .zip(lease.address)
    {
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
    let system = system.map(|(_, dns)| dns).unwrap_or_default();
    ResolverSetup {
        stub: system
            .servers
            .first()
            .copied()
            .filter(|server| server.ip().is_loopback() && !dns.servers.contains(server)),
        search: system
            .domains
            .iter()
            .filter_map(|domain| Name::parse(domain).ok())
            .collect(),
        glued_domain: candidates
            .iter()
            .find_map(|(path, dns)| Some((dns.glued_domain()?.to_owned(), path.clone()))),
        assigned: dns.servers,
        source,
    }
}

fn is_resolved_stub(server: SocketAddr) -> bool {
    matches!(server.ip(), IpAddr::V4(address) if address.is_loopback() && matches!(address.octets()[3], 53 | 54))
}

/// Most trusted first: networkd, NetworkManager, then dhclient's newest block.
fn leases(reader: &mut Reader<'_>, port: u16) -> Vec<(String, Lease)> {
    let mut found = Vec::new();
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    for path in KEYED_LEASES
        .iter()
        .flat_map(|directory| reader.root.list(directory))
        .collect::<Vec<_>>()
    {
        if name(&path).parse::<u32>().is_ok()
            || (name(&path).starts_with("internal-") && path.ends_with(".lease"))
        {
            found.extend(
                reader
                    .text(&path, SIZE_LIMIT)
                    .map(|text| (path, leases::parse_keyed(&text, port))),
            );
        }
    }
    for path in DHCLIENT_LEASES
        .iter()
        .flat_map(|directory| reader.root.list(directory))
        .collect::<Vec<_>>()
    {
        if name(&path).starts_with("dhclient")
            && (path.ends_with(".lease") || path.ends_with(".leases"))
        {
            let mut blocks = reader
                .text(&path, DHCLIENT_LIMIT)
                .map(|text| leases::parse_dhclient(&text, port))
                .unwrap_or_default();
            blocks.reverse();
            blocks.dedup_by_key(|lease| lease.address);
            found.extend(blocks.into_iter().map(|lease| (path.clone(), lease)));
        }
    }
    found
}
