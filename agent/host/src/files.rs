//! Reads the files that say what this host is: leases, `hosts`, `kube_env.yaml` and the manifests.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;

use formats::{hosts, kube_env, manifest};
use model::host::{ApiManifest, HostFiles, KubeEnv, Manifest, StaticPod, UnreadableFile};
use support::files::read_text;

use super::resolvers;
use crate::Root;

/// The host's own table of names.
pub const HOSTS: &str = "/etc/hosts";
const KUBE_ENVS: [&str; 4] = [
    "/opt/kops/conf/kube_env.yaml",
    "/var/cache/kubernetes-install/kube_env.yaml",
    "/var/lib/toolbox/kops/conf/kube_env.yaml",
    "/var/lib/toolbox/kubernetes-install/kube_env.yaml",
];
const MANIFESTS: &str = "/etc/kubernetes/manifests";
const CONTROL_PLANE: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];
/// A real manifest is under 10 KiB, and a gossip cluster's `hosts` under 64 KiB.
const SIZE_LIMIT: u64 = 256 * 1024;

/// Reads files, and keeps a list of those that are there and cannot be used.
pub(crate) struct Reader<'a> {
    pub root: &'a Root,
    unreadable: Vec<UnreadableFile>,
}

impl Reader<'_> {
    pub fn text(&mut self, path: &str, limit: u64) -> Option<String> {
        match read_text(&self.root.locate(path), limit) {
            Ok(text) => return Some(text),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.report(path, error),
        }
        None
    }

    fn report(&mut self, path: &str, why: impl std::fmt::Display) {
        self.unreadable.push(UnreadableFile {
            path: path.to_owned(),
            why: why.to_string(),
        });
    }

    fn failed(&self, path: &str) -> bool {
        self.unreadable.iter().any(|file| file.path == path)
    }
}

type Parsed = Result<(StaticPod, Option<ApiManifest>), manifest::ManifestError>;

/// Remembers the last reading: a file that turns unreadable is unknown, and has not become empty.
#[derive(Default)]
pub struct HostFilesReader {
    /// The newest reading.
    pub last: Arc<HostFiles>,
    /// By the hash of the text, since parsing YAML in every pass would be most of the idle CPU.
    manifests: BTreeMap<String, (u64, Parsed)>,
}

impl HostFilesReader {
    /// Reads every file. `own` tells this host's lease from others.
    pub fn read(&mut self, root: &Root, own: Option<IpAddr>, dns_port: u16) -> Arc<HostFiles> {
        let mut reader = Reader {
            root,
            unreadable: Vec::new(),
        };
        let mut files = HostFiles {
            resolvers: resolvers::find(&mut reader, own, dns_port),
            ..HostFiles::default()
        };
        files.hosts = match reader.text(HOSTS, SIZE_LIMIT) {
            Some(text) => hosts::parse(&text),
            None if reader.failed(HOSTS) => self.last.hosts.clone(),
            None => Vec::new(),
        };
        files.kube_env = self.kube_env(&mut reader);
        self.read_manifests(&mut reader, &mut files);
        files.unreadable = reader.unreadable;
        if files != *self.last {
            self.last = Arc::new(files);
        }
        self.last.clone()
    }

    fn kube_env(&self, reader: &mut Reader<'_>) -> Option<KubeEnv> {
        for path in KUBE_ENVS {
            match reader
                .text(path, SIZE_LIMIT)
                .map(|text| kube_env::parse(&text))
            {
                Some(Ok(found)) => return Some(found),
                Some(Err(why)) => reader.report(path, why),
                None => {}
            }
            if reader.failed(path) {
                return self.last.kube_env.clone();
            }
        }
        None
    }

    fn read_manifests(&mut self, reader: &mut Reader<'_>, files: &mut HostFiles) {
        let mut known = std::mem::take(&mut self.manifests);
        for path in reader.root.list(MANIFESTS) {
            let (stem, extension) = path[MANIFESTS.len() + 1..]
                .rsplit_once('.')
                .unwrap_or_default();
            let is_api = stem == "kube-apiserver";
            // Legacy etcd's manifest is a link onto its volume, and leads nowhere until that is
            // mounted.
            let awaits_volume = stem.starts_with("etcd") && !reader.root.locate(&path).exists();
            if !matches!(extension, "manifest" | "yaml")
                || !CONTROL_PLANE.iter().any(|part| stem.starts_with(part))
                || awaits_volume
            {
                continue;
            }
            if let Some(text) = reader.text(&path, SIZE_LIMIT) {
                let mut hasher = DefaultHasher::new();
                text.hash(&mut hasher);
                let entry = known
                    .remove(&path)
                    .filter(|(hash, _)| *hash == hasher.finish())
                    .unwrap_or_else(|| (hasher.finish(), parse(&text, is_api)));
                match entry.1.clone() {
                    Ok((pod, api)) => {
                        files.pods.push(pod);
                        files.api_manifest =
                            api.map_or(std::mem::take(&mut files.api_manifest), Manifest::Read);
                    }
                    Err(why) => reader.report(&path, why),
                }
                self.manifests.insert(path.clone(), entry);
            }
            if is_api && reader.failed(&path) {
                files.api_manifest = Manifest::Unreadable;
            }
        }
        // A manifest is also moved away for a moment, to restart the API server. Its names stay.
        if let (Manifest::Absent | Manifest::Unreadable, Manifest::Read(_)) =
            (&files.api_manifest, &self.last.api_manifest)
        {
            files.api_manifest = self.last.api_manifest.clone();
        }
    }
}

fn parse(text: &str, is_api: bool) -> Parsed {
    let pod = manifest::parse(text)?;
    Ok((
        pod.summary(),
        is_api.then(|| pod.as_api_server()).transpose()?,
    ))
}
