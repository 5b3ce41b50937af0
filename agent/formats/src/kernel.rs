//! The kernel's tables of mounts and of TCP sockets.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use model::id::VolumeId;

/// The state of a listening socket.
pub const LISTEN: &str = "0A";

/// The etcd volumes in `/proc/mounts`, each with its mount point. kOps names that after the volume.
pub fn etcd_mounts(mounts: &str) -> Vec<(VolumeId, String)> {
    let volume = |line: &str| {
        let point = line.split_whitespace().nth(1)?;
        let name = point
            .strip_prefix("/mnt/disks/")
            .or(point.strip_prefix("/mnt/"))?;
        Some((
            name.strip_prefix("master-")?.parse().ok()?,
            point.to_owned(),
        ))
    };
    mounts.lines().filter_map(volume).collect()
}

/// The local address and the state in a line of `/proc/net/tcp` or `tcp6`.
pub fn socket(line: &str) -> Option<(SocketAddr, &str)> {
    let mut fields = line.split_whitespace();
    let (address, port) = fields.nth(1)?.split_once(':')?;
    // Each 32 bits are printed as the processor reads them.
    let word = |index: usize| {
        Some(
            u32::from_str_radix(address.get(index * 8..index * 8 + 8)?, 16)
                .ok()?
                .to_ne_bytes(),
        )
    };
    let address = match address.len() {
        8 => IpAddr::from(Ipv4Addr::from(word(0)?)),
        _ => Ipv6Addr::from(
            <[u8; 16]>::try_from([word(0)?, word(1)?, word(2)?, word(3)?].concat()).ok()?,
        )
        .to_canonical(),
    };
    Some((
        SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?),
        fields.nth(1)?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sockets_of_both_families_are_read() {
        for (line, address) in [
            ("  0: 0100007F:0FA1 00000000:0000 0A 0:0", "127.0.0.1:4001"),
            (
                "  1: 00000000000000000000000000000000:0FA1 00000000000000000000000000000000:0000 \
                 0A",
                "[::]:4001",
            ),
            (
                "  2: 0000000000000000FFFF00000100007F:0FA1 00000000000000000000000000000000:0000 \
                 0A",
                "127.0.0.1:4001",
            ),
        ] {
            assert_eq!(socket(line), Some((address.parse().unwrap(), LISTEN)));
        }
        assert_eq!(socket("  sl  local_address rem_address   st"), None);
    }

    #[test]
    fn only_a_volumes_own_mount_point_counts() {
        let mounts = "/dev/a /mnt/master-vol-1 ext4 rw 0 0\n/dev/b /mnt/disks/master-vol-2 ext4 \
                      rw 0 0\n/dev/a /var/lib/kubelet/mnt/master-vol-3 ext4 rw 0 0\n";
        let found: Vec<String> = etcd_mounts(mounts)
            .into_iter()
            .map(|(volume, _)| volume.to_string())
            .collect();
        assert_eq!(found, ["vol-1", "vol-2"]);
    }
}
