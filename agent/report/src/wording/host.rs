//! What must run on the host before the API server can.

use std::time::Duration;

use diagnosis::detect::host::{
    CrashLoop, DeadKubelet, DeadRuntime, Expiry, MissingContainers, NoVolume, OomKills, VersionSkew,
};
use model::host::{Container, Memory, PodContainer, RuntimeKind, Unit};
use model::text::{listed, shell_word};
use model::time::brief;

use super::{Wording, seen, seen_each};
use crate::runbook::RunbookEntry;
use crate::site::Site;
use crate::timestamp;

const NOT_DNS: &str = "the control plane cannot start; DNS is not the fault";
const PARTLY_DOWN: &str = "part of the control plane is not running on this master";

fn about_unit(unit: &Unit) -> Wording {
    let Unit {
        name,
        active_state,
        sub_state,
        restarts,
        result,
        ..
    } = unit;
    seen(format!(
        "{name} is {active_state} ({sub_state}), after {restarts} restarts; result: {result}"
    ))
    .seen_each(unit.last_error.as_ref().map(|line| format!("| {line}")))
    .advise(format!("journalctl -u {} -n 50", shell_word(name)))
}

pub fn version_skew(skew: &VersionSkew) -> String {
    format!(
        "version skew: the kubelet is {}, and the API server {}",
        skew.kubelet, skew.api_server
    )
}

fn tool(runtime: RuntimeKind) -> &'static str {
    match runtime {
        RuntimeKind::Docker => "docker",
        RuntimeKind::Cri => "crictl",
    }
}

pub const NODEUP_INCOMPLETE: RunbookEntry = RunbookEntry {
    title: "nodeup has not finished",
    message_id: "3a547a3e094448eaa633d3e0dc06c6ac",
    meaning: "`kops-configuration.service` has not finished. It retries for ever when it cannot \
              read the state bucket, use its KMS key or download a file.",
    steps: &["Read `journalctl -u kops-configuration`; the status shows its last error."],
};

pub fn nodeup_incomplete(unit: &Unit, _: &Site<'_>) -> Wording {
    about_unit(unit)
        .likely("it cannot read the state bucket, use its KMS key or download a package")
        .effect("the host is not set up, so nothing that kOps runs can start")
}

pub const RUNTIME_DOWN: RunbookEntry = RunbookEntry {
    title: "the container runtime is down",
    message_id: "8a9bf1088bf44a01aea75add9216e133",
    meaning: "containerd or Docker is stopped, or its socket does not answer.",
    steps: &["Read the unit's journal, and check that the disk is not full."],
};

pub fn runtime_down(runtime: &DeadRuntime, _: &Site<'_>) -> Wording {
    let wording = match &runtime.unit {
        Some(unit) => about_unit(unit),
        None => Wording::default().advise("systemctl status containerd docker"),
    };
    wording
        .seen_each(runtime.socket_error.clone())
        .likely("the runtime has crashed or hangs, often on a full disk or a bad setting")
        .effect(if runtime.api_fails {
            NOT_DNS
        } else {
            "a container that ends will not be started again"
        })
}

pub const KUBELET_DOWN: RunbookEntry = RunbookEntry {
    title: "the kubelet is down",
    message_id: "4f3a1770494b4c0481c69c16e45e1725",
    meaning: "The kubelet is stopped or keeps exiting, so no static pod starts.",
    steps: &[
        "Read `journalctl -u kubelet`. An unknown flag points to a kOps and a Kubernetes version \
         that do not fit.",
    ],
};

pub fn kubelet_down(kubelet: &DeadKubelet, _: &Site<'_>) -> Wording {
    about_unit(&kubelet.unit)
        .seen_each(kubelet.skew.as_ref().map(version_skew))
        .likely(
            "it exits at start, on a flag that its version does not know or a file that is missing",
        )
        .effect(if kubelet.api_fails {
            NOT_DNS
        } else {
            "a control-plane pod that ends will not be started again"
        })
}

pub const ETCD_VOLUME_MISSING: RunbookEntry = RunbookEntry {
    title: "no etcd volume is attached",
    message_id: "9ce8142815fa4f0a831b69ef9a1261c3",
    meaning: "No etcd volume is attached, so this master has no etcd member. A volume can be \
              attached only in its own availability zone, and to one instance.",
    steps: &[
        "Look for the volume. If another instance has it, that one has taken this master's place.",
        "If it was deleted, restore etcd from a backup.",
        "On a host that runs no etcd, set `etcd.members = {}`.",
    ],
};

pub fn etcd_volume_missing(volume: &NoVolume, site: &Site<'_>) -> Wording {
    let (zone, describe) = (&volume.availability_zone, site.aws("ec2", "describe-volumes"));
    seen(format!(
        "no volume with a k8s.io/etcd/ tag is attached to {}",
        site.instance_id()
    ))
    .likely(format!(
        "the volume in {zone} was deleted, or is still attached to another instance"
    ))
    .effect("this master has no etcd member, and so no etcd name")
    .advise(format!(
        "{describe} --filters Name=availability-zone,Values={zone} \
         Name=tag-key,Values=k8s.io/etcd/main"
    ))
}

pub const CONTAINER_MISSING: RunbookEntry = RunbookEntry {
    title: "a control-plane container is missing",
    message_id: "891dbbe69fcc4dbb9a29628b8d91b6bd",
    meaning: "A control-plane manifest names a container that the runtime has never started.",
    steps: &[
        "Pull its image by hand, to see the registry's error.",
        "If that works, the kubelet's journal says why the pod does not start.",
    ],
};

pub fn container_missing(missing: &MissingContainers, _: &Site<'_>) -> Wording {
    let line = |(pod, container): &(String, PodContainer)| {
        format!(
            "{pod}/{} has no container; its image is {}",
            container.name, container.image
        )
    };
    let (_, first) = &missing.containers[0];
    seen_each(missing.containers.iter().take(4).map(line))
        .likely("the image cannot be pulled, or the pod's sandbox does not start")
        .effect(if missing.api_fails {
            NOT_DNS
        } else {
            PARTLY_DOWN
        })
        .advise(format!(
            "{} pull {}",
            tool(missing.runtime),
            shell_word(&first.image)
        ))
        .advise("journalctl -u kubelet -n 50")
}

pub const CONTAINER_CRASH_LOOPING: RunbookEntry = RunbookEntry {
    title: "a control-plane container keeps exiting",
    message_id: "03267dea1688435c96adf3c964779208",
    meaning: "A control-plane container has exited, or keeps doing so. The status shows its exit \
              code and last lines.",
    steps: &[
        "Read its log. kOps also writes it to `/var/log/kube-apiserver.log` or \
         `/var/log/etcd.log`.",
    ],
};

pub fn container_crash_looping(crash: &CrashLoop, _: &Site<'_>) -> Wording {
    let Container {
        pod,
        name,
        restarts,
        ..
    } = &crash.container;
    let killed = if crash.exit.oom_killed {
        " (OOM-killed)"
    } else {
        ""
    };
    let others = (!crash.other_pods.is_empty())
        .then(|| format!("also exiting: {}", listed(&crash.other_pods)));
    seen(format!(
        "{pod}/{name} exited with code {}{killed}, after {restarts} restarts",
        crash.exit.code
    ))
    .seen_each(crash.exit.last_lines.iter().map(|line| format!("| {line}")))
    .seen_each(others)
    .seen_each(crash.skew.as_ref().map(version_skew))
    .likely("its last lines say why; often a bad flag, or something that it needs is down")
    .effect(if crash.api_fails {
        "the API server cannot become ready"
    } else {
        PARTLY_DOWN
    })
    .advise(format!(
        "{} logs --tail 50 {:.13}",
        tool(crash.runtime),
        crash.exit.container
    ))
}

pub const OUT_OF_MEMORY: RunbookEntry = RunbookEntry {
    title: "the control plane is out of memory",
    message_id: "7102b4135bdd499091ced4733a7c07a7",
    meaning: "The kernel has killed a control-plane container for memory, or killed some process \
              in the last 15 minutes while the API server is failing.",
    steps: &["Use a larger instance type, or raise the container's memory limit."],
};

pub fn out_of_memory(oom: &OomKills, _: &Site<'_>) -> Wording {
    let kills = |(count, age): (u64, Duration)| {
        format!(
            "the kernel's count of OOM kills rose by {count}, {} ago",
            brief(Duration::from_secs(age.as_secs()))
        )
    };
    let memory = |memory: Memory| {
        format!(
            "{} MiB of {} MiB are available",
            memory.available_kib / 1024,
            memory.total_kib / 1024
        )
    };
    seen_each(
        oom.victim
            .as_ref()
            .map(|victim| format!("{}/{} was OOM-killed", victim.pod, victim.name)),
    )
    .seen_each(oom.kills.map(kills))
    .seen_each(oom.memory.map(memory))
    .likely("the instance type is too small, or a container's memory limit is")
    .effect(NOT_DNS)
    .advise("journalctl -k -g 'out of memory' -n 10")
}

pub const CERTIFICATE_EXPIRING: RunbookEntry = RunbookEntry {
    title: "a certificate is near or past its end",
    message_id: "2290c193083f4ec7914dd475225d5286",
    meaning: "One of the API server's certificates ends within 30 days, or has ended. kOps issues \
              them when a master is created.",
    steps: &["Replace the masters with a rolling update."],
};

pub fn certificate_expiring(expiry: &Expiry, site: &Site<'_>) -> Wording {
    let (path, ends) = (&expiry.path, timestamp(expiry.ends));
    let state = if expiry.left.is_zero() {
        format!("{path} expired at {ends}")
    } else {
        format!("{path} expires in {}, at {ends}", brief(expiry.left))
    };
    seen(state)
        .likely(
            "certificates are issued when a master is created, and this one is about a year old",
        )
        .effect("past its end, the parts of the control plane refuse each other")
        .advise(format!(
            "kops rolling-update cluster {} --instance-group-roles control-plane --force",
            site.cluster()
        ))
}
