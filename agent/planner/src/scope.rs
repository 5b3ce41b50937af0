//! Works out the cluster and the role, and the names that follow from them.

use std::net::IpAddr;

use model::host::{HostFiles, Manifest, PodContainer};
use model::identity::{EtcdVolume, Identity, Role};
use model::name::Name;
use model::record::{Family, Kind, Managed, Service, Test};
use model::scope::{DnsUnused, Scope};
use model::settings::Settings;

use crate::fleet::Fleet;

const KOPS_CONTROLLER_PORT: u16 = 3988;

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
    let family = (settings.family)
        .or_else(|| manifest?.family)
        .unwrap_or(if ipv6_only { Family::V6 } else { Family::V4 });
    let usual = Scope::default();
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
        api_port: settings
            .api_port
            .or_else(|| manifest?.port)
            .unwrap_or(usual.api_port),
        family,
        address: identity.and_then(|identity| match family {
            Family::V4 => identity.private_v4.map(IpAddr::V4),
            Family::V6 => identity.v6.map(IpAddr::V6),
        }),
    }
}

/// The names that this host belongs in. `api.internal` comes first, since it is listed and written
/// first.
pub fn names_of(
    scope: &Scope,
    settings: &Settings,
    identity: &Identity,
    files: &HostFiles,
    fleet: &Fleet,
) -> Vec<Managed> {
    let (Some(cluster), Some(private), true, None) = (
        &scope.cluster,
        scope.address,
        scope.is_master(),
        scope.dns_unused,
    ) else {
        return Vec::new();
    };
    let public_v6 = (scope.family == Family::V6).then_some(private);
    let public: Vec<IpAddr> = identity
        .public_v4
        .map(IpAddr::V4)
        .into_iter()
        .chain(public_v6)
        .collect();
    let api = |name: &Name, address| Managed {
        name: name.clone(),
        address,
        kind: Kind::Shared,
        test: Test::ApiReady,
        service: Service::Api,
        advisory: false,
    };
    let built_in: Vec<Name> = cluster.prefixed("api.internal.").into_iter().collect();
    let (internal, external): (&[Name], &[Name]) = match &files.api_manifest {
        Manifest::Absent => (&built_in, &[]),
        Manifest::Unreadable => (&[], &[]),
        Manifest::Read(manifest) => (&manifest.internal_names, &manifest.external_names),
    };
    let mut names: Vec<Managed> = internal.iter().map(|name| api(name, private)).collect();
    if scope.role == Some(Role::Master) {
        let advisory = files
            .pods
            .iter()
            .flat_map(|pod| &pod.containers)
            .any(PodContainer::is_etcd_manager);
        for (prefix, kind) in members(settings, &volumes_of(Some(cluster), fleet)) {
            let Ok(name) = cluster.prefixed(&prefix) else {
                continue;
            };
            names.push(Managed {
                name,
                address: private,
                kind,
                test: Test::Always,
                service: Service::Etcd,
                advisory,
            });
        }
        if let Ok(name) = cluster.prefixed("kops-controller.internal.") {
            names.push(Managed {
                test: Test::Port(KOPS_CONTROLLER_PORT),
                service: Service::KopsController,
                ..api(&name, private)
            });
        }
    }
    for name in external {
        names.extend(public.iter().map(|&address| api(name, address)));
    }
    names.retain(|managed| !settings.skip.contains(&managed.name));
    for extra in &settings.extra {
        let kind = if extra.shared {
            Kind::Shared
        } else {
            Kind::OwnByConfig
        };
        let test = extra.ready_port.map_or(Test::Always, Test::Port);
        let addresses = if extra.public {
            public.as_slice()
        } else {
            &[private]
        };
        names.extend(addresses.iter().map(|&address| Managed {
            kind,
            test,
            service: Service::Extra,
            ..api(&extra.name, address)
        }));
    }
    without_repeats(names)
}

/// A batch may change a set only once, so the first claim on a name stands.
fn without_repeats(names: Vec<Managed>) -> Vec<Managed> {
    let mut unique: Vec<Managed> = Vec::new();
    for managed in names {
        if !unique
            .iter()
            .any(|kept| kept.name == managed.name && kept.family() == managed.family())
        {
            unique.push(managed);
        }
    }
    unique
}

/// Each member's name, as the part in front of the cluster's.
fn members(settings: &Settings, volumes: &[&EtcdVolume]) -> Vec<(String, Kind)> {
    let prefix = |etcd_cluster: &str, member: &str| match etcd_cluster {
        "main" => format!("etcd-{member}.internal."),
        other => format!("etcd-{other}-{member}.internal."),
    };
    let attached = volumes
        .iter()
        .map(|volume| prefix(&volume.etcd_cluster, &volume.member));
    match &settings.members {
        None => attached.map(|name| (name, Kind::OwnByVolume)).collect(),
        Some(configured) => {
            let attached: Vec<String> = attached.collect();
            let kind = |name: &String| {
                if attached.contains(name) {
                    Kind::OwnByVolume
                } else {
                    Kind::OwnByConfig
                }
            };
            let names = configured
                .iter()
                .map(|(etcd_cluster, member)| prefix(etcd_cluster, member));
            names.map(|name| (name.clone(), kind(&name))).collect()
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
    if cluster.as_str().ends_with(".k8s.local") {
        return Some(DnsUnused::Gossip);
    }
    let api = cluster.prefixed("api.internal.").ok()?;
    let local = files
        .hosts
        .iter()
        .any(|entry| entry.managed_by_kops && entry.name == api && entry.address.is_loopback());
    local.then_some(DnsUnused::DnsNone)
}
