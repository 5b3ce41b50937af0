//! Faults of what must run on the host before the API server can.

use std::time::Duration;

use model::condition::{Code, Grace};
use model::host::{Container, Health, KUBELET_UNIT, NODEUP_UNIT, Part, RUNTIME_UNITS, RuntimeKind, Unit};
use model::record::{Service, Test};
use model::status::{RecordState, Version};
use model::text::{clean, listed, shell_word};
use model::time::brief;

use super::{Case, Finding};
use crate::observed::RECENT_OOM;
use crate::scope::volumes_of;

const CERTIFICATE_WARNING: Duration = Duration::from_secs(30 * 24 * 3600);
const NOT_DNS: &str = "the control plane cannot start; DNS is not the fault";

/// The API server needs these. The scheduler and the controller manager need the API server.
fn is_essential(pod: &str) -> bool {
    pod.starts_with("etcd") || pod == "kube-apiserver"
}

impl Case<'_> {
    pub(super) fn host_findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.nodeup().into_iter().collect();
        if self.engine.scope.is_master() {
            let parts = [
                self.runtime(),
                self.kubelet(),
                self.volume(),
                self.missing(),
                self.crashing(),
                self.memory(),
                self.certificate(),
                self.api(),
            ];
            findings.extend(parts.into_iter().flatten());
        }
        findings
    }

    fn api_fails(&self) -> bool {
        self.api_health().is_some_and(Health::fails)
    }

    fn unit_down(&self, name: &str) -> Option<&Unit> {
        self.engine.observed.units().iter().find(|unit| unit.name == name && !unit.is_up())
    }

    fn nodeup(&self) -> Option<Finding> {
        let unit = self.unit_down(NODEUP_UNIT)?;
        let finding = about_unit(Code::NodeupIncomplete, unit)
            .likely("it cannot read the state bucket, use its KMS key or download a package")
            .effect("the host is not set up, so nothing that kOps runs can start");
        Some(finding)
    }

    fn runtime(&self) -> Option<Finding> {
        let observed = &self.engine.observed;
        let failure = match observed.containers.value()? {
            Part::Read(_) => return None,
            Part::Failed(why) => Some(why),
            Part::NotApplicable => None,
        };
        let finding = match (RUNTIME_UNITS.iter().find_map(|name| self.unit_down(name)), failure) {
            (Some(unit), _) => about_unit(Code::RuntimeDown, unit),
            (None, Some(_)) => Finding::new(Code::RuntimeDown).next("systemctl status containerd docker"),
            (None, None) => return None,
        };
        let effect = if self.api_fails() { NOT_DNS } else { "a container that ends will not be started again" };
        Some(
            finding
                .seen_each(failure.cloned())
                .likely("the runtime has crashed or hangs, often on a full disk or a bad setting")
                .effect(effect),
        )
    }

    fn kubelet(&self) -> Option<Finding> {
        let finding = about_unit(Code::KubeletDown, self.unit_down(KUBELET_UNIT)?)
            .seen_each(self.version_skew())
            .likely("it exits at start, on a flag that its version does not know or a file that is missing")
            .effect(if self.api_fails() { NOT_DNS } else { "a control-plane pod that ends will not be started again" });
        Some(finding)
    }

    fn etcd_manager_is_down(&self) -> bool {
        let observed = &self.engine.observed;
        observed.missing_containers().any(|(_, container)| container.is_etcd_manager())
            || self.exited().iter().any(|container| container.name == "etcd-manager")
    }

    fn volume(&self) -> Option<Finding> {
        let scope = &self.engine.scope;
        let identity = self.engine.identity()?;
        self.engine.fleet.volumes.current().filter(|_| scope.needs_volumes(&self.engine.settings))?;
        if !volumes_of(scope.cluster.as_ref(), &self.engine.fleet).is_empty() {
            return None;
        }
        let (region, zone) = (&identity.region, &identity.availability_zone);
        let finding = Finding::new(Code::EtcdVolumeMissing)
            .seen(format!("no volume with a k8s.io/etcd/ tag is attached to {}", identity.instance))
            .likely(format!("the volume in {zone} was deleted, or is still attached to another instance"))
            .effect("this master has no etcd member, and so no etcd name")
            .next(format!("aws ec2 describe-volumes --region {region} --filters Name=availability-zone,Values={zone} Name=tag-key,Values=k8s.io/etcd/main"));
        // It is etcd-manager that attaches the volume.
        Some(finding.behind_if(self.etcd_manager_is_down(), &[Code::ContainerMissing, Code::ContainerCrashLooping]))
    }

    fn runtime_tool(&self) -> &'static str {
        if self.engine.observed.runtime().is_some_and(|runtime| runtime.kind == RuntimeKind::Docker) {
            "docker"
        } else {
            "crictl"
        }
    }

    fn missing(&self) -> Option<Finding> {
        let missing: Vec<_> = self
            .engine
            .observed
            .missing_containers()
            .filter(|(pod, _)| is_essential(&pod.name) || !self.api_fails())
            .collect();
        let (_, first) = missing.first()?;
        let finding = Finding::new(Code::ContainerMissing)
            .seen_each(missing.iter().take(4).map(|(pod, container)| {
                format!("{}/{} has no container; its image is {}", pod.name, container.name, container.image)
            }))
            .likely("the image cannot be pulled, or the pod's sandbox does not start")
            .effect(if self.api_fails() { NOT_DNS } else { "part of the control plane is not running on this master" })
            .next(format!("{} pull {}", self.runtime_tool(), shell_word(&first.image)))
            .next("journalctl -u kubelet -n 50");
        Some(finding)
    }

    /// Earliest link first: etcd, then the API server, then what needs the API server.
    fn exited(&self) -> Vec<&Container> {
        let containers = self.engine.observed.runtime().into_iter().flat_map(|runtime| &runtime.containers);
        let mut exited: Vec<&Container> = containers
            .filter(|container| container.exit.is_some() && (is_essential(&container.pod) || !self.api_fails()))
            .collect();
        exited.sort_by_key(|container| {
            (!container.pod.starts_with("etcd"), !is_essential(&container.pod), &container.pod, &container.name)
        });
        exited
    }

    fn crashing(&self) -> Option<Finding> {
        let exited = self.exited();
        let (first, others) = exited.split_first()?;
        let exit = first.exit.as_ref()?;
        let killed = if exit.oom_killed { " (OOM-killed)" } else { "" };
        let finding = Finding::new(Code::ContainerCrashLooping)
            .seen(format!(
                "{}/{} exited with code {}{killed}, after {} restarts",
                first.pod, first.name, exit.code, first.restarts
            ))
            .seen_each(exit.last_lines.iter().map(|line| format!("| {line}")))
            .seen_each(
                (!others.is_empty())
                    .then(|| format!("also exiting: {}", listed(others.iter().map(|other| &other.pod)))),
            )
            .seen_each(self.version_skew())
            .likely("its last lines say why; often a bad flag, or something that it needs is down")
            .effect(if self.api_fails() {
                "the API server cannot become ready"
            } else {
                "part of the control plane is not running on this master"
            })
            .next(format!(
                "{} logs --tail 50 {}",
                self.runtime_tool(),
                exit.container.as_str().get(..13).unwrap_or(exit.container.as_str())
            ));
        let needs_etcd = first.pod == "kube-apiserver" && !self.etcd_manager_is_down();
        let finding = finding.behind_if(needs_etcd, &[Code::EtcdVolumeMissing]).behind_if(
            needs_etcd && self.engine.observed.missing_containers().any(|(pod, _)| pod.name.starts_with("etcd")),
            &[Code::ContainerMissing],
        );
        Some(self.behind_what_etcd_needs(finding))
    }

    /// Legacy etcd cannot start until its own name resolves.
    fn behind_what_etcd_needs(&self, finding: Finding) -> Finding {
        let nameless = self.records().any(|record| {
            record.managed.service == Service::Etcd && !record.managed.advisory && !self.is_in_order(record)
        });
        let causes = [
            Code::Paused,
            Code::StateUnreadable,
            Code::NoResolvers,
            Code::ResolversUnreachable,
            Code::CredentialsMissing,
            Code::Route53Unreachable,
            Code::Route53Denied,
            Code::ZoneNotFound,
            Code::ZoneAmbiguous,
            Code::ZoneNotDelegated,
            Code::ZoneShadowed,
            Code::ZoneNotAssociated,
            Code::VpcDnsDisabled,
            Code::RecordRejected,
            Code::EtcdMemberConflict,
        ];
        finding
            .behind_if(nameless, &causes)
            .behind_if(self.volumes_are_unknown(), &[Code::Ec2Unavailable])
            .behind_if(self.certificate_left() == Some(Duration::ZERO), &[Code::CertificateExpiring])
    }

    fn memory(&self) -> Option<Finding> {
        let (observed, exited) = (&self.engine.observed, self.exited());
        let victim = exited.iter().find(|container| container.exit.as_ref().is_some_and(|exit| exit.oom_killed));
        let kills = observed.oom_kills.rose.filter(|(at, _)| self.now.since(*at) < RECENT_OOM && self.api_fails());
        if victim.is_none() && kills.is_none() {
            return None;
        }
        let memory = observed.vitals.value().and_then(|vitals| vitals.memory);
        let finding = Finding::new(Code::OutOfMemory)
            .seen_each(victim.map(|container| format!("{}/{} was OOM-killed", container.pod, container.name)))
            .seen_each(kills.map(|(at, count)| {
                format!(
                    "the kernel's count of OOM kills rose by {count}, {} ago",
                    brief(Duration::from_secs(self.now.since(at).as_secs()))
                )
            }))
            .seen_each(memory.map(|memory| {
                format!("{} MiB of {} MiB are available", memory.available_kib / 1024, memory.total_kib / 1024)
            }))
            .likely("the instance type is too small, or a container's memory limit is")
            .effect(NOT_DNS)
            .next("journalctl -k -g 'out of memory' -n 10");
        Some(finding)
    }

    fn certificate_left(&self) -> Option<Duration> {
        let (_, ends) = self.engine.observed.vitals.value()?.certificate.as_ref()?;
        Some(ends.duration_since(self.around.wall).unwrap_or_default())
    }

    fn certificate(&self) -> Option<Finding> {
        let left = self.certificate_left().filter(|left| *left < CERTIFICATE_WARNING)?;
        let (path, ends) = self.engine.observed.vitals.value()?.certificate.as_ref()?;
        let ends = super::view::timestamp(*ends);
        let finding = Finding::new(Code::CertificateExpiring)
            .seen(if left.is_zero() {
                format!("{path} expired at {ends}")
            } else {
                format!("{path} expires in {}, at {ends}", brief(left))
            })
            .likely("certificates are issued when a master is created, and this one is about a year old")
            .effect("past its end, the parts of the control plane refuse each other")
            .next(format!(
                "kops rolling-update cluster {} --instance-group-roles control-plane --force",
                listed(&self.engine.scope.cluster)
            ));
        Some(finding)
    }

    fn api(&self) -> Option<Finding> {
        let url = &self.engine.scope.ready_url;
        let ask = format!("curl -sk {}", shell_word(&format!("{url}?verbose")));
        let api_names = || self.records().filter(|record| record.managed.test == Test::ApiReady);
        match self.api_health()? {
            Health::Ready => None,
            health @ (Health::Unready(_) | Health::Silent(_)) => {
                let (why, etcd) = match health {
                    Health::Unready(unready) => (unready.to_string(), unready.blames_etcd()),
                    Health::Silent(why) => (why.clone(), false),
                    _ => return None,
                };
                let finding = Finding::new(Code::ApiNotReady)
                    .seen(format!("{url}: {why}"))
                    .seen_each(self.version_skew())
                    .likely(if etcd {
                        "etcd has no quorum: too few masters are up, or a security group closes ports 2380 and 2381"
                    } else {
                        "the API server is still starting, or keeps exiting"
                    })
                    .effect(if api_names().any(|record| record.lists_me()) {
                        "this master stays in the API names until a listed peer is steadily ready"
                    } else {
                        "this master is not added to the API names"
                    })
                    .next(ask)
                    .next("tail -n 50 /var/log/kube-apiserver.log /var/log/etcd.log");
                Some(self.behind_what_etcd_needs(finding).breaks(true))
            }
            Health::Open(why) | Health::Unprobed(why) => {
                let finding = Finding::new(Code::ApiReadinessUnknown)
                    .seen(format!("{url}: {why}"))
                    .likely("the health sidecar is down, or this cluster is older than kOps 1.18 and has none")
                    .effect("this master neither joins nor leaves the API names")
                    .next(ask)
                    .next("set [api] ready_url to a URL that answers with no credentials");
                Some(finding.breaks(api_names().any(|record| record.state() == RecordState::Waiting)))
            }
        }
    }

    pub(super) fn versions(&self) -> Vec<Version> {
        let observed = &self.engine.observed;
        let kubelet = observed.vitals.value().and_then(|vitals| Some(("kubelet", vitals.kubelet_version.as_deref()?)));
        let pods = observed.files().into_iter().flat_map(|files| &files.pods).filter_map(|pod| {
            let image = pod
                .containers
                .iter()
                .find(|container| container.name == pod.name)
                .or(pod.containers.first())?
                .image
                .as_str();
            Some((pod.name.as_str(), image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1))
        });
        kubelet
            .into_iter()
            .chain(pods)
            .map(|(component, version)| Version { component: clean(component), version: clean(version) })
            .collect()
    }

    /// A kubelet may be up to three minor versions behind the API server, and never ahead.
    fn version_skew(&self) -> Option<String> {
        let versions = self.versions();
        let of = |component: &str| {
            versions.iter().find(|found| found.component == component).map(|found| found.version.as_str())
        };
        let minor = |version: &str| version.split('.').nth(1)?.parse::<i64>().ok();
        let (kubelet, api) = (of("kubelet")?, of("kube-apiserver")?);
        let behind = minor(api)?.checked_sub(minor(kubelet)?)?;
        (!(0..=3).contains(&behind))
            .then(|| format!("version skew: the kubelet is {kubelet}, and the API server {api}"))
    }
}

fn about_unit(code: Code, unit: &Unit) -> Finding {
    Finding::new(code)
        .seen(format!(
            "{} is {} ({}), after {} restarts; result: {}",
            unit.name, unit.active_state, unit.sub_state, unit.restarts, unit.result
        ))
        .seen_each(unit.last_error.as_ref().map(|line| format!("| {line}")))
        .next(format!("journalctl -u {} -n 50", shell_word(&unit.name)))
        // systemd has given up on it, so waiting for the boot to end cannot help.
        .grace_if(unit.active_state == model::host::ActiveState::Failed, Grace::Short)
}
