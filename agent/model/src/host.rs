//! What the host's own files, units and containers say.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use crate::id::ContainerId;
use crate::identity::Role;
use crate::name::Name;
use crate::record::Family;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostFiles {
    pub resolvers: ResolverSetup,
    pub hosts: Vec<HostsEntry>,
    pub kube_env: Option<KubeEnv>,
    pub api_manifest: Manifest,
    /// The control plane's static pods.
    pub pods: Vec<StaticPod>,
    pub unreadable: Vec<UnreadableFile>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{path}: {why}")]
pub struct UnreadableFile {
    pub path: String,
    pub why: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolverSetup {
    pub assigned: Vec<SocketAddr>,
    /// The file that gave `assigned`.
    pub source: String,
    /// The local forwarder that `/etc/resolv.conf` sends the host's programs to.
    pub stub: Option<SocketAddr>,
    pub search: Vec<Name>,
    /// A search domain that is really several, and the file that holds it.
    pub glued_domain: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostsEntry {
    pub name: Name,
    pub address: IpAddr,
    pub line: usize,
    pub managed_by_kops: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KubeEnv {
    pub cluster: Option<Name>,
    pub role: Option<Role>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Manifest {
    #[default]
    Absent,
    Unreadable,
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiManifest {
    pub internal_names: Vec<Name>,
    pub external_names: Vec<Name>,
    pub ready_url: Option<ReadyUrl>,
    pub port: Option<u16>,
    pub family: Option<Family>,
    pub certificates: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StaticPod {
    pub name: String,
    pub containers: Vec<PodContainer>,
}

impl StaticPod {
    /// The tag of its main container's image.
    pub fn version(&self) -> Option<&str> {
        let main = self.containers.iter().find(|container| container.name == self.name).or(self.containers.first())?;
        let (_, tag) = main.image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
        Some(tag)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodContainer {
    pub name: String,
    pub image: String,
}

impl PodContainer {
    pub fn is_etcd_manager(&self) -> bool {
        self.name == ETCD_MANAGER
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReadyUrl {
    pub tls: bool,
    pub address: SocketAddr,
    pub path: String,
}

impl fmt::Display for ReadyUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}{}", if self.tls { "https" } else { "http" }, self.address, self.path)
    }
}

/// The outcome of one probe, of this host or of a peer.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Ready,
    /// It answers, and is not ready.
    Unready(Unready),
    /// It answers, and its readiness could not be asked.
    Open(String),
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
}

impl Unready {
    /// The API server's checks `etcd` and `etcd-readiness`.
    pub fn blames_etcd(&self) -> bool {
        self.failing_checks.iter().any(|check| check.starts_with("etcd"))
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failing_checks.as_slice() {
            [] => formatter.write_str(&self.why),
            checks => write!(formatter, "{}; failing checks: {}", self.why, crate::text::listed(checks)),
        }
    }
}

impl Health {
    pub fn answers(&self) -> bool {
        matches!(self, Health::Ready | Health::Unready(_) | Health::Open(_))
    }

    pub fn fails(&self) -> bool {
        matches!(self, Health::Unready(_) | Health::Silent(_))
    }
}

/// A part that the host may not have at all.
#[derive(Clone, Debug, PartialEq)]
pub enum Part<T> {
    NotApplicable,
    Failed(String),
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

pub const NODEUP_UNIT: &str = "kops-configuration.service";
pub const KUBELET_UNIT: &str = "kubelet.service";
pub const RUNTIME_UNITS: [&str; 2] = ["containerd.service", "docker.service"];

/// A unit that is installed on the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    pub name: String,
    pub active_state: ActiveState,
    pub sub_state: String,
    pub result: String,
    pub restarts: u32,
    /// Its main process has ended at least once in this boot.
    pub exited: bool,
    /// A one-shot unit that has run to its end.
    pub finished: bool,
    pub last_error: Option<String>,
}

impl Unit {
    pub fn is_up(&self) -> bool {
        matches!(self.active_state, ActiveState::Active | ActiveState::Reloading) || self.finished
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeKind {
    Docker,
    Cri,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Runtime {
    pub kind: RuntimeKind,
    /// The newest run of each control-plane container.
    pub containers: Vec<Container>,
}

impl Runtime {
    /// What the manifests ask for and the runtime has never started.
    pub fn missing<'a>(&'a self, pods: &'a [StaticPod]) -> impl Iterator<Item = (&'a StaticPod, &'a PodContainer)> {
        let wanted = pods.iter().flat_map(|pod| pod.containers.iter().map(move |container| (pod, container)));
        wanted.filter(|(pod, wanted)| {
            !self.containers.iter().any(|found| found.pod == pod.name && found.name == wanted.name)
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

#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub pod: String,
    pub name: String,
    pub restarts: u32,
    /// Set unless it has been running steadily since it last ended.
    pub exit: Option<Exit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    pub container: ContainerId,
    pub code: i64,
    pub oom_killed: bool,
    pub last_lines: Vec<String>,
}

/// Slow-moving facts about the host. What the host lacks is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vitals {
    pub oom_kills: Option<u64>,
    pub memory: Option<Memory>,
    /// The interface, and its count of packets dropped by the link-local allowance.
    pub linklocal_drops: Option<(String, u64)>,
    /// The control-plane certificate that ends first.
    pub certificate: Option<(String, SystemTime)>,
    pub kubelet_version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub total_kib: u64,
    pub available_kib: u64,
}
