//! The names that are expected of this host's cluster, whether or not it writes them.

use std::net::IpAddr;

use model::host::{Component, Manifest, StaticPod};
use model::identity::{EtcdVolume, Identity, Role};
use model::name::Name;
use model::record::{Duty, Family, Kind, Managed, Service, Test, Unwritten};
use model::scope::{ApiNames, Scope};
use model::settings::Settings;

use crate::ledger::Ledger;

const KOPS_CONTROLLER_PORT: u16 = 3988;

/// What the names are worked out from.
pub struct Sources<'a> {
    pub scope: &'a Scope,
    pub settings: &'a Settings,
    pub identity: &'a Identity,
    pub manifest: &'a Manifest,
    pub pods: &'a [StaticPod],
    pub volumes: &'a [&'a EtcdVolume],
    pub ledger: &'a Ledger,
}

/// Each name in both families. `api.internal` comes first, since it is listed and written first.
pub fn expected(sources: &Sources<'_>) -> Vec<Managed> {
    let scope = sources.scope;
    let (Some(cluster), Some(private)) = (&scope.cluster, scope.address) else {
        return Vec::new();
    };
    if !scope.is_master() || scope.dns_unused.is_some() {
        return Vec::new();
    }
    let host = Host {
        sources,
        cluster,
        private,
    };
    let (mut names, public) = host.api_names();
    if scope.role == Some(Role::Master) {
        names.extend(host.etcd_names());
        names.extend(host.etcd_client_names());
        names.extend(
            cluster
                .prefixed("kops-controller.internal.")
                .map(|name| Managed {
                    test: Test::Port(KOPS_CONTROLLER_PORT),
                    service: Service::KopsController,
                    ..host.private(name)
                }),
        );
    }
    let is_skipped = |managed: &Managed| sources.settings.skip.contains(&managed.name);
    let skip = |managed: Managed, advisory| Managed {
        duty: Duty::Watch(Unwritten::Skipped),
        advisory,
        ..managed
    };
    let mut skipped: Vec<Managed> = names
        .extract_if(.., |managed| is_skipped(managed))
        .map(|managed| {
            let advisory = managed.advisory;
            skip(managed, advisory)
        })
        .collect();
    // The cluster runs without its public name, so the operator's word ends that alarm.
    let (public_skipped, public): (Vec<_>, Vec<_>) = public.into_iter().partition(is_skipped);
    skipped.extend(
        public_skipped
            .into_iter()
            .map(|managed| skip(managed, true)),
    );
    names.extend(public);
    names.extend(host.extra_names());
    names.extend(skipped);
    let twins: Vec<Managed> = names
        .iter()
        .map(|managed| host.other_family(managed))
        .collect();
    without_repeats(names.into_iter().chain(twins))
}

/// A batch may change a set only once, so the first claim on it stands.
fn without_repeats(names: impl Iterator<Item = Managed>) -> Vec<Managed> {
    let mut unique: Vec<Managed> = Vec::new();
    for managed in names {
        if !unique.iter().any(|kept| kept.is_same_set(&managed)) {
            unique.push(managed);
        }
    }
    unique
}

/// Whether `name` is that of the member whose volume this is.
pub fn is_member_name(name: &Name, volume: &EtcdVolume) -> bool {
    name.as_str()
        .starts_with(&member_prefix(&volume.etcd_cluster, &volume.member).to_ascii_lowercase())
}

/// A member's name, as the part in front of the cluster's.
fn member_prefix(etcd_cluster: &str, member: &str) -> String {
    match etcd_cluster {
        "main" => format!("etcd-{member}.internal."),
        other => format!("etcd-{other}-{member}.internal."),
    }
}

struct Host<'a> {
    sources: &'a Sources<'a>,
    cluster: &'a Name,
    private: IpAddr,
}

impl Host<'_> {
    fn private(&self, name: Name) -> Managed {
        Managed::api(name, self.private)
    }

    /// With no public address, the name is only watched.
    fn public(&self, name: &Name) -> Vec<Managed> {
        let v4 = self.sources.identity.public_v4.map(IpAddr::V4);
        let addresses: Vec<IpAddr> = v4
            .into_iter()
            .chain(self.private.is_ipv6().then_some(self.private))
            .collect();
        if addresses.is_empty() {
            return vec![Managed {
                duty: Duty::Watch(Unwritten::NoPublicAddress),
                ..self.private(name.clone())
            }];
        }
        addresses
            .into_iter()
            .map(|address| Managed::api(name.clone(), address))
            .collect()
    }

    fn other_family(&self, managed: &Managed) -> Managed {
        let identity = self.sources.identity;
        let (family, address) = match managed.family {
            Family::V4 => (Family::V6, identity.v6.map(IpAddr::V6)),
            Family::V6 => (Family::V4, identity.private_v4.map(IpAddr::V4)),
        };
        Managed {
            family,
            address: address.unwrap_or(self.private),
            duty: Duty::Watch(Unwritten::OtherFamily),
            ..managed.clone()
        }
    }

    /// The internal names, and the public ones.
    fn api_names(&self) -> (Vec<Managed>, Vec<Managed>) {
        let Sources {
            scope,
            manifest,
            ledger,
            identity,
            ..
        } = self.sources;
        let built_in = self
            .cluster
            .prefixed("api.internal.")
            .map(|name| self.private(name))
            .into_iter();
        match manifest {
            Manifest::Unreadable => Default::default(),
            Manifest::Read(manifest) => {
                let mut internal: Vec<Managed> = manifest
                    .internal_names
                    .iter()
                    .map(|name| self.private(name.clone()))
                    .collect();
                if internal.is_empty() && scope.api_names == ApiNames::ByKops {
                    internal.extend(built_in.map(|managed| Managed {
                        duty: Duty::Watch(Unwritten::NotInManifest),
                        ..managed
                    }));
                }
                (
                    internal,
                    manifest
                        .external_names
                        .iter()
                        .flat_map(|name| self.public(name))
                        .collect(),
                )
            }
            // It may have been moved away just before this process started.
            Manifest::Absent => {
                let known = ledger
                    .api_names()
                    .filter(|managed| managed.name.is_within(self.cluster));
                let (public, internal): (Vec<&Managed>, Vec<&Managed>) =
                    known.partition(|managed| {
                        managed.address != self.private
                            && identity.private_v4.map(IpAddr::V4) != Some(managed.address)
                    });
                let mut internal: Vec<Managed> = internal
                    .iter()
                    .map(|managed| self.private(managed.name.clone()))
                    .collect();
                if internal.is_empty() && public.is_empty() {
                    internal.extend(built_in);
                }
                (
                    internal,
                    public
                        .iter()
                        .flat_map(|managed| self.public(&managed.name))
                        .collect(),
                )
            }
        }
    }

    fn etcd_names(&self) -> Vec<Managed> {
        let Sources {
            scope,
            settings,
            volumes,
            ..
        } = self.sources;
        let attached: Vec<String> = volumes
            .iter()
            .map(|volume| member_prefix(&volume.etcd_cluster, &volume.member))
            .collect();
        let prefixes = match &settings.members {
            None => attached.clone(),
            Some(members) => members
                .iter()
                .map(|(etcd_cluster, member)| member_prefix(etcd_cluster, member))
                .collect(),
        };
        let member = |prefix: &String| {
            Some(Managed {
                kind: if attached.contains(prefix) {
                    Kind::OwnByVolume
                } else {
                    Kind::OwnByConfig
                },
                test: Test::Always,
                service: Service::Etcd,
                advisory: scope.etcd_manager,
                ..self.private(self.cluster.prefixed(prefix).ok()?)
            })
        };
        prefixes.iter().filter_map(member).collect()
    }

    /// A ready API server shows that the etcd beside it serves, and asking it fills no etcd's log.
    fn etcd_client_names(&self) -> impl Iterator<Item = Managed> {
        let etcds = self
            .sources
            .pods
            .iter()
            .filter(|pod| Component::of(&pod.name) == Component::Etcd);
        etcds
            .flat_map(|pod| &pod.internal_names)
            .map(|name| Managed {
                service: Service::EtcdClients,
                ..self.private(name.clone())
            })
    }

    fn extra_names(&self) -> Vec<Managed> {
        let mut names = Vec::new();
        for extra in &self.sources.settings.extra {
            let kind = if extra.shared {
                Kind::Shared
            } else {
                Kind::OwnByConfig
            };
            let test = extra.ready_port.map_or(Test::Always, Test::Port);
            let sets = if extra.public {
                self.public(&extra.name)
            } else {
                vec![self.private(extra.name.clone())]
            };
            names.extend(sets.into_iter().map(|managed| Managed {
                kind,
                test,
                service: Service::Extra,
                ..managed
            }));
        }
        names
    }
}
