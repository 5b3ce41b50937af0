//! Which cluster this host belongs to, in what role, and which names follow from that.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use model::host::{ApiManifest, HostFiles, Manifest, PodContainer, ReadyUrl};
use model::identity::{EtcdVolume, Identity, Role};
use model::name::Name;
use model::record::{Family, Kind, Managed, Service, Test};
use model::settings::Settings;

use super::fleet::Fleet;

const KOPS_CONTROLLER_PORT: u16 = 3988;
const HEALTH_SIDECAR_PORT: u16 = 3990;

#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub cluster: Option<Name>,
    pub role: Option<Role>,
    /// Why the cluster has no names in Route 53.
    pub dns_unused: Option<&'static str>,
    pub ready_url: ReadyUrl,
    pub api_port: u16,
    pub family: Family,
    pub address: Option<IpAddr>,
    pub etcd_manager: bool,
    /// `api.internal` comes first, since it is listed and written first.
    pub records: Vec<Managed>,
}

impl Scope {
    pub fn of(settings: &Settings, identity: Option<&Identity>, files: Option<&HostFiles>, fleet: &Fleet) -> Scope {
        let kube_env = files.and_then(|files| files.kube_env.as_ref());
        let own = fleet.own.last_good.as_ref();
        let manifest = files.and_then(|files| match &files.api_manifest {
            Manifest::Read(manifest) => Some(manifest),
            _ => None,
        });
        let cluster = (settings.cluster.clone())
            .or_else(|| kube_env?.cluster.clone())
            .or_else(|| Name::parse(&own?.cluster_tag.as_ref()?.cluster).ok());
        let volumes = volumes_of(cluster.as_ref(), fleet);
        let role = (settings.role)
            .or_else(|| kube_env?.role)
            .or_else(|| own?.role)
            .or((!volumes.is_empty()).then_some(Role::Master));
        let ipv6_only = identity.is_some_and(Identity::is_ipv6_only);
        let family =
            (settings.family).or_else(|| manifest?.family).unwrap_or(if ipv6_only { Family::V6 } else { Family::V4 });
        let mut scope = Scope {
            dns_unused: cluster.as_ref().zip(files).and_then(|(cluster, files)| dns_unused(cluster, files)),
            cluster,
            role,
            ready_url: (settings.ready_url.clone()).or_else(|| manifest?.ready_url.clone()).unwrap_or_else(sidecar_url),
            api_port: settings.api_port.or_else(|| manifest?.port).unwrap_or(443),
            family,
            address: identity.and_then(|identity| match family {
                Family::V4 => identity.private_v4.map(IpAddr::V4),
                Family::V6 => identity.v6.map(IpAddr::V6),
            }),
            etcd_manager: files.is_some_and(|files| {
                files.pods.iter().flat_map(|pod| &pod.containers).any(PodContainer::is_etcd_manager)
            }),
            records: Vec::new(),
        };
        if let (Some(identity), Some(files), true) = (identity, files, scope.is_master() && scope.dns_unused.is_none())
        {
            scope.records = scope.names(settings, identity, &files.api_manifest, &volumes).unwrap_or_default();
        }
        scope
    }

    pub fn is_master(&self) -> bool {
        matches!(self.role, Some(Role::Master | Role::ApiServer))
    }

    pub fn is_worker(&self) -> bool {
        self.role == Some(Role::Worker)
    }

    /// Whether the host's etcd members have to be learned from its volumes.
    pub fn needs_volumes(&self, settings: &Settings) -> bool {
        self.role == Some(Role::Master) && settings.members.is_none()
    }

    fn names(
        &self,
        settings: &Settings,
        identity: &Identity,
        manifest: &Manifest,
        volumes: &[&EtcdVolume],
    ) -> Option<Vec<Managed>> {
        let (cluster, private) = (self.cluster.as_ref()?, self.address?);
        let public: Vec<IpAddr> = identity
            .public_v4
            .map(IpAddr::V4)
            .into_iter()
            .chain((self.family == Family::V6).then_some(private))
            .collect();
        let shared = |name: &Name, address, test| Managed {
            name: name.clone(),
            address,
            kind: Kind::Shared,
            test,
            service: Service::Api,
            advisory: false,
        };

        let mut records = Vec::new();
        let default_names = [cluster.prefixed("api.internal.").ok()?];
        let (internal, external): (&[Name], &[Name]) = match manifest {
            Manifest::Absent => (&default_names, &[]),
            Manifest::Unreadable => (&[], &[]),
            Manifest::Read(ApiManifest { internal_names, external_names, .. }) => (internal_names, external_names),
        };
        records.extend(internal.iter().map(|name| shared(name, private, Test::ApiReady)));
        if self.role == Some(Role::Master) {
            for (prefix, kind) in members(settings, volumes) {
                let Ok(name) = cluster.prefixed(&prefix) else { continue };
                records.push(Managed {
                    kind,
                    service: Service::Etcd,
                    advisory: self.etcd_manager,
                    ..shared(&name, private, Test::Always)
                });
            }
            let controller = cluster.prefixed("kops-controller.internal.").ok();
            records.extend(controller.map(|name| Managed {
                service: Service::KopsController,
                ..shared(&name, private, Test::Port(KOPS_CONTROLLER_PORT))
            }));
        }
        for name in external {
            records.extend(public.iter().map(|&address| shared(name, address, Test::ApiReady)));
        }
        records.retain(|record| !settings.skip.contains(&record.name));

        for extra in &settings.extra {
            let kind = if extra.shared { Kind::Shared } else { Kind::OwnByConfig };
            let test = extra.ready_port.map_or(Test::Always, Test::Port);
            let addresses = if extra.public { public.as_slice() } else { &[private] };
            records.extend(addresses.iter().map(|&address| Managed {
                kind,
                service: Service::Extra,
                ..shared(&extra.name, address, test)
            }));
        }

        // A batch may change a set only once, so the first claim on a name stands.
        let mut unique: Vec<Managed> = Vec::new();
        for record in records {
            if !unique.iter().any(|kept| kept.name == record.name && kept.family() == record.family()) {
                unique.push(record);
            }
        }
        Some(unique)
    }
}

/// Each member's name, as the part in front of the cluster's.
fn members(settings: &Settings, volumes: &[&EtcdVolume]) -> Vec<(String, Kind)> {
    let prefix = |etcd_cluster: &str, member: &str| match etcd_cluster {
        "main" => format!("etcd-{member}.internal."),
        other => format!("etcd-{other}-{member}.internal."),
    };
    let attached = volumes.iter().map(|volume| prefix(&volume.etcd_cluster, &volume.member));
    match &settings.members {
        None => attached.map(|name| (name, Kind::OwnByVolume)).collect(),
        Some(configured) => {
            let attached: Vec<String> = attached.collect();
            let kind = |name: &String| if attached.contains(name) { Kind::OwnByVolume } else { Kind::OwnByConfig };
            let names = configured.iter().map(|(etcd_cluster, member)| prefix(etcd_cluster, member));
            names.map(|name| (name.clone(), kind(&name))).collect()
        }
    }
}

/// Another cluster's volume, attached for a rescue, names no member of this one.
pub fn volumes_of<'a>(cluster: Option<&Name>, fleet: &'a Fleet) -> Vec<&'a EtcdVolume> {
    let belongs = |volume: &&EtcdVolume| {
        volume.cluster.as_ref().zip(cluster).is_none_or(|(its, ours)| Name::unchecked(its) == *ours)
    };
    fleet.volumes.last_good.iter().flatten().filter(belongs).collect()
}

fn dns_unused(cluster: &Name, files: &HostFiles) -> Option<&'static str> {
    if cluster.as_str().ends_with(".k8s.local") {
        return Some("its name ends in .k8s.local, so it uses gossip");
    }
    let api = cluster.prefixed("api.internal.").ok()?;
    let local =
        files.hosts.iter().any(|entry| entry.managed_by_kops && entry.name == api && entry.address.is_loopback());
    local.then_some("kOps maps api.internal to loopback in /etc/hosts (dns=none)")
}

fn sidecar_url() -> ReadyUrl {
    ReadyUrl {
        tls: false,
        address: SocketAddr::from((Ipv4Addr::LOCALHOST, HEALTH_SIDECAR_PORT)),
        path: "/readyz".to_owned(),
    }
}
