//! What the host's own files, units and containers say.

use crate::dns::Proxy;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use crate::id::ContainerId;
use crate::identity::Role;
use crate::name::Name;
use crate::record::Family;

/// What the host's files say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostFiles {
    /// From the leases and `resolv.conf`.
    pub resolvers: ResolverSetup,
    /// From `/etc/hosts`.
    pub hosts: Vec<HostsEntry>,
    /// From `/etc/environment`.
pub proxy: Option<Proxy>,
/// From nodeup's file, if the host has one.
    pub kube_env: Option<KubeEnv>,
    /// From the API server's manifest.
    pub api_manifest: Manifest,
    /// The control plane's static pods.
    pub pods: Vec<StaticPod>,
    /// Those that are there and cannot be used.
    pub unreadable: Vec<UnreadableFile>,
}

/// A file that is there and cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{path}: {why}")]
pub struct UnreadableFile {
    /// Where it is.
    pub path: String,
    /// What is wrong with it.
    pub why: String,
    /// Reading it never ends.
    pub hangs: bool,
}

impl UnreadableFile {
    /// One that answers at once.
    pub fn new(path: &str, why: impl fmt::Display) -> UnreadableFile {
        UnreadableFile {
            path: path.to_owned(),
            why: why.to_string(),
            hangs: false,
        }
    }
}

/// The host's own table of names.
pub const HOSTS: &str = "/etc/hosts";
/// Where the kubelet finds the static pods.
pub const MANIFESTS: &str = "/etc/kubernetes/manifests";
/// What the host's programs resolve through.
pub const RESOLV_CONF: &str = "/etc/resolv.conf";

/// Which resolvers the host has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolverSetup {
    /// By DHCP, as far as a file tells.
    pub assigned: Vec<SocketAddr>,
    /// The file that gave `assigned`.
    pub source: String,
    /// The servers of `/etc/resolv.conf`, in the order in which the host's programs try them.
    pub used: Vec<SocketAddr>,
    /// Something lies at that path.
    pub resolv_conf_exists: bool,
    /// systemd-resolved runs here.
    pub behind_resolved: bool,
    /// The search domains of `/etc/resolv.conf`.
    pub search: Vec<Name>,
    /// A search domain that is really several, and the file that holds it.
    pub glued_domain: Option<(String, String)>,
}

impl ResolverSetup {
    /// Whether the server is a forwarder on this host.
    pub fn is_stub(&self, server: SocketAddr) -> bool {
        server.ip().is_loopback() && !self.assigned.contains(&server)
    }
}

/// One name on one line of `/etc/hosts`.
#[derive(Clone, Debug, PartialEq)]
pub struct HostsEntry {
    /// The name.
    pub name: Name,
    /// What it is given.
    pub address: IpAddr,
    /// Counted from 1.
    pub line: usize,
    /// It lies in the block that kOps writes.
    pub managed_by_kops: bool,
}

/// What `kube_env.yaml` says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KubeEnv {
    /// The cluster's name.
    pub cluster: Option<Name>,
    /// This host's role.
    pub role: Option<Role>,
/// The name of its instance group, which is safe in a shell.
pub instance_group: Option<String>,
}

/// The API server's manifest.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Manifest {
    /// The host has none.
    #[default]
    Absent,
    /// It has one, which has never been read.
    Unreadable,
    /// What it said when it was last read.
    Read(ApiManifest),
}

impl Manifest {
    /// What it says, if it could be read.
    pub fn read(&self) -> Option<&ApiManifest> {
        match self {
            Manifest::Read(manifest) => Some(manifest),
            _ => None,
        }
    }
}

/// What the API server's manifest says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiManifest {
    /// Those that get the private address.
    pub internal_names: Vec<Name>,
    /// Those that get the public one.
    pub external_names: Vec<Name>,
    /// From its probe.
    pub ready_url: Option<ReadyUrl>,
    /// `--secure-port`.
    pub port: Option<u16>,
    /// Of the service CIDR.
    pub family: Option<Family>,
    /// Its file ends in `.manifest`.
    pub named_as_by_kops: bool,
    /// The files that its flags name.
    pub certificates: Vec<String>,
}

/// One manifest of the control plane.
#[derive(Clone, Debug, PartialEq)]
pub struct StaticPod {
    /// The pod's, without the node's.
    pub name: String,
    /// What it asks to have run.
    pub containers: Vec<PodContainer>,
/// The names that its annotation asks for. etcd-manager has one where API servers run apart.
pub internal_names: Vec<Name>,
}

impl StaticPod {
    /// The tag of its main container's image.
    pub fn version(&self) -> Option<&str> {
        let main = self
            .containers
            .iter()
            .find(|container| container.name == self.name)
            .or(self.containers.first())?;
        let (_, tag) = main
            .image
            .split('@')
            .next()?
            .rsplit('/')
            .next()?
            .split_once(':')?;
        Some(tag)
    }
}

/// A container as a manifest asks for it.
#[derive(Clone, Debug, PartialEq)]
pub struct PodContainer {
    /// Its name in the pod.
    pub name: String,
    /// With its registry and tag.
    pub image: String,
}

impl PodContainer {
    /// etcd-manager needs no DNS name, unlike legacy etcd.
    pub fn is_etcd_manager(&self) -> bool {
        self.name == ETCD_MANAGER
    }
}

/// Where readiness is asked. It has no host name, since DNS may be what is broken.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadyUrl {
    /// `https`.
    pub tls: bool,
    /// The host and the port.
    pub address: SocketAddr,
    /// With the query, and the `/` in front.
    pub path: String,
}

impl fmt::Display for ReadyUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}://{}{}",
            if self.tls { "https" } else { "http" },
            self.address,
            self.path
        )
    }
}

/// The outcome of one probe, of this host or of a peer.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// It passes the test.
    Ready,
    /// It answers, and is not ready.
    Unready(Unready),
    /// It answers, and its readiness could not be asked.
    Open(String),
    /// No connection came about.
    Silent(String),
    /// The probe failed on this side, so it says nothing of the target.
    Unprobed(String),
}

/// What a server that is not ready said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unready {
    /// Its status, or what came in place of one.
    pub why: String,
    /// The checks that `/readyz` lists as failing.
    pub failing_checks: Vec<String>,
/// It took the connection, and gave no reply.
pub hangs: bool,
}

impl Unready {
    /// The API server's checks `etcd` and `etcd-readiness`.
    pub fn blames_etcd(&self) -> bool {
        self.failing_checks
            .iter()
            .any(|check| check.starts_with("etcd"))
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failing_checks.as_slice() {
            [] => formatter.write_str(&self.why),
            checks => write!(
                formatter,
                "{}; failing checks: {}",
                self.why,
                crate::text::listed(checks)
            ),
        }
    }
}

impl Health {
    /// Something is there.
    pub fn answers(&self) -> bool {
        matches!(self, Health::Ready | Health::Unready(_) | Health::Open(_))
    }

    /// It is known not to serve.
    pub fn fails(&self) -> bool {
        matches!(self, Health::Unready(_) | Health::Silent(_))
    }
}

/// A part that the host may not have at all.
#[derive(Clone, Debug, PartialEq)]
pub enum Part<T> {
    /// The host has none.
    NotApplicable,
    /// It could not be read, for this reason.
    Failed(String),
    /// What it said.
    Read(T),
}

impl<T> Part<T> {
    /// What was read, if anything was.
    pub fn read(&self) -> Option<&T> {
        match self {
            Part::Read(value) => Some(value),
            _ => None,
        }
    }
}

/// The unit that sets a kOps host up.
pub const NODEUP_UNIT: &str = "kops-configuration.service";
/// The kubelet's unit.
pub const KUBELET_UNIT: &str = "kubelet.service";
/// The units of the container runtimes.
pub const RUNTIME_UNITS: [&str; 2] = ["containerd.service", "docker.service"];

/// A unit that is installed on the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    /// With its `.service`.
    pub name: String,
    /// systemd's `ActiveState`.
    pub active_state: ActiveState,
    /// systemd's `SubState`.
    pub sub_state: String,
    /// How its last run ended.
    pub result: String,
    /// How often systemd has started it again.
    pub restarts: u32,
    /// Its main process has ended at least once in this boot.
    pub exited: bool,
    /// A one-shot unit that has run to its end.
    pub finished: bool,
    /// Its last complaint in the journal, while it is down.
    pub last_error: Option<String>,
}

impl Unit {
    /// It runs, or has done its one job.
    pub fn is_up(&self) -> bool {
        matches!(
            self.active_state,
            ActiveState::Active | ActiveState::Reloading
        ) || self.finished
    }
}

/// systemd's `ActiveState`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ActiveState {
    /// It runs.
    Active,
    /// It runs, and is reading its settings again.
    #[strum(to_string = "reloading", serialize = "refreshing")]
    Reloading,
    /// It is starting, or waits to be restarted.
    Activating,
    /// It is stopping.
    Deactivating,
    /// It has not been started, or has ended well.
    Inactive,
    /// It has ended badly, and systemd has given up on it.
    Failed,
    /// A state that this release does not know.
    #[default]
    Unknown,
}

/// How a runtime is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeKind {
    /// Docker Engine's API.
    Docker,
    /// The Container Runtime Interface.
    Cri,
}

/// What the container runtime says.
#[derive(Clone, Debug, PartialEq)]
pub struct Runtime {
    /// Which one answered.
    pub kind: RuntimeKind,
    /// The newest run of each control-plane container.
    pub containers: Vec<Container>,
}

impl Runtime {
    /// What the manifests ask for and the runtime has never started.
    pub fn missing<'a>(
        &'a self,
        pods: &'a [StaticPod],
    ) -> impl Iterator<Item = (&'a StaticPod, &'a PodContainer)> {
        let wanted = pods
            .iter()
            .flat_map(|pod| pod.containers.iter().map(move |container| (pod, container)));
        wanted.filter(|(pod, wanted)| {
            !self
                .containers
                .iter()
                .any(|found| found.pod == pod.name && found.name == wanted.name)
        })
    }
}

/// The links of the control plane, each of which needs those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    /// etcd, or etcd-manager.
    Etcd,
    /// The API server.
    ApiServer,
    /// The scheduler or the controller manager.
    Other,
}

impl Component {
    /// By the name of its static pod.
    pub fn of(pod: &str) -> Component {
        match pod {
            "kube-apiserver" => Component::ApiServer,
            _ if pod.starts_with("etcd") => Component::Etcd,
            _ => Component::Other,
        }
    }
}

/// The name of etcd-manager's container.
pub const ETCD_MANAGER: &str = "etcd-manager";
/// For how long an OOM kill may explain a failing API server.
pub const RECENT_OOM: Duration = Duration::from_secs(15 * 60);

/// A container of the control plane, as the runtime has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    /// The manifest's name for its pod.
    pub pod: String,
    /// Its name in the pod.
    pub name: String,
    /// How often the kubelet has started it again.
    pub restarts: u32,
    /// Set unless it has been running steadily since it last ended.
    pub exit: Option<Exit>,
}

/// How a run of a container ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    /// That run.
    pub container: ContainerId,
    /// Its exit status.
    pub code: i64,
    /// The kernel killed it for want of memory.
    pub oom_killed: bool,
    /// The end of its log.
    pub last_lines: Vec<String>,
}

/// Slow-moving facts about the host. What the host lacks is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vitals {
    /// The kernel's count since boot.
    pub oom_kills: Option<u64>,
    /// From `/proc/meminfo`.
    pub memory: Option<Memory>,
    /// The interface, and its count of packets dropped by the link-local allowance.
    pub linklocal_drops: Option<(String, u64)>,
    /// The control-plane certificate that ends first.
    pub certificate: Option<(String, SystemTime)>,
    /// Such as `v1.34.3`.
    pub kubelet_version: Option<String>,
/// Those that are installed.
pub programs: Vec<Program>,
}

/// A program that a printed command may use, and that not every host has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "each is its program's name")]
pub enum Program { Chronyc, Crictl, Ctr, Curl, Docker, Ethtool, Ip, Iptables, Kubeadm, Networkctl, Nmcli, Openssl, Resolvectl, Ss, Timedatectl }

/// The host's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    /// `MemTotal`.
    pub total_kib: u64,
    /// `MemAvailable`.
    pub available_kib: u64,
}
