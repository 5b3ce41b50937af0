//! A healthy cluster of any kind raises nothing above a note. The IPv6-only one is a system test.

use lab::services::zones::Set;
use lab::*;

fn assert_quiet(masters: &[Host], notes: &[&str]) {
    let _daemons: Vec<Agent> = masters.iter().map(Host::start).collect();
    assert_stays_quiet(masters, notes);
}

fn assert_stays_quiet(masters: &[Host], notes: &[&str]) {
    for master in masters {
        master.await_ok();
        master.await_passes(15);
        master.await_status("only the expected notes", |status| {
            status.is_ok()
                && status
                    .list("conditions")
                    .iter()
                    .map(|found| &found["code"])
                    .eq(notes)
        });
        master.assert_no_alarm();
    }
}

fn masters(lab: &Lab, runtime: Runtime) -> [Host; 3] {
    ["a", "b", "c"].map(|member| {
        let master = lab.master_with(member, runtime);
        master.set_units(None);
        master.set_certificate(300);
        master.write(
            "etc/resolv.conf",
            format!("nameserver {}\n", lab.address(53)),
        );
        master
    })
}

#[test]
fn legacy_etcd_on_docker() {
    assert_quiet(&masters(&Lab::start(), Runtime::Docker), &[]);
}

#[test]
fn etcd_manager_on_containerd() {
    assert_quiet(&masters(&Lab::start(), Runtime::Containerd), &[]);
}

#[test]
fn with_etcd_manager_a_fault_in_an_etcd_name_is_only_a_note() {
    let lab = Lab::start();
    lab.world().route53.protected = vec![ETCD_A.into()];
    assert_quiet(
        &[lab.master_with("a", Runtime::Containerd)],
        &["record_outdated", "record_rejected"],
    );
}

#[test]
fn a_load_balancer_alias() {
    let lab = Lab::start();
    for name in [API_INTERNAL, API_PUBLIC, CONTROLLER] {
        lab.world().route53.put(Set {
            alias: true,
            ttl: None,
            ..Set::plain(name, "A", 0, &[""; 0])
        });
    }
    let master = lab.master_with("a", Runtime::Containerd);
    master.write_api_manifest(&[], &[]);
    assert_quiet(&[master], &["record_managed_elsewhere"]);
}

#[test]
fn a_private_zone() {
    let lab = Lab::start();
    lab.world().route53.zone(ZONE).vpcs = Some(vec![VPC.into()]);
    assert_quiet(&masters(&lab, Runtime::Containerd), &[]);
}

#[test]
fn dns_none() {
    let lab = Lab::start();
    let master = lab.master_with("a", Runtime::Containerd);
    master.write(
        "etc/hosts",
        format!(
            "# Begin host entries managed by kops - do not edit\n127.0.0.1 {API_INTERNAL}\n# End \
             host entries managed by kops\n"
        ),
    );
    assert_quiet(&[master], &["dns_not_used"]);
    assert_eq!(lab.world().count("route53:"), 0);
}

#[test]
fn one_master_of_a_cluster_from_before_kops_controller() {
    let lab = Lab::start();
    lab.delete(CONTROLLER);
    let master = lab.master("a");
    master.set_port(3988, false);
    assert_quiet(&[master], &[]);
}

#[test]
fn a_slow_but_normal_boot() {
    let lab = Lab::start();
    let master = lab.instance();
    master.tag("control-plane");
    master.set_units(Some(("kops-configuration", "activating", "downloading")));
    let _daemon = master.start();
    let dwell = |cause: &str| {
        master.await_cause("starting", cause);
        master.await_passes(8);
    };
    dwell("nodeup_incomplete");
    master.write_kube_env(CLUSTER, "ControlPlane");
    master.write_api_manifest(&[API_INTERNAL], &[API_PUBLIC]);
    master.set_container("kube-apiserver", "kube-apiserver", None);
    master.set_runtime(Some(Runtime::Containerd));
    master.set_units(None);
    dwell("etcd_volume_missing");
    master.attach_volumes("a", &["main", "events"]);
    dwell("container_missing");
    master.set_container(
        "kube-apiserver",
        "kube-apiserver",
        Some(Some(services::runtime::Exit {
            code: 1,
            oom_killed: false,
            log: "no etcd".into(),
        })),
    );
    dwell("etcd_down");
    master.set_port(ETCD_PORT, true);
    dwell("container_crash_looping");
    master.set_container("kube-apiserver", "kube-apiserver", Some(None));
    master.set_api(Api::Unready);
    dwell("api_not_ready");
    master.set_api(Api::Ready);
    assert_stays_quiet(&[master], &[]);
}

#[test]
fn dns_none_before_user_data_has_installed_nodeup() {
    let lab = Lab::start();
    lab.world().denied = vec!["route53:ListHostedZones"];
    let master = lab.instance();
    master.tag("control-plane");
    master.set_units(None);
    master.set_output(
        "systemctl",
        "Id=kops-configuration.service\nLoadState=not-found\n",
    );
    let _daemon = master.start();
    master.await_cause("starting", "route53_denied");
    master.await_passes(10);
    master.assert_no_alarm();
}

#[test]
fn a_lasting_note_on_an_etcd_name_takes_no_grace_from_an_api_name() {
    let lab = Lab::start();
    lab.put(ETCD_A, &[lab.address(99)]);
    lab.world().route53.put(Set::plain(
        ETCD_A,
        "TXT",
        60,
        &["\"heritage=external-dns\""],
    ));
    let master = lab.master_with("a", Runtime::Containerd).start();
    master.await_ok();
    master.configure("soon", "[timing]\nstuck_after = \"1s\"");
    master.reload();
    master.await_status("a lasting note", |status| {
        status
            .condition("record_outdated")
            .is_some_and(|note| note["lasting"] == true)
    });
    master.configure("soon", "[timing]\nhold_down = \"5m\"");
    master.reload();
    until("the second reload", || {
        master.log_text().matches("was reloaded").count() == 2
    });
    lab.world().resolver(lab.address(2)).negative_ttl = 1;
    lab.delete(API_INTERNAL);
    lab.await_values(API_INTERNAL, &[master.address]);
    master.await_ok();
    let is_fault = |entry: &Entry| entry.is_alarm() && entry.field("condition").is_some();
    assert!(!master.log().iter().any(is_fault), "{}", master.log_text());
}
