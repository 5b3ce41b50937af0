//! Whose a listed address is, by what EC2 shows.

use std::net::IpAddr;

use crate::id::VpcId;
use crate::identity::Instance;

/// How an instance has an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim<'a> {
    /// As its primary, a public or an IPv6 address.
    Own,
    /// As a further private one, such as the VPC CNI hands to pods.
    Secondary,
    /// As a private one in this other VPC, where it means another host.
    InOtherVpc(&'a VpcId),
}

/// The instance with the best claim to an address, for a client in the VPC `home`.
pub fn owner<'a>(
    address: IpAddr,
    instances: impl IntoIterator<Item = &'a Instance>,
    home: Option<&VpcId>,
) -> Option<(&'a Instance, Claim<'a>)> {
    let claim = |instance: &'a Instance| match instance.other_vpc(home) {
        // Only a private IPv4 address can be in two VPCs at once.
        Some(vpc) if address.is_ipv4() && !instance.public.contains(&address) => {
            Claim::InOtherVpc(vpc)
        }
        _ if instance.has_secondary(address) => Claim::Secondary,
        _ => Claim::Own,
    };
    let holders = instances
        .into_iter()
        .filter(|instance| instance.addresses.contains(&address));
    let best = holders.min_by_key(|instance| {
        (
            instance.other_vpc(home).is_some(),
            instance.has_secondary(address),
        )
    })?;
    Some((best, claim(best)))
}
