//! The lab on a bridge, and hosts in network namespaces behind it.

use std::process::{Child, Command, Stdio};

use lab::*;

#[track_caller]
pub fn sh(script: &str) -> String {
    let output = Output::of(Command::new("sh").args(["-ec", script]));
    assert_eq!(
        output.code, 0,
        "{script}\n{}{}",
        output.stdout, output.stderr
    );
    output.stdout.trim().to_owned()
}

pub fn try_sh(script: &str) -> Result<String, String> {
    let output = Output::of(Command::new("sh").args(["-ec", script]));
    if output.code == 0 {
        Ok(output.stdout.trim().to_owned())
    } else {
        Err(output.words())
    }
}

/// It ends with the test's process namespace, if not before.
pub fn background(script: &str, log: &std::path::Path) -> Child {
    let log = std::fs::File::create(log).unwrap();
    Command::new("sh")
        .args(["-ec", script])
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap()
}

pub fn cache(name: &str) -> String {
    format!(
        "{}/{name}",
        std::env::var("LAB_CACHE").expect("run these tests with ci/system")
    )
}

/// A fresh `/run` also hides this machine's own systemd, Docker and containerd.
pub fn isolate() {
    sh("mount -t tmpfs run /run; ip link set lo up");
    assert_eq!(sh("ip route; ip -6 route"), "");
}

/// The hosts' subnet is 10.42.0.0/25. The resolvers at .200 and .201 lie beyond it.
pub fn vpc() -> Lab {
    isolate();
    sh("ip link add vpc type bridge; ip link set vpc up
        for host in 1 2 53; do ip address add 10.42.0.$host/25 dev vpc; done
        for host in 200 201; do ip address add 10.42.0.$host/32 dev lo; done");
    Lab::start_in(Network {
        base: "10.42.0.0".parse().unwrap(),
        dns_port: 53,
    })
}

/// A lab whose next few hosts have their addresses right here, so that the lab can serve their
/// ports.
pub fn flat_vpc() -> Lab {
    let lab = vpc();
    sh("for host in 10 11 12; do ip address add 10.42.0.$host/25 dev vpc; done");
    lab
}

/// Returns the namespace's name. Its interface has no address yet.
pub fn plug_in(host: &Host) -> String {
    let name = format!("host{}", host.index);
    sh(&format!(
        "ip netns add {name}; ip link add {name} type veth peer name ens5 netns {name}; ip link \
         set {name} master vpc up
         ip -n {name} link set ens5 address {}; ip -n {name} link set lo up",
        if host.index == 0 {
            services::imds::MAC.to_owned()
        } else {
            format!("0a:00:00:00:00:{:02x}", host.index)
        }
    ));
    name
}
