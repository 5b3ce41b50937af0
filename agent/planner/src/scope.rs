//! Works out the cluster, the role, and where the API names come from.

use model::host::{HostFiles, Manifest, PodContainer};
use model::identity::{EtcdVolume, Identity, Role};
use model::name::Name;
use model::record::Family;
use model::scope::{ApiNames, DnsUnused, Scope};
use model::settings::{ExtraRecord, Families, Settings};

use crate::fleet::Fleet;

pub fn scope_of(
    settings: &Settings,
    identity: Option<&Identity>,
    files: Option<&HostFiles>,
    fleet: &Fleet,
) -> Scope {
    let kube_env = files.and_then(|files| files.kube_env.as_ref());
    let own = fleet.own.last_good.as_ref();
    let manifest = files.and_then(|files| files.api_manifest.read());
    let cluster = (settings.cluster.clone())
        .or_else(|| kube_env?.cluster.clone())
        .or_else(|| Name::parse(&own?.cluster_tag.as_ref()?.cluster).ok());
    let has_volumes = !volumes_of(cluster.as_ref(), fleet).is_empty();
    let role = (settings.role)
        .or_else(|| kube_env?.role)
        .or_else(|| own?.role)
        .or(has_volumes.then_some(Role::Master));
    let ipv6_only = identity.is_some_and(Identity::is_ipv6_only);
    let is_dual = settings.family == Some(Families::Dual);
    let configured = match settings.family {
        Some(Families::Only(family)) => Some(family),
        Some(Families::Dual) => Some(if ipv6_only { Family::V6 } else { Family::V4 }),
        None => None,
    };
    let family = configured
        .or_else(|| manifest?.family)
        .unwrap_or(if ipv6_only { Family::V6 } else { Family::V4 });
    let usual = Scope::default();
    let api_port = settings
        .api_port
        .or_else(|| manifest?.port)
        .unwrap_or(usual.api_port);
    Scope {
        dns_unused: cluster
            .as_ref()
            .zip(files)
            .and_then(|(cluster, files)| dns_unused(cluster, files)),
        cluster,
        role,
        ready_url: (settings.ready_url.clone())
            .or_else(|| manifest?.ready_url.clone())
            .unwrap_or(usual.ready_url),
        api_port,
        api_names: files.map_or(usual.api_names, |files| {
            api_names(settings, files, api_port)
        }),
        etcd_manager: files
            .iter()
            .flat_map(|files| &files.pods)
            .flat_map(|pod| &pod.containers)
            .any(PodContainer::is_etcd_manager),
        family,
        address: identity.and_then(|identity| identity.address_in(family)),
        is_dual,
        second_address: identity
            .filter(|_| is_dual)
            .and_then(|identity| identity.address_in(family.other())),
    }
}

fn api_names(settings: &Settings, files: &HostFiles, api_port: u16) -> ApiNames {
    let for_the_api =
        |extra: &ExtraRecord| extra.shared && extra.ready_port.is_none_or(|port| port == api_port);
    match &files.api_manifest {
        Manifest::Absent => ApiNames::ByKops,
        Manifest::Unreadable => ApiNames::Unreadable,
        Manifest::Read(manifest) if manifest.named_as_by_kops && files.kube_env.is_some() => {
            ApiNames::ByKops
        }
        Manifest::Read(manifest) => {
            let annotated =
                !manifest.internal_names.is_empty() || !manifest.external_names.is_empty();
            if annotated || settings.extra.iter().any(for_the_api) {
                ApiNames::Stated
            } else {
                ApiNames::Unnamed
            }
        }
    }
}

/// Another cluster's volume, attached for a rescue, names no member of this one.
pub fn volumes_of<'a>(cluster: Option<&Name>, fleet: &'a Fleet) -> Vec<&'a EtcdVolume> {
    let belongs = |volume: &&EtcdVolume| {
        volume
            .cluster
            .as_ref()
            .zip(cluster)
            .is_none_or(|(its, ours)| Name::unchecked(its) == *ours)
    };
    fleet
        .volumes
        .last_good
        .iter()
        .flatten()
        .filter(belongs)
        .collect()
}

fn dns_unused(cluster: &Name, files: &HostFiles) -> Option<DnsUnused> {
    if cluster.is_gossip() {
        return Some(DnsUnused::Gossip);
    }
    let api = cluster.prefixed("api.internal.").ok()?;
    let local = files
        .hosts
        .iter()
        .any(|entry| entry.managed_by_kops && entry.name == api && entry.address.is_loopback());
    local.then_some(DnsUnused::DnsNone)
}
