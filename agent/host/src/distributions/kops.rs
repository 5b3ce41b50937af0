//! kOps. The cluster's name and the role are in `kube_env.yaml`, which `files` reads.

use model::host::{Distribution, Installation};

use super::{Disk, Layout};

pub const KUBE_ENVS: [&str; 4] = [
    "/opt/kops/conf/kube_env.yaml",
    "/var/cache/kubernetes-install/kube_env.yaml",
    "/var/lib/toolbox/kops/conf/kube_env.yaml",
    "/var/lib/toolbox/kubernetes-install/kube_env.yaml",
];
const API_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.manifest";
const CERTIFICATES: [&str; 3] = [
    "/srv/kubernetes/kube-apiserver/server.crt",
    "/srv/kubernetes/server.crt",
    "/srv/kubernetes/server.cert",
];

pub struct Kops;

impl Layout for Kops {
    fn distribution(&self) -> Distribution {
        Distribution::Kops
    }

    fn is_here(&self, disk: &Disk<'_>) -> bool {
        KUBE_ENVS
            .iter()
            .chain([&API_MANIFEST])
            .any(|path| disk.has(path))
    }

    fn read(&self, _: &mut Disk<'_>) -> Installation {
        Installation {
            kubeconfig: Some("/var/lib/kubelet/kubeconfig".to_owned()),
            certificates: CERTIFICATES.map(str::to_owned).into(),
            ..Installation::default()
        }
    }
}
