//! Space and inodes of the file systems that the control plane writes to.

use std::os::unix::fs::MetadataExt;

use formats::kernel::etcd_mounts;
use model::host::{Disk, Share};
use model::id::VolumeId;
use support::files::read_text;

use crate::Root;

/// The most general first, since a file system is named by the first that lies on it.
const DIRECTORIES: [&str; 9] = [
    "/var",
    "/var/lib",
    "/var/log",
    "/var/lib/kubelet",
    "/var/lib/containerd",
    "/var/lib/containers",
    "/var/lib/docker",
    "/var/lib/rancher",
    "/var/lib/etcd",
];
/// Each running container adds about 1 KiB.
const MOUNTS_LIMIT: u64 = 4 << 20;

/// `None` if the table of mounts cannot be read. It may block.
pub fn mounted_volumes(root: &Root) -> Option<Vec<(VolumeId, String)>> {
    read_text(&root.locate("/proc/mounts"), MOUNTS_LIMIT)
        .ok()
        .map(|mounts| etcd_mounts(&mounts))
}

/// It may block.
pub fn disks(root: &Root) -> Vec<Disk> {
    // The file system that a stand-in for `/` lies on is not that host's.
    let outside = root
        .join("/")
        .parent()
        .and_then(|parent| parent.metadata().ok());
    let mut devices: Vec<u64> = outside.iter().map(MetadataExt::dev).collect();
    let volumes = mounted_volumes(root)
        .into_iter()
        .flatten()
        .map(|(volume, point)| (point, Some(volume)));
    let places = DIRECTORIES
        .into_iter()
        .map(|path| (path.to_owned(), None))
        .chain(volumes);
    let measure = |(path, volume): (String, Option<VolumeId>)| {
        let located = root.locate(&path);
        let device =
            Some(located.metadata().ok()?.dev()).filter(|device| !devices.contains(device))?;
        devices.push(device);
        let found = rustix::fs::statvfs(&located).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
        Some(Disk {
            path,
            volume,
            bytes: Share {
                free: bytes(found.f_bavail),
                total: bytes(found.f_blocks),
            },
            inodes: Share {
                free: found.f_favail,
                total: found.f_files,
            },
        })
    };
    places.filter_map(measure).collect()
}
