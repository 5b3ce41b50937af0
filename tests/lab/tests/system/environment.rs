//! Hosts that only root can set up: IPv6-only, with another user, a false clock or a full disk.

use std::process::Command;

use lab::services::dns::Mode;
use lab::*;

use crate::network::{flat_vpc, isolate, sh};

pub fn an_ipv6_only_cluster_is_healthy() {
    isolate();
    sh(
        "for address in fd00:ec2::253 fd00:42::1 fd00:42::a fd00:42::b fd00:42::35 fd00:42::c8 \
         fd00:42::c9; do ip address add $address/128 dev lo nodad; done",
    );
    let lab = Lab::start_in(Network {
        base: "fd00:42::".parse().unwrap(),
        dns_port: 53,
    });
    // Route 53 keeps a value as it was spelled, and a DELETE must repeat that.
    lab.put(API_INTERNAL, &["FD00:DEAD:ADD:0:0:0:0:0"]);
    let (a, b) = (lab.master_with("a", Runtime::Containerd), lab.master("b"));
    b.assign_resolvers(&[200]);
    lab.world().resolver(lab.address(200)).mode = Mode::Refused;
    let _daemons = [a.start(), b.start()];
    for name in [API_INTERNAL, API_PUBLIC, CONTROLLER] {
        lab.await_values(name, &[a.address, b.address]);
    }
    assert_eq!(a.await_ok().record(ETCD_A)["type"], "AAAA");
    a.await_passes(15);
    a.assert_no_alarm();
    b.ctl(&["status"])
        .expect(2, "through fd00:ec2::253 instead");
}

pub fn another_user_may_read_and_may_not_change() {
    let master = flat_vpc().master("a");
    let _daemon = master.start();
    master.await_ok();
    sh(&format!(
        "install -m755 {} /run/agentctl; chmod -R a+rX {}",
        program("agentctl").display(),
        master.lab.directory().display()
    ));
    let as_nobody = |command: &[&str]| {
        Output::of(
            Command::new("setpriv")
                .args([
                    "--reuid=65534",
                    "--regid=65534",
                    "--clear-groups",
                    "/run/agentctl",
                    "--socket",
                ])
                .arg(master.socket())
                .args(command),
        )
    };
    as_nobody(&["status"]).expect(0, "OK for");
    for command in [
        &["drain"][..],
        &["undrain"],
        &["pause"],
        &["resume"],
        &["recheck"],
        &["evict", "10.42.0.11"],
    ] {
        as_nobody(command).expect(1, "permission denied");
    }
    assert_eq!(master.await_ok()["paused"], false);
}

pub fn a_step_of_the_wall_clock_changes_no_record() {
    let lab = flat_vpc();
    let (master, peer) = (lab.master("a"), lab.master("b"));
    lab.put(API_INTERNAL, &[peer.address]);
    master.configure("slow", "[timing]\nhold_down = \"10m\"");
    master.write("clock", "+0");
    master.set_variable(
        "LD_PRELOAD",
        &sh("ls /usr/lib/*/faketime/libfaketimeMT.so.1"),
    );
    for (name, value) in [
        (
            "FAKETIME_TIMESTAMP_FILE",
            master.path("clock").to_str().unwrap(),
        ),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ] {
        master.set_variable(name, value);
    }
    let _daemon = master.start();
    master.await_ok();
    peer.terminate();
    for (step, words) in [("+2d", "2d ahead of"), ("-2d", "2d behind")] {
        master.write("clock", step);
        lab.put(ETCD_A, &[PLACEHOLDER]);
        master.await_status(words, |status| {
            status
                .condition("clock_skew")
                .is_some_and(|skew| skew["seen"].as_str().unwrap().contains(words))
        });
        lab.await_values(ETCD_A, &[master.address]);
        assert_eq!(
            lab.values(API_INTERNAL),
            [master.address, peer.address],
            "the hold-down has not passed"
        );
    }
}

pub fn a_full_disk_stops_no_registration() {
    let master = flat_vpc().master("a");
    let directory = master
        .path("var/lib/master-dns-agent")
        .display()
        .to_string();
    sh(&format!(
        "mkdir {directory}; mount -t tmpfs -o size=4k full {directory}; head -c 4096 /dev/zero > \
         {directory}/filler"
    ));
    let _daemon = master.start();
    master.await_ok();
    master.ctl(&["pause"]).expect(1, "No space left on device");
    sh(&format!(
        "rm {directory}/filler; mount -o remount,size=64k {directory}"
    ));
    master.ctl(&["pause"]).expect(0, "paused");
}
