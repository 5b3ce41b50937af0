//! `family = "dual"`.

use lab::*;

const DUAL: &str = "[records]\nfamily = \"dual\"\n";

/// The master, and its servers as they answer at its IPv6 address.
fn dual_master(lab: &Lab, member: &str) -> (Host, Host) {
    let host = lab.master(member);
    let v6 = host.add_ipv6();
    v6.set_api(Api::Ready);
    host.configure("dual", DUAL);
    (host, v6)
}

#[test]
fn every_name_gets_both_families_and_loses_both_with_a_dead_master() {
    let lab = Lab::start();
    let [(a, a6), (b, b6)] = ["a", "b"].map(|member| dual_master(&lab, member));
    let (master, peer) = (a.start(), b.start());
    for name in [API_INTERNAL, API_PUBLIC, CONTROLLER] {
        lab.await_values_in(ZONE, name, "AAAA", &[a6.address, b6.address]);
    }
    lab.await_values(API_PUBLIC, &[a.public, b.public]);
    lab.await_values_in(ZONE, ETCD_A, "AAAA", &[a6.address]);
    master.await_ok();
    master.assert_no_alarm();
    master.ctl(&["iam-policy"]).expect(0, "\"A\", \"AAAA\"");
    drop(peer);
    b.terminate();
    b6.set_api(Api::Down);
    lab.await_values_in(ZONE, API_INTERNAL, "AAAA", &[a6.address]);
    lab.await_values(API_INTERNAL, &[a.address]);
}

#[test]
fn a_master_that_serves_in_one_family_is_listed_in_that_one_and_is_not_ok() {
    let lab = Lab::start();
    let [(a, a6), (b, b6)] = ["a", "b"].map(|member| dual_master(&lab, member));
    // Its health port answers in both, as a sidecar's would.
    b6.set_port(API_PORT, false);
    let (_master, deaf) = (a.start(), b.start());
    deaf.await_cause("stuck", "address_missing");
    deaf.ctl(&["status"]).expect(
        2,
        &format!("does not answer at [{}]:{API_PORT}", b6.address),
    );
    lab.await_values(API_INTERNAL, &[a.address, b.address]);
    lab.await_values_in(ZONE, API_INTERNAL, "AAAA", &[a6.address]);
    b6.set_port(API_PORT, true);
    deaf.await_ok();
    b6.set_port(API_PORT, false);
    lab.await_values_in(ZONE, API_INTERNAL, "AAAA", &[a6.address]);
    assert_eq!(lab.values(API_INTERNAL), [a.address, b.address]);
}

#[test]
fn a_drain_keeps_the_last_address_that_serves_in_each_family() {
    let lab = Lab::start();
    let [(a, a6), (b, b6)] = ["a", "b"].map(|member| dual_master(&lab, member));
    lab.put(API_INTERNAL, &[b.address]);
    lab.world().route53.put(lab::services::zones::Set::plain(
        API_INTERNAL,
        "AAAA",
        1,
        &[b6.address],
    ));
    b6.set_port(API_PORT, false);
    let master = a.start();
    lab.await_values_in(ZONE, API_INTERNAL, "AAAA", &[a6.address, b6.address]);
    master
        .ctl(&["drain"])
        .expect(1, "no other address is serving");
    assert_eq!(lab.values(API_INTERNAL), [b.address]);
    assert_eq!(
        lab.values_in(ZONE, API_INTERNAL, "AAAA"),
        [a6.address, b6.address]
    );
}

#[test]
fn a_host_with_no_ipv6_address_is_told_so_and_still_writes_its_a_records() {
    let lab = Lab::start();
    let master = lab.master("a");
    master.configure("dual", DUAL);
    let master = master.start();
    master.await_cause("stuck", "address_missing");
    master.ctl(&["status"]).expect(2, "no IPv6 address");
    lab.await_values(API_INTERNAL, &[master.address]);
}
